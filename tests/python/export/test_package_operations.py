"""Every native operation in a package, in Python and in C, and in an ONNX model."""

import collections

import pytest

import stillframe as sf
from operations.exporting import CASES, exportable
from support.packaged import check_onnx, check_package

pytestmark = pytest.mark.filterwarnings("ignore")


def tally(cases, dtype, check, excuses):
    ways = collections.Counter()
    for case in cases:
        try:
            if (own := exportable(case, dtype)) is not None:
                check(*own)
                ways["agrees"] += 1
        except sf.ExportError as error:
            ways[next((text for text in excuses if text in error.reason), f"{case}: {error}")] += 1
        except AssertionError as difference:
            raise AssertionError(f"{case}: {difference}") from None
    assert set(ways) <= {"agrees", *excuses}
    return ways["agrees"] / ways.total()


@pytest.mark.parametrize(("part", "dtype"), list(enumerate(["f8", "f8", "f4", "i2"])))
@pytest.mark.sampled(1)
def test_packages(part, dtype, tmp_path):
    def check(function, arguments):
        check_package(function, tmp_path / "it.sfm", arguments, ulps=64)

    assert tally(CASES[part::4], dtype, check, ["need NumPy"]) > 0.8


@pytest.mark.parametrize(
    ("part", "dtype"), [(half, own) for own in ("f8", "i1", "u8") for half in range(2)]
)
@pytest.mark.sampled(2)
def test_models(part, dtype, tmp_path):
    def check(function, arguments):
        check_onnx(function, tmp_path / "it.onnx", arguments, ulps=256)

    excuses = ["no ONNX form", "returns nothing", "of uint64", "exponent varies", "ufunc.at"]
    assert tally(CASES[part::2], dtype, check, excuses) > 0.65
