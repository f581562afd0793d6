"""ONNX models, under ONNX Runtime."""

import re
from pathlib import Path

import make_packages
import numpy as np
import pytest
from scipy import special
from test_packages import Model, rare_cases, smooth, uniform

import stillframe as sf
from support.packaged import check_onnx

onnx = pytest.importorskip("onnx")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "it.onnx"


def operators(path):
    return set(re.findall(r'op_type: "(\w+)"', "".join(map(str, onnx.load(path).graph.node))))


@pytest.mark.parametrize("name", ["digits", "solver", "edges", "quantised"])
@pytest.mark.long
def test_the_examples(name, path):
    function, _, arguments = (
        make_packages.quantised() if name == "quantised" else make_packages.examples()[name]
    )
    check_onnx(function, path, arguments, (arguments[0][:20], *arguments[1:]), ulps=256)
    assert ("Loop" in operators(path)) == (name == "solver")
    if name != "solver":
        check_onnx(function, path, arguments, ulps=256, static=True)
        assert not operators(path) & {"Loop", "If"}


def searches(a, limit):
    for i in range(len(a)):
        for j in range(i):
            if a[i, j] < -0.8:
                continue
            if a[i, j] > limit:
                return i, j, a[i] * 2
            if a[j, i] > 0.9:
                break
    return -1, 0, a[0]


def swaps(u, steps):
    old, new = u.copy(), np.zeros_like(u)
    for step in range(steps):
        new[1:] = old[:-1] + step
        if step % 3 == 0:
            new[::2] *= -1
        old, new = new, old
    return old


def test_jumps_out_of_nested_loops(path):
    check_onnx(searches, path, *[(uniform(7, 7), limit) for limit in (-0.5, 0.8, 2.0)])
    assert {"Loop", "If"} <= operators(path)


def test_arrays_that_are_written_and_swapped(path):
    check_onnx(swaps, path, *[(uniform(6), steps) for steps in (0, 1, 8)])
    check_onnx(lambda u: swaps(u, 5), path, (uniform(6),), static=True)
    assert "Loop" not in operators(path)


def test_where_the_function_raises_so_does_the_model(path):
    model = check_onnx(smooth, path, (np.arange(9.0) ** 2, 3))
    with pytest.raises(Exception, match="the function would raise"):
        model(-np.ones(4), 1)
    a, places = uniform(5), np.array([0, 4, 2])
    model = check_onnx(lambda *own: rare_cases(*own)[:2], path, (a, a, places), (a, a, -places))
    with pytest.raises(Exception, match="Gather"):
        model(a, a, places * 2)


def test_what_onnx_runtime_would_round_away(path):
    def extremes(k, x):
        zero = x.sum() * 0
        small = (
            np.log(zero + 1e-300),
            np.log(1e-300 - zero),
            (zero + 1) * (1 + 1e-8) - 1,
            (zero + 1) / (1 + 1e-8) - 1,
        )
        return (
            k.sum(),
            k.astype("u8").max(),
            k.astype("i4").sum(dtype="i4"),
            *small,
            np.log(special.expit(x * 40)),
            special.erf(x * 7),
            special.erf(x / 1e9),
        )

    check_onnx(
        extremes,
        path,
        (np.array([1700000000123456789, 2, -5, 1 << 62, 1 << 62]), uniform(99)),
        ulps=256,
    )


def test_names_and_facts_are_kept(path):
    sf.export(
        Model().predict,
        path,
        [sf.InputSpec((None, 3), name="points")],
        outputs=["y"],
        version="2.1",
    )
    model = onnx.load(path)
    assert [own.name for own in (*model.graph.input, *model.graph.output)] == ["points", "y"]
    assert "layers.0.w" in {own.name for own in model.graph.initializer}
    assert {own.key: own.value for own in model.metadata_props}["version"] == "2.1"


def sorts(x):
    return np.sort(x)  # here


def converges(x):
    while x.sum() > 1:  # here
        x = x / 2
    return x


def selects(x):
    return x[x > 0]  # here


def shares(x):
    y = x.copy()
    z = y if x[0] > 0 else x + 1
    z[0] = 7
    return y + z  # here


@pytest.mark.parametrize(
    ("function", "static", "reason"),
    [
        (sorts, False, "`numpy.sort` has no ONNX form"),
        (converges, True, "needs `Loop`"),
        (selects, True, "depends on the data"),
        (shares, False, "two names"),
    ],
)
def test_what_prevents_a_model_is_named_with_its_line(function, static, reason, path):
    with pytest.raises(sf.ExportError, match=reason) as caught:
        sf.export(function, path, [sf.InputSpec((4,))], static=static)
    assert (
        Path(caught.value.file).read_text().splitlines()[caught.value.line - 1].endswith("# here")
    )
    assert not path.exists()


def test_an_open_size_prevents_a_static_model(path):
    with pytest.raises(sf.ExportError, match="axis 0 of `x` is open"):
        sf.export(selects, path, [sf.InputSpec((None,))], static=True)
