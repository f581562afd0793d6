"""Random programs of many small functions and methods, which call each other and share objects.

The functions change globals, classes and their callers' data. The objects are made before the
compiled call, so they are real ones. Every function takes `(node, k, depth)` and returns a number.
Every second program also calls code that the compiler cannot see, and catches exceptions.
"""

import dataclasses
import gc
import random
import weakref

import stillframe as sf
from fuzz.runner import Outcome
from support.modes import forced_hand_back, retiring_off, tally
from support.oracle import assert_same_behaviour, observe

_PRELUDE = """
import array, functools, sys

class Base:
    scale = 3
    def __init__(self, value):
        self.value, self.count, self.link, self.items = value, 0, None, [1, 2.5, 3]
    def weight(self, k):
        return self.value * 0.5 + k
    def bump(self, amount):
        self.count += 1
        self.value = (self.value + amount) % 1000
    @property
    def doubled(self):
        return self.value * 2
    def __lt__(self, other):
        return self.value < other.value
    def __add__(self, other):
        return type(self)((self.value + other.value) % 100)
    def walk(self, steps):
        yield self.value
        if self.link is not None and steps:
            yield from self.link.walk(steps - 1)

class Child(Base):
    def weight(self, k):
        return super().weight(k) - self.scale

class Grandchild(Child):
    scale = 0.25
    def __len__(self):
        return self.count % 2

class WithDict(Base):
    def __init__(self, value):
        self.early = 1
        super().__init__(value)

class Slotted(Base):
    __slots__ = ("value", "link")
    def bump(self, amount):
        self.value = (self.value - amount) % 77

def other_weight(self, k):
    return k - 1

def make_counter():
    total = 0
    def add(amount):
        nonlocal total
        total = (total + amount) % 10007
        return total
    return add

def evens(limit):
    for i in range(limit):
        log.append(i)
        yield 2 * i

@functools.lru_cache(maxsize=0)
def unseen(function, *arguments):
    return function(*arguments)

def assign(name, value):
    globals()[name] = value

def swap_twice(k):
    global pair
    pair = (pair[1], k)
    pair = (pair[1], pair[0] + 1)

def local_of_caller(name):
    return sys._getframe(2).f_locals[name]

def refuse(k):
    if k % 3 == 0:
        raise ValueError(k)
    return k

def lines_of(error):
    traceback, lines = error.__traceback__, 0
    while traceback:
        traceback, lines = traceback.tb_next, lines * 3 + traceback.tb_lineno
    return lines

class Mortal:
    def __init__(self, value):
        self.value = value
    def __del__(self):
        log.append(-self.value)

class Guard:
    def __enter__(self):
        log.append(100)
        return 4
    def __exit__(self, kind, error, traceback):
        log.append(200 if kind else 300)
        return kind is ValueError

class Countdown:
    def __init__(self, left):
        self.left = left
    def __iter__(self):
        return self
    def __next__(self):
        if self.left <= 0:
            raise StopIteration
        self.left -= 1
        return self.left
    def __getattr__(self, name):
        return len(name)

class Tally(dict):
    def __missing__(self, key):
        return key

class Stack(list):
    def top(self):
        return self[-1]

def guarded(limit):
    try:
        for i in range(limit):
            yield refuse(i + 1) + unseen(abs, ticks)
    finally:
        log.append(400)

def accumulator():
    total = 0
    while True:
        for i in range((yield total)):
            total = (total + i + ticks) % 1009

def square(k):
    log.append(500 + k)
    return k * k

def reset(classes):
    global ticks, level, current, nodes, ints, floats, table, data, packed, log, counter, text
    global tally, stack, sink, cached, pair
    Base.scale, Child.weight = 3, CHILD_WEIGHT
    nodes = [classes[i % len(classes)](i * 1.5 if i % 3 else i) for i in range(6)]
    for node in nodes:
        if type(node) is WithDict:
            vars(node)
    for node, link in zip(nodes, nodes[2:]):
        node.link = link
    ticks, level, current, counter = 0, 0.5, nodes[1], make_counter()
    ints, floats = [i * 300 for i in range(8)], [i * 0.5 for i in range(8)]
    table, log, text = {i: i * 1000 for i in range(4)}, [], "gattaca\\xe9"
    data, packed = bytearray(b"abcdefgh"), array.array(TYPECODE, range(8))
    tally, stack, sink, cached = Tally(), Stack([1]), accumulator(), functools.lru_cache(4)(square)
    pair = (next(sink), 1)

def state():
    described = [(type(n).__name__, n.value, n.count, n.items, vars(n).get("extra"),
                  n.link and n.link.value) for n in (*nodes, current)]
    return (ticks, level, described, ints, floats, table, bytes(data), packed.tolist(), log,
            counter(0), Base.scale, dict(tally), list(stack), cached.cache_info(), sink.send(0))

CHILD_WEIGHT = Child.weight
"""
_CLASSES = ["Base", "Child", "Grandchild", "WithDict", "Slotted"]
_NUMBERS = [
    "k", "k * 0.5", "k * 1000", "k - 2**30", "k * 2**55", "ticks", "level", "k > 3",
    "node.value", "node.count", "node.scale", "node.doubled", "node.weight(k)", "current.value",
    "ints[k % 8]", "floats[k % 8]", "data[k % 8]", "packed[-1 - k % 8]", "ord(text[k % 8])",
    "table.get(k, 7)", "len(log)", "counter(k)", "node.items[k % 3]", "{n}.value", "{n}.weight(2)",
]  # fmt: skip
_NODES = ["node", "current", "nodes[k % 6]", "nodes[(k + 1) % 6]", "(node.link or node)"]
_STATEMENTS = """
t += {v}
t += {call}
t -= {call}
t += {call} if k % 2 else {v}
t += {call} + {call}
if k % 3 == 0: t += {call}
if k == 4: return {v}
if k == 5: return t
t += min({v}, {v})
ticks += 1
ticks = (ticks + k * 999) % 100_000
level = {v}
current = {n}
current = type(node)({v} % 50)
node.value = {v}
node.count += 300
{n}.bump({v})
node.link = {n} if k % 4 else None
if node.link is not None: t += node.link.value
if node.link: t += node.link.weight(k)
if {n}: t += 1
old = node.link; node.link = None; t += old.value if old is not None else 0
old = node.value; node.value = {v}; t += old
old = nodes[k % 6]; nodes[k % 6] = type(old)(k); t += old.value
old = ints[k % 8]; ints[k % 8] += 1000; log.append(old)
old = floats[k % 8]; floats[k % 8] = old + 0.25; floats[0] = old
nodes[k % 6], nodes[0] = nodes[0], nodes[k % 6]
node = {n}
node = node + {n}
if isinstance(node, Child): t += node.scale
if type(node) is Base: t += 2
node.items[k % 3] = {v}
node.items = [{v}, k, 0.5]
node.extra = {v}
t += getattr(node, "extra", 0)
ints[k % 8] = ints[(k + 1) % 8]
ints[k % 8] = (ints[k % 8] * 31 + k) % 2**50
ints[k % 8] = {v}
floats[k % 8] = {v}
floats[k % 8] += floats[(k + 3) % 8] * 0.125
log.append({v})
if log: t += log.pop()
table[k % 6] = {v}
table[k % 4] += 1
data[k % 8] = (k * 37) % 256
packed[k % 8] = k * 9
packed[k % 8] += 1
if k == 7: data.append(k)
for byte in data: t += byte
for letter in text: t += letter == "a"
t += text[k % 8] == text[(k + 1) % 8]
t += sum(n.value for n in nodes if n is not node)
for other in nodes: other.count += 1
""".strip().splitlines()
# These tend to leave compiled code, so a program has at most one of them.
_RARE_STATEMENTS = """
if node < {n}: t += 1
data[k % 8] += 40
t += sum(node.walk(2))
for even in evens(k % 3): t += even
if ticks % 5 == 4: Base.scale = k
if k == 6 and depth == 1: Child.weight = other_weight
if k == 8: node.weight = abs
try: t += {call} // (k - 3)\\nexcept ZeroDivisionError: t += 1
if k == 9 and depth == 0 and ticks > 3: raise KeyError(t)
""".strip().splitlines()
_UNSEEN_STATEMENTS = """
t += unseen(abs, {v})
t += unseen(lambda: {call})
unseen(assign, "ticks", (ticks + k) % 50)
unseen(assign, "level", {v})
unseen(assign, "current", {n})
if k == 3: unseen(assign, "ints", ints[::-1])
if k == 2: unseen(assign, "counter", make_counter())
if k % 4 == 1: unseen(setattr, Base, "scale", k)
if k == 6: unseen(setattr, Child, "weight", other_weight if ticks % 2 else CHILD_WEIGHT)
if k == 7 and type(node) is Child: unseen(setattr, node, "__class__", Grandchild)
unseen(setattr, node, "value", {v})
unseen({n}.bump, {v})
unseen(nodes.reverse)
t += pair[0]; unseen(swap_twice, k); t += pair[1]
unseen(table.__setitem__, k % 6, {v})
mine = [t, k]; unseen(mine.reverse); t += mine[0]
fresh = Base(k); unseen(fresh.bump, 2); t += fresh.value
t += unseen(local_of_caller, "k") + unseen(local_of_caller, "t")
doomed = Mortal(k); unseen(id, doomed); log.append(1); doomed = None; log.append(2)
t += unseen(Mortal, k).value; log.append(3)
kept = unseen(Mortal, k); t += kept.value
try: t += refuse(k)\\nexcept ValueError as error: t += error.args[0] + lines_of(error)
try: t += unseen(refuse, k)\\nexcept ValueError: t += {call}\\nelse: t += 1\\nfinally: log.append(4)
try: t += table[k]\\nexcept KeyError: t += {v}
try: t += ints[k]\\nexcept (KeyError, IndexError) as error: t += len(str(error))
try: t += node.extra\\nexcept AttributeError: t += sys.exc_info()[0] is AttributeError
try: t += {call} + refuse(k + ticks)\\nexcept ValueError: t += 1
try: t += sum(guarded(k % 5))\\nexcept ValueError: t += 5
with Guard() as given: t += given + refuse(k) + {v}
if k == 9 and depth == 0: refuse(ticks)
t += sys.exc_info()[0] is None
for even in evens(k % 3): t += even + unseen(len, log)
for item in guarded(2):\\n    t += item\\n    if k % 2: break
for left in Countdown(k % 4): t += left + {v}
t += Countdown(k).missing + getattr(node, ("value", "count")[k % 2])
t += sum(node.walk(k % 4))
t += sink.send(k)
tally[k % 4] += 1; t += tally[k] + len(tally)
stack.append(k); t += stack.top() + stack[0]
if len(stack) > 1: t += stack.pop()
t += cached(k % 6)
t += (k * 2**62 + ticks) * 3 % 1013
t += sum([unseen(abs, byte) for byte in data])
""".strip().splitlines()


