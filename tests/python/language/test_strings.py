"""Strings are sliced as in CPython, and grow in place where no other holder could see that."""

import itertools
import textwrap
import tracemalloc
from collections import deque

import numpy as np
import pytest

import stillframe as sf
from support.modes import forced_hand_back, retiring_off
from support.oracle import check, check_hands_back, compare


class Box:
    def __init__(self, text=""):
        self.text = text


def function_of(body):
    """The body runs in a loop, between two appends."""
    source = f"""
def f(n, real, box):
    text, other, kept, table, queue = "start" * 20, "", [], {{}}, deque()
    for i in range(n):
        text += "abc"
{textwrap.indent(body, " " * 8)}
        text = text + str(i)
    return text, other, kept, table, list(queue), real, box
"""
    namespace = {"deque": deque, "Box": Box}
    exec(source, namespace)
    return namespace["f"]


HOLDERS = [
    "pass",
    "other = text",
    "if i % 7 == 3:\n    other = text",
    "other, text = text, other",
    "other += text[-2:]",
    "other = text.strip()",
    "other = (text, i)",
    "other = text if i % 2 else None",
    "kept.append(text)",
    "kept.append((i, text))",
    "kept.append(Box(text))",
    "kept.append([text])",
    "kept.append(text.split('|'))",
    "kept = [text] * 2",
    "queue.append(text)",
    "table[i % 3] = text",
    "table[text] = i",
    "table.setdefault(i % 5, text)",
    "real.append(text)",
    "box.text = text",
    "text += ''",
    "if i % 9 == 8 and i < 30:\n    text += text",
    "text += 'é' if i == 20 else '→' if i == 30 else '🙂' if i == 35 else 'a'",
    "text = 'x' + text",
    "if i % 30 == 29:\n    kept.append(text)\n    text = ''",
    "if i == 20:\n    for letter in text:\n        text += letter",
    "try:\n    text += 'x'\nexcept MemoryError:\n    other = text",
]


@pytest.mark.parametrize("body", HOLDERS)
def test_other_holders_keep_their_string(body):
    check(function_of(body), 40, [], Box())


def test_holders_keep_their_string_through_collections():
    def f(n):
        text, kept, total = "", [], 0
        for i in range(n):
            text += "ab"
            if i % 50_000 == 100:
                kept.append(text)
            total += len([i] * 50)
        return [len(each) for each in kept], kept[0], len(text), total

    check(f, 300_000)


def test_many_strings_grow_side_by_side():
    names = [f"text{number}" for number in range(12)]
    lines = "".join(f"        {name} += '{name}'\n" for name in names)
    namespace = {}
    exec(
        f"def f(n):\n    {' = '.join(names)} = ''\n    for i in range(n):\n{lines}"
        f"    return {', '.join(names)}",
        namespace,
    )
    check(namespace["f"], 100)


def test_inside_a_generator():
    def f(n):
        def prefixes():
            text = ""
            for i in range(n):
                text += str(i)
                yield len(text)

        return sum(prefixes())

    check(f, 200)


def test_leaving_at_each_point():
    function = function_of("kept.append(len(text))")
    for count in itertools.count(1):
        with forced_hand_back(count, for_good=False) as trial:
            compare(function, 3, [], Box())
        if not trial.tripped:
            break
    assert count > 6


def appending(n):
    text = ""
    for _ in range(n):
        text = text + "abcdefgh"
    return text


def appending_to_none_at_first(n):
    text = None
    for _ in range(n):
        text = "abcdefgh" if text is None else text
        text += "abcdefgh"
    return text


def appending_in_two_places(n):
    text = ""
    for i in range(n):
        if i % 2:
            text += "abcdefgh"
        elif not text.endswith("x"):
            text += "hgfedcba"
    return text


@pytest.mark.parametrize(
    "function", [appending, appending_to_none_at_first, appending_in_two_places]
)
def test_string_is_not_copied(function):
    """A copy would need the string's memory twice."""
    decorated = sf.to_static(function)
    decorated(20)
    tracemalloc.start()
    try:
        text = decorated(200_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert text == function(200_000)
    assert peak < 1.5 * len(text)
    assert sf.stats(decorated)[:4] == (2, 2, 0, 0)


def test_long_string_from_outside_the_region_is_left_to_the_interpreter():
    def f(n):
        text = "x" * 100_000
        for _ in range(n):
            text += "abc"
            float.fromhex("1")
        return text

    with retiring_off():
        assert compare(f, 100).hand_backs == 1


@pytest.mark.parametrize("text", ["", "a", "plain text", "né→🙂x"])
def test_characters_and_slices(text):
    def f(text, bounds):
        parts = [text[i] for i in range(-len(text), len(text))]
        for i in bounds:
            for j in bounds:
                parts.append((text[i:j], text[i:], text[:j], text[:] is text))
        return parts

    check(f, text, np.array([-(2**63), -99, -3, -1, 0, 1, 4, 99, 2**63 - 1]))


@pytest.mark.parametrize("index", [-4, 3, -(2**63)])
def test_character_out_of_range(index):
    check_hands_back(lambda text, i: len(text[i]) + 1, "abc", index)
