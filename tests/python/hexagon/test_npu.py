"""What runs on the NPU, what is copied, and how it is reported."""

import copy
import gc
import importlib
import json
import math
import pickle
import sys

import numpy as np
import pytest

import stillframe as sf
from stillframe.bench import checking
from stillframe.bench.npu import EXAMPLES, digits
from stillframe.cli import main
from support.on_npu import check_on_npu, integers, on_npu, placement
from support.oracle import compare, noise
from support.processes import STILLFRAME


def smooth(u, steps):
    for step in range(steps):
        halfway = (u[2:] + u[:-2]) >> 1
        if halfway.max() > step:
            u[1:-1] = halfway
    return u[::2], u - 1


def test_a_loop_and_its_arrays_stay_on_the_device():
    stats = check_on_npu(smooth, integers(1000, "i2"), 50)
    assert stats.bytes_to_device == 2000
    assert placement(smooth, integers(1000, "i2"), 50) == {
        "loop on the NPU",
        "on the NPU, in HVX vectors",
    }


def test_a_loop_over_a_list_of_layers_is_one_launch():
    def forward(x, layers):
        for weights in layers:
            x = np.clip(x.astype(np.int32) @ weights.astype(np.int32) >> 9, 0, 255).astype(np.uint8)
        return x

    check_on_npu(forward, integers((5, 32), "u1"), [integers((32, 32), "i1", n) for n in range(4)])


def test_a_loop_over_elements_runs_on_the_device():
    def checksum(data):
        total = 0
        for byte in data:
            total = (total * 31 + int(byte)) % 1_000_003
        return total / 7

    assert check_on_npu(checksum, integers(500, "u1")).device_packets > 500


def test_arguments_that_overlap_do_so_on_the_device():
    def shift(a, b, c):
        a += b
        c[0] = 9
        return a[::-1], b.sum()

    def make():
        memory = integers(400, "i2")
        return memory[1:201], memory[:200], memory.view("u1")[5::3]

    check_on_npu(shift, make=make)


def test_only_the_elements_of_a_view_are_copied():
    def double(column, unused):
        column *= 2
        return len(unused), unused[1:]

    stats = check_on_npu(double, make=lambda: (integers((50, 1000), "i4")[::-1, 7], np.ones(999)))
    assert stats.bytes_to_device == 200


def test_what_the_device_lacks_is_done_by_the_cpu_in_the_same_launch():
    def mixed(q, w, table):
        doubled = q + q
        for i in range(3):
            scores = np.exp(doubled[i] / 64) @ w * math.sin(i)
            doubled[i, :4] += (scores > 0).astype(np.int8) + table[doubled[i, :4] & 3].astype(
                np.int8
            )
        return doubled[doubled > 0], np.linalg.solve(w[:4], w[0]) * 1j

    arguments = integers((3, 200), "i1"), noise((200, 4)), noise(4, "f2")
    check_on_npu(mixed, *arguments, ulps=4)
    assert placement(mixed, *arguments) >= {
        "on the CPU: the NPU has no `exp`",
        "on the CPU: the NPU has no `sin`",
        "on the CPU: the NPU has no float16",
        "on the CPU: a product of floats keeps BLAS's order",
        "on the CPU: the NPU cannot select by a mask",
        "on the CPU: it calls LAPACK",
        "on the NPU, in HVX vectors",
    }


def test_an_array_that_the_cpu_does_not_need_stays_while_it_works():
    def partly(large, small):
        kept = large + 1
        kept[0] = np.log(small).sum()
        return kept.sum()

    stats = check_on_npu(partly, integers(10_000, "i4"), np.ones(5))
    assert stats.bytes_to_device == 40_000 + 40 + 40


def test_a_region_with_nothing_for_the_device_stays_on_the_cpu():
    stats = compare(lambda x: np.exp(x), noise(10), decorator=on_npu, ulps=4)
    assert (stats.compiled_calls, stats.device_launches) == (1, 0)
    assert placement(lambda x: np.exp(x), noise(10)) == {"on the CPU: the NPU has no `exp`"}


