"""Interpreters without the extension, imitated by changing what a process says of itself."""

import os
import shutil
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest

import stillframe as sf
from support.paths import ROOT

DISGUISES = {
    "CPython 3.16": "sys.version_info = (3, 16, 0, 'alpha', 1)",
    "free-threaded": "sysconfig.get_config_vars().update(Py_GIL_DISABLED=1, ABIFLAGS='t')\n"
    "sys.abiflags = 't'",
    "graalpy": "sys.implementation.name = 'graalpy'",
    "freebsd": "sysconfig.get_config_vars(); sys.platform = 'freebsd14'",
    "aarch64": "import os, platform; system = os.uname(); platform.machine = lambda: 'aarch64'\n"
    "os.uname = lambda: os.uname_result((*system[:4], 'aarch64'))",
}
SUPPORTED = "sys.version_info = (3, 15, 9, 'final', 0)"
causes = pytest.mark.parametrize("cause", DISGUISES)


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    """Holds the package as it is installed without the extension."""
    ignored = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(Path(sf.__file__).parent, tmp_path / "stillframe", ignore=ignored)
    return tmp_path


def run(
    folder: Path, disguise: str, program: str, **settings: str
) -> subprocess.CompletedProcess[str]:
    """Other libraries load before the disguise, which would confuse them."""
    script = folder / "script.py"
    script.write_text(
        "import sys, sysconfig, numpy\n"
        "sys.meta_path[:] = [f for f in sys.meta_path if 'ScikitBuild' not in type(f).__name__]\n"
        f"{disguise}\n{textwrap.dedent(program)}"
    )
    environment = {k: v for k, v in os.environ.items() if not k.startswith("STILLFRAME_")}
    command = [sys.executable, "-W", "always", str(script)]
    return subprocess.run(command, env=environment | settings, capture_output=True, text=True)


@causes
@pytest.mark.sampled(4)
def test_functions_run_plainly_after_one_warning(folder: Path, cause: str) -> None:
    program = """
        import stillframe as sf
        first = sf.try_ast(lambda x: x + 1)
        second = sf.to_static(fastmath=True)(lambda x: print(x))
        with sf.disabled():
            second(first(1))
        second(first(2))
        assert sf.stats(first) == sf.stats(second) == sf.Stats(calls=2)
        print(sf.preview(second, "not called"))
    """
    done = run(folder, DISGUISES[cause], program, STILLFRAME_NUM_THREADS="2")
    assert done.returncode == 0, done.stderr
    warning, line = done.stderr.splitlines()
    assert "RuntimeWarning" in warning
    assert cause in warning
    assert "first = sf.try_ast" in line
    assert done.stdout.startswith("2\n3\n<lambda>")
    assert cause in done.stdout


@causes
@pytest.mark.sampled(4)
def test_info_names_the_cause_and_does_not_warn(folder: Path, cause: str) -> None:
    done = run(folder, DISGUISES[cause], "from stillframe.cli import main; main(['info'])")
    assert (done.returncode, done.stderr) == (0, "")
    (line,) = [line for line in done.stdout.splitlines() if line.startswith("compilation")]
    assert "off" in line
    assert cause in line


def test_wrapper_leaves_the_function_as_it_was(folder: Path) -> None:
    program = """
        import copy, inspect, pickle, stillframe as sf

        @sf.try_ast
        def caller(depth=0):
            "Names who called."
            return caller(depth - 1) if depth else sys._getframe(1).f_code.co_name

        assert (caller(), caller.__doc__) == ("<module>", "Names who called.")
        assert str(inspect.signature(caller)) == "(depth=0)"
        assert pickle.loads(pickle.dumps(caller)) is caller
        assert sf.stats(caller).calls == 1
        caller.__defaults__ = (3,)
        assert caller() == "caller"

        class Scale:
            factor = 2
            def __call__(self, x):
                return x * self.factor
            method = sf.to_static(__call__)
            __class_getitem__ = sf.try_ast(lambda cls, item: (cls, item))

        assert (Scale().method(3), Scale.method(Scale(), 4), Scale[1]) == (6, 8, (Scale, 1))
        assert sf.stats(Scale().method).calls == 2
        Scale.other = scale = sf.try_ast(Scale())
        scale.factor = 5
        assert (scale(1), Scale().other(1), copy.deepcopy(scale)(1), scale.factor) == (5, 5, 5, 5)
        assert inspect.isgeneratorfunction(sf.try_ast(lambda: (yield)))
    """
    done = run(folder, DISGUISES["free-threaded"], program, STILLFRAME_DISABLE="1")
    assert (done.returncode, done.stderr) == (0, "")


def test_missing_extension_is_an_error_where_it_is_supported(folder: Path) -> None:
    done = run(folder, SUPPORTED, "import stillframe")
    assert done.returncode == 1
    assert "No module named 'stillframe._native'" in done.stderr


def test_broken_extension_is_an_error_where_it_is_supported(folder: Path) -> None:
    (folder / "stillframe" / "_native.so").write_text("not a library")
    done = run(folder, SUPPORTED, "import stillframe")
    assert done.returncode == 1
    assert "ImportError" in done.stderr
    assert "_native.so" in done.stderr


def build_wheel(folder: Path, disguise: str) -> subprocess.CompletedProcess[str]:
    program = f"""
        import os
        os.chdir({str(ROOT)!r})
        build_wheel({str(folder)!r})
    """
    prelude = f"from scikit_build_core.build import build_wheel, wheel\n{disguise}"
    return run(folder, prelude, program, CC="false", CXX="false")


@causes
@pytest.mark.sampled(2)
def test_wheel_is_built_without_a_compiler(tmp_path: Path, cause: str) -> None:
    done = build_wheel(tmp_path, DISGUISES[cause])
    assert done.returncode == 0, done.stderr
    (wheel,) = tmp_path.glob("*.whl")
    assert not wheel.name.endswith("-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert "stillframe/_jit/plain.py" in archive.namelist()


def test_wheel_needs_a_compiler_where_the_extension_is_supported(tmp_path: Path) -> None:
    done = build_wheel(tmp_path, SUPPORTED)
    assert done.returncode != 0
    assert "CMake configuration failed" in done.stdout + done.stderr


def test_missing_packages_are_all_named(tmp_path: Path) -> None:
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("LLVM", "absl")]
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path, "-DSKBUILD=2", *hidden], capture_output=True
    )
    assert done.returncode != 0
    assert b"sudo apt-get install libabsl-dev llvm-22-dev" in done.stderr
