"""Switches and counts of the compiler that only tests use."""

import contextlib
import copy
import functools
import os
from types import SimpleNamespace

import stillframe as sf
from stillframe import _native
from stillframe._options import Options


@contextlib.contextmanager
def retiring_off():
    """Compiled code stays in use even where it loses to the interpreter.

    Hot code with no decorator is then also compiled at once, whatever that takes.
    """
    _native.set_retiring(False)
    _native.set_budgeting(False)
    try:
        yield
    finally:
        _native.set_retiring(True)
        _native.set_budgeting(True)


@contextlib.contextmanager
def putting_off():
    """As for users, the clock decides when to compile again and how long to wait for LLVM."""
    _native.set_putting_off(True)
    try:
        yield
    finally:
        _native.set_putting_off(False)


def share_compiled(function, *arguments, calls):
    """Make so many calls twice, and return the share of the second lot that ran compiled code."""
    for _ in range(2):
        before = sf.stats(function).compiled_calls
        for _ in range(calls):
            function(*arguments)
    return (sf.stats(function).compiled_calls - before) / calls


@contextlib.contextmanager
def forced_heat():
    """What is compiled meanwhile counts as hot, however little it runs."""
    _native.force_heat(True)
    try:
        yield
    finally:
        _native.force_heat(False)


@contextlib.contextmanager
def forced_generic_forms():
    """What cannot be compiled gets its generic form meanwhile, however seldom it runs."""
    _native.force_generic_forms(True)
    try:
        yield
    finally:
        _native.force_generic_forms(False)


@contextlib.contextmanager
def forced_hand_back(count, for_good):
    """Hand back at the `count`-th snapshot passed. Afterwards, `.tripped` says if there was one.

    Only code that was compiled inside such a block can be made to hand back.
    """
    trial = SimpleNamespace(tripped=False)
    _native.force_deopt(count, for_good)
    try:
        yield trial
    finally:
        trial.tripped = _native.force_deopt(0, False) == 0


def with_forced_entries(function, visit=1, stay=0):
    """The result calls the function in CPython, and enters it at each `visit`-th head of a loop.

    The frame is handed back after `stay` polls and steps, unless that is 0.
    """
    return functools.partial(_native.force_entries, function, visit, stay, Options(False, False))


def forced_entry_count():
    """How many entries of the last such call have run compiled code."""
    return _native.forced_entry_count()


@contextlib.contextmanager
def text_forms_checked():
    """After each pass, a graph that does not print, parse and print the same is a compiler fault.

    Afterwards, `.count` says how many graphs were checked.
    """
    checked = SimpleNamespace(count=0)
    _native.check_text_forms(True)
    try:
        yield checked
    finally:
        checked.count = _native.check_text_forms(False)


@contextlib.contextmanager
def passes_disabled(*names):
    _native.set_disabled_passes(names)
    try:
        yield
    finally:
        _native.set_disabled_passes(())


CPUS = ("", "x86-64-v3", "x86-64")


@contextlib.contextmanager
def for_cpu(name):
    """Compile for that processor, if this one can run its code. It yields whether it can."""
    try:
        _native.set_cpu(name)
    except ValueError:
        yield False
        return
    try:
        yield True
    finally:
        _native.set_cpu(os.environ.get("STILLFRAME_CPU", ""))


@contextlib.contextmanager
def on_threads(count):
    before = _native.thread_count()
    _native.set_thread_count(count)
    try:
        yield
    finally:
        _native.set_thread_count(before)


@contextlib.contextmanager
def tally():
    """Afterwards, the result has what the runtime counted during the block."""

    def read():
        return _native.tally() | {"allocations": _native.allocation_count()}

    before, counted = read(), SimpleNamespace()
    try:
        yield counted
    finally:
        vars(counted).update({name: count - before[name] for name, count in read().items()})


def host_operations(function, *arguments):
    """How many operations of a second call have taken no fast path. It gets copies."""
    decorated = sf.to_static(function)
    decorated(*copy.deepcopy(arguments))
    with tally() as counted:
        decorated(*copy.deepcopy(arguments))
    return counted.host_operations


def is_vectorised(function, *arguments):
    """Or would be, but for the processor."""
    has_vectors = _native.target_info()["vector bits"] != "128"
    return ("vectorised" if has_vectors else "lacks AVX2") in sf.preview(function, *arguments)
