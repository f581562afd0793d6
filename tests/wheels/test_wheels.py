"""The files that `./dev wheel` leaves in `dist`."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import stillframe as sf
from support.processes import environment_with

ROOT = Path(__file__).parents[2]
WHEELS = ROOT / os.environ.get("WHEELS", "dist")


@pytest.fixture
def wheel():
    (found,) = WHEELS.glob("*-cp{}{}-*.whl".format(*sys.version_info))
    return found


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_the_package_under_test_is_the_installed_one():
    assert not Path(sf.__file__).is_relative_to(ROOT)


def test_size_and_tag(wheel):
    assert wheel.stat().st_size < 30_000_000
    assert wheel.name.endswith("-manylinux_2_28_x86_64.whl")


def test_only_the_init_function_is_exported():
    symbols = output_of("nm", "--dynamic", "--defined-only", "-j", sf._native.__file__)
    assert symbols.split() == ["PyInit__native"]


def test_it_needs_only_what_every_system_has(wheel):
    dynamic = output_of("readelf", "--dynamic", sf._native.__file__)
    bundled = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) - bundled
    system = {"ld-linux-x86-64", "libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libz"}
    assert {"libc"} <= {name.partition(".so")[0] for name in needed} <= system


def test_types_and_licences_are_shipped(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {"stillframe/py.typed", "stillframe/_native.pyi"} <= set(names)
    licensed = set(re.findall(r"licenses/third_party/([^/ ]+)/\w", " ".join(names)))
    assert licensed == {"libabseil-static", "llvmdev", "nlohmann_json", "sleef", "zstd"}


def test_pure_wheel_warns_once_and_runs_plainly(tmp_path):
    (pure,) = WHEELS.glob("*-py3-none-any.whl")
    zipfile.ZipFile(pure).extractall(tmp_path)
    program = "import stillframe as sf\nfor k in 1, 2: print(sf.try_ast(lambda x: x + k)(1))"
    done = subprocess.run(
        [sys.executable, "-W", "always", "-c", program],
        cwd=tmp_path,
        env=environment_with(),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "2\n3\n")
    assert done.stderr.count("RuntimeWarning") == 1
    assert "pure-Python wheel" in done.stderr
