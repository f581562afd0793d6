"""The C library, and the example program that is built against it."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import make_packages
import numpy as np
import pytest
from test_packages import STORED, Model, export_model, smooth, uniform

import stillframe as sf
from packages import build_program, command_for
from stillframe._support.trees import leaves
from support import c_library
from support.c_library import Failure, Package
from support.packaged import assert_alike, check_package

pytestmark = c_library.needs_library


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program(c_library.PREFIX, tmp_path_factory.mktemp("program"))


def test_it_is_small_and_links_neither_python_nor_llvm(program):
    linked = subprocess.check_output(["ldd", program], text=True).lower()
    assert "libstillframe_runtime" in linked
    assert not [
        line
        for line in linked.splitlines()
        if any(name in line.split()[0] for name in ("python", "llvm"))
    ]
    assert c_library.library_path().stat().st_size < 3_000_000


def test_the_program_runs_the_examples(program, tmp_path):
    examples = [(own, "x86-64-v3") for own in make_packages.examples().values()]
    for (function, specs, arguments), target in [*examples, (make_packages.quantised(), "hexagon")]:
        sf.export(function, path := tmp_path / "it.sfm", specs, targets=[target])
        assert (
            subprocess.check_output(command_for(program, path, arguments), text=True).split()[0]
            == target
        )
        for number, want in enumerate(map(np.asarray, leaves(function(*arguments)))):
            assert_alike(
                want, np.fromfile(tmp_path / f"{number}.bin", want.dtype).reshape(want.shape), 256
            )


def test_a_cpu_that_lacks_the_features_is_refused(program, tmp_path):
    def on_an_old_cpu(targets):
        sf.export(np.sqrt, path := tmp_path / "it.sfm", [sf.InputSpec((None,))], targets=targets)
        command = ["qemu-x86_64", "-cpu", "Nehalem", *command_for(program, path, [np.arange(9.0)])]
        return subprocess.run(command, capture_output=True, text=True, env={"PATH": "/usr/bin"})

    assert (
        "this CPU lacks the features of its code" in on_an_old_cpu(["x86-64-v3", "hexagon"]).stderr
    )
    assert on_an_old_cpu(["x86-64-v3", "x86-64-v2"]).stdout.split()[0] == "x86-64-v2"
    assert "no machine code" in on_an_old_cpu([]).stderr


@pytest.mark.parametrize("target", ["x86-64", "hexagon"])
def test_the_code_of_format_1_still_runs(target):
    package, x = Package(STORED.with_name("code-1.sfm"), target), uniform(5, 3)
    assert_alike(Model().predict(x), package(x), 8)
    assert_alike(make_packages.relax(x, 1e-9), package(x, 1e-9, signature="relax"), 0)


@pytest.mark.parametrize("target", ["x86-64-v3", "hexagon"])
def test_threads_share_a_package(target, tmp_path):
    export_model(path := tmp_path / "it.sfm", targets=[target])
    package, x = Package(path), uniform(12, 3000, 3)
    with ThreadPoolExecutor(4) as pool:
        assert_alike(list(map(Model().predict, x)), list(pool.map(package, x)), 64)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16", "f2", "i1", "u8", "?"])
def test_products(dtype, tmp_path):
    def products(a, b):
        square = a[:, ::2][:, :20]
        return (
            a @ b,
            b.T @ a.T,
            a @ b[:, 3],
            a[2] @ b,
            square @ a[:20],
            a[None, :4] @ b[None],
            a[:, :0] @ b[:0],
            a[0] @ b[:, 1],
            a[:, 0][None] @ a,
        )

    a, b = (
        (9 * np.abs(uniform(*shape))).astype(int).astype(dtype) for shape in ((70, 60), (60, 50))
    )
    check_package(products, tmp_path / "it.sfm", (a, b))


def test_strided_arguments_and_failures(tmp_path):
    sf.export(
        smooth, path := tmp_path / "it.sfm", example_inputs=(np.ones(5), 1), targets=["x86-64"]
    )
    package, u = Package(path), np.arange(9.0) ** 2
    assert_alike(smooth(u[::-2].copy(), 2), package(u[::-2], 2), 0)
    assert_alike(smooth((np.arange(9.0) ** 2)[::-2], 2), u[::-2], 0)
    for arguments, options, status, text in [
        (
            (u, 2),
            {},
            c_library.BAD_ARGUMENT,
            "`u` must be float64 of shape (5), not float64 of shape (9)",
        ),
        ((u[:5], 2.0), {}, c_library.BAD_ARGUMENT, "`steps` must be int64"),
        ((u[:5],), {}, c_library.BAD_ARGUMENT, "has 2 inputs"),
        ((), {"signature": "other"}, c_library.BAD_ARGUMENT, "no signature `other`"),
        ((-np.ones(5), 1), {}, c_library.FAILED, "an exception is raised"),
    ]:
        with pytest.raises(Failure) as caught:
            package(*arguments, **options)
        assert (caught.value.args[0], text in caught.value.args[1]) == (status, True)


def test_strided_arguments_that_overlap_are_refused(tmp_path):
    def add(a, b):
        a += b

    sf.export(add, path := tmp_path / "it.sfm", [sf.InputSpec((None,))] * 2, targets=["x86-64"])
    with pytest.raises(Failure, match="may share memory"):
        Package(path)((x := np.ones(8))[2::2], x[:-2:2])
