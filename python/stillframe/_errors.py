"""Defines the exceptions that Stillframe itself raises."""

DEFAULT_REMEDY = "Move it out of the function."


class _SourceError(Exception):
    """An error about one line of the user's code, with a reason and a suggested remedy."""

    def __init__(self, file: str, line: int, reason: str, remedy: str = "") -> None:
        super().__init__(file, line, reason, remedy)
        self.file = file
        self.line = line
        self.reason = reason
        self.remedy = self._advice(remedy)

    def _advice(self, remedy: str) -> str:
        return remedy


class CaptureError(_SourceError):
    """Raised when a function under `to_static` uses something that cannot be compiled.

    Its attributes `file`, `line`, `reason` and `remedy` say where, why and what to do about it.
    """

    __module__ = "stillframe"

    def _advice(self, remedy: str) -> str:
        return f"{remedy or DEFAULT_REMEDY} Or use `try_ast`, which compiles the code around it."

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}. {self.remedy}"


class GradientError(_SourceError):
    """Raised when a function cannot be differentiated.

    Its attributes `file`, `line`, `reason` and `remedy` say where, why and what to do about it.
    """

    __module__ = "stillframe"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: no gradient: {self.reason}. {self.remedy}".rstrip()


class ExportError(_SourceError):
    """Raised when `export` cannot turn a function into a package or an ONNX model.

    Its attributes `file`, `line`, `reason` and `remedy` say where, why and what to do about it.
    """

    __module__ = "stillframe"

    def _advice(self, remedy: str) -> str:
        return remedy or DEFAULT_REMEDY

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: cannot export: {self.reason}. {self.remedy}"


class PackageError(ValueError):
    """Raised when a package cannot be loaded, written or used, such as a damaged or too new one."""

    __module__ = "stillframe"


class RunError(RuntimeError):
    """Raised when a loaded package's function fails, as where the original would have raised."""

    __module__ = "stillframe"


class CallbackError(RuntimeError):
    """Raised when a summary or checkpoint callback returns `False`."""

    __module__ = "stillframe"


class CheckpointError(ValueError):
    """Raised when a checkpoint is damaged or unreadable, or the latest one is ambiguous."""

    __module__ = "stillframe"


class UsageError(Exception):
    """Raised when a command cannot do as asked. The user sees the message, with no traceback."""


class SettingsError(UsageError, ValueError):
    """Raised when a setting has an unknown name or a bad value."""

    __module__ = "stillframe"


class DeviceError(RuntimeError):
    """Raised when the NPU cannot be used, or fails during a call."""

    __module__ = "stillframe"
