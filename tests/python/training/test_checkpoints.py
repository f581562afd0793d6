"""Saving, loading, pruning, damage, and being killed."""

import dataclasses
import json
import os
import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import train_digits

import stillframe as sf
from support.paths import STORED_FILES
from support.processes import run_python


class Pair(NamedTuple):
    first: int
    second: np.ndarray


@dataclasses.dataclass(frozen=True)
class Model:
    pair: Pair
    name: str


def state():
    return {
        "model": Model(Pair(1 << 80, np.asfortranarray(np.eye(2, 3, dtype="f2"))), "naïve"),
        (1, None): [
            np.float32(0.1),
            np.array(2),
            -0.0,
            float("inf"),
            1j,
            True,
            (),
            np.array(["a"]),
        ],
        "rng": np.random.default_rng(5),
    }


def assert_is_the_state(got):
    want = state()
    assert got.pop("rng").random() == want.pop("rng").random()
    assert repr(got) == repr(want)
    assert got["model"].pair.second.flags.f_contiguous


def test_a_state_comes_back_as_it_was(tmp_path):
    sf.checkpoint.save(tmp_path / "new" / "state", state())
    assert_is_the_state(sf.checkpoint.load(tmp_path / "new" / "state"))
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["state"]


def test_a_file_of_format_1_still_opens():
    assert_is_the_state(sf.checkpoint.load(STORED_FILES / "checkpoint-1.npz"))


def test_generators_go_on_where_they_were(tmp_path):
    kinds = np.random.MT19937, np.random.Philox, np.random.SFC64, np.random.PCG64DXSM
    modern = [np.random.Generator(kind(3)) for kind in kinds]
    legacy, plain = np.random.RandomState(3), random.Random(3)

    def draw(modern, legacy, plain):
        own = [(rng.random(dtype="f4"), rng.spawn(1)[0].random()) for rng in modern]
        return own, legacy.normal(), plain.gauss()

    draw(modern, legacy, plain)
    sf.checkpoint.save(tmp_path / "a.npz", (modern, legacy, plain))
    assert draw(*sf.checkpoint.load(tmp_path / "a.npz")) == draw(modern, legacy, plain)


@pytest.mark.parametrize("bad", [print, np.array([None]), np.ma.array([1]), {1}])
def test_what_cannot_be_held_is_named_and_the_old_file_stays(tmp_path, bad):
    sf.checkpoint.save(tmp_path / "a.npz", 1)
    with pytest.raises(TypeError, match=r"state\['x'\]\[0\]"):
        sf.checkpoint.save(tmp_path / "a.npz", {"x": [bad]})
    assert sf.checkpoint.load(tmp_path / "a.npz") == 1


def test_a_compiled_loop_saves_prunes_and_tells(tmp_path):
    @sf.to_static
    def walk(x, rng, folder):
        for step in range(1, 121):
            x += rng.normal(size=3)
            if step % 20 == 0:
                sf.checkpoint.save(f"{folder}/step-{step}.npz", {"x": x, "rng": rng}, keep=2)

    others = {"step-1.npz", "other-5.npz", "step-500.txt"}
    for name in others:
        np.savez(tmp_path / "plain.npz", np.ones(1))
        (tmp_path / "plain.npz").rename(tmp_path / name)
    told, x = [], np.zeros(3)
    sf.callbacks.on_checkpoint(told.append)
    walk(x, np.random.default_rng(0), str(tmp_path))
    sf.callbacks.remove(told.append)
    assert sf.stats(walk)[:4] == (1, 1, 0, 0)
    assert told == [tmp_path / f"step-{step}.npz" for step in range(20, 121, 20)]
    assert {path.name for path in tmp_path.iterdir()} == others | {"step-100.npz", "step-120.npz"}
    assert sf.checkpoint.latest(tmp_path) == told[-1]
    assert sf.checkpoint.latest(tmp_path / "missing") is None
    earlier = sf.checkpoint.load(told[-2])
    for _ in range(20):
        earlier["x"] += earlier["rng"].normal(size=3)
    np.testing.assert_array_equal(earlier["x"], x)


