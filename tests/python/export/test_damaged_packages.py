"""Archives and graphs that are damaged, too large or made to do harm."""

import json
import shutil
import struct
import sys
import zipfile
import zlib

import numpy as np
import pytest
from test_packages import STORED

import stillframe as sf
from stillframe._packages.graphs import walk
from support import c_library
from support.packaged import change_graph, repack


@pytest.fixture
def path(tmp_path):
    return shutil.copy(STORED, tmp_path / "it.sfm")


def assert_refused(path, text):
    with pytest.raises(sf.PackageError, match=text) as caught:
        sf.load(path)
    assert str(path) in str(caught.value)
    if c_library.PREFIX is not None:
        with pytest.raises(c_library.Failure) as failure:
            c_library.Package(path)
        assert failure.value.args[0] == c_library.BAD_PACKAGE


def test_any_cut_is_refused(path):
    whole = path.read_bytes()
    for length in [*range(0, len(whole), len(whole) // 40), len(whole) - 1]:
        path.write_bytes(whole[:length])
        assert_refused(path, "cut short|altered")


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    want = sf.load(path).parameters
    for place in [*rng.integers(len(whole), size=100), *range(len(whole) - 1200, len(whole), 3)]:
        path.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :]
        )
        try:
            np.testing.assert_equal(sf.load(path).parameters, want)
        except sf.PackageError:
            refused += 1
    assert refused > 300


@pytest.mark.parametrize(
    ("change", "listed", "text"),
    [
        (lambda manifest, _: manifest.update(format=2), True, "format 2.*upgrade"),
        (lambda _, members: members.update({"parameters/0.bin": bytes(32)}), False, "altered"),
        (lambda _, members: members.update({"extra": b""}), False, "not those that"),
        (lambda _, members: members.update({"../up": b""}), True, "leaves the archive"),
        (lambda _, members: members.update({"/root": b""}), True, "leaves the archive"),
        (lambda _, members: members.pop("processor.py") and None, True, "not among its members"),
        (
            lambda manifest, _: manifest["parameters"]["order"].update(shape=[3]),
            True,
            "another size",
        ),
        (lambda manifest, _: manifest.update(summary="a" * (5 << 20)), True, "larger than 4 MiB"),
        (lambda *_: b"[" * 100_000, True, "nested more than 32"),
        (lambda *_: b"\xff\xfe", True, "manifest is refused"),
    ],
)
def test_archives(path, change, listed, text):
    repack(path, change, listed)
    assert_refused(path, text)


def write_bomb(path):
    """Each of its members truly unpacks to 1 GiB, and they share their bytes."""
    compressor = zlib.compressobj(wbits=-15)
    block = compressor.compress(bytes(1 << 20)) + compressor.flush(zlib.Z_FULL_FLUSH)
    data = block * 1024 + compressor.flush()
    sizes = struct.pack("<IIIHH", 0, len(data), 1 << 30, 2, 0)
    local = b"PK\3\4" + struct.pack("<5H", 20, 0, 8, 0, 33) + sizes + b"00" + data
    directory = b"".join(
        b"PK\1\2" + struct.pack("<6H", 20, 20, 0, 8, 0, 33) + sizes + bytes(14) + b"%02d" % number
        for number in range(100)
    )
    path.write_bytes(
        local
        + directory
        + b"PK\5\6"
        + struct.pack("<4H2IH", 0, 0, 100, 100, len(directory), len(local), 0)
    )


def test_100_gb_is_refused_under_a_memory_cap(folder):
    write_bomb(folder.path / "bomb.sfm")
    assert (
        sum(entry.file_size for entry in zipfile.ZipFile(folder.path / "bomb.sfm").infolist())
        > 1e11
    )
    trial = """
import resource, sys, stillframe.cli, stillframe._packages.command
if "asan" not in open("/proc/self/maps").read():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
sys.exit(stillframe.cli.main(["package", "verify", "bomb.sfm"]))
"""
    status, _, errors = folder.start(sys.executable, "-c", trial)
    assert (status, errors.count("\n")) == (1, 1)
    assert "would unpack to 107,374,182,400 bytes" in errors


def first(graph, op):
    return next(node for node in walk(graph["nodes"]) if node["op"] == op)


def remove_checks(graph):
    def strip(nodes):
        nodes[:] = [node for node in nodes if node["op"] not in ("check", "guess")]
        for node in nodes:
            for key in ("nodes", "then", "else"):
                strip(node.get(key, []))

    strip(graph["nodes"])


def in_a_loop(a, k):
    total = 0.0
    for i in range(k):
        total += a[i]
    return total


@pytest.mark.parametrize(
    ("function", "change"),
    [
        (lambda a, k: a[k], remove_checks),
        (in_a_loop, remove_checks),
        (lambda a, k: a[np.arange(3) * k], remove_checks),
        (lambda a, k: a + np.ones(k), remove_checks),
        (lambda a, k: a.reshape(k, 2), remove_checks),
        (lambda a, k: a[None] @ np.ones((k, 2)), remove_checks),
        (
            lambda a, k: a[1:] + 1,
            lambda graph: first(graph, "view")["operands"].__setitem__(1, 10**9),
        ),
        (
            lambda a, k: a[::2] + 1,
            lambda graph: first(graph, "view")["operands"].__setitem__(2, 1 << 62),
        ),
        (
            lambda a, k: np.lib.stride_tricks.sliding_window_view(a, 2) + 1,
            lambda graph: first(graph, "restride")["operands"].__setitem__(1, 4),
        ),
        (lambda a, k: a[a > 0], lambda graph: first(graph, "compress").update(shape=[2])),
    ],
)
def test_the_compiler_derives_the_bounds_checks(function, change, path):
    sf.export(function, path, [sf.InputSpec((None,)), sf.InputSpec((), int)])
    change_graph(path, change)
    with pytest.raises(sf.RunError, match="the graph is faulty"):
        sf.load(path)(np.ones(9), 10**6)


def sorts(a):
    a[0] = 1
    return np.sort(a)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda graph: graph["inputs"][0].pop("written"), "without saying so"),
        (lambda graph: graph["inputs"][0].update(dtype="int64"), "wrong type"),
        (lambda graph: graph.update(outputs=["nothing"]), "no value here"),
        (lambda graph: graph["nodes"].append({"op": "launch"}), "unknown"),
        (lambda graph: graph.update(result=json.loads("[" * 300 + "]" * 300)), "nested more than"),
        *[
            (lambda graph, name=name: first(graph, "library").update(function=name), "may not")
            for name in (
                "os.system",
                "numpy.load",
                "numpy.lib.stride_tricks.as_strided",
                "numpy.ndarray.tofile",
                "numpy.lib.npyio.os.system",
            )
        ],
    ],
)
def test_graphs(change, text, path):
    sf.export(sorts, path, [sf.InputSpec((None,))])
    change_graph(path, change)
    with pytest.raises(sf.PackageError, match=text):
        sf.load(path)
