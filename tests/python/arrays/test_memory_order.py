"""From 256 KiB NumPy reuses a temporary operand, whose memory order the result then has."""

import operator

import numpy as np
import pytest

import stillframe as sf
from support.oracle import assert_same, check, compare, noise

LARGE = (128, 256)  # Of float64, this is just 256 KiB.
SMALL = (128, 255)


def operands(shape=LARGE, fortran="f8", c="f8"):
    return np.asfortranarray(noise(shape, fortran)) + 1, noise(shape, c, seed=1) % 5 + 1


def stepped(function):
    """Our own interpreter does the work while an error state asks about underflow."""

    def call(*arguments):
        with np.errstate(under="warn"):
            return decorated(*arguments)

    decorated = sf.try_ast(function)
    return call


def doubled(x):
    result = x * 2
    return result


def named(f, c):
    kept = f * 2
    return kept + c


def named_across_a_write(f, c):
    def cleared(x):
        x[0] = 0
        return x

    kept = f * 2
    return kept + cleared(c)


def chosen(f, c):
    kept = f * 2
    return kept + (c if c[0, 0] > 0 else -c), f * 2 + (c if c[0, 0] > 0 else -c)


def in_a_container(f, c):
    parts = {"f": f * 2}
    return parts["f"] + c


def marks_through_ravel(f, c):
    total = f * 2 + c
    total.ravel()[::3] = -1
    return total


def in_a_loop(f, c):
    for _ in range(3):
        f = f * 0.5 + c
    return f


CASES = [
    lambda f, c: (f * 2 + c, f * 2 - c, f * 2 * c, f * 2 / c),
    lambda f, c: (c + f * 2, c - f * 2, c * (f * 2), c / (f * 2)),
    lambda f, c: (f * 2 // c, f * 2 % c, f * 2 < c, np.add(f * 2, c)),
    lambda f, c: (f * 2 + c * 2, c * 2 + f * 2, -f + c + c),
    lambda f, c: ((c.T * 2).T + c, (f * 2)[:] + c, f + c),
    lambda f, c: (f.copy("K") + c, np.zeros_like(f) + c, doubled(f) + c),
    lambda f, c: (f * 2 + c[0], f * 2 + c[:1], f * 2 + c[::-1]),
    lambda f, c: ((kept := f * 2) + c, np.asarray(f) + c),  # noqa: F841
    lambda f, c: (operator.add(f * 2, c), operator.sub(c, f * 2), operator.mul(f, c)),
    lambda f, c: (sum([f, c]), sum([c, f]), sum([c], f)),
    lambda f, c: (sum(x * 2 for x in (f, c)), sum((x * 2 for x in (f,)), c)),
    lambda f, c: (c[:, np.arange(256)] + c, np.tile(c[0], (128, 1)) + f * 2),
    lambda f, c: c[np.arange(128)] + f * 2,
    named,
    named_across_a_write,
    chosen,
    in_a_container,
    marks_through_ravel,
    in_a_loop,
]


@pytest.mark.parametrize("function", CASES)
def test_compiled_and_interpreted(function):
    check(function, *operands())
    assert_same(function(*operands()), stepped(function)(*operands()))


def test_numpy_does_reuse_temporaries():
    assert CASES[0](*operands())[0].flags.fnc
    assert not CASES[0](*operands(SMALL))[0].flags.fnc


@pytest.mark.parametrize("shapes", [(SMALL, LARGE, SMALL, LARGE), (LARGE, SMALL, LARGE, SMALL)])
def test_sizes_on_both_sides_of_the_threshold(shapes):
    compiled = sf.to_static(marks_through_ravel)
    for shape in shapes:
        assert_same(marks_through_ravel(*operands(shape)), compiled(*operands(shape)))
    stats = sf.stats(compiled)
    assert (stats.compiled_calls, stats.hand_backs, stats.graph_breaks) == (4, 0, 0)


def test_orders_that_agree_need_one_version_for_all_sizes():
    compiled = sf.to_static(lambda f: f * 2 + f)
    for shape in SMALL, LARGE:
        compiled(operands(shape)[0])
    assert sf.stats(compiled).compilations == 1


@pytest.mark.parametrize(
    ("fortran", "c"), [("f8", "f4"), ("f4", "f8"), ("f4", "f4"), ("i8", "i4"), ("i8", "f8")]
)
def test_the_other_operand_must_cast_safely(fortran, c):
    check(lambda f, c: (f * 2 + c, f * 2 / c, c + f * 2), *operands(LARGE, fortran, c))


def test_integers_booleans_and_three_axes():
    def bits(f, c):
        return (f + 1) << c, (f + 1) >> c, c ^ (f + 1), (f > 9) & (c > 2), (c > 2) | (f > 9)

    check(bits, *operands((512, 512), "i8", "i8"))
    check(lambda f, c: np.isclose(c, 1) & (f > 9), *operands((512, 512)))
    check(lambda f, c: np.cross(c, c[::-1]) + f * 2, *operands((11000, 3)))
    cube = noise((32, 32, 32))
    check(lambda x: x.transpose(1, 2, 0) * 2 + x, cube)


def after_a_break(f, c):
    kept = f * 2
    other = f * 3
    return (
        kept + (print(end="") or c),
        f * 2 + (print(end="") or c),
        other + {"c": [c for _ in range(2) if not print(end=f"{''!s}")]}["c"][0],
    )


def from_a_library_call(f, c):
    return np.sort(f, 0) + c, np.require(f) + c


def kept_by_a_list(f, c, log):
    def logged():
        log.append(f * 2)
        return log[-1]

    return logged() + c, log.pop() + c


def built_in_a_loop(f, c):
    return in_a_loop(f, f) + c


@pytest.mark.parametrize("function", [after_a_break, from_a_library_call, built_in_a_loop])
def test_temporaries_that_compiled_code_has_not_just_made(function):
    stats = compare(function, *operands())
    assert (stats.compiled_calls, stats.hand_backs) == (1, 0)


def test_an_array_that_a_real_object_holds():
    stats = compare(kept_by_a_list, *operands(), [])
    assert (stats.compiled_calls, stats.hand_backs) == (1, 0)


@pytest.mark.parametrize(("fortran", "c"), [("g", "g"), ("g", "f8"), ("f8", ">f8")])
def test_operators_that_are_library_calls(fortran, c):
    f, plain = operands()
    check(lambda f, c: (f * 2 + c, c + f * 2, c - f * 2, f + c), f.astype(fortran), plain.astype(c))


def test_under_a_gradient():
    def total(f, c):
        result = f * 2 + c
        return result.sum() * (3 if result.strides[0] == 8 else 1)

    np.testing.assert_array_equal(sf.grad(total)(*operands()), 6)


def test_the_trace_of_a_large_matrix_has_the_bits_of_numpys():
    check(lambda a: np.trace(a.T * 0.5 + a), noise((300, 300)))