def test_keep_needs_a_number_in_the_name(tmp_path):
    with pytest.raises(ValueError, match="a name with a number"):
        sf.checkpoint.save(tmp_path / "last.npz", 1, keep=2)


def test_damage_is_refused_or_harmless(tmp_path):
    path = tmp_path / "a.npz"
    sf.checkpoint.save(path, [np.arange(5)])
    whole = path.read_bytes()
    refusals = []
    for place in range(len(whole)):
        for damaged in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :],
        ):
            path.write_bytes(damaged)
            try:
                np.testing.assert_array_equal(sf.checkpoint.load(path), [np.arange(5)])
            except sf.CheckpointError as refusal:
                refusals.append(str(refusal))
    assert len(refusals) > len(whole)
    assert all(refusal.startswith(f"{path} cannot be loaded: ") for refusal in refusals)


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (None, "not written by checkpoint.save"),
        ({"version": 2}, "format 2"),
        ({"version": 1, "state": {"array": "x"}}, "Object arrays"),
        ({"version": 1, "state": {"record": ["os", "system", None]}}, "must be defined first"),
    ],
)
def test_other_files_are_refused_with_the_cause(tmp_path, manifest, cause):
    text = np.frombuffer(json.dumps(manifest).encode(), "u1")
    np.savez(tmp_path / "a.npz", x=[None], **({"stillframe_checkpoint": text} if manifest else {}))
    with pytest.raises(sf.CheckpointError, match=cause):
        sf.checkpoint.load(tmp_path / "a.npz")


@pytest.mark.long
def test_training_that_is_killed_a_hundred_times_ends_with_the_same_bits(tmp_path):
    trial = f"""
import os, random, signal, sys, time, warnings
from pathlib import Path
sys.path.append({str(Path(train_digits.__file__).parent)!r})
import numpy as np, stillframe as sf, train_digits
warnings.simplefilter("ignore", DeprecationWarning)  # For a fork beside threads.
folder, data = Path({str(tmp_path)!r}), train_digits.digits()
train_digits.train(*data, 1)
for kill in range(100):
    told, tell = os.pipe()
    if (child := os.fork()) == 0:
        sf.callbacks.on_checkpoint(lambda _: os.write(tell, b"."))
        train_digits.train(*data, 10**9, saved=folder)
    os.close(tell)
    if kill % 2:  # So that it gets on, however slow the machine is.
        assert os.read(told, 1)
    time.sleep(random.uniform(0, 0.04))
    os.kill(child, signal.SIGKILL)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    for path in folder.glob("*.npz"):
        sf.checkpoint.load(path)
steps = sf.checkpoint.load(sf.checkpoint.latest(folder))["step"] + 70
resumed, unbroken = (train_digits.train(*data, steps, saved=own) for own in (folder, None))
np.testing.assert_equal(resumed["layers"], unbroken["layers"])
print(resumed["losses"] == unbroken["losses"])
"""
    assert run_python("-c", trial) == "True"


def test_the_latest_is_not_passed_over_for_being_damaged(tmp_path):
    sf.checkpoint.save(tmp_path / "step-1.npz", 1)
    (tmp_path / "step-2.npz").write_bytes((tmp_path / "step-1.npz").read_bytes()[:50])
    with pytest.raises(sf.CheckpointError, match=r"step-2\.npz"):
        sf.checkpoint.load(sf.checkpoint.latest(tmp_path))


def save_all(folder, names, **options):
    for name in names:
        sf.checkpoint.save(folder / name, name, **options)


