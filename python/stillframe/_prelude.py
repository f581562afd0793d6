"""Loops that the compiler inlines in place of built-ins such as `sum`, `map` and `sorted`."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def each(items: Iterable[_Item]) -> Iterator[_Item]:
    for item in items:  # noqa: UP028 - `yield from` is not compiled.
        yield item


def mapped(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    for item in items:
        yield function(item)


def keyed(key: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[object]:
    for item in items:
        yield key(item), item


def keyed_at_once(key: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[object]:
    for item in list(items):
        yield key(item), item


def take_turn() -> None:
    """On entering any function, the interpreter attends to signals, threads and the collector."""
