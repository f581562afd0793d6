"""The usual operations on real objects run in machine code, and notice when they cannot."""

import array
import gc
import sys
import types
import weakref

import pytest

import stillframe as sf
from support.modes import host_operations, retiring_off, tally
from support.oracle import check, check_hands_back, compare

STEPS = 3000


def check_in_machine_code(function, *arguments):
    """A few operations may need the host, to fill caches and to fetch memory."""
    check(function, *arguments)
    assert host_operations(function, *arguments) < STEPS / 10


class Cell:
    def __init__(self, value, link=None):
        self.value, self.link = value, link


def cells(count=8):
    made = [Cell(1000 + i) for i in range(count)]
    for cell, link in zip(made, made[2:], strict=False):
        cell.link = link
    return made


@pytest.mark.parametrize("step", [1, 1000, -(2**29), 2**33, 0.25])
def test_numbers_are_stored_in_lists_and_attributes(step):
    def f(items, nodes, step):
        for i in range(STEPS):
            items[i % 8] += step
            nodes[i % 8].value -= step

    nodes = [Cell(step * i) for i in range(8)]
    check_in_machine_code(f, [step * i for i in range(8)], nodes, step)


@pytest.mark.parametrize("start", [1000, 2**40, 0.5])
def test_a_number_that_is_shared_is_not_overwritten(start):
    def f(items, kept):
        for i in range(STEPS):
            if i % 7 == 0:
                kept.append(items[i % 8])
            items[i % 8] += 1

    shared = [start + 1] * 8
    check(f, make=lambda: (list(shared), []))
    assert shared == [start + 1] * 8


def test_a_real_list_is_used_as_a_stack():
    def f(stacks):
        total = 0
        for i in range(STEPS):
            stack = stacks[i % 2]
            stack.append(i * 1000)
            total += stack.pop()
        return total

    check_in_machine_code(f, [[1] * 20, [2] * 20])


def test_characters_are_compared():
    def f(first, second):
        same = 0
        for i in range(STEPS):
            same += first[i % len(first)] == second[i % len(second)]
            same += ord(first[-1 - i % 3])
        return same

    check_in_machine_code(f, "gattaca", "tagc")
    check(f, "gatté", "téa")
    check(f, "g€t\U0001f600a", "€aa")


def test_instances_whose_dicts_have_been_made():
    def f(nodes):
        for i in range(STEPS):
            nodes[i % 8].value += nodes[(i + 1) % 8].value % 7

    def make():
        nodes = cells()
        for node in nodes:
            vars(node)
        return (nodes,)

    check(f, make=make)
    decorated = sf.to_static(f)
    with tally() as counted:
        decorated(*make())
    assert sf.stats(decorated).compiled_calls == 1
    assert counted.host_operations < STEPS / 10

    def with_a_gap():
        (nodes,) = make()
        del nodes[5].value
        return (nodes,)

    check_hands_back(f, make=with_a_gap)


