"""The NPU's process: missing, dying, hanging, shared and inherited."""

import os
import shutil
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import stillframe as sf
from stillframe import _devices, _native
from support.on_npu import on_npu
from support.processes import STILLFRAME, run_python

PROGRAM = """
import os, signal, sys, threading, time
import numpy as np, stillframe as sf
from stillframe import _native

@sf.try_ast(device="npu")
def count(a, steps):
    for _ in range(steps):
        a += 1
    return int(a[0])
"""


@on_npu
def count(a, step, steps):
    for _ in range(steps):
        a += step


def has_ended(process):
    status = Path(f"/proc/{process}/status")
    for _ in range(500):
        try:
            # The first thread is a zombie before the others have closed the process's files.
            if all(sign in status.read_text() for sign in ("zombie", "Threads:\t1\n")):
                return True
        except OSError:
            return True
        time.sleep(0.01)
    return False


@pytest.mark.parametrize(("kept", "package"), [(1, "qemu-user"), (0, "lld")])
def test_a_missing_tool_is_named_with_its_package(kept, package, tmp_path, monkeypatch, folder):
    tool = Path(_devices.npu_tools()[kept])
    (tmp_path / tool.name).symlink_to(tool)
    folder.write("script.py", "")
    monkeypatch.setenv("PATH", str(tmp_path))
    for attempt in (lambda: sf.try_ast(device="npu"), lambda: sf.to_device(np.ones(2))):
        with pytest.raises(sf.DeviceError, match=f"apt-get install {package}$"):
            attempt()
    assert package in sf.devices()[1].problem
    for command in (["bench", "--device", "npu"], ["explain", "--device", "npu", "script.py"]):
        status, _, errors = folder.start(STILLFRAME, *command)
        assert (status > 0, errors.count("\n"), package in errors) == (True, 1, True)


def test_an_emulator_that_does_not_work(tmp_path, monkeypatch):
    (tmp_path / "qemu-hexagon").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    trial = "try:\n    count(np.zeros(3), 1)\nexcept sf.DeviceError as error:\n    print(error)"
    assert "its emulator has ended" in run_python("-c", PROGRAM + trial)


def test_death_during_a_call_changes_nothing_and_the_next_starts_anew():
    a, step = np.zeros(500, np.int32), sf.to_device(np.full(500, 2, np.int32))
    count(a, step, 1)
    process = _native.npu_process()
    killer = threading.Timer(0.3, os.kill, (process, signal.SIGKILL))
    killer.start()
    with pytest.raises(sf.DeviceError, match="its emulator has ended"):
        count(a, step, 10**12)
    killer.join()
    assert set(a) == {2}
    count(a, step, 2)
    assert set(a) == {6}
    assert _native.npu_process() not in (0, process)


def test_death_between_calls_goes_unnoticed():
    a = np.zeros(5, np.int32)
    count(a, a + 1, 1)
    os.kill(process := _native.npu_process(), signal.SIGKILL)
    assert has_ended(process)
    count(a, a + 1, 1)
    assert set(a) == {3}


def test_a_hang_is_an_error():
    trial = """
a = np.zeros(9, np.int32)
count(a, 1)
os.kill(_native.npu_process(), signal.SIGSTOP)
try:
    count(a, 1)
except sf.DeviceError as error:
    print(error, a[0], count(a, 1))
"""
    said = run_python("-c", PROGRAM + trial, DEVICE_TIMEOUT=2)
    assert said == "the NPU has failed: it has not answered for 2 s 1 2"


def test_long_work_is_no_hang_and_takes_signals():
    trial = """
def stop(*_):
    raise KeyboardInterrupt(count(np.zeros(3, np.int32), 5))
a = np.zeros(300, np.int32)
count(a, 1)
signal.signal(signal.SIGALRM, stop)
signal.setitimer(signal.ITIMER_REAL, 2.5)
try:
    count(a, 10**12)
except KeyboardInterrupt as interruption:
    print(interruption, len(set(a)), a[0] > 1)
"""
    assert run_python("-c", PROGRAM + trial, DEVICE_TIMEOUT=2) == "5 1 True"


def test_a_launch_keeps_what_was_written_meanwhile_to_other_elements():
    trial = """
@sf.try_ast(device="npu")
def count_first(a, steps):
    for _ in range(steps):
        a[0] += 1
def meddle(*_):
    a[1] = 7
    raise KeyboardInterrupt
a = np.zeros((2, 300), np.int32)
count_first(a, 1)
signal.signal(signal.SIGALRM, meddle)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    count_first(a, 10**12)
except KeyboardInterrupt:
    print(a[0, 0] > 1, *set(a[1]))
"""
    assert run_python("-c", PROGRAM + trial) == "True 7"


def test_a_call_that_waits_for_its_turn_takes_signals():
    trial = """
count(np.zeros(3, np.int32), 1)
threading.Thread(target=count, args=(np.zeros(300, np.int32), 10**12), daemon=True).start()
time.sleep(0.3)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.2)
a = np.zeros(3, np.int32)
try:
    count(a, 1)
except KeyboardInterrupt:
    print(a.sum())
"""
    assert run_python("-c", PROGRAM + trial) == "0"


def test_the_emulator_starts_on_first_use_and_ends_with_its_parent(folder):
    trial = """
assert _native.npu_process() == 0
thread = threading.Thread(target=count, args=(np.zeros(3), 1))
thread.start()
thread.join()
process = _native.npu_process()
time.sleep(0.1)
assert count(np.zeros(3), 2) == 2 and _native.npu_process() == process
print(process, flush=True)
os.kill(process, signal.SIGSTOP)
os.kill(os.getpid(), signal.SIGKILL)
"""
    status, process, errors = folder.start(sys.executable, "-c", PROGRAM + trial)
    assert (status, errors) == (-signal.SIGKILL, "")
    assert has_ended(int(process))


def test_a_forked_child_has_a_device_of_its_own():
    trial = """
weights = sf.to_device(np.ones(3))
add = sf.try_ast(device="npu")(lambda a: (a + weights).sum())
add(np.zeros(3))
process = _native.npu_process()
if os.fork() == 0:
    print(add(np.ones(3)), _native.npu_process() not in (0, process))
    sys.exit()
os.wait()
print(add(np.zeros(3)), _native.npu_process() == process)
"""
    assert run_python("-Wignore", "-c", PROGRAM + trial).split() == ["6.0", "True", "3.0", "True"]


def test_threads_take_turns():
    def work(number):
        a = np.zeros(200, np.int32)
        for _ in range(20):
            count(a, sf.to_device(np.full(200, number, np.int32)), 30)
        return set(a)

    before = sf.stats(count).device_launches
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{600 * number} for number in range(4)]
    assert sf.stats(count).device_launches - before == 80
