"""Makes the code of the frames that stand in for inlined functions during a library call."""

from types import CodeType


def code_at(model: CodeType, line: int) -> CodeType:
    """Return code that does nothing, with the file and name of `model` and the given line."""
    return (lambda: None).__code__.replace(
        co_filename=model.co_filename,
        co_name=model.co_name,
        co_qualname=model.co_qualname,
        co_firstlineno=line,
    )
