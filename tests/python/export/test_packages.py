"""`export` and `load`: what a package holds, and how its module behaves."""

import functools
import os
import pickle
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import make_packages
import numpy as np
import pytest
import scipy.special
from threadpoolctl import threadpool_limits

import stillframe as sf
from stillframe._support.trees import leaves
from support.differences import assert_near, central
from support.packaged import assert_alike, check_package
from support.paths import STORED_FILES
from support.processes import Folder, environment_with

VECTOR = [sf.InputSpec((None,))]
STORED = STORED_FILES / "package-1.sfm"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "it.sfm"


def uniform(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


class Model:
    def __init__(self, seed=0):
        self.layers = [
            {"w": uniform(4, 3, seed=seed).T, "b": uniform(4)},
            {"w": uniform(4, 2), "b": np.zeros(2)},
        ]
        self.order = np.array([1, 0])
        self.scale = 2.0

    def predict(self, x):
        for layer in self.layers:
            x = np.tanh(x @ layer["w"] + layer["b"])
        return x[:, self.order] * self.scale

    def norm(self):
        return np.linalg.norm(self.layers[0]["w"])


def export_model(path, model=None, **options):
    model = model or Model()
    sf.export(
        model.predict,
        path,
        [sf.InputSpec((None, 3))],
        signatures={"norm": sf.Signature(model.norm, [])},
        **options,
    )
    return sf.load(path)


@pytest.mark.parametrize("python", [sys.executable, os.environ.get("OTHER_PYTHON")])
def test_the_examples_give_the_same_bits_in_a_new_process(python, tmp_path):
    if python is None:
        pytest.skip("OTHER_PYTHON names no other version")
    trial = """
import pickle, stillframe as sf
calls = pickle.load(open("calls", "rb"))
modules = {name: sf.load(f"{name}.sfm") for name in calls}
pickle.dump({name: modules[name](*calls[name]) for name in calls}, open("results", "wb"))
assert all(sf.stats(module).compiled_calls == 1 for module in modules.values())
"""
    examples = make_packages.examples()
    for name, (function, specs, _) in examples.items():
        sf.export(function, tmp_path / f"{name}.sfm", specs)
    (tmp_path / "calls").write_bytes(
        pickle.dumps({name: own.arguments for name, own in examples.items()})
    )
    assert Folder(tmp_path).start(python, "-c", trial) == (0, "", "")
    for name, got in pickle.loads((tmp_path / "results").read_bytes()).items():
        function, _, arguments = examples[name]
        # As in the other process, since BLAS's bits depend on its threads.
        with threadpool_limits(int(environment_with()["OPENBLAS_NUM_THREADS"]), "blas"):
            want = sf.to_static(function)(*arguments)
        assert_alike(want, got, 0)
        assert_alike(function(*arguments), got, 256)
        assert list(map(type, leaves(got))) == list(map(type, leaves(want)))


def test_a_package_of_format_1_opens_whole():
    module = sf.load(STORED, trust=True)
    facts = {key: module.manifest[key] for key in ("format", "name", "version", "author", "extras")}
    assert facts == {
        "format": 1,
        "name": "stored",
        "version": "1.0",
        "author": "Stillframe",
        "extras": {"unit": "m"},
    }
    x = uniform(5, 3)
    assert_alike(Model().predict(x), module(x), 8)
    assert_alike(make_packages.relax(x, 1e-9), module.relax(x, 1e-9), 0)
    assert_alike(with_numpy(x[:3]), module.with_numpy(x[:3]), 64)
    assert_alike(Model().predict(x[:1])[0], module.process(*x[0]), 8)
    assert dict(module.assets) == {"labels.txt": b"left right"}
    assert "order" in module.parameters.keys() - module.trainable_parameters.keys()


def with_numpy(m):
    values, vectors = np.linalg.eigh(m @ m.T)
    both = np.sort(values, kind="stable")[::-1] + np.abs(vectors).sum(0)
    return np.linalg.solve(m, scipy.special.gammaln(both)), np.median(m), m.argsort(axis=0)


def test_numpy_does_its_part_in_python(path):
    check_package(with_numpy, path, (uniform(3, 3),), (uniform(5, 5),), ulps=64, in_c=False)
    with pytest.raises(sf.RunError, match="singular"):
        sf.load(path)(np.zeros((3, 3)))
    with pytest.raises(
        sf.ExportError, match=r"need NumPy.*linalg\.eigh` \(test_packages.py:\d+\).*gammaln"
    ):
        sf.export(with_numpy, path, [sf.InputSpec((3, 3))], targets=["x86-64"])


def test_the_same_input_gives_the_same_bytes(folder):
    folder.write(
        "make.py",
        f"""
        import sys
        sys.path += {sys.path!r}
        import test_packages
        test_packages.export_model(sys.argv[1], name="same", targets=["x86-64-v3", "hexagon"])
    """,
    )
    assert folder.start(sys.executable, "make.py", "other.sfm") == (0, "", "")
    export_model(folder.path / "own.sfm", name="same", targets=["hexagon", "x86-64-v3"])
    assert (folder.path / "own.sfm").read_bytes() == (folder.path / "other.sfm").read_bytes()


def test_parameters_are_named_stored_once_and_can_be_replaced(path):
    model, x = Model(), uniform(5, 3)
    module = export_model(path, model, frozen=["layers.1.*"])
    assert set(module.parameters) == {
        "order",
        *(f"layers.{i}.{part}" for i in "01" for part in "wb"),
    }
    assert set(module.trainable_parameters) == {"layers.0.w", "layers.0.b"}
    module.parameters["layers.0.w"] = model.layers[0]["w"] = uniform(3, 4, seed=5)
    module.parameters["layers.0.b"][:] = model.layers[0]["b"][:] = 1
    module.save(path)
    for own in module, sf.load(path), pickle.loads(pickle.dumps(module)):
        assert_alike((model.predict(x), model.norm()), (own.predict(x=x), own.norm()), 8)
    module.parameters["order"] = np.array([0, 2])
    with pytest.raises(sf.RunError, match=r"test_packages.py:\d+: an index is out of"):
        module(x)
    module.parameters["order"] = np.arange(3)
    with pytest.raises(ValueError, match=r"parameter `order` must be int64 of shape \(2,\), not"):
        module(x)


def test_a_module_is_differentiated_by_its_parameters_and_inputs(path):
    module, x = export_model(path), uniform(5, 3)

    def loss(parameters, x):
        return np.sum(module.apply(parameters, x) ** 2)

    by_parameters, by_x = sf.grad(loss, (0, 1))(module.trainable_parameters, x)
    w = module.parameters["layers.0.w"]
    assert_near(by_parameters["layers.0.w"], central(lambda w: loss({"layers.0.w": w}, x), (w,), 0))
    assert_near(by_x, central(lambda x: loss({}, x), (x,), 0))
    with pytest.raises(KeyError, match="no parameter 'w'"):
        module.apply({"w": w}, x)


def test_two_modules_inline_side_by_side(tmp_path):
    models = Model(1), Model(2)
    first, second = (export_model(tmp_path / "same.sfm", model) for model in models)

    @sf.to_static
    def both(x, first, second):
        total = 0.0
        for row in x:
            total += (first(row[None]) * second.predict(x[::-1])).sum() + first.norm()
        return total

    x = uniform(4, 3)
    for own, (a, b) in ((first, second), models), ((second, first), models[::-1]):
        assert both(x, *own) == pytest.approx(
            (a.predict(x).sum(0) @ b.predict(x).sum(0)) + 4 * a.norm()
        )
    assert (sf.stats(both)[:4], sf.stats(first).calls) == ((2, 2, 0, 0), 0)


def test_a_module_can_be_exported_again(tmp_path):
    sf.export(with_numpy, tmp_path / "inner.sfm", [sf.InputSpec((None, None))])
    inner, model = sf.load(tmp_path / "inner.sfm"), export_model(tmp_path / "model.sfm")
    check_package(
        lambda m: model(inner(m)[0][None]), tmp_path / "outer.sfm", (uniform(3, 3),), in_c=False
    )


def rare_cases(a, b, places):
    total = 0
    for i in range(len(places)):
        total += a[places[i]] + a[i - 1]
    return (a + b)[places], total, None, {"complex": 1j * len(a), "text": "kept"}


def test_cases_that_the_first_graph_does_not_expect(path):
    a, places = uniform(5), np.array([0, 4, 2])
    calls = (a, a, places), (a, a[:1], places), (a, a, -places), (a[::-2], a[:3], places[2:])
    check_package(lambda *all_: rare_cases(*all_)[:2], path, *calls)
    sf.export(rare_cases, path, example_inputs=calls[0])
    assert sf.load(path)(*calls[0])[2:] == (None, {"complex": 5j, "text": "kept"})


def merges_heads(x):
    return x.transpose(0, 2, 1).reshape(len(x), -1)[:, :4].reshape(-1), x[x > 0].mean()


@pytest.mark.filterwarnings("ignore:Mean of empty")
def test_cases_that_the_compiler_leaves_to_numpy(path):
    check_package(merges_heads, path, (uniform(3, 2, 4),), (-np.ones((1, 2, 2)),), ulps=8)
    check_package(lambda x: np.histogram(x, 4), path, (uniform(9),), (np.ones(3),), in_c=False)
    with pytest.warns(RuntimeWarning, match="an int is raised to a negative power"):
        sf.export(lambda k: np.ones(2, "i1") * 2**k, path, [sf.InputSpec((), int)])


def test_tied_weights_stay_tied(path):
    encoder = uniform(3, 4)
    decoder, bias = encoder.T, encoder[::-1, 1]
    module = check_package(
        lambda x: x @ encoder @ decoder + bias, path, (x := uniform(2, 3),), ulps=8
    )
    assert list(module.parameters) == ["encoder"]
    module.parameters["encoder"] *= 2
    assert_alike(4 * x @ encoder @ decoder + 2 * bias, module(x), 8)


def smooth(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.25 * (u[2:] + u[:-2] - 2 * u[1:-1])
    if u[0] < 0:
        raise ValueError("negative")
    return u


def test_writes_reach_the_argument_unless_the_call_fails(path):
    module, u = check_package(smooth, path, (np.arange(9.0) ** 2, 3)), np.arange(9.0) ** 2
    assert module(u[::2], 2).base is u
    assert_alike(smooth(np.arange(0.0, 9, 2) ** 2, 2), u[::2], 0)
    with pytest.raises(sf.RunError, match=r"test_packages.py:\d+: an exception is raised"):
        module(negative := -(u**2) - 1, 2)
    assert_alike(-(u**2) - 1, negative, 0)
    with pytest.raises(ValueError, match="changed in place"):
        module([1.0, 2, 3], 1)


def test_a_long_call_can_be_interrupted(path):
    sf.export(smooth, path, example_inputs=(np.ones(9), 1))
    module = sf.load(path)
    module(np.ones(9), 1)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        module(np.ones(9), 10**15)
    signal.signal(signal.SIGALRM, before)


def test_threads_share_a_module_even_where_functions_run_plainly(path):
    module, x = export_model(path), uniform(8, 500, 3)

    def call(own):
        with sf.disabled():
            return module(own)

    with ThreadPoolExecutor(4) as pool:
        assert_alike(list(map(module, x)), list(pool.map(call, x)), 0)


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        (
            (np.ones((2, 4)),),
            ValueError,
            "`x` must be float64 of shape (None, 3), not float64 of shape (2, 4)",
        ),
        ((np.ones((2, 3), "f4"),), TypeError, "not float32 of shape (2, 3)"),
        ((np.ma.ones((2, 3)),), TypeError, "not a masked array"),
        (("text",), TypeError, "not 'str'"),
        (([[1], [2, 3]],), ValueError, "the input `x`"),
        ((), TypeError, "takes the inputs (x)"),
    ],
)
def test_an_input_that_does_not_fit(arguments, error, text):
    module = sf.load(STORED)
    for call in module, sf.try_ast(lambda *own: module(*own)):
        with pytest.raises(error, match=re.escape(text)):
            call(*arguments)
    assert_alike(module(np.array([[1.0, 2, 3]], ">f8")), module([[1, 2, 3]]), 0)