def test_library_calls_objects_and_breaks_come_between_launches(capsys):
    def untidy(a, log):
        rows = []
        for row in a:
            rows.append(np.sort(row + 1) * 2)
            log.append(len(rows))
        print(end=".")
        return np.stack(rows) - 1

    stats = compare(untidy, integers((6, 50), "i2"), [], decorator=on_npu)
    assert (stats.compiled_calls, stats.graph_breaks) == (1, 1)
    assert stats.device_launches >= 12
    assert "the CPU makes the library call: np.sort" in sf.explain(
        on_npu(untidy), integers((6, 50), "i2"), []
    )


def test_an_error_is_numpys_and_keeps_what_was_written_before():
    def fail(a, index):
        a += 1
        return a[index]

    stats = compare(fail, integers(50, "i2"), np.array([1, 50]), decorator=on_npu)
    assert (stats.hand_backs, stats.device_launches > 0) == (1, True)


@pytest.mark.parametrize("policy", ["warn", "raise", "ignore"])
@pytest.mark.parametrize("dtype", ["i4", "f4", "f8"])
def test_arithmetic_errors(policy, dtype):
    def divide(a, b):
        a += 1
        if dtype == "i4":
            a[:] = a // b
        else:
            a /= b
        return a[0] / b[0]

    with np.errstate(all=policy, under="ignore"):
        stats = compare(
            divide, np.array([4, -1, 3], dtype), np.array([0, 0, 2], dtype), decorator=on_npu
        )
    assert stats.device_launches > 0
    assert stats.hand_backs == (policy == "raise")


def test_what_does_not_suit_the_device_is_left_to_numpy():
    def unaligned():
        return (integers(41, "u1")[1:].view("i4"),)

    assert compare(lambda a: a + 1, make=unaligned, decorator=on_npu).hand_backs == 1
    huge = on_npu(lambda a, n: np.zeros(n, np.uint8)[:3] + a)
    np.testing.assert_array_equal(huge(np.ones(3, "u1"), 1 << 31), [1, 1, 1])
    np.testing.assert_array_equal(huge(np.ones(3, "u1"), 5), [1, 1, 1])
    assert (sf.stats(huge).hand_backs, sf.stats(huge).compiled_calls) == (1, 1)


def test_the_devices_memory_is_given_back():
    @on_npu
    def churn(a, size):
        for _ in range(3):
            a = a + np.empty(size, np.uint8)[: len(a)] * 0
        return a

    for _ in range(8):
        churn(sf.to_device(np.ones(10, "u1")), 400 << 20)
    assert sf.stats(churn).compiled_calls == 8


def test_resident_arrays_and_their_views_are_not_copied():
    weights = integers((64, 40), "i1").T
    resident = sf.to_device(weights)
    assert type(resident) is np.ndarray
    assert resident.strides == weights.strides
    product = on_npu(lambda x, w: x @ w)
    x = integers((3, 40), "i1")
    np.testing.assert_array_equal(product(x, resident), x @ weights)
    view = resident[:, ::-2]
    del resident
    gc.collect()
    np.testing.assert_array_equal(product(x, view), x @ weights[:, ::-2])
    assert sf.stats(product).bytes_to_device == 2 * x.nbytes


