"""Threads, forks, other processes and the end of this one."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stillframe as sf
from support.oracle import noise
from support.paths import ROOT
from support.processes import run_python


def slow_to_compile():
    namespace = {"np": np}
    lines = "".join(f"\n a[1:] += a[:-1] / {k}" for k in range(2, 40))
    exec(f"def f(a):{lines}\n return a", namespace)
    return sf.to_static(namespace["f"])


def test_threads_that_need_one_variant_share_it():
    f, barrier = slow_to_compile(), threading.Barrier(8)

    def call(_):
        barrier.wait()
        return f(noise(9))

    with ThreadPoolExecutor(8) as pool:
        assert all(np.array_equal(got, f.__wrapped__(noise(9))) for got in pool.map(call, range(8)))
    assert (sf.stats(f).compiled_calls, sf.stats(f).compilations) == (8, 1)


def test_threads_compile_and_fork_at_once():
    report = run_python(ROOT / "tests/python/soak.py", "threads", 4)
    assert min(map(int, report.split()[0:3:2])) > 0
    assert not report.endswith(" 0 forks")


@pytest.mark.parametrize(
    "work",
    ["endless(np.ones(9))", "endless(np.ones(10**6))", "compile_anew()", "pausing(np.ones(9))"],
)
@pytest.mark.sampled(2)
def test_exit_with_daemon_threads(work):
    program = f"""
import itertools, threading, time, numpy as np, stillframe as sf
@sf.to_static
def endless(a):
    while True:
        a[1:] = np.sqrt(a[:-1])
@sf.try_ast
def pausing(a):
    while True:
        for _ in range(999):
            a[1:] = np.sqrt(a[:-1])
        time.sleep(1e-4)
made = []
def compile_anew():
    for k in itertools.count():
        f = sf.to_static(eval(f"lambda a: np.sin(a * {{k}}).sum()"))
        f(np.ones(9))
        made.append(sf.stats(f).compilations)
for _ in range(3):
    threading.Thread(target=lambda: {work}, daemon=True).start()
for _ in range(100):
    time.sleep(0.3)
    if is_native := sf.stats(endless).compilations + sf.stats(pausing).graph_breaks + sum(made) > 0:
        break
print(is_native)
"""
    assert run_python("-c", program) == "True"


def test_finaliser_calls_a_function_as_python_ends():
    program = """
import os, sys, numpy as np, stillframe as sf
@sf.try_ast
def double(a):
    return a * 2
class Last:
    def __del__(self, double=double, write=os.write, a=np.ones(1, np.uint8)):
        write(1, b"%d" % double(a)[0])
last, sys.last = Last(), Last()
double(np.ones(2))
print(sf.stats(double).compiled_calls, flush=True)
"""
    assert run_python("-c", program) == "1\n22"


SCRIPT = """
import multiprocessing, pickle, joblib, numpy as np, stillframe as sf

@sf.try_ast
def total(a, depth):
    return (a * a).sum() + (total(a, depth - 1) if depth else 0)

def task(size):
    return float(total(np.ones(size), 1)), sf.stats(total).compiled_calls > 0

if __name__ == "__main__":
    assert pickle.loads(pickle.dumps(total)) is total
    task(10**6)
    for method in "fork", "spawn", "forkserver":
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.map(task, [10**6]), pool.apply(total, (np.ones(2), 0)))
    print(*joblib.Parallel(2)([joblib.delayed(task)(3), joblib.delayed(total)(np.ones(2), 0)]))
"""


def test_functions_of_a_script_run_in_other_processes(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    output = run_python("-W", "ignore::DeprecationWarning", tmp_path / "script.py")
    assert output.splitlines() == ["[(2000000.0, True)] 2.0"] * 3 + ["(6.0, True) 2.0"]


@pytest.mark.long
def test_functions_run_on_the_workers_of_dask():
    program = """
import logging, distributed, numpy as np, stillframe as sf
total = sf.try_ast(lambda a: (a * a).sum())
def task(size):
    return float(total(np.ones(size))), sf.stats(total).compiled_calls > 0
options = dict(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1")
with distributed.Client(silence_logs=logging.CRITICAL, **options) as client:
    print(client.gather([*client.map(task, [3, 10**6]), client.submit(total, np.ones(2))]))
"""
    assert run_python("-c", program) == "[(3.0, True), (1000000.0, True), np.float64(2.0)]"


def test_cloudpickle_takes_closures():
    import cloudpickle

    factor = 3.0
    copy = pickle.loads(cloudpickle.dumps(sf.to_static(lambda a: a * factor)))
    assert (copy(2.0), sf.stats(copy).compiled_calls) == (6, 1)


def test_attributes_travel_and_a_function_is_its_own_copy():
    import copy

    import cloudpickle

    event = sf.to_static(lambda y: y * 2)
    event.terminal = True
    sent = pickle.loads(cloudpickle.dumps(event))
    assert (sent.terminal, sent(1.0), sf.stats(sent).compiled_calls) == (True, 2, 1)
    assert copy.copy(event) is copy.deepcopy(event) is event


@pytest.mark.parametrize("imports", ["threadpoolctl, stillframe", "stillframe, threadpoolctl"])
def test_threadpoolctl_sees_and_limits_the_pool(imports):
    program = f"""
import numpy as np, {imports}
def state():
    before = stillframe._native.tally()["parallel_jobs"]
    stillframe.to_static(lambda a: np.sin(a))(np.ones(10**6))
    (pool,) = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "stillframe"]
    print(pool["num_threads"], stillframe._native.tally()["parallel_jobs"] - before)
with threadpoolctl.threadpool_limits(1):
    state()
state()
"""
    assert run_python("-c", program, NUM_THREADS=3) == "1 0\n3 1"