STATE = np.zeros(3)


def prints(x):
    print(x)  # here
    return x


def draws(x):
    return x + np.random.random()  # here


def grows_a_list(x):
    found = []
    for item in x:  # here
        found.append(item)
    return np.array(found)


def writes_outside(x):  # here
    STATE[0] = x[0]


def assigns_outside(x):
    global COUNT
    COUNT = 1
    return x  # here


def returns_an_object(x):
    return Model  # here


def catches(x):
    try:  # noqa: SIM105
        x = x / x[3]  # here
    except IndexError:
        pass
    return x


def loses_digits(x):
    if x[0] > 0:
        return x.astype(np.float32).sum()
    return 0.1  # here


def writes_to_a_reshape(x):
    flat = np.outer(x, x)[:, ::2].reshape(-1)  # here
    flat[0] = 1
    return flat


def changes_its_rank(x):
    if x[0] > 0:
        return x
    return x[None]  # here


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (prints, "a call of `print`"),
        (draws, "random"),
        (grows_a_list, "list that grows"),
        (writes_outside, "write to `STATE`"),
        (assigns_outside, "assigned to `COUNT`"),
        (returns_an_object, "it returns `Model`"),
        (changes_its_rank, "differ in type"),
        (loses_digits, "differ in type"),
        (catches, "cannot catch"),
        (writes_to_a_reshape, "not contiguous"),
    ],
)
def test_what_cannot_be_exported_is_an_error_with_its_line(function, reason, path):
    path.write_bytes(b"earlier")
    with pytest.raises(sf.ExportError, match=reason) as caught:
        sf.export(function, path, VECTOR)
    assert (
        Path(caught.value.file).read_text().splitlines()[caught.value.line - 1].endswith("# here")
    )
    assert caught.value.remedy
    assert [(own.name, own.read_bytes()) for own in path.parent.iterdir()] == [
        ("it.sfm", b"earlier")
    ]


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"inputs": None}, TypeError, "either inputs or example_inputs"),
        ({"inputs": VECTOR * 2}, TypeError, "does not take 2 inputs"),
        ({"inputs": None, "example_inputs": ["a"]}, TypeError, "functools.partial"),
        ({"outputs": ["a", "b"]}, ValueError, "1 different names"),
        ({"targets": ["arm"]}, ValueError, "x86-64-v3"),
        ({"frozen": ["w"]}, ValueError, "frozen"),
        ({"version": 1.0}, TypeError, "version must be a string"),
        ({"extras": {"a": object()}}, TypeError, "JSON"),
        ({"assets": {"../a": b""}}, sf.PackageError, "leaves the archive"),
        ({"signatures": {"save": None}}, ValueError, "cannot be the name"),
        ({"processor": __file__}, sf.ExportError, "must define `postprocess`"),
        ({"static": True}, ValueError, "for ONNX"),
    ],
)
def test_bad_requests(options, error, text, path):
    with pytest.raises(error, match=text):
        sf.export(lambda x: x + 1, path, **{"inputs": VECTOR} | options)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("head", [b"", b"\xef\xbb\xbf", b"# coding: latin-1\r\n# \xe9\r\n"])
def test_a_processor_runs_only_if_it_is_trusted(head, path, capsys):
    source = path.with_name("steps.py")
    source.write_bytes(
        head
        + b"print('ran')\r\ndef preprocess(text):\r\n\treturn [float(text)]\r\n"
        + b"def postprocess(y):\r\n\treturn assets['unit'], y[0]\r\n"
    )
    sf.export(
        functools.partial(np.multiply, 2), path, VECTOR, processor=source, assets={"unit": b"m"}
    )
    with pytest.raises(sf.PackageError, match="trust=True"):
        sf.load(path).process("3")
    assert capsys.readouterr().out == ""
    assert sf.load(path, trust=True).process("3") == (b"m", 6)


def test_a_quantised_package_runs_on_the_npu(path):
    function, specs, (images,) = make_packages.quantised()
    sf.export(function, path, specs)
    module = sf.load(path, device="npu")
    assert_alike(function(images[:50]), module(images[:50]), 0)
    assert sf.stats(module).device_vector_instructions > 0