def test_a_resident_array_cannot_come_to_differ_from_its_copy():
    original = np.arange(5)
    resident = sf.to_device(original)
    original[0] = 9
    assert resident[0] == 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        resident.flags.writeable = True

    @on_npu
    def write(a):
        a += 1

    with pytest.raises(ValueError, match="read-only"):
        write(resident)
    assert sf.to_device(np.ones((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("given", [[1, 2], np.ma.ones(2), np.array(["a"]), np.ones(2, ">i4")])
def test_to_device_refuses_what_the_device_cannot_hold(given):
    with pytest.raises(TypeError, match="to_device needs"):
        sf.to_device(given)


def test_one_function_on_both_devices():
    def add(a):
        return a + a

    cpu, npu = sf.try_ast(add), on_npu(add)
    for function in (cpu, npu, cpu, copy.deepcopy(npu), pickle.loads(pickle.dumps(on_npu(smooth)))):
        function(np.arange(4), *([1] if function.__name__ == "smooth" else []))
    assert (sf.stats(cpu).device_launches, sf.stats(npu).device_launches) == (0, 2)


def test_devices_and_info_say_that_it_is_emulated(capsys):
    assert [(each.name, each.is_available, each.is_emulated) for each in sf.devices()] == [
        ("cpu", True, False),
        ("npu", True, True),
    ]
    assert main(["info"]) == 0
    assert "emulated" in next(
        line for line in capsys.readouterr().out.splitlines() if line.startswith("NPU")
    )


def test_explain_shows_the_placement_and_the_assembly(folder):
    folder.write(
        "script.py",
        """
        import numpy as np
        def brighten(image):
            return np.log1p(image), np.minimum(image.astype(np.int32) + 9, 255) + image
        brighten(np.ones((9, 300), np.uint8))
        """,
    )
    for script in ("script.py", "script.py:brighten"):
        status, report, errors = folder.start(STILLFRAME, "explain", "--device", "npu", script)
        assert (status, errors) == (0, "")
        for part in ("on the NPU, in HVX vectors", "on the CPU: the NPU has no float16", "vmem"):
            assert part in report


def test_its_code_comes_from_the_disk_cache(folder):
    folder.write(
        "script.py",
        """
        import numpy as np, stillframe as sf
        f = sf.try_ast(device="npu")(lambda a: a * 3)
        print(f(np.arange(3)), sf.stats(f).disk_hits, sf.stats(f).device_launches)
        """,
    )
    runs = [
        folder.start(sys.executable, "script.py", CACHE_DIR=folder.path / "cache") for _ in "12"
    ]
    assert runs == [(0, "[0 3 6] 0 1\n", ""), (0, "[0 3 6] 1 1\n", "")]


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.sampled(2)
def test_the_examples_run_wholly_on_the_device(name):
    example = importlib.import_module(f"stillframe.bench.npu.{name}")
    arguments = example.inputs()
    decorated = sf.to_static(device="npu")(example.run)
    for _ in range(2):  # The first call may learn that a guess was wrong.
        before = sf.stats(decorated)
        assert checking.judge([example.run(*arguments)], [decorated(*arguments)]) == "exact"
    assert sf.stats(decorated).device_launches - before.device_launches == 1
    assert sf.stats(decorated).compiled_calls == 2
    marks = placement(example.run, *arguments)
    assert "on the NPU, in HVX vectors" in marks
    assert not [mark for mark in marks if "CPU" in mark or "scalar" in mark]


def test_the_classifier_knows_its_digits():
    assert np.mean(digits.run(*digits.inputs()) == digits.load()[1][1::2]) > 0.95


@pytest.mark.long
def test_bench_counts_packets(capsys):
    assert main(["bench", "--device", "npu", "--json"]) == 0
    counts = json.loads(capsys.readouterr().out)
    assert list(counts) == list(EXAMPLES)
    for name, count in counts.items():
        data = importlib.import_module(f"stillframe.bench.npu.{name}").inputs()[0]
        assert (count["check"], count["launches"], count["bytes_to_device"]) == (
            "exact",
            1,
            data.nbytes,
        )
        assert 20 * count["packets"] <= count["scalar_packets"]
        assert count["packets"] <= count["c_packets"]


def test_bench_takes_a_users_function(folder, capsys):
    folder.write("model.py", "def double(a):\n    a *= 2\n")
    function = f"{folder.path / 'model.py'}:double"
    assert main(["bench", "--device", "npu", function, "--args", "np.ones(999, np.int8)"]) == 0
    assert "exact" in capsys.readouterr().out
    assert main(["bench", "--device", "npu", "wave"]) == 2
