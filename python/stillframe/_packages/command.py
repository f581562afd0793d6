"""Implements `stillframe package`, which creates, shows, verifies and runs packages."""

import argparse
import io
import json
import re
import sys
import tomllib
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import stillframe as sf
from stillframe._cli.import_file import import_file
from stillframe._errors import ExportError, PackageError, RunError, UsageError
from stillframe._options import DEVICES
from stillframe._packages import archive
from stillframe._packages.export import TARGETS, add_code
from stillframe._packages.module import require_compiler
from stillframe._packages.specs import Entry, describe
from stillframe._support.dtypes import is_user_defined
from stillframe._support.text import printable

_FACTS = ("name", "version", "author", "email", "type", "summary")
_SPEC = re.compile(r"(?:(?P<name>[^:]+):)?(?P<dtype>\w+)(?:\[(?P<shape>[^\]]*)\])?")
_KEYS_OF_SIGNATURE = {"function", "inputs", "outputs"}
_KEYS = {
    *_FACTS,
    *_KEYS_OF_SIGNATURE,
    "signatures",
    "extras",
    "frozen",
    "assets",
    "processor",
    "targets",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="export a function")
    create.add_argument(
        "source",
        help="file.py:function, a folder with a pyproject.toml, or a package to compile again",
    )
    create.add_argument(
        "-o", "--output", help="NAME-VERSION.sfm by default; a name that ends with .onnx gives ONNX"
    )
    create.add_argument(
        "--input",
        action="append",
        dest="inputs",
        metavar="SPEC",
        help="for each input, as x:float64[None,3] or steps:int",
    )
    create.add_argument(
        "--target",
        action="append",
        dest="targets",
        choices=TARGETS,
        help="add machine code for the C library",
    )
    create.add_argument("--static", action="store_true", help="for ONNX: fixed shapes and no loops")
    for fact in _FACTS:
        create.add_argument(f"--{fact}")
    show = actions.add_parser("show", help="describe a package")
    show.add_argument("--json", action="store_true", help="print its manifest")
    verify = actions.add_parser("verify", help="check a package's members and graphs")
    call = actions.add_parser("run", help="call a package on .npy and .npz files")
    for own in (show, verify, call):
        own.add_argument("package")
    call.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="x.npy, a number, NAME=either, or an .npz with the inputs' names",
    )
    call.add_argument("-o", "--output", required=True, help="an .npy for one output, or an .npz")
    call.add_argument("--signature", help="by default the package's own")
    call.add_argument("--device", choices=DEVICES, default="cpu")
    call.add_argument(
        "--trust", action="store_true", help="run the package's processor, which is Python code"
    )


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _spec(text: str) -> sf.InputSpec:
    match = _SPEC.fullmatch(text.replace(" ", "")) if isinstance(text, str) else None
    try:
        if match is not None:
            sizes = [size for size in (match["shape"] or "").split(",") if size]
            dtype = {"bool": bool, "int": int, "float": float}.get(match["dtype"], match["dtype"])
            return sf.InputSpec(
                [None if size in ("None", "?") else int(size) for size in sizes],
                dtype,
                match["name"],
            )
    except (TypeError, ValueError):
        pass
    raise UsageError(f"{text!r} is no input; write it as x:float64[None,3] or steps:int")


def _function(folder: Path, source: str, modules: dict[Path, Any]) -> Any:
    file, _, name = source.rpartition(":")
    if not file or not name:
        raise UsageError(f"{source!r} is not file.py:function")
    path = (folder / file).resolve(strict=True)
    if path not in modules:
        _say(f"importing {file}")
        modules[path] = import_file(path)
    found = modules[path]
    for part in name.split("."):
        if not hasattr(found, part):
            raise UsageError(f"{file} has no {name}")
        found = getattr(found, part)
    return found


def _checked_table(table: Any, known: set[str], title: str) -> Entry:
    if not isinstance(table, dict) or not {"function", "inputs"} <= set(table):
        raise UsageError(f"{title} needs `function` and `inputs`")
    if odd := sorted(set(table) - known):
        raise UsageError(f"{title} has no key `{odd[0]}`; there are {', '.join(sorted(known))}")
    return table


