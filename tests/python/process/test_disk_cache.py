"""Compiled code that outlasts its process."""

import os
import stat

import numpy as np
import pytest

import stillframe as sf
from stillframe import _native
from stillframe._config import disk_cache
from support.oracle import noise
from support.processes import run_python

SOURCE = "def helper(x): return x * {}\ndef f(a): return np.sqrt(helper(a) + a)"


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "my caché" / "stillframe"
    _native.set_cache(os.fsencode(path), 64 << 20)
    yield path
    _native.set_cache(b"", 0)


def outcome(factor=2.5, **options):
    """Of the first call of a new function."""
    namespace = {"np": np}
    exec(SOURCE.format(factor), namespace)
    decorated = sf.to_static(namespace["f"], **options)
    np.testing.assert_allclose(decorated(noise(9)), namespace["f"](noise(9)), 1e-15)
    stats = sf.stats(decorated)
    return {(1, 1, 0): "compiled", (1, 0, 1): "loaded"}[
        stats.compiled_calls, stats.compilations, stats.disk_hits
    ]


def files_in(folder):
    return [folder / entry.path for entry in disk_cache.entries(str(folder))]


@pytest.mark.usefixtures("folder")
def test_key_covers_callees_options_and_processor():
    assert (outcome(), outcome()) == ("compiled", "loaded")
    assert (outcome(3.5), outcome(fastmath=True)) == ("compiled", "compiled")
    _native.set_cpu("core2")
    try:
        assert outcome() == "compiled"
    finally:
        _native.set_cpu(os.environ.get("STILLFRAME_CPU", ""))
    assert outcome() == "loaded"


def test_second_process_compiles_nothing(tmp_path):
    program = """
import stillframe as sf
from stillframe.bench import workloads
names = ["wave", "edit_distance", "mandelbrot", "kalman_tracker"]
for workload in workloads.named_workloads(names, None):
    function, make_arguments = workload.load()
    decorated = sf.try_ast(function)
    decorated(*make_arguments())
    print(sf.stats(decorated).compilations, sf.stats(decorated).disk_hits)
"""
    first, second = (run_python("-c", program, CACHE_DIR=tmp_path).split() for _ in range(2))
    assert set(second[0::2]) == {"0"}
    assert "0" not in first[0::2] + second[1::2]


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: b"",
        lambda entry: entry[:-9],
        lambda entry: entry[:300] + bytes([entry[300] ^ 1]) + entry[301:],
    ],
)
def test_damaged_entry_is_a_miss_and_is_replaced(folder, damage):
    outcome()
    (file,) = files_in(folder)
    file.write_bytes(damage(file.read_bytes()))
    assert (outcome(), outcome()) == ("compiled", "loaded")


def test_entry_under_another_name_is_a_miss(folder):
    outcome(), outcome(3.5)
    first, second = files_in(folder)
    first.write_bytes(second.read_bytes())
    assert {outcome(), outcome(3.5)} == {"compiled", "loaded"}


def test_what_others_can_write_is_not_read(folder):
    outcome()
    (file,) = files_in(folder)
    for path in folder, file.parent, file:
        mode = stat.S_IMODE(path.stat().st_mode)
        assert mode & 0o077 == 0
        path.chmod(mode | 0o020)
        assert outcome() == "compiled"
        path.chmod(mode)
        assert outcome() == "loaded"


def test_folder_that_cannot_be_made_is_a_miss(folder):
    folder.parent.write_text("in the way")
    assert (outcome(), outcome()) == ("compiled", "compiled")


def test_write_that_fails_leaves_nothing(tmp_path):
    program = """
import resource, numpy as np, stillframe as sf
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
f = sf.to_static(lambda a: (a + 1).sum())
print(f(np.ones(9)), sf.stats(f).compiled_calls)
"""
    assert run_python("-B", "-c", program, CACHE_DIR=tmp_path) == "18.0 1"
    assert files_in(tmp_path) == []


def test_size_is_capped_and_the_oldest_go(folder):
    outcome()
    (file,) = files_in(folder)
    old, newer = (file.with_name(digit * 40) for digit in "01")
    for age, path in enumerate([old, newer]):
        path.write_bytes(bytes(600_000))
        os.utime(path, (age, age))
    users = file.with_name("results.npy")
    users.write_bytes(bytes(600_000))
    os.utime(users, (0, 0))
    file.unlink()
    outcome()
    assert set(files_in(folder)) == {file, newer}
    assert users.exists()


def test_command(folder):
    outcome()
    (folder / "notes.txt").write_text("mine")

    def command(action):
        return run_python("-m", "stillframe", "cache", action, CACHE_DIR=folder)

    assert "entries  1\n" in command("info")
    assert command("clear").startswith("removed 1 ")
    assert (files_in(folder), (folder / "notes.txt").read_text()) == ([], "mine")
    next(folder.glob("code-*")).chmod(0o777)
    assert "not used: others can write to code-" in command("info")
    assert "cannot be made" in disk_cache.why_unused(str(folder / "notes.txt" / "cache"))
    folder.chmod(0o777)
    assert "not used: others can write" in command("info")
