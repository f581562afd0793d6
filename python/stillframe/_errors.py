"""The exceptions that Stillframe raises itself."""

DEFAULT_REMEDY = "Move it out of the function."


class _SourceError(Exception):
    """Is about a line of the user's code."""

    def __init__(self, file: str, line: int, reason: str, remedy: str = "") -> None:
        super().__init__(file, line, reason, remedy)
        self.file = file
        self.line = line
        self.reason = reason
        self.remedy = self._advice(remedy)

    def _advice(self, remedy: str) -> str:
        return remedy


class CaptureError(_SourceError):
    """A function under `to_static` uses something that cannot be part of its graph."""

    __module__ = "stillframe"

    def _advice(self, remedy: str) -> str:
        return f"{remedy or DEFAULT_REMEDY} Or use `try_ast`, which compiles the code around it."

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}. {self.remedy}"


class GradientError(_SourceError):
    """A function cannot be differentiated."""

    __module__ = "stillframe"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: no gradient: {self.reason}. {self.remedy}".rstrip()


class ExportError(_SourceError):
    """A function cannot be exported."""

    __module__ = "stillframe"

    def _advice(self, remedy: str) -> str:
        return remedy or DEFAULT_REMEDY

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: cannot export: {self.reason}. {self.remedy}"


class PackageError(ValueError):
    """A file is not a whole package that this release can read."""

    __module__ = "stillframe"


class RunError(RuntimeError):
    """A package's function has failed where the original would have raised."""

    __module__ = "stillframe"


class CallbackError(RuntimeError):
    """A callback has returned `False`."""

    __module__ = "stillframe"


class CheckpointError(ValueError):
    """A file is not a whole checkpoint that this release can read."""

    __module__ = "stillframe"


class UsageError(Exception):
    """A command was asked for what it cannot do. The text is all that the user sees."""


class SettingsError(UsageError, ValueError):
    """A setting has an unknown name or a bad value."""

    __module__ = "stillframe"


class DeviceError(RuntimeError):
    """The NPU cannot be used, or has failed during a call."""

    __module__ = "stillframe"
