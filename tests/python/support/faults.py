"""Notices faults in the compiler, which for users only cost speed and a line in the log."""

import logging


class _Recorder(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.messages = []

    def emit(self, record):
        self.messages.append(record.getMessage())


def record_faults():
    """Return a list that gains the message of each fault from now on."""
    recorder = _Recorder()
    logging.getLogger("stillframe").addHandler(recorder)
    return recorder.messages
