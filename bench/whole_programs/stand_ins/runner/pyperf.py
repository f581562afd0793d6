"""Stands in for pyperf, which would start processes of its own, and just repeats the work.

It does so for two seconds, and prints how many times that was. `REPEATS` gives those numbers back
to a later run, so that it does the same work.
"""

import argparse
import os
from collections.abc import Callable
from time import perf_counter


class Runner:
    def __init__(self, **_: object) -> None:
        self.metadata: dict[str, object] = {}
        self.argparser = argparse.ArgumentParser()
        self._repeats = map(int, os.environ.get("REPEATS", "").split())
        self.parse_args = self.argparser.parse_args

    def bench_func(
        self, name: str, work: Callable[..., object], *args: object, **_: object
    ) -> None:
        wanted, done, end = next(self._repeats, 0), 0, perf_counter() + 2
        while done < wanted if wanted else done < 3 or perf_counter() < end:
            work(*args)
            done += 1
        print(done)

    def bench_time_func(
        self, name: str, work: Callable[..., object], *args: object, **_: object
    ) -> None:
        self.bench_func(name, work, 1, *args)
