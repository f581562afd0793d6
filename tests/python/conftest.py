import logging
import os
import signal
import zlib
from collections import defaultdict

import pytest

from stillframe import _native
from support.modes import CPUS, for_cpu
from support.processes import Folder

pytest.register_assert_rewrite("support.oracle")

# Tests count compilations, here and in the processes that they start.
os.environ["STILLFRAME_CACHE_SIZE"] = "0"
_native.set_cache(b"", 0)
_native.set_putting_off(False)
# A shell starts a background job with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # It has to run before `-m` selects the tests.
def pytest_collection_modifyitems(items):
    """Mark as long all but `count` cases of each test that is marked `sampled(count)`.

    The sample goes by a hash of the names, so it is the same in every run and every process.
    """
    cases = defaultdict(list)
    for item in items:
        if marker := item.get_closest_marker("sampled"):
            cases[item.function, *marker.args].append(item)
    for (_, count), group in cases.items():
        for item in sorted(group, key=lambda item: zlib.crc32(item.name.encode()))[count:]:
            item.add_marker(pytest.mark.long)


@pytest.fixture(autouse=True)
def no_compiler_faults(caplog):
    """For users a fault in the compiler only costs speed, so it must not go unnoticed here."""
    yield
    records = caplog.get_records("call")
    assert not [record.getMessage() for record in records if record.levelno >= logging.ERROR]


@pytest.fixture(params=CPUS)
def cpu(request):
    """Compiles for this processor, for AVX2 and for the plainest."""
    with for_cpu(request.param) as can_run:
        if not can_run:
            pytest.skip(f"this processor cannot run code for {request.param}")
        yield


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
