"""NumPy's inner loops get what a ufunc would give them, and their errors are raised."""

import numpy as np
import pytest
from scipy import special

import stillframe as sf
from support.oracle import check, noise
from support.processes import run_python


def packed(array):
    """The same numbers in a field of a record array, unaligned and at an uneven stride."""
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


def packed_rows(array):
    records = np.zeros(array.shape[:-1], [("tag", "i4"), ("row", array.dtype, array.shape[-1:])])
    records["row"] = array
    return records["row"]


def shifted(array):
    """Contiguous, but one byte off."""
    return np.frombuffer(bytearray(b"." + array.tobytes()), array.dtype, offset=1).reshape(
        array.shape
    )


def matrices(dtype):
    halves = noise((2, 20, 20))
    return (halves + halves.mT + 50 * np.eye(20)).astype(dtype)


def factorises(a):
    linalg = np.linalg
    solutions = linalg.solve(a, a[0, 0]), linalg.solve(a[0], a[:, :, :3])
    return solutions, linalg.inv(a), linalg.det(a[1]), linalg.cholesky(a)


def transforms(a):
    return np.fft.fft(a), np.fft.ifft(a[0, 0], 32), np.fft.irfft(a, axis=1), np.fft.rfft(a.real)


def multiplies(a):
    return a @ a[0], a[0].T @ a[1], np.dot(a[0], a[1]), a[0] @ a[1, 0], a[0, 0] @ a[1, 0]


@pytest.mark.parametrize("place", [packed, packed_rows, shifted])
@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("function", [factorises, transforms, multiplies])
def test_operands_that_are_not_aligned(function, dtype, place):
    check(function, make=lambda: [place(matrices(dtype))], owners=False)


def test_an_elementwise_loop_of_another_library():
    check(lambda x: special.gammaln(x), make=lambda: [packed(noise(40))])


def test_the_gradient_of_a_solution_with_a_packed_matrix():
    gradient = sf.grad(lambda b, a: np.linalg.solve(a, b).sum())
    a = matrices("f8")[0]
    np.testing.assert_array_equal(gradient(a[0], packed(a)), gradient(a[0], a))


@pytest.mark.parametrize(
    ("expression", "operand"),
    [
        ("np.linalg.det(x)", "np.broadcast_to(1.0, (n, n))"),
        ("np.linalg.solve(x, x[0])", "np.broadcast_to(1.0, (n, n))"),
        ("np.fft.fft(x)", "np.ones((2, 262139 if n > 2 else 5), complex)"),
    ],
)
def test_a_loop_that_runs_out_of_memory_raises_before_the_next_statement(expression, operand):
    program = f"""
import resource, numpy as np, stillframe as sf

def work(x, log):
    log[1:] += 1
    result = {expression}
    log[0] = 1
    return result

def outcome(function, x):
    log = np.zeros(1000)
    try:
        function(x, log)
    except (MemoryError, np.linalg.LinAlgError) as error:
        return type(error).__name__, log[0]
    return None, log[0]

compiled = sf.try_ast(work)
small, large = ({operand} for n in (2, 10000))
outcome(compiled, small)
with open("/proc/self/statm") as sizes:
    used = int(sizes.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (14 << 20), resource.RLIM_INFINITY))
work_before = sf._native.tally()["work"]
want, got = outcome(work, large), outcome(compiled, large)
print(want[0], want == got, sf._native.tally()["work"] > work_before)
"""
    raised, *checks = run_python("-c", program).split()
    if raised != "MemoryError":
        pytest.skip("this NumPy does not report the failure")
    assert checks == ["True", "True"]
