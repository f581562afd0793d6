"""`stillframe run` finds hot code by sampling, compiles it in the background and remembers it.

These programs go on until compiled code has run, so they do not depend on the machine's speed.
"""

import json
import signal
import sys
import textwrap

import pytest

from support.processes import HEAVY, STILLFRAME, STILLFRAME_AT_ONCE

# `is_done` raises if nothing has been compiled after half a minute.
PRELUDE = """
    import time
    from stillframe import _native

    _native.set_budgeting(False)
    deadline = time.monotonic() + 30

    def is_done(work=2e8):
        assert time.monotonic() < deadline
        return _native.tally()["work"] > work
"""
BODY = """
total += (i % 7) * 0.5 + (i % 5) * 0.25 - (i % 3) * 0.125 + (i % 11) * (i % 13) - (i % 17) * 2.0
if i % 100_000 == 0 and is_done():
    break
"""
ENDLESS = "range(10**15)"


def loop(head=f"for i in {ENDLESS}:", first="", depth=0):
    body = textwrap.indent(f"{first}{BODY}", "    ")
    return textwrap.indent(f"total, i = 0.0, 0\n{head}\n{body}", "    " * depth)


def run(folder, *options, **settings):
    """Returns the output, and the report's entries by their names."""
    command = STILLFRAME, "run", "--json", "report.json", *options, "a.py"
    status, output, errors = folder.start(*command, **settings)
    assert (status, errors) == (0, "")
    entries = json.loads((folder.path / "report.json").read_text())
    return output, {entry["name"]: entry for entry in reversed(entries)}


PROGRAMS = {
    "top level": (loop(), "<module>"),
    "main": (f"def main():\n{loop(depth=1)}\nmain()", "main"),
    "while": (loop("while True:", "i += 1"), "<module>"),
    "try": (f"try:\n{loop(depth=1)}\nfinally:\n    pass", "<module>"),
    "with": (f"def main():\n    with open(__file__):\n{loop(depth=2)}\nmain()", "main"),
    "generator": (
        f"def numbers():\n    for i in {ENDLESS}:\n        yield i\n"
        f"def main():\n{loop('for i in numbers():', depth=1)}\nmain()",
        "main",
    ),
    "search": (
        f"def search():\n{loop(first='if i % 1000 == 0: yield i', depth=1)}\n"
        "found = list(search())\nassert found == list(range(0, 1000 * len(found), 1000))",
        "search",
    ),
    "tqdm": (
        f"from tqdm import tqdm\ndef main():\n    total = 0.0\n"
        f"    for _ in tqdm({ENDLESS}, file=open('/dev/null', 'w')):\n"
        f"        for i in range(1000):\n            total += (i % 7) * 0.5 + (i % 5) * 0.25\n"
        f"        if is_done():\n            break\nmain()",
        "main",
    ),
    "thread": (
        f"import threading\ndef work():\n{loop(depth=1)}\n"
        "thread = threading.Thread(target=work)\nthread.start()\nthread.join()",
        "work",
    ),
    "import": ("import library", "<module>"),
    "callback": (
        f"import itertools\nENDLESS = {ENDLESS}\n"
        "def work(x):\n    for i in range(3000):\n        x += (i % 7) * 0.5\n    return x\n"
        "until_done = itertools.takewhile(lambda _: not is_done(), ENDLESS)\n"
        "next(itertools.filterfalse(work, until_done), 0)",
        "work",
    ),
}


@pytest.mark.parametrize("kind", PROGRAMS)
def test_running_code_is_entered(folder, kind):
    source, name = PROGRAMS[kind]
    folder.write("a.py", PRELUDE, source)
    folder.write("library.py", PRELUDE, loop())
    assert run(folder)[1][name]["outcome"] == "compiled"


def test_a_recursion_changes_sides_at_any_depth(folder):
    program = """
        import stillframe as sf

        def paths(n, seen):
            seen[n] += 1
            return 1 if n < 2 else paths(n - 1, seen) + paths(n - 2, seen)

        later = 0
        while later < 20:
            seen = [0] * 23
            assert (paths(22, seen), seen[1], sum(seen)) == (28657, 17711, 57313)
            later += sf.stats(paths).compiled_calls > 0
            assert time.monotonic() < deadline
    """
    folder.write("a.py", PRELUDE, program)
    assert run(folder)[1]["paths"]["regions"] > 0


def test_a_thread_that_keeps_releasing_the_gil_is_sampled(folder):
    program = """
        import threading
        import numpy as np

        def work():
            a, total = np.arange(600.0), 0.0
            while not is_done(2e7):
                for _ in range(200):
                    total += (a * 2 + 1 - a * a + 3).max()

        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    """
    folder.write("a.py", PRELUDE, program)
    assert run(folder)[1]["work"]["outcome"] == "compiled"


