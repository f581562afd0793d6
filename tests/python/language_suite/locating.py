"""Finds CPython's tests."""

import importlib.util
import sys
from pathlib import Path

MODULES = [
    "test_grammar",
    "test_exceptions",
    "test_scope",
    "test_with",
    "test_unpack",
    "test_listcomps",
    "test_dict",
    "test_list",
    "test_long",
    "test_float",
    "test_math",
    "test_patma",
    "test_dataclasses",
    "test_generators",
    "test_dictcomps",
    "test_yield_from",
    "test_descr",
    "test_class",
    "test_super",
    "test_property",
    "test_itertools",
    "test_functools",
    "test_weakref",
    "test_gc",
    "test_finalization",
    "test_unicode",
    "test_fstring",
    "test_bytes",
    "test_set",
    "test_tuple",
    "test_deque",
    "test_array",
    "test_iter",
    "test_richcmp",
    "test_augassign",
    "test_binop",
    "test_raise",
    "test_exception_variations",
    "test_contextlib",
    "test_sort",
]
VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


class MissingTests(Exception):
    pass


def _has(folder, module):
    return (folder / f"{module}.py").is_file() or (folder / module / "__init__.py").is_file()


def find_tests(folder, modules):
    """The folder that holds `modules`: the one given, or the interpreter's `test` package."""
    if folder is None:
        spec = importlib.util.find_spec("test")
        folder = Path(next(iter((spec and spec.submodule_search_locations) or ["test"])))
    missing = [module for module in ["__init__", "support", *modules] if not _has(folder, module)]
    if missing:
        raise MissingTests(
            f"{folder} lacks {', '.join(missing)}.\n"
            f"Install Debian's libpython{VERSION}-testsuite, or pass --tests-dir with the Lib/test "
            f"of the source of CPython {sys.version.split()[0]}."
        )
    return folder.resolve()


def import_tests(folder):
    """Make `folder` the `test` package, without the rest of the library that lies beside it."""
    spec = importlib.util.spec_from_file_location("test", folder / "__init__.py")
    sys.modules["test"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["test"])
