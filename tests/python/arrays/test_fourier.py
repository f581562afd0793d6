"""`np.fft` runs NumPy's own loops with no library call."""

import numpy as np
import pytest

import stillframe as sf
from support.modes import on_threads, tally
from support.oracle import check, check_hands_back, noise

LAYOUTS = {"C": lambda a: a, "F": np.asfortranarray, "strided": lambda a: a[::-1, :, ::2]}


def transforms(a, n):
    z = a + 1j * a[::-1]
    fft = np.fft
    return (
        (fft.fft(a), fft.fft(z, n, 0, "ortho"), fft.ifft(z, axis=1), fft.ifft(a[0, 0], n)),
        (fft.rfft(a), fft.rfft(a, n, 1, "forward"), fft.irfft(z), fft.irfft(z, n, 0, "ortho")),
        (fft.fft2(a), fft.ifft2(z, (n, 4), (0, 2)), fft.rfft2(a), fft.irfft2(z, (3, n))),
        (fft.fftn(z), fft.ifftn(z, norm="forward"), fft.rfftn(a[0]), fft.irfftn(z, axes=(2, 0))),
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_transforms_have_numpys_bits(layout):
    with tally() as counted:
        for n in (4, 11):
            check(transforms, make=lambda n=n: (LAYOUTS[layout](noise((5, 6, 14))), n))
    assert counted.host_operations == 0


@pytest.mark.parametrize("shape", [(67, 101), (3, 20, 128)])
def test_threads_share_the_rows(shape):
    with on_threads(2), tally() as counted:
        check(lambda a: np.fft.irfft2(np.fft.rfft2(a)), noise(shape))
    assert counted.parallel_jobs > 0


def test_other_arguments_are_left_to_numpy():
    check(lambda a: (np.fft.fft(a), np.fft.rfft(a, 1)), noise(8, np.float32))
    check(lambda a: (np.fft.fft(a, 1), np.fft.irfft(a[:1], 4)), noise(8))
    check_hands_back(lambda a: np.fft.fft(a * 2, 0), noise(8))
    check_hands_back(lambda a: np.fft.fft(a), np.full(4, 1e308))


def test_a_transform_is_shared():
    def f(a):
        return np.fft.rfft(a).real + np.fft.rfft(a).imag

    check(f, noise(32))
    assert sf.preview(f, noise(32)).graph.count("call_core_loop") == 1
