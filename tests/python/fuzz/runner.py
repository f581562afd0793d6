"""Runs one random program both ways."""

import dataclasses
import itertools
import linecache
import random
import warnings

import stillframe as sf
from fuzz.families import random_families
from fuzz.inputs import random_arguments
from fuzz.programs import Writer
from fuzz.sandbox import load_library
from support.modes import forced_entry_count, forced_hand_back, retiring_off, with_forced_entries
from support.oracle import assert_same_behaviour, observe

_EVERY_SNAPSHOT_UP_TO = 60
# Entries repeat, so these reach every head, and every poll or step after it.
_VISITS = (1, 2, 3)
_STAYS = (0, 2, 3, 4, 7)
# Only CPython or NumPy itself gives these.
_WARNINGS_THAT_HAND_BACK = ("Bitwise inversion", "Mean of empty", "Degrees of freedom")


@dataclasses.dataclass
class Outcome:
    kind: str
    families: list
    graph_breaks: int = 0
    forced_hand_backs: int = 0
    forced_entries: int = 0


class Program:
    def __init__(
        self, seed, statements=None, source=None, device="cpu", is_exact=False, has_loop=False
    ):
        rng = random.Random(seed)
        self.seed = seed
        self.families = random_families(rng)
        is_exact |= device == "npu"  # It has maths of its own.
        self.make_arguments = random_arguments(rng, self.families, is_exact)
        self.source = source or Writer(rng, self.make_arguments, self.families, is_exact).program(
            statements, has_loop
        )
        self.library = load_library()
        file = f"<program {seed}>"
        linecache.cache[file] = (len(self.source), None, self.source.splitlines(True), file)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SyntaxWarning)
            exec(compile(self.source, file, "exec"), vars(self.library))
        self.want = self.observe(self.library.f)
        self.decorated = sf.try_ast(device=device)(self.library.f)

    def observe(self, function):
        """Globals, records and printed text count as one more argument."""
        self.library.reset()
        seen = observe(function, tuple(self.make_arguments(self.library).values()))
        return dataclasses.replace(seen, arguments=(*seen.arguments, self.library.state()))

    def assert_agrees(self, got, circumstance):
        try:
            assert_same_behaviour(self.want, got)
        except AssertionError as difference:
            raise AssertionError(
                f"seed {self.seed}, {circumstance}: {difference}\n{self}"
            ) from None

    def run_twice(self):
        """The second call meets what the first has learnt."""
        with retiring_off():
            for call in ("first call", "second call"):
                self.assert_agrees(self.observe(self.decorated), call)

    def outcome(self, forced_hand_backs=0):
        stats = sf.stats(self.decorated)
        if self.want.error:
            kind = "raised"
        elif any(text.startswith(_WARNINGS_THAT_HAND_BACK) for text in self.want.warnings):
            kind = "warned"
        elif forced_hand_backs:
            kind = "forced back"
        elif stats.compiled_calls == stats.calls:
            kind = "compiled"
        else:
            kind = "handed back" if stats.hand_backs else "interpreted"
        return Outcome(kind, self.families, stats.graph_breaks, forced_hand_backs)

    def __str__(self):
        arguments = self.make_arguments(self.library)
        described = {
            name: (value.dtype.name, value.shape, value.strides)
            for name, value in arguments.items()
            if name in ("a", "b", "c")
        }
        return f"{self.source}{described | {name: arguments[name] for name in 'nxs'}}"


def run_program(seed, statements=None, device="cpu", is_exact=False):
    """Raise `AssertionError` on any difference."""
    program = Program(seed, statements, device=device, is_exact=is_exact)
    program.run_twice()
    return program.outcome()


def _snapshot_counts(seed):
    rng = random.Random(seed)
    count = 1
    while True:
        yield count
        count += 1 if count < _EVERY_SNAPSHOT_UP_TO else rng.randint(1, count // 2)


def run_with_hand_backs(seed, statements=None):
    """Like `run_program`, with a hand-back forced at each snapshot in turn."""
    program = Program(seed, statements)
    forced = 0
    with retiring_off():
        for for_good in (True, False):
            for count in _snapshot_counts(seed):
                with forced_hand_back(count, for_good) as trial:
                    got = program.observe(program.decorated)
                program.assert_agrees(got, f"hand-back at snapshot {count}, {for_good=}")
                if not trial.tripped:
                    break
                forced += 1
    return program.outcome(forced)


def run_with_entries(seed, statements=None):
    """Enter a running program at each head of a loop in turn, and hand it back after each stay."""
    program = Program(seed, statements, has_loop=True)
    entries = 0
    for visit, stay in itertools.product(_VISITS, _STAYS):
        forced = with_forced_entries(program.library.f, visit, stay)
        program.assert_agrees(program.observe(forced), f"entry at head {visit}, {stay=}")
        entries += forced_entry_count()
    return Outcome(
        "entered" if entries else "not entered", program.families, forced_entries=entries
    )