def _project(folder: Path) -> Entry:
    path = folder / "pyproject.toml"
    try:
        document = tomllib.loads(path.read_bytes().decode("utf-8-sig"))
    except ValueError as cause:
        raise UsageError(f"{path}: {cause}") from None
    table = document.get("tool", {}).get("stillframe", {}).get("package")
    table = _checked_table(table, _KEYS, f"{path}: [tool.stillframe.package]")
    for name, signature in table.get("signatures", {}).items():
        _checked_table(signature, _KEYS_OF_SIGNATURE, f"{path}: the signature `{name}`")
    project = document.get("project", {})
    author = (project.get("authors") or [{}])[0]
    facts = {
        "name": project.get("name"),
        "version": project.get("version"),
        "summary": project.get("description"),
        "author": author.get("name"),
        "email": author.get("email"),
    }
    return {key: value for key, value in facts.items() if value is not None} | table


def _compile_again(options: argparse.Namespace) -> None:
    if options.output is None:
        raise UsageError("name the new package with --output")
    package = archive.read(options.source)
    signatures = package.manifest["signatures"].values()
    targets = options.targets or sorted(
        {target for entry in signatures for target in entry["code"]}
    )
    for entry in signatures:
        for member in entry["code"].values():
            package.members.pop(member, None)
        entry["code"] = {}
    package.manifest |= {key: text for key in _FACTS if (text := getattr(options, key)) is not None}
    add_code(package, targets, _say, lambda name, reason, *_: PackageError(f"{name}: {reason}"))
    archive.write(package, options.output)
    print(printable(options.output))


def _create(options: argparse.Namespace) -> None:
    if zipfile.is_zipfile(options.source):
        return _compile_again(options)
    is_folder = Path(options.source).is_dir()
    folder = Path(options.source if is_folder else "")
    given = _project(folder) if is_folder else {"function": options.source, "inputs": []}
    given |= {
        key: value
        for key in (*_FACTS, "inputs", "targets")
        if (value := getattr(options, key)) is not None
    }
    modules: dict[Path, Any] = {}

    def signature(table: Entry) -> sf.Signature:
        specs = list(map(_spec, table.pop("inputs")))
        return sf.Signature(
            _function(folder, table.pop("function"), modules),
            specs,
            None,
            table.pop("outputs", None),
        )

    name = given.setdefault("name", given["function"].rpartition(":")[2])
    main = signature(given)
    given["signatures"] = {
        key: signature(table) for key, table in given.get("signatures", {}).items()
    }
    given["assets"] = {asset: folder / asset for asset in given.get("assets", [])}
    given["processor"] = folder / given["processor"] if "processor" in given else None
    output = options.output or f"{name}-{given.get('version', 0)}.sfm".replace("/", "_")
    try:
        sf.export(
            main.function,
            output,
            main.inputs,
            outputs=main.outputs,
            static=options.static,
            progress=_say,
            **given,
        )
    except (TypeError, ValueError) as error:
        raise UsageError(str(error)) from None
    print(printable(output))


def _describe(entry: Entry, mark: str) -> str:
    return describe(entry["dtype"], entry["shape"]) + (f", {mark}" if entry.get(mark) else "")


def _show(options: argparse.Namespace) -> None:
    manifest = archive.read(options.package).manifest
    if options.json:
        return print(json.dumps(manifest, indent=1))
    lines = [f"{key:10}{manifest[key]}" for key in ("format", *_FACTS) if manifest[key]]
    lines += [f"extra     {key} = {json.dumps(value)}" for key, value in manifest["extras"].items()]
    for name, entry in manifest["signatures"].items():
        lines.append(f"signature {name}{' (default)' if name == manifest['default'] else ''}")
        for kind in ("input", "output"):
            lines += [
                f"  {kind:8}{own['name']}: {_describe(own, 'written')}" for own in entry[f"{kind}s"]
            ]
        lines += [f"  code    {target}" for target in entry["code"]]
    lines += [
        f"parameter {name}: {_describe(own, 'trainable')}"
        for name, own in manifest["parameters"].items()
    ]
    lines += [f"asset     {name}" for name in manifest["assets"]]
    lines += ["processor runs only if it is trusted"] if manifest["processor"] else []
    print("\n".join(map(printable, lines)))


