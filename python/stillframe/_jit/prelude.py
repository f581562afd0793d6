"""Defines Python versions of built-ins such as `sum`, `map` and `sorted`, for capture to inline.

The real ones are written in C, so capture cannot follow them into the functions and generators
that they call.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from stillframe._native import original

# The real built-ins are not affected if a program replaces other built-ins, so these must not be.
for _name in ("divmod", "float", "getattr", "len", "list", "reversed", "tuple", "type", "zip"):
    globals()[_name] = original("builtins", _name)
_prod = original("math", "prod")

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def each(items: Iterable[_Item]) -> Iterator[_Item]:
    for item in items:  # noqa: UP028 - `yield from` would pass on `close`.
        yield item


# Capture restarts each of the next six generators for every item, from its arguments as they are at
# the `yield`. So each must have a single loop, and no local variable other than `item`.


def filtered(function: Callable[[_Item], object] | None, items: Iterable[_Item]) -> Iterator[_Item]:
    for item in items:
        if item if function is None else function(item):
            yield item


def numbered(items: Iterable[_Item], count: int) -> Iterator[tuple[int, _Item]]:
    for item in items:
        count += 1
        yield count - 1, item


def sliced(items: Iterable[_Item], start: int, stop: int | None) -> Iterator[_Item]:
    if start == 0 and stop is not None and stop == 0:
        return
    for item in items:
        if stop is not None and stop > 0:
            stop -= 1
        if start > 0:
            start -= 1
        else:
            yield item
        if start == 0 and stop is not None and stop == 0:
            return


def taken(function: Callable[[_Item], object], items: Iterable[_Item]) -> Iterator[_Item]:
    for item in items:
        if not function(item):
            return
        yield item


def starmapped(function: Callable[..., _Result], items: Iterable[Any]) -> Iterator[_Result]:
    for item in items:
        yield function(*item)


def mapped(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    for item in items:
        yield function(item)


# The versions of `zip` are restarted too, from the iterators of their loops, so only their first
# `yield` ever runs. `others` is a `zip` of the remaining iterables.

strict_zip = original("functools", "partial")(zip, strict=True)


def zipped_alone(items: Iterable[_Item]) -> Iterator[tuple[_Item]]:
    for item in items:
        yield (item,)


def zipped(items: Iterable[object], others: Iterable[tuple[object, ...]]) -> Iterator[object]:
    for item in items:
        for rest in others:
            yield (item,) + rest  # noqa: RUF005 - that would make a list.
        return


def zipped_strictly(
    items: Iterable[object], others: Iterable[tuple[object, ...]]
) -> Iterator[object]:
    for item in items:
        for rest in others:
            yield (item,) + rest  # noqa: RUF005
        raise ValueError
    for _ in others:
        raise ValueError


# After a deoptimisation the next three generators go on running themselves, in place of the
# built-ins. So they remove their own frames from tracebacks.


def paired(items: Iterable[Any]) -> Iterator[object]:
    before: tuple[Any, ...] = ()
    try:
        for item in items:
            if before:
                yield before[0], item
            before = (item,)
    except BaseException:
        _leave_traceback()
        raise


def chained(first: Iterable[_Item], second: Iterable[_Item]) -> Iterator[_Item]:
    try:
        for item in first:
            yield item
        for item in second:
            yield item
    except BaseException:
        _leave_traceback()
        raise


def flattened(parts: Iterable[Iterable[_Item]]) -> Iterator[_Item]:
    try:
        for part in parts:
            for item in part:  # noqa: UP028
                yield item
    except BaseException:
        _leave_traceback()
        raise


def _leave_traceback() -> None:
    error = sys.exception()
    if error is not None and error.__traceback__ is not None:
        error.__traceback__ = error.__traceback__.tb_next


# Each look-up of `chain.from_iterable` makes a new object, so capture uses this one for them all.
from_iterable = original("itertools", "chain").from_iterable


def accumulated(
    items: Iterable[Any], function: Callable[[Any, Any], Any] | None, initial: Any
) -> Iterator[object]:
    total: tuple[Any, ...] = ()
    if initial is not None:
        total = (initial,)
        yield initial
    for item in items:
        if not total:
            total = (item,)
        else:
            total = (total[0] + item if function is None else function(total[0], item),)
        yield total[0]


def keyed(key: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[object]:
    for item in items:
        yield key(item), item


# Each of the following yields the result of a built-in, or yields nothing to leave the call to the
# real built-in. Only the first `yield` ever runs.


def summed(items: Iterable[Any], total: Any) -> Iterator[object]:
    for item in items:
        if type(total) is float and type(item) is float:
            return  # `sum` may add these more accurately.
        total = total + item
    yield total


def reduced(
    function: Callable[[Any, Any], Any], items: Iterable[Any], total: tuple[Any, ...]
) -> Iterator[object]:
    for item in items:
        total = (function(total[0], item) if total else item,)
    if total:
        yield total[0]


def least(items: Iterable[Any]) -> Iterator[object]:
    best = None
    for item in items:
        if item is None:
            return
        if best is None or item < best:
            best = item
    if best is not None:
        yield best


def greatest(items: Iterable[Any]) -> Iterator[object]:
    best = None
    for item in items:
        if item is None:
            return
        if best is None or item > best:
            best = item
    if best is not None:
        yield best


def holds(items: Iterable[object], wanted: object, if_found: bool) -> Iterator[bool]:
    for item in items:
        # Which operand's `__eq__` CPython tries first depends on its version. That matters only if
        # their classes differ.
        if type(item) is not type(wanted):
            return
        if item is wanted or item == wanted:
            yield if_found
    yield not if_found


def as_float(method: Callable[[_Item], object], value: _Item) -> Iterator[float]:
    result = method(value)
    if type(result) is float:
        yield result


def made(cls: Callable[..., _Result], keywords: dict[str, object]) -> Iterator[_Result]:
    yield cls(**keywords)


def items_of(container: Any, keys: tuple[object, ...]) -> Iterator[object]:
    found: tuple[object, ...] = ()
    for key in keys:
        found += (container[key],)
    yield found[0] if len(keys) == 1 else found


def attributes_of(owner: object, paths: tuple[tuple[str, ...], ...]) -> Iterator[object]:
    found: tuple[object, ...] = ()
    for path in paths:
        value = owner
        for name in path:
            value = getattr(value, name)
        found += (value,)
    yield found[0] if len(paths) == 1 else found


class Positions:
    """The items of `np.ndindex(shape)`, as a sequence."""

    shape: tuple[int, ...]

    def __getitem__(self, index: int) -> tuple[int, ...]:
        if index >= _prod(self.shape):
            raise IndexError
        position = []
        for extent in reversed(self.shape):
            index, rest = divmod(index, extent)
            position.append(rest)
        return tuple(reversed(position))


def applied(function: Callable[..., _Result], /, *arguments: Any, **keywords: Any) -> _Result:
    """Provide the frame in which capture inlines a function that is being differentiated."""
    return function(*arguments, **keywords)