def test_threads_may_come_and_go_while_they_are_sampled(folder):
    program = """
        import threading

        def churn():
            while not is_done():
                thread = threading.Thread(target=time.sleep, args=[0.0002])
                thread.start()
                thread.join()

        others = [threading.Thread(target=target) for target in (churn, churn, work)]
        for other in others:
            other.start()
        while any(other.is_alive() for other in others):
            time.sleep(0.001)
    """
    folder.write("a.py", PRELUDE, f"def work():\n{loop(depth=1)}\n", program)
    assert run(folder)[1]["work"]["outcome"] == "compiled"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.sampled(2)
def test_children_are_accelerated(folder, method):
    ending = f"""
        if __name__ == "__main__":
            import multiprocessing
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                print(pool.apply(main))
    """
    folder.write("a.py", PRELUDE, f"def main():\n{loop(depth=1)}    return 7\n", ending)
    assert run(folder)[0] == "7\n"


def test_a_worker_of_a_second_pool_is_accelerated_once_it_has_lived_for_a_while(folder):
    ending = """
        import multiprocessing
        for task in (int, main):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                print(pool.apply(task))
                time.sleep(0.1)
    """
    folder.write("a.py", PRELUDE, f"def main():\n{loop(depth=1)}    return 7\n", ending)
    assert run(folder)[0] == "0\n7\n"


def test_fork_finds_no_thread_of_ours_and_both_sides_go_on(folder):
    program = """
        import os, warnings
        import numpy as np, stillframe as sf

        warnings.simplefilter("error")
        sf.try_ast(lambda a: a * 2 + 1)(np.ones(2_000_000))
        counts = []
        os.register_at_fork(after_in_parent=lambda: counts.extend(map(count, range(99))))

        def count(_):
            return len(os.listdir("/proc/self/task"))

        first()
        had_threads, processors = count(0) > 1, os.sched_getaffinity(0)
        if os.fork() == 0:
            second()
            os._exit(0)
        second()
        print(had_threads, set(counts), os.wait()[1], os.sched_getaffinity(0) == processors)
    """
    functions = (
        f"def {name}():\n{loop(depth=1).replace('is_done()', f'is_done({work})')}\n"
        for name, work in [("first", "base + 2e8"), ("second", "base + 2e8")]
    )
    starts = "    base = _native.tally()['work']\n    total,"
    folder.write(
        "a.py", PRELUDE, *(each.replace("    total,", starts, 1) for each in functions), program
    )
    assert run(folder)[0] == "True {1} 0 True\n"


def test_calls_map_no_memory_at_any_usual_depth(folder):
    program = """
        import resource

        def descend(depth):
            return depth and descend(depth - 1)

        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        for _ in range(2000):
            descend(500)
        print(resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before)
    """
    folder.write("a.py", program)
    assert int(run(folder, "--exclude", "__main__")[0]) < 1000


def test_exit_does_not_wait_for_llvm_and_saves_the_profile(folder):
    # The program ends as soon as LLVM's thread has begun on a function that takes it seconds.
    lines = "".join(f"        b = b * {n}.5 + np.roll(b, 1)[::-1].sum()\n" for n in range(12))
    program = f"""
import os, numpy as np

def names():
    return [open(f"/proc/self/task/{{n}}/comm").read() for n in os.listdir("/proc/self/task")]

def main():
    b = np.zeros(50)
    for i in {ENDLESS}:
{lines}
        if i % 10 == 0 and "stillframe-llvm\\n" in names():
            break
        assert not is_done()

main()
"""
    folder.write("a.py", PRELUDE, program)
    entry = run(folder, CACHE_DIR=folder.path / "cache")[1]["main"]
    assert (entry["regions"], "being compiled" in str(entry["remarks"])) == (0, True)
    entries = [entry.read_bytes() for entry in (folder.path / "cache").glob("*/*")]
    assert entries
    assert not any(b"\x7fELF" in entry for entry in entries)


POLYMORPHIC = f"""
class Square:
    def area(self, x):
        return x * x

class Circle:
    def area(self, x):
        return x * x * 3.0

def main(both):
    total, shapes = 0.0, both[:1] * 100
    for i in {ENDLESS}:
        for j in range(20):
            total += (i % 7) * 0.5 + j * 0.25
        total += shapes[i % 100].area(1.5)
        if i % 10_000 == 9999 and is_done():
            shapes[:] = both * 50  # The second class appears after compiled code has run.
            if is_done(2e9):
                break

main([Square(), Circle()])
"""