def write_call_program(seed):
    rng = random.Random(seed)
    count = rng.randint(2, 5)
    is_recursive = rng.random() < 0.5
    numbers = rng.sample(_NUMBERS, rng.randint(2, 6))
    calls = [statement for statement in _STATEMENTS if "{call}" in statement]
    statements = rng.sample(_STATEMENTS, rng.randint(5, 20))
    statements += rng.sample(_RARE_STATEMENTS, rng.randint(0, 1)) * 2
    if seed % 2:
        statements += rng.sample(_UNSEEN_STATEMENTS, rng.randint(2, 12))

    def fill(text, callees):
        class Chooser(dict):
            def __missing__(self, name):
                if name == "call" and callees:
                    step = rng.randint(0, 3)
                    call = f"g{rng.choice(callees)}({{n}}, (k + {step}) % 10, depth - 1)"
                    return fill(f"({call} if depth > 0 else 1)" if is_recursive else call, callees)
                return fill(rng.choice(_NODES if name == "n" else numbers), callees)

        return text.format_map(Chooser()).replace("\\n", "\n    ")

    classes = rng.sample(_CLASSES, rng.choice((1, 1, 2, 3, 5)))
    lines = [f"CLASSES = [{', '.join(classes)}]"]
    for number in range(count):
        callees = list(range(count) if is_recursive else range(number + 1, count))
        body = rng.choices(statements, k=rng.randint(2, 7)) + rng.sample(calls, rng.randint(0, 2))
        rng.shuffle(body)
        lines += [
            f"def g{number}(node, k, depth):",
            "    global ticks, level, current",
            f"    t = {rng.choice(('0', '0.0', 'k'))}",
            *(f"    {fill(statement, callees)}" for statement in body),
            f"    return t % {rng.choice((1009, 2**40))}",
        ]
    lines += [
        "def f(rounds):",
        "    total = 0",
        "    for j in range(rounds):",
        "        total += g0(nodes[j % 6], j * 7 % 10, 2) + g1(current, j % 10, 1)",
        "    return total",
    ]
    return f"TYPECODE = {rng.choice('bHiqfd')!r}\n" + "\n".join(lines)


