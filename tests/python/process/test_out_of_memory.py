"""Under a limit on memory, a function that works on objects ends as it does in Python."""

import pytest

from support.processes import run_python

PROGRAM = """
import resource, sys
import stillframe as sf

def rows(n):
    table = []
    try:
        for i in range(n):
            table.append((i, [i * 0.5] * 40))
    except MemoryError:
        if table:  # Nothing can be allocated until it is cleared.
            table.clear()
            return "full"
    return "done"

def entries(n):
    table = {}
    try:
        for i in range(n):
            table[i] = (i, i * 0.5)
    except MemoryError:
        table.clear()
        return "full"
    return "done"

def one_list(n):
    try:
        for i in range(3):
            cells = [i * 0.5] * n
            cells[i] = 1.0
    except MemoryError:
        return "full"
    return "done" if len(cells) == n else "short"

def depth(n):
    return "done" if n == 0 else depth(n - 1)

sys.setrecursionlimit(10**6)
function = sf.try_ast(globals()[sys.argv[1]])
assert function(200) == "done" and sf.stats(function).compiled_calls == 1
size = int(open("/proc/self/status").read().partition("VmSize:")[2].split()[0]) << 10
resource.setrlimit(resource.RLIMIT_AS, (size + (int(sys.argv[3]) << 20),) * 2)
print(function(int(sys.argv[2])))
"""


@pytest.mark.parametrize("spare_mib", [24, 70])
@pytest.mark.parametrize(
    ("name", "n", "outcome"),
    [
        ("rows", 10**8, "full"),
        ("rows", 20_000, "done"),
        ("entries", 10**8, "full"),
        ("one_list", 10**8, "full"),
        ("one_list", 10**6, "done"),
        ("depth", 100_000, "done"),
    ],
)
@pytest.mark.sampled(4)
def test_it_ends_as_in_python(name, n, outcome, spare_mib):
    assert run_python("-c", PROGRAM, name, n, spare_mib) == outcome