@pytest.mark.parametrize(
    "names",
    [
        ["epoch8-error0.71.npz", "epoch9-error0.40.npz", "epoch10-error0.05.npz"],
        ["it5_f64.npz", "it40_f64.npz", "it300_f64.npz"],
        ["warmup-900.npz", "main-1.npz", "main-2.npz"],
    ],
)
def test_among_several_series_the_latest_is_the_one_saved_last(tmp_path, names):
    save_all(tmp_path, names, keep=2)
    assert {path.name for path in tmp_path.iterdir()} == set(names)
    assert sf.checkpoint.latest(tmp_path).name == names[-1]
    # As after a copy, which gives the files new times in any order.
    for age, name in enumerate(names):
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    assert sf.checkpoint.latest(tmp_path).name == names[-1]


def test_in_one_series_the_latest_has_the_highest_number(tmp_path):
    save_all(tmp_path, ["v2-step-10.npz", "v2-step-9.npz", "best.npz"])
    assert sf.checkpoint.latest(tmp_path).name == "v2-step-10.npz"


def test_an_ambiguous_latest_is_an_error(tmp_path):
    save_all(tmp_path, ["a-1.npz", "b-7.npz", "b-3.npz"])
    with pytest.raises(sf.CheckpointError, match=r"ambiguous.*b-3\.npz, b-7\.npz"):
        sf.checkpoint.latest(tmp_path)


def test_files_without_a_time_of_their_own_go_by_the_file_system(tmp_path):
    stored = (STORED_FILES / "checkpoint-1.npz").read_bytes()
    for name in ("a-2.npz", "b-1.npz"):
        (tmp_path / name).write_bytes(stored)
        os.utime(tmp_path / name, (1000, 1000))
    with pytest.raises(sf.CheckpointError, match=r"a-2\.npz, b-1\.npz"):
        sf.checkpoint.latest(tmp_path)
    os.utime(tmp_path / "b-1.npz", (1001, 1001))
    assert sf.checkpoint.latest(tmp_path).name == "b-1.npz"


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "float8_e4m3fn", "int4"])
def test_dtypes_of_other_libraries_come_back(tmp_path, name):
    dtype = np.dtype(getattr(pytest.importorskip("ml_dtypes"), name))
    matrix = np.arange(6).astype(dtype).reshape(2, 3)
    fields = [(("title", "id"), "i8"), ("pair", dtype, 2), ("inner", [("x", dtype)], 1)]
    records = np.zeros(2, np.dtype(fields, align=True))
    records["pair"] = matrix[:, :2]
    values = [matrix.T, matrix[:, ::2], matrix[1, 1], matrix[1, 1, ...], matrix[:0], records]
    values += [records[1], matrix.view(dtype.newbyteorder())]
    sf.checkpoint.save(tmp_path / "a.npz", values)
    loaded = sf.checkpoint.load(tmp_path / "a.npz")
    for got, want in zip(loaded, values, strict=True):
        assert (type(got), got.dtype, got.shape) == (type(want), want.dtype, want.shape)
        assert np.all(got == want)
    assert loaded[0].flags.f_contiguous


def test_a_new_process_loads_bfloat16(tmp_path):
    path = tmp_path / "a.npz"
    sf.checkpoint.save(path, np.ones(1, pytest.importorskip("ml_dtypes").bfloat16))
    code = f"import stillframe as sf; print(sf.checkpoint.load({str(path)!r}).dtype)"
    assert run_python("-c", code) == "bfloat16"


def test_a_dtype_that_could_not_be_found_again_is_refused(tmp_path, monkeypatch):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    weights = np.ones(1, ml_dtypes.bfloat16)
    sf.checkpoint.save(tmp_path / "a.npz", weights)
    monkeypatch.delattr(ml_dtypes, "bfloat16")
    with pytest.raises(TypeError, match=r"state\['w'\].*bfloat16"):
        sf.checkpoint.save(tmp_path / "b.npz", {"w": weights})
    with pytest.raises(sf.CheckpointError, match=r"ml_dtypes\.bfloat16"):
        sf.checkpoint.load(tmp_path / "a.npz")