def run_call_program(seed):
    """Raise `AssertionError` on any difference, or if objects outlive the program's state.

    A "compiled" program has had compiled code work on its objects.
    """
    source = write_call_program(seed)
    names = {"__name__": __name__}
    exec(compile(_PRELUDE + source, f"<calls {seed}>", "exec"), names)

    def run(function):
        names["reset"](names["CLASSES"])
        watched = [weakref.ref(node) for node in names["nodes"]]
        seen = observe(function, (30,))
        return dataclasses.replace(seen, arguments=names["state"]()), watched

    def compare(circumstance):
        got, watched = run(decorated)
        try:
            assert_same_behaviour(want, got)
        except AssertionError as difference:
            raise AssertionError(f"seed {seed}, {circumstance}: {difference}\n{source}") from None
        return watched

    want, _ = run(names["f"])
    decorated = sf.try_ast(names["f"])
    with retiring_off(), tally() as counted:
        if seed % 8 < 2:
            for count in (3, 17, 40, 111, 290):
                with forced_hand_back(count, for_good=count % 2 == 0):
                    watched = compare(f"hand-back at snapshot {count}")
        else:
            for call in ("first call", "second call", "third call"):
                watched = compare(call)
    names["reset"](names["CLASSES"])
    gc.collect()
    assert all(node() is None for node in watched), f"seed {seed} leaks an object\n{source}"
    has_run = counted.work > 0 and counted.host_operations > 0
    return Outcome("raised" if want.error else "compiled" if has_run else "interpreted", [])
