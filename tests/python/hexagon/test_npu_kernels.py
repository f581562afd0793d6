"""The NPU's kernels: their results, and the instructions that they use."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import stillframe as sf
from fuzz.integers import run_integer_program
from fuzz.runner import run_program
from support.on_npu import check_on_npu, integers, on_npu, placement
from support.oracle import compare, noise

IN_VECTORS = {"on the NPU, in HVX vectors"}
AS_PRODUCTS = "on the NPU, as HVX dot products"
I16, I32, I64 = np.int16, np.int32, np.int64


def narrow(x, dtype):
    return np.clip(x, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


IDIOMS = [
    ("u1", lambda a, b: a.astype(I32) + b, ".h = vadd(v.ub,v.ub)"),
    ("u1", lambda a, b: a.astype(I32) * b, ".uh = vmpy(v.ub,v.ub)"),
    ("i2", lambda a, b: a.astype(I64) * b - 1, ".w = vmpy(v.h,v.h)"),
    ("u1", lambda a, b: narrow(a.astype(I16) + b, np.uint8), "vadd(v.ub,v.ub):sat"),
    ("i2", lambda a, b: narrow(a.astype(I32) - b, I16), "vsub(v.h,v.h):sat"),
    ("i4", lambda a, b: narrow(a.astype(I64) + b, I32), "vadd(v.w,v.w):sat"),
    ("i4", lambda a, b: narrow((a ^ b) >> 9, np.uint8), ".ub = vasr(v.h,v.h,r):sat"),
    ("i2", lambda a, b: narrow((a.astype(I32) * b + 2**14) >> 15, I16), "vasr(v.w,v.w,r):rnd:sat"),
    ("u1", lambda a, b: ((a.astype(I32) + b + 1) >> 1).astype("u1"), "vavg(v.ub,v.ub):rnd"),
    ("u1", lambda a, b: np.abs(a.astype(I16) - b), "vabsdiff(v.ub,v.ub)"),
    ("i4", lambda a, b: narrow((a.astype(I64) * b + 2**30) >> 31, I32), "vmpye(v.w,v.uh)"),
    ("u1", lambda a, b: b[:256][a], "vlut32"),
    ("i1", lambda a, b: a.astype(I32) @ b.astype(I32), "vrmpy(v.b,v.b)"),
    ("u1", lambda a, b: a.sum() + b.sum(), "vrmpy(v.ub,v.ub)"),
]


@pytest.mark.parametrize(
    ("dtype", "function", "instruction"), IDIOMS, ids=[row[2] for row in IDIOMS]
)
@pytest.mark.sampled(9)
def test_ordinary_numpy_becomes_the_instruction_for_it(dtype, function, instruction):
    arguments = integers(1003, dtype), integers(1003, dtype, seed=1)
    assert check_on_npu(function, *arguments).device_vector_instructions > 0
    assembly = re.sub(
        r"\b([vr])\d+(:\d+)?", r"\1", sf.preview(on_npu(function), *arguments).assembly
    )
    assert instruction in assembly


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8"])
def test_vectors_take_a_small_share_of_a_packet_for_each_element(dtype):
    count = 20_000
    stats = check_on_npu(
        lambda a, b: (a + b) ^ (a >> 2), integers(count, dtype), integers(count, dtype, 1)
    )
    assert stats.device_packets < count * np.dtype(dtype).itemsize / 12
    assert stats.device_vector_instructions > count * np.dtype(dtype).itemsize / 128


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8"])
def test_a_tail_of_any_length_leaves_its_neighbours_alone(dtype):
    @on_npu
    def increase(row, length):
        row[3 : 3 + length] += 1

    for length in [*range(10), 31, 32, 33, 63, 64, 65, 127, 128, 129, 257]:
        want = integers(300, dtype)
        got = want.copy()
        increase.__wrapped__(want, length)
        increase(got, length)
        np.testing.assert_array_equal(got, want)
    assert sf.stats(increase).device_vector_instructions > 0
    assert sf.stats(increase).hand_backs == 0


@pytest.mark.parametrize("step", [-7, -1, 2, 3, 4, 19, 300])
@pytest.mark.parametrize("dtype", ["u1", "i2", "i8"])
def test_strides(step, dtype):
    def shuffle(a, out, step):
        out[::step] = a[::step] + 1
        return a[1::2] * 3

    check_on_npu(shuffle, integers(2001, dtype), np.zeros(2001, dtype), step)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8"])
def test_tables_of_every_width(dtype):
    arguments = integers(256, dtype), integers((5, 333), "u1")
    check_on_npu(lambda table, image: table[image], *arguments)
    assert placement(lambda table, image: table[image], *arguments) == IN_VECTORS


@pytest.mark.parametrize("left", ["u1", "i1"])
@pytest.mark.parametrize("right", ["u1", "i1"])
def test_products_of_bytes_with_their_requantisation(left, right):
    def layer(x, w, bias):
        return narrow((np.matmul(x, w, dtype=I32) + bias) >> 9, np.int8)

    def transposed(x, w, bias):
        return x.astype(I64) @ w.T.copy().T + bias

    for function in (layer, transposed):
        decorated = on_npu(function)
        for rows, depth, columns in [
            (2, 2, 2),
            (5, 9, 33),
            (131, 64, 10),
            (7, 130, 300),
            (3, 0, 4),
        ]:
            arguments = (
                integers((rows, depth), left),
                integers((depth, columns), right),
                integers(columns, "i2"),
            )
            np.testing.assert_array_equal(decorated(*arguments), function(*arguments), strict=True)
        assert sf.stats(decorated).hand_backs == 0
    report = sf.preview(
        on_npu(layer), integers((5, 9), left), integers((9, 7), right), integers(7, "i2")
    )
    assert AS_PRODUCTS in report
    assert "kernel 2" not in report


def test_a_product_of_bytes_wraps_as_numpys_does():
    check_on_npu(lambda a, b: a @ b, integers((9, 77), "i1"), integers((77, 35), "i1"))
    deep = np.full((2, 40_000), 255, "u1")
    check_on_npu(lambda a, b: a.astype(I32) @ b.astype(I32), deep, deep.T.copy())
    compare(lambda a, b: a.astype(I64) @ b.astype(I64), deep, deep.T.copy(), decorator=on_npu)


@pytest.mark.parametrize("subscripts", ["nhwcij,ijco->nhwo", "nhwcij,ijco->nohw"])
@pytest.mark.parametrize("channels", [1, 3, 20])
def test_convolutions(subscripts, channels):
    def convolve(images, weights):
        windows = sliding_window_view(images, (3, 2), axis=(1, 2))[:, ::2]
        return np.einsum(subscripts, windows, weights, dtype=I32)

    arguments = integers((3, 9, 41, channels), "u1"), integers((3, 2, channels, 12), "i1")
    check_on_npu(convolve, *arguments)
    assert placement(convolve, *arguments) == {AS_PRODUCTS}


def test_long_sums_do_not_overflow_their_partial_sums():
    check_on_npu(lambda a: (a.sum(), (a.astype(I64) * a).sum()), np.full(5_000_000, 255, "u1"))
    check_on_npu(lambda a: a.sum(axis=0), np.full((70_000, 3), 65_535, "u2"))


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect", "symmetric"])
def test_padding_and_rolling_are_copies_in_vectors(mode):
    def framed(image, shift):
        return np.roll(np.pad(image, ((1, 2), (3, 0)), mode), (shift, -2), (0, 1))

    check_on_npu(framed, integers((5, 140), "u1"), 11)
    assert placement(framed, integers((5, 140), "u1"), 11) == IN_VECTORS


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_have_numpys_bits_on_the_scalar_unit(dtype):
    def arithmetic(a, b):
        return a * b + a - b, a / b, np.sqrt(a), np.floor(a), np.ceil(a), np.rint(a), np.trunc(a)

    bits = np.dtype(dtype).str.replace("f", "u")
    limits = np.finfo(dtype)
    special = [
        0.0,
        -0.0,
        np.inf,
        -np.inf,
        np.nan,
        0.5,
        -0.5,
        1.5,
        2.5,
        -1,
        limits.max,
        limits.smallest_subnormal,
    ]
    a, b = (
        np.concatenate(
            [
                np.nan_to_num(integers(3000, bits, seed).view(dtype)),
                noise(500, dtype, seed) * 99,
                grid.ravel(),
            ]
        )
        for seed, grid in enumerate(np.meshgrid(*[np.array(special, dtype)] * 2))
    )
    check_on_npu(arithmetic, a, b)
    assert placement(arithmetic, a, b) == {
        "on the NPU's scalar unit: HVX is used for integers only"
    }


@pytest.mark.parametrize("length", [0, 5, 8, 127, 129, 1000, 4099])
def test_sums_of_floats_have_numpys_bits(length):
    check_on_npu(lambda a: (a.sum(axis=1), a.sum(axis=0), a[1].sum()), noise((3, length), "f4"))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "i8"])
def test_floats_that_do_not_fit_convert_as_they_do_on_the_cpu(dtype):
    check_on_npu(
        lambda a: a.astype(dtype), np.array([1.9, -1.9, 300, -(2.0**31), 2.0**31, 1e30, np.nan])
    )


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8"])
def test_division_by_what_is_not_constant(dtype):
    divisors = integers(400, dtype, seed=1) >> np.arange(400, dtype="u1").astype(dtype) % 61
    check_on_npu(lambda a, b: (a // b, a % b), integers(400, dtype), divisors)


@pytest.mark.parametrize("first", range(0, 100, 20))
@pytest.mark.sampled(1)
def test_random_integer_programs(first):
    outcomes = [run_integer_program(seed) for seed in range(first, first + 20)]
    assert [outcome.kind for outcome in outcomes] == ["compiled"] * 20


@pytest.mark.long
def test_random_programs_of_every_kind():
    outcomes = [run_program(seed, device="npu") for seed in range(25)]
    assert sum(outcome.kind == "compiled" for outcome in outcomes) >= 12


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_choices_between_floats_keep_nans_and_the_signs_of_zeros(dtype):
    def choose(a, b):
        return np.clip(a, 2.5, 4), np.where(a > b, a, b), np.where(a <= b, a, b), max(a[0], b[0])

    check_on_npu(choose, *np.array([[np.nan, 1, 0.0, -0.0], [1, np.nan, -0.0, 0.0]], dtype))


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 5])
def test_long_integers_are_reduced_over_a_few_rows(rows):
    def extremes(a):
        return np.clip(a, 0, 255).max(0), (a & 255).min(0), np.clip(a, 0, 255).argmax(0)

    check_on_npu(extremes, integers((rows, 300), "i2").astype("i8") >> 6)


def test_a_choice_between_comparisons():
    def choose(c, a, b):
        return np.where(c, a != 0, b > 3), np.where(np.where(c, a > 0, b != 0), a, b)

    check_on_npu(choose, integers(300, "i1") > 0, integers(300, "i1", 1), integers(300, "u1", 2))
