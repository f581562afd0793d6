"""Under a limit on its address space, a program that Python finishes is finished."""

import pytest

from support.processes import run_python

PROGRAM = """
import os, resource, sys
import numpy as np
import stillframe as sf

def height(n):
    return 1 if n == 0 else 2 + height(n - 1)

def smooth(u):
    for _ in range(3):
        u[1:-1] = np.sqrt(u[2:] * u[:-2])
    return u.sum()

def outcome(spare, function, argument):
    if (child := os.fork()) == 0:
        want, compiled = function(argument), sf.try_ast(function)
        with open("/proc/self/statm") as sizes:
            mapped = int(sizes.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (spare << 20),) * 2)
        is_right = compiled(argument) == want
        os._exit(1 if not is_right else 20 if sf.stats(compiled).compilations else 10)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {10: "plain", 20: "compiled"}.get(status, status)

sys.setrecursionlimit(10**6)
print(*(outcome(spare, CALL) for spare in (14, 20, 26, 32, 48, 96, 400)))
"""


@pytest.mark.parametrize("call", ["height, 60_000", "smooth, np.ones(400_000)"])
def test_function_is_compiled_only_if_there_is_room(call):
    outcomes = run_python("-c", PROGRAM.replace("CALL", call), NUM_THREADS=4).split()
    assert set(outcomes) == {"plain", "compiled"}
    assert (outcomes[0], outcomes[-1]) == ("plain", "compiled")
