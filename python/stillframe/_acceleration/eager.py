"""Finds the functions of an eager acceleration, each of which is compiled on its first call.

Sampling would see a function only once it is running. So this searches each module as soon as it
has been imported, and the names that a top-level statement has bound as soon as that has run.
"""

from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from stillframe._acceleration.functions import functions_among
from stillframe._acceleration.watcher import NO_MODULES, Scope, Watcher, eager_functions, is_within
from stillframe._options import Options
from stillframe._support import after_import, origins


def _longest_match(module: str, names: Iterable[str]) -> int:
    return max((len(name) for name in names if is_within(module, [name])), default=0)


class EagerWatcher(Watcher):
    """It takes installed packages only if they are included, since most of their code is cold.

    With `only`, it takes just the functions that have this qualified name.
    """

    is_eager = True

    def __init__(self, options: Options, scope: Scope = NO_MODULES, only: str = "") -> None:
        self._scope, self._only = scope, only
        self._listener: after_import.Listener | None = after_import.Listener(
            self._may_want, self._search
        )
        super().__init__(options)
        if self._listener is not None:
            after_import.listen(self._listener)

    def undo(self) -> None:
        super().undo()
        if self._listener is not None:
            after_import.stop(self._listener)
        self._listener = None

    def add(self, functions: Iterable[FunctionType]) -> None:
        wanted = [each for each in functions if self._only in ("", each.__qualname__)]
        eager_functions.update(wanted)
        super().add(wanted)

    def run(self, code: CodeType, namespace: dict[str, Any]) -> Any:
        result = eval(code, namespace) if self._only else super().run(code, namespace)
        if any(isinstance(constant, CodeType) for constant in code.co_consts):
            values = [namespace.get(name) for name in code.co_names]
            self.add(functions_among(values, str(namespace.get("__name__")).__eq__))
        return result

    def _may_want(self, module: str) -> bool:
        has_all, included, excluded = self._scope
        inclusion, exclusion = _longest_match(module, included), _longest_match(module, excluded)
        return (
            (has_all or inclusion > 0)
            and inclusion >= exclusion
            and not is_within(module, ["stillframe"])
        )

    def _search(self, module: ModuleType) -> None:
        if not issubclass(type(module), ModuleType):
            return
        # A plain attribute access would make a lazy module load itself.
        namespace = object.__getattribute__(module, "__dict__")
        name, file = namespace.get("__name__"), namespace.get("__file__")
        if isinstance(name, str) and (
            is_within(name, self._scope.included)
            or (isinstance(file, str) and origins.is_users(file))
        ):
            self.add(functions_among(namespace.values(), name.__eq__))
