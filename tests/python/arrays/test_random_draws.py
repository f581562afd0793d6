"""Draws give the very same stream, and the usual ones make no Python call."""

import random
import threading

import numpy as np
import pytest

import stillframe as sf
from numpy_coverage import table
from support.oracle import check, check_hands_back

GENERATOR = """
    random(SIZE) uniform(-1,x,SIZE) integers(n,size=SIZE) integers(-5,2**40,SIZE)
    standard_normal(SIZE) standard_exponential(SIZE) standard_cauchy(SIZE) normal(size=SIZE)
    normal(1,x,SIZE) laplace(1,x,SIZE) logistic(scale=x,size=SIZE) gumbel(n,x,SIZE)
    lognormal(0,x,SIZE) exponential(x,SIZE) rayleigh(x,SIZE) gamma(n,x,SIZE) standard_gamma(x,SIZE)
    beta(x,n,SIZE) chisquare(n,SIZE) standard_t(n,SIZE) weibull(x,SIZE) pareto(n,SIZE)
    poisson(n*4,SIZE)
""".split()  # noqa: SIM905
LEGACY = """
    random(SIZE) random_sample(SIZE) uniform(x,9,SIZE) randint(n,size=SIZE) randint(-9,n,SIZE)
    standard_normal(SIZE) normal(n,x,SIZE) exponential(x,SIZE) rand() rand(n,2) randn() randn(n)
""".split()  # noqa: SIM905


def loop_of(draw):
    """The last draw, a library call, shows where the stream has got to."""
    return eval(f"lambda rng, x, n: ([{draw} for _ in range(51)], rng.bytes(8))")


def assert_native(function, *arguments):
    graph = sf.preview(function, *arguments).graph
    assert (graph.count("role=random_draw"), graph.count("role=library_call")) == (1, 1)


@pytest.mark.parametrize("size", ["None", "(n, 2)"])
@pytest.mark.parametrize(
    ("draw", "make"),
    [(draw, np.random.default_rng) for draw in GENERATOR]
    + [(draw, np.random.RandomState) for draw in LEGACY],
)
@pytest.mark.sampled(40)
def test_stream_is_numpys(draw, make, size):
    function = loop_of("rng." + draw.replace("SIZE", size))
    check(function, make=lambda: (make(7), 0.7, 3))
    assert_native(function, make(7), 0.7, 3)


def test_every_native_draw_is_tested():
    for prefix, names in table.public_names():
        draws = {"Generator": GENERATOR, "np.random": LEGACY}.get(prefix)
        if draws is not None:
            native = {name for name in names if table.support_of(f"{prefix}.{name}") == "native"}
            assert native == {draw.partition("(")[0] for draw in draws}


def test_scalar_draws_call_no_method():
    """Each call of a method takes the generator's lock."""

    class Counted(np.random.PCG64):
        uses = 0

        @property
        def lock(self):
            return self

        def __enter__(self):
            self.uses += 1

        def __exit__(self, *_):
            pass

        def acquire(self, _):
            return True

        def release(self):
            pass

    def f(rng):
        return [rng.normal() + rng.integers(5) for _ in range(100)]

    plain, compiled = Counted(1), Counted(1)
    assert sf.to_static(f)(np.random.Generator(compiled)) == f(np.random.Generator(plain))
    assert (compiled.uses, plain.uses) == (0, 200)


def test_draw_waits_for_a_thread_that_holds_the_lock():
    rng = np.random.default_rng(0)
    decorated = sf.to_static(lambda rng: rng.random() + 1)
    decorated(rng)
    results = []
    with rng.bit_generator.lock:
        other = threading.Thread(target=lambda: results.append(decorated(rng)))
        other.start()
        other.join(0.2)
        assert results == []
    other.join()
    assert results == [np.random.default_rng(0).random(2)[1] + 1]
    assert sf.stats(decorated).compiled_calls == 2


def test_global_stream_with_seeds_and_library_draws():
    def f(n):
        np.random.seed(n)
        a = np.random.rand(n) + np.random.randn() + np.random.binomial(9, 0.5, n)
        np.random.shuffle(a)
        rng = np.random.default_rng(n)
        order = list(range(n))
        rng.shuffle(order)
        chosen = a[rng.permutation(n)] + rng.choice(a, p=np.full(n, 1 / n))
        return chosen, order, np.random.normal(a, 2), rng.random(100_000), np.random.randn()

    check(f, 5)


@pytest.mark.parametrize(
    "draw", ["normal(0, -x)", "integers(n - 3)", "random(-n)", "poisson(x * 1e30)"]
)
def test_bad_parameters_raise_after_the_earlier_draws(draw):
    def make():
        generators.append(np.random.default_rng(2))
        return generators[-1], 0.7, 3

    generators = []
    check_hands_back(eval(f"lambda rng, x, n: (rng.random() + 1, rng.{draw})"), make=make)
    assert generators[0].random() == generators[1].random()


@pytest.mark.parametrize("source", ["random", "rng"])
@pytest.mark.parametrize(
    "draw",
    """random() uniform(-1,n) gauss(0,n) normalvariate(1,n) expovariate(n) randint(1,n) randrange(n)
    choice(items) shuffle(items) sample(items,2) choices(items,k=n) getrandbits(9)""".split(),  # noqa: SIM905
)
def test_stream_is_pythons(source, draw):
    def make():
        random.seed(4)
        return random.Random(5), 3, [1.5, 2.5, 3.5, 4.5] * 5

    body = f"[{source}.{draw} for _ in range(41)], {source}.random()"
    check(eval(f"lambda rng, n, items: ({body})"), make=make)
