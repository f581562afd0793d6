import logging

import pytest

pytest.register_assert_rewrite("oracle")


@pytest.fixture(autouse=True)
def no_compiler_faults(caplog):
    """For users a fault in the compiler only costs speed, so it must not go unnoticed here."""
    yield
    records = caplog.get_records("call")
    assert not [record.getMessage() for record in records if record.levelno >= logging.ERROR]
