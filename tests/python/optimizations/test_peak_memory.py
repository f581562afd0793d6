"""Compiled code needs no more memory than NumPy."""

import pytest

from support.processes import run_python

PROGRAM = """
import sys, types, numpy as np, stillframe as sf

def narrowing(n):
    a, b, c = np.ones(n), np.ones(n), np.ones(n)
    for _ in range(3):
        keep = a > 0
        keep[0] = False
        a = a[keep]
        b = b[keep]
        c = c[keep]
    return a, b, c

def batched_product(n):
    return np.ones((n // 256, 1, 256)) @ np.ones((256, 256))

class Fields:
    def __init__(self, n):
        self.u, self.v, self.w = np.ones(n), np.ones(n), np.ones(n)

def assign_fields(fields):
    fields.u = fields.u * 0.5
    fields.v = fields.v * 0.5
    fields.w = fields.w * 0.5
    return fields.w[:9].copy()

def assign_beside_library_call(fields):
    fields.u = fields.u * np.median(fields.u[:9])
    fields.v = fields.v * 0.5
    fields.w = fields.w * 0.5
    return fields.w[:9].copy()

def replace_items(arrays):
    for i in range(len(arrays)):
        arrays[i] = arrays[i] + i
    return arrays[-1][:9].copy()

def rebind_argument(a):
    a = a * 2
    a[0] = 3
    a = a[::-1] * 2
    a[0] = 4
    return a[:9].copy()

def recursion(n, depth=5):
    if depth == 0:
        return 0.0
    scratch = np.ones(n)
    scratch[0] = depth
    top = scratch.max()
    del scratch
    return top + recursion(n, depth - 1)

def recursion_after_library_call(n, depth=4):
    if depth == 0:
        return 0.0
    return np.sort(np.full(n, depth + 0.5))[0] + recursion_after_library_call(n, depth - 1)

def views_in_lists(n):
    total = 0.0
    for i in range(6):
        total += np.array_split(np.full(n, i + 0.5), 3)[1][0]
    return total

def best_of_many(n):
    return max(((np.full(n, i + 0.5), i) for i in range(6)), key=lambda pair: pair[1])[1]

def filled_list(n):
    cells = [1e9] * n
    for i in range(0, n, 1000):
        cells[i] = 0.5
    return cells[:9], cells

def filled_rows(n):
    rows = [[10**9] * 1000 for _ in range(n // 1000)]
    for i in range(len(rows)):
        rows[i][i % 1000] = 0
    return rows[0][:9], rows

def replace_records(records):
    for i in range(8):
        records[i % 2] = {"step": i, "field": records[i % 2]["field"] + 1}
    return records[0]["field"][:9].copy()

def drop_bytes(box):
    n = box.n
    box.content = None
    return (np.arange(n) + 1)[:9].copy()

ARGUMENTS = {
    replace_records: lambda n: [{"step": 0, "field": np.ones(n)} for _ in range(2)],
    drop_bytes: lambda n: types.SimpleNamespace(content=b"x" * (8 * n), n=n),
    assign_fields: Fields,
    assign_beside_library_call: Fields,
    replace_items: lambda n: [np.ones(n) for _ in range(4)],
    rebind_argument: np.ones,
}

def mebibytes(name):
    return int(open("/proc/self/status").read().partition(name)[2].split()[0]) >> 10

def growth(function):
    make = ARGUMENTS.get(plain, int)
    function(make(256 * 64))
    # The argument is a temporary, as the result of a call often is.
    arguments = [make(6_000_000)]
    open("/proc/self/clear_refs", "w").write("5")
    before = mebibytes("VmRSS:")
    results = function(arguments.pop())
    peak = mebibytes("VmHWM:") - before
    return peak, results[0] if plain in (filled_list, filled_rows) else results

plain = globals()[sys.argv[1]]
(ours, got), (numpys, want) = growth(compiled := sf.to_static(plain)), growth(plain)
assert np.array_equal(got, want) and sf.stats(compiled).compiled_calls == 2
print(ours - numpys)
"""


@pytest.mark.parametrize(
    "name",
    [
        "narrowing",
        "batched_product",
        "assign_fields",
        "assign_beside_library_call",
        "replace_items",
        "rebind_argument",
        "recursion",
        "recursion_after_library_call",
        "views_in_lists",
        "best_of_many",
        "filled_list",
        "filled_rows",
        "replace_records",
        "drop_bytes",
    ],
)
@pytest.mark.sampled(3)
def test_peak_is_numpys(name):
    assert int(run_python("-c", PROGRAM, name)) < 12