def test_link_that_may_be_none():
    def f(nodes):
        total = 0
        for i in range(STEPS // 4):
            node = nodes[i % 8]
            while node:
                total += node.value
                node = node.link
        return total

    compare(f, cells())
    with retiring_off():
        decorated = sf.try_ast(f)
        assert [decorated(cells()) for _ in range(3)] == [f(cells())] * 3
    assert sf.stats(decorated).compiled_calls == 3


@pytest.mark.parametrize(
    "change",
    [
        lambda kind, nodes: setattr(kind, "value", property(lambda self: 5)),
        lambda kind, nodes: setattr(kind, "__getattribute__", lambda self, name: 7),
        lambda kind, nodes: vars(nodes[3]).update(value=2.5),
        lambda kind, nodes: setattr(nodes[3], "__dict__", {"other": 1, "value": 9}),
        lambda kind, nodes: setattr(nodes[3], "__class__", type("Other", (), {"value": 1})),
    ],
)
def test_caches_notice_changes_between_calls(change):
    def f(nodes):
        total = 0
        for i in range(100):
            total += nodes[i % 8].value
        return total

    kind = type("Kind", (Cell,), {})
    nodes, decorated = [kind(i) for i in range(8)], sf.try_ast(f)
    with retiring_off():
        assert (decorated(nodes), sf.stats(decorated).compiled_calls) == (f(nodes), 1)
        change(kind, nodes)
        assert decorated(nodes) == f(nodes)


def test_global_that_a_recursion_counts_in():
    def visit(depth):
        global visits
        visits += 1
        if depth:
            visit(depth - 1)
            visit(depth - 1)

    def in_new_module():
        names = {"visits": 1000}
        cell = types.CellType()
        cell.cell_contents = types.FunctionType(visit.__code__, names, closure=(cell,))
        return cell.cell_contents, names

    function, names = in_new_module()
    decorated = sf.to_static(function)
    decorated(9)
    names.update({f"other{i}": i for i in range(100)})  # This moves the entries of the dict.
    decorated(9)
    assert (names["visits"], sf.stats(decorated).compiled_calls) == (1000 + 2 * 1023, 2)


def test_object_outlives_its_removal_from_a_container():
    def f(nodes):
        total = 0
        for i in range(STEPS):
            old = nodes[i % 8].link
            nodes[i % 8].link = Cell(i * 1000, [i])
            total += old.value + old.link[0]
        return total

    check(f, [Cell(0, Cell(5000, [3])) for _ in range(8)])


def test_loads_and_stores_leave_reference_counts_as_they_were():
    def f(nodes):
        for i in range(STEPS):
            nodes[i % 8].link, nodes[(i + 3) % 8].link = nodes[(i + 3) % 8].link, nodes[i % 8].link

    counts, decorated = [], sf.to_static(f)
    for function in (f, decorated):
        nodes = [Cell(0, Cell(i)) for i in range(8)]
        function(nodes)
        counts.append([(sys.getrefcount(node), sys.getrefcount(node.link)) for node in nodes])
        watched = weakref.ref(nodes[0].link)
        del nodes
        gc.collect()
        assert watched() is None
    assert counts[0] == counts[1]
    assert sf.stats(decorated)[:4] == (1, 1, 0, 0)


PACKED = [bytearray(range(8)), *(array.array(code, range(8)) for code in "bBhHiIlqfd")]


@pytest.mark.parametrize("items", PACKED, ids=lambda items: getattr(items, "typecode", "bytes"))
def test_packed_sequences_are_read_and_written(items):
    def f(items):
        total = 0
        for i in range(STEPS):
            items[i % len(items)] = (items[i % 3] + i) % 100
            total += items[-1 - i % 8]
        return total, items

    check(f, items)  # The code may have been compiled for another type of item.
    f.__code__ = f.__code__.replace()
    is_converted = getattr(items, "typecode", "") == "f"  # That takes the host.
    (check if is_converted else check_in_machine_code)(f, items)


def test_loops_over_bytes_and_strings():
    def f(data, text):
        total = 0
        for byte in data:
            total = (total * 31 + byte) % 1009
        for letter in text:
            total += letter == "a"
        return total

    check_in_machine_code(f, bytes(range(250)) * 6, "banana" * 250)


@pytest.mark.parametrize(
    "items", [bytes(8), *PACKED], ids=lambda items: getattr(items, "typecode", type(items))
)
def test_packed_sequences_at_their_limits(items):
    def store(items, index, value):
        for i in range(10):
            items[index if i == 9 else 0] = value if i == 9 else i

    def load(items, index):
        return [items[index if i == 9 else 0] for i in range(len(items) + 2)]

    store.__code__, load.__code__ = store.__code__.replace(), load.__code__.replace()
    with retiring_off():
        for index in (-17, -16, -9, -8, -1, 7, 8):
            is_inside = -8 <= index < 8
            (check if is_inside else check_hands_back)(load, items, index)
            may_store = is_inside and type(items) is not bytes
            (check if may_store else check_hands_back)(store, items, index, 1)
        for bits in (7, 8, 15, 16, 31, 32, 62):
            for value in (2**bits - 1, 2**bits, -(2**bits), -(2**bits) - 1):
                stats = compare(store, items, 1, value)
                assert stats.compiled_calls + stats.hand_backs == 1


def words_that_differ_in_one_place():
    words = ["", "\u00e9", "\u00e9\u00e9"]
    for length in range(1, 19):
        words += ["a" * length, *("a" * i + "b" + "a" * (length - i - 1) for i in range(length))]
    return words


def copy_of(word):
    return "".join(list(word))


def test_strings_at_other_addresses_are_compared():
    def f(first, second):
        return [i for i in range(len(first)) for other in second if first[i] == other]

    words = words_that_differ_in_one_place()
    check(f, words, [copy_of(word) for word in words])


def test_strings_at_other_addresses_are_found_in_a_dict():
    def f(words):
        counts = {}
        for word in words:
            counts[word] = counts.get(word, 0) + 1
        return counts

    check(f, [copy_of(word) for word in words_that_differ_in_one_place() * 3])
    repeated = [copy_of("abcdefghijkl") for _ in range(STEPS)]
    assert len(set(repeated)) == 1  # This computes their hashes.
    check_in_machine_code(f, repeated)
