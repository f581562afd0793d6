"""Random loops that change lists, deques, heaps, dicts, sets and instances in a random order."""

import random

import numpy as np

import stillframe as sf
from fuzz.runner import Outcome
from support.modes import retiring_off, tally
from support.oracle import assert_same_behaviour, observe

_PRELUDE = """
import heapq
from collections import defaultdict, deque, namedtuple
from dataclasses import dataclass

Pair = namedtuple("Pair", "left right")

class Node:
    scale = 3
    def __init__(self, value, link=None):
        self.value, self.link = value, link
    def bump(self, amount):
        self.value += amount * self.scale

@dataclass(slots=True)
class Slotted:
    value: float
    link: object = None
    def bump(self, amount):
        self.value -= amount
"""

_NUMBERS = [
    "k", "k % 3", "k * 0.5", "k - 7.25", "k > 4", "a[k]", "n[k]", "k * 2**40", "-0.0", "x",
    "np.float32(k)", "np.uint8(k)",
]  # fmt: skip
_KEYS = [
    "k", "k % 4", "float(k)", "k > 3", "n[k]", "(k % 3, j % 2)", "(n[k], 1)", "NAMES[k % 3]",
    "(NAMES[k % 3], j % 2)", "k * 0.5", "((k % 2, 1), 2)", "None", "Pair(k % 2, 1)", "(0, 1)",
]  # fmt: skip
_STARTS = {
    "xs": ["[]", "[0] * 9", "[{v} for k in range(7)]", "list(range(5))", "given", "given[1:]"],
    "q": ["deque()", "deque(maxlen=3)", "deque(xs, 5)", "deque([1.5, 2])", "deque(maxlen=0)"],
    "d": ["{{}}", "defaultdict(int)", "defaultdict(float)", "{{k: 1 for k in range(3)}}"],
    "nodes": ["[{c}(k * 1.0) for k in range(4)]", "[{c}(0.5)]", "others"],
}
_STATEMENTS = """
xs.append({v})
xs.append({v}); xs.append({v})
if xs: xs[k % len(xs)] = {v}
if xs: t += xs[-1 - k % len(xs)]
if xs: t += xs.pop()
if xs: t += xs.pop(k % len(xs))
xs.insert(k - 4, {v})
xs.extend(({v}, {v}))
xs.extend(q); del xs[9:]
xs[1:3] = [{v}] * (k % 3)
xs = xs[::-1][:8] + [{v}]
del xs[::2]
xs.reverse()
xs.sort()
xs.sort(key=lambda y: -float(y), reverse=k > 4)
xs = sorted(xs, reverse=True)
if {v} in xs: t += 1
if k in xs: xs.remove(k)
t += sum(xs) + len(xs)
if xs: t += max(xs) - min(xs)
if xs: t += np.array(xs)[-1]
for y in xs: t += y
t += xs[k + 6]
rows.append(xs); xs = list(xs)
rows.append([{v}, {v}])
if rows: rows[k % len(rows)].append({v})
if rows: t += len(rows[k % len(rows)]) + (rows[0] is xs)
records.append(({v}, {v}))
records.append(Pair({v}, {v}))
for left, right in records[-3:]: t += left - right
if records: t += np.array(records).shape[1]
arrays.append(a[k:k + 2] * 2)
if arrays: arrays[-1][0] += 1; t += np.array(arrays)[0, 0]
q.append({v})
q.appendleft({v})
if q: t += q.popleft()
if q: t += q.pop()
if q: q[0] = q[-1]
for y in q: t += y
for y in q: q.append(y)
heapq.heappush(heap, ({v}, j, nodes[0]))
heapq.heappush(heap, (k * 0.5, j, None))
if heap: t += heapq.heappop(heap)[0]
heapq.heapify(xs)
d[{key}] = {v}
key = {key}; d[key] = d.get(key, 0) + {v}
t += d.setdefault({key}, {v})
t += d.pop({key}, 1)
t += d[{key}]
t += {key} in d
for key, y in d.items(): d[key] = y + 1
for y in d.values(): t += y
for key in d: d[key, j] = 1
t += len(list(d)) + len(dict(d))
groups[{key}].append({v})
t += len(groups[{key}])
for group in groups.values(): t += len(group)
seen.add({key})
t += ({key} in seen) + len(seen)
seen.discard({key})
nodes.append({c}({v}, nodes[k % len(nodes)]))
nodes[k % len(nodes)].bump({v})
nodes[k % len(nodes)].value = {v}
nodes[k % len(nodes)].link = nodes[j % len(nodes)]
nodes[0].link = xs if k % 2 else None
if nodes[-1].link is nodes[0]: t += 1
for node in nodes[-4:]: t += node.value
nodes.sort(key=lambda node: float(node.value))
sink.append(rows if k > 7 else nodes[-1])
if j == 40: sink.extend((xs, q, d, seen, groups))
if j == 30: print(end="")
""".strip().splitlines()


def write_store_program(seed):
    rng = random.Random(seed)
    palettes = {
        "v": rng.sample(_NUMBERS, rng.choice((1, 1, 2, 3))),
        "key": rng.sample(_KEYS, rng.choice((1, 2, 3))),
        "c": rng.sample(["Node", "Slotted"], rng.choice((1, 1, 2))),
    }

    class Chooser(dict):
        def __missing__(self, name):
            return rng.choice(palettes[name])

    first = rng.randrange(len(_STATEMENTS))
    near = (_STATEMENTS * 2)[first : first + 14]
    statements = rng.sample(near, 4) + rng.sample(_STATEMENTS, 2)
    return "\n".join(
        [
            'NAMES = ("ab", "cd", "ef")',
            "def f(a, n, x, given, others, sink):",
            *(
                f"    {name} = {rng.choice(ways).format_map(Chooser())}"
                for name, ways in _STARTS.items()
            ),
            "    rows, records, arrays, heap = [], [], [], []",
            "    seen, groups = set(), defaultdict(list)",
            f"    t, state = 0.0, {seed % 1000}",
            "    for j in range(90):",
            "        state = (state * 1103515245 + 12345) % 2**31",
            f"        k, choice = (state >> 8) % 10, (state >> 16) % {len(statements)}",
            *(
                f"        if choice == {number}:\n            {statement.format_map(Chooser())}"
                for number, statement in enumerate(statements)
            ),
            "    return (t, xs, list(q), q.maxlen, d, nodes, rows, records, arrays, heap,",
            "            list(seen), groups)",
        ]
    )


def run_store_program(seed):
    """Raise `AssertionError` on any difference. One that is "native" has had objects to build."""
    source = write_store_program(seed)
    names = {"np": np, "__name__": __name__}
    exec(compile(_PRELUDE + source, f"<stores {seed}>", "exec"), names)

    def arguments():
        others = [names["Node"](1.5), names["Node"](2.5)]
        return np.linspace(1, 4, 11), np.arange(11) % 5, 2.5, [1.5, 2, 0.25], others, []

    decorated = sf.try_ast(names["f"])
    want = observe(names["f"], arguments())
    with retiring_off(), tally() as counted:
        for call in ("first", "second", "third"):
            try:
                assert_same_behaviour(want, observe(decorated, arguments()))
            except AssertionError as difference:
                raise AssertionError(f"seed {seed}, {call} call: {difference}\n{source}") from None
    return Outcome("raised" if want.error else "native" if counted.escaped_objects else "real", [])