def test_second_run_starts_from_what_the_first_has_found(folder):
    folder.write("a.py", PRELUDE, POLYMORPHIC)

    def log_of_run():
        command = STILLFRAME, "run", "--log", "info", "a.py"
        status, _, log = folder.start(*command, CACHE_DIR=folder.path / "cache")
        assert status == 0, log
        return log

    assert "is not as was guessed" in log_of_run()
    second = log_of_run()
    assert ("loaded main from line" in second, "is not as was guessed" in second) == (True, False)

    for entry in (folder.path / "cache").glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:-1] + b"\xff")
    assert "is not as was guessed" in log_of_run()

    # The same names now stand for other things.
    changed = POLYMORPHIC.replace("class Circle:", "Square = Circle = None\nclass Oval:")
    folder.write("a.py", PRELUDE, changed.replace("[Square(), Circle()]", "[Oval(), Oval()]"))
    assert "main from line" in log_of_run()


def test_loop_that_loses_is_retired_and_reported(folder):
    program = """
        import time

        def main():
            total, start = 0, time.process_time()
            while time.process_time() - start < 1.5:
                for i in range(3_000_000):
                    total += id(i) & 0

        main()
    """
    folder.write("a.py", PRELUDE, program)
    entry = run(folder)[1]["main"]
    assert (entry["outcome"], entry["compiled_seconds"] < 0.1) == ("no gain", True)
    assert any("ran faster in CPython" in remark for remark in entry["remarks"])
    assert any("a call of `id` cannot be compiled" in remark for remark in entry["remarks"])


def test_second_run_does_not_say_that_code_which_was_too_short_has_lost(folder):
    program = """
        import collections, itertools

        def tiny(x):
            return x

        collections.deque(map(tiny, itertools.repeat(0, 4_000_000)), 0)
    """
    folder.write("a.py", PRELUDE, program)
    for _ in range(2):
        remarks = run(folder, CACHE_DIR=folder.path / "cache")[1]["tiny"]["remarks"]
        assert "the function is too short to be compiled by itself" in remarks


def test_report_says_where_the_time_went_and_what_would_help(folder):
    program = """
        import fractions, numpy as np

        def exact():
            return sum(fractions.Fraction(1, i % 50 + 1) for i in range(100_000))

        def solve():
            x = np.arange(160_000.0).reshape(400, 400) % 7 + np.eye(400)
            return np.linalg.svd(x), np.linalg.svd(x + 1), np.linalg.svd(-x), np.linalg.svd(x.T)

        def stream():
            for i in range(2_000_000):
                yield i * 0.5

        heavy(3_000_000), exact(), solve(), max(stream())
    """
    folder.write("a.py", HEAVY, program)
    report = folder.start(*STILLFRAME_AT_ONCE, "--report", "a.py")[2]
    assert report.startswith("Time: ")
    seconds = [float(line.split()[0]) for line in report.splitlines() if " s  a.py" in line]
    assert seconds == sorted(seconds, reverse=True)
    for part in (
        "a.py:2 heavy: compiled",
        "Pass `--include fractions`",
        "solve: not compiled\n             most of its time is inside",
        "stream: not compiled\n             a coroutine is not compiled, and a generator",
    ):
        assert part in report


@pytest.mark.parametrize(
    ("start", "options", "wanted"),
    [
        ("sys.setprofile(lambda *_: None); spin()", [], "a profiler or a coverage tool was active"),
        ("spin()", ["--exclude", "__main__"], "went to code that is excluded"),
        ("spin()", ["--disable"], "the setting `disable` is on"),
        ("os.wait() if os.fork() else spin()", [], "Child processes ran for"),
    ],
)
def test_report_says_what_it_has_left_out(folder, start, options, wanted):
    program = """
        import os, sys, time

        def spin():
            while time.thread_time() < 0.4:
                for _ in range(10_000):
                    pass
    """
    folder.write("a.py", program, start)
    assert wanted in folder.start(STILLFRAME, "run", "--report", *options, "a.py")[2]


def test_report_counts_compiled_time_of_a_thread_that_keeps_the_gil(folder):
    program = """
        import threading

        def work():
            global total
            for _ in range(50):
                for i in range(4_000_000):
                    total = (total * 31 + i) % 1000003

        total = 0
        threading.Thread(target=work).start()
    """
    folder.write("a.py", PRELUDE, program)
    entry = run(folder)[1]["work"]
    assert entry["compiled_seconds"] > entry["interpreter_seconds"]


