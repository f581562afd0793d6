import logging
import os
import signal

import pytest

from processes import Folder
from stillframe import _native

pytest.register_assert_rewrite("oracle")

# Tests count compilations, here and in the processes that they start.
os.environ["STILLFRAME_CACHE_SIZE"] = "0"
_native.set_cache(b"", 0)
# A shell starts a background job with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_compiler_faults(caplog):
    """For users a fault in the compiler only costs speed, so it must not go unnoticed here."""
    yield
    records = caplog.get_records("call")
    assert not [record.getMessage() for record in records if record.levelno >= logging.ERROR]


@pytest.fixture(params=["", "x86-64-v3", "x86-64"])
def cpu(request):
    """Compiles for this processor, for AVX2 and for the plainest."""
    try:
        _native.set_cpu(request.param)
    except ValueError as refusal:
        pytest.skip(str(refusal))
    yield
    _native.set_cpu(os.environ.get("STILLFRAME_CPU", ""))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
