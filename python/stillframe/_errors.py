"""The exceptions that Stillframe raises itself."""

_DEFAULT_REMEDY = "Move it out of the function."


class CaptureError(Exception):
    """A function under `to_static` uses something that cannot be part of its graph."""

    __module__ = "stillframe"

    def __init__(self, file: str, line: int, reason: str, remedy: str = "") -> None:
        super().__init__(file, line, reason, remedy)
        self.file = file
        self.line = line
        self.reason = reason
        self.remedy = (
            f"{remedy or _DEFAULT_REMEDY} Or use `try_ast`, which compiles the code around it."
        )

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}. {self.remedy}"