def _verify(options: argparse.Namespace) -> None:
    sf.load(options.package)
    print(printable(f"{options.package}: its members are whole, and its graphs are valid"))


def _read_input(text: str) -> Any:
    if not Path(text).exists() and re.fullmatch(r"[-+.\d][-+.\deE]*|true|false", text):
        try:
            return (
                json.loads(text)
                if text.isalpha()
                else int(text)
                if text.lstrip("+-").isdigit()
                else float(text)
            )
        except ValueError:
            raise UsageError(f"{text} is no number") from None
    try:
        loaded = np.load(text, allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile, MemoryError):
        raise UsageError(f"{text} is no whole .npy or .npz file of numbers") from None


def _leaves(result: Any) -> list[Any]:
    if isinstance(result, dict | tuple | list):
        return [
            leaf
            for item in (result.values() if isinstance(result, dict) else result)
            for leaf in _leaves(item)
        ]
    return [] if isinstance(result, str | np.dtype | None) else [result]


def _run(options: argparse.Namespace) -> None:
    if Path(options.output).suffix not in (".npy", ".npz"):
        raise UsageError("the output must be an .npy or an .npz file")
    module = sf.load(options.package, trust=options.trust, device=options.device)
    name = options.signature or module.manifest["default"]
    if name not in module.signatures:
        raise UsageError(f"it has no signature {name!r}; there are {', '.join(module.signatures)}")
    method = module.signatures[name]
    arguments = []
    keywords: dict[str, Any] = {}
    for text in options.inputs:
        key, _, source = ("", "", text) if Path(text).exists() else text.rpartition("=")
        value = _read_input(source)
        if key or isinstance(value, dict):
            keywords |= {key: value} if key else value
        else:
            arguments.append(value)
    if options.trust and module.manifest["processor"] and name == module.manifest["default"]:
        result = module.process(*arguments, **keywords)
        arrays = (
            result
            if isinstance(result, dict)
            else {f"output_{number}": own for number, own in enumerate(result)}
            if isinstance(result, tuple)
            else {"output": result}
        )
    else:
        try:
            result = method(*arguments, **keywords)
        except (TypeError, ValueError) as error:
            raise UsageError(str(error)) from None
        given = (
            dict(zip((entry["name"] for entry in method.inputs), arguments, strict=False))
            | keywords
        )
        written = {
            entry["name"]: given[entry["name"]] for entry in method.inputs if entry.get("written")
        }
        arrays = dict(
            zip((entry["name"] for entry in method.outputs), _leaves(result), strict=False)
        )
        arrays |= {name + "_written" * (name in arrays): own for name, own in written.items()}
    _write_arrays(arrays, options.output)


def _write_arrays(arrays: dict[str, Any], path: str) -> None:
    if path.endswith(".npy") and len(arrays) != 1:
        raise UsageError(f"it gives {len(arrays)} arrays, so the output must be an .npz file")
    for name, array in arrays.items():
        if is_user_defined(dtype := np.asarray(array).dtype):
            raise UsageError(f"{name} has the dtype {dtype}, which an .npy file cannot name")
    with archive.replacing(path) as file:
        if path.endswith(".npy"):
            return np.save(file, next(iter(arrays.values())), allow_pickle=False)
        # `savez` would take an output named "file" for its own argument.
        with zipfile.ZipFile(file, "w") as packed:
            for name, array in arrays.items():
                with packed.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def run(options: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        require_compiler("it")
    except RuntimeError as error:
        raise UsageError(str(error)) from None
    try:
        {"create": _create, "show": _show, "verify": _verify, "run": _run}[options.action](options)
    except (ExportError, PackageError, RunError) as error:
        _say(f"stillframe package: {error}")
        return 1
    return 0