def test_our_threads_take_no_file_descriptor(folder):
    program = """
        import os

        numbers = set()
        while not is_done():
            numbers.add(number := os.open(os.devnull, os.O_RDONLY))
            os.close(number)
            heavy(1000)
        print(len(numbers))
    """
    folder.write("a.py", PRELUDE, HEAVY, program)
    assert run(folder, CACHE_DIR=folder.path / "cache")[0] == "1\n"
    assert any((folder.path / "cache").iterdir())


def test_exception_from_another_thread_ends_a_compiled_loop(folder):
    program = """
        import ctypes, threading

        def watch(main=ctypes.c_ulong(threading.get_ident())):
            while not is_done(1e7):
                time.sleep(0.01)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(main, ctypes.py_object(TimeoutError))

        threading.Thread(target=watch).start()
        try:
            heavy(10**10)
        except TimeoutError:
            print("ended")
    """
    folder.write("a.py", PRELUDE, HEAVY, program)
    assert run(folder)[0] == "ended\n"


def test_break_inside_a_library_names_the_innermost_cause(folder):
    library = "def inner(x):\n    return id(x)\n\ndef outer(x):\n    return inner(x) * 0 + x\n"
    folder.write("site-packages/theirs.py", library)
    start = "import sys; sys.path.append('site-packages'); import theirs\n"
    folder.write("a.py", start, HEAVY.replace("0.5", "theirs.outer(0.5)"), "heavy(1_000_000)")
    assert (
        "a call of `outer` cannot be compiled, since in `inner`, at theirs.py:2, a call of `id`"
        in folder.start(*STILLFRAME_AT_ONCE, "--report", "a.py")[2]
    )


def test_time_in_a_long_installed_function_goes_to_it_and_not_to_its_caller(folder):
    steps = "".join(f"    x = np.sqrt(x * x + {n}.5)\n" for n in range(12))
    folder.write(
        "site-packages/theirs.py", f"import numpy as np\ndef step(x):\n{steps}    return x"
    )
    program = f"""
        import sys; sys.path.append("site-packages")
        import numpy as np, theirs

        def main():
            x = np.ones(20_000)
            for _ in {ENDLESS}:
                x = theirs.step(x)
                if is_done(0):
                    break

        main()
    """
    folder.write("a.py", PRELUDE, program)
    entries = run(folder)[1]
    assert [name for name, entry in entries.items() if entry["regions"]] == ["step"]


def test_signals_and_timers_are_the_programs_own(folder):
    program = """
        import os, signal

        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        main()
        os.kill(os.getpid(), signal.SIGUSR1)
        print(signal.sigwait([signal.SIGUSR1]).name, signal.getitimer(signal.ITIMER_PROF))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        heavy(10**15)
    """
    folder.write("a.py", PRELUDE, HEAVY, f"def main():\n{loop(depth=1)}", program)
    status, output, errors = folder.start(STILLFRAME, "run", "a.py")
    assert (status, output) == (-signal.SIGINT, "SIGUSR1 (0.0, 0.0)\n")
    assert (errors.count("File "), errors.splitlines()[-1]) == (2, "KeyboardInterrupt")


@pytest.mark.parametrize("install", ["sys.settrace", "sys.setprofile"])
def test_tracer_that_starts_later_sees_every_event(folder, install):
    program = f"""
        import sys

        def half(x):
            return x * 0.5

        def work(n):
            total = 0.0
            for i in range(n):
                total += half(i)

        def note(frame, event, _):
            events[event] = events.get(event, 0) + 1
            return note

        events = {{}}
        work(1_500_000)
        {install}(note)
        work(100_000)
        {install}(None)
        print(events)
    """
    folder.write("a.py", program)
    assert folder.compare("a.py")[1]["work"] == "compiled"


@pytest.mark.skipif(sys.version_info < (3, 12), reason="it has no sys.monitoring")
def test_program_can_take_every_number_of_sys_monitoring(folder):
    program = """
        import sys

        heavy(3_000_000)
        for number in range(6):
            sys.monitoring.use_tool_id(number, "mine")
        print(other(3_000_000), set(map(sys.monitoring.get_tool, range(6))))
    """
    folder.write("a.py", HEAVY, HEAVY.replace("heavy", "other"), program)
    assert folder.compare("a.py")[1]["heavy"] == "compiled"


def test_classes_are_profiled_before_the_first_capture(folder):
    program = POLYMORPHIC.replace("both[:1] * 100", "both * 50").replace("is_done(2e9)", "True")
    folder.write("a.py", PRELUDE, program)
    status, _, log = folder.start(STILLFRAME, "run", "--log", "info", "a.py")
    assert (status, "main from line" in log, "is not as was guessed" in log) == (0, True, False)
