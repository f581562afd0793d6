"""Walks and rebuilds trees, which are nests of tuples, lists, dicts and dataclasses."""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any


def parts(node: Any) -> dict[Any, Any] | None:
    """Return a node's children by index, key or attribute name, or None for a leaf."""
    if isinstance(node, tuple | list):
        return dict(enumerate(node))
    if isinstance(node, dict):
        return node
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        fields = {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
        return fields | getattr(node, "__dict__", {})
    return None


def build(kind: Any, items: dict[Any, Any]) -> Any:
    """Make a node from its parts, with no call of a dataclass's own code."""
    if issubclass(kind, tuple):
        return tuple.__new__(kind, items.values())
    if issubclass(kind, list):
        return list(items.values())
    if issubclass(kind, dict):
        return kind(items) if kind is OrderedDict else items
    node = object.__new__(kind)
    for name, value in items.items():
        object.__setattr__(node, name, value)
    return node


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    if (items := parts(tree)) is None:
        return function(tree)
    return build(type(tree), {key: map_leaves(function, item) for key, item in items.items()})


def leaves(tree: Any) -> list[Any]:
    items = parts(tree)
    return [tree] if items is None else [leaf for item in items.values() for leaf in leaves(item)]


def with_leaves(tree: Any, others: Iterable[Any]) -> Any:
    rest = iter(others)
    return map_leaves(lambda _: next(rest), tree)


def outline(tree: Any) -> Any:
    """Return a tree's structure as plain data, which is equal for trees whose leaves correspond."""
    items = parts(tree)
    return None if items is None else [(key, outline(item)) for key, item in items.items()]
