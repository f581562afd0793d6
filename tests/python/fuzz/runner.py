"""Runs one random program both ways."""

import linecache
import math
import random
from types import SimpleNamespace

import numpy as np

import stillframe as sf
from fuzz.inputs import random_arguments
from fuzz.programs import Writer
from oracle import assert_same_behaviour, observe


def run_program(seed):
    """Raise `AssertionError` on any difference. Return whether the program ran natively to its end.

    None stands for a program that raises, where the interpreter is meant to take over.
    """
    rng = random.Random(seed)
    make_arguments = random_arguments(rng)
    source = Writer(rng, make_arguments).program()
    file = f"<program {seed}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace = {"np": np, "math": math}
    exec(compile(source, file, "exec"), namespace)
    decorated = sf.try_ast(namespace["f"])
    try:
        want = observe(namespace["f"], tuple(make_arguments().values()))
        # The second call meets what the first has learnt.
        for _ in range(2):
            got = observe(decorated, tuple(make_arguments().values()))
            assert_same_behaviour(want, got, may_drop_warnings=True)
    except AssertionError as difference:
        arguments = {
            name: (value.dtype.name, value.shape, value.strides) if name in "abc" else value
            for name, value in make_arguments().items()
            if not isinstance(value, SimpleNamespace)
        }
        body = source[source.index("def f") :]
        raise AssertionError(f"seed {seed}: {difference}\n{body}{arguments}") from None
    return None if want.error else sf.stats(decorated).compiled_calls == 2
