"""Writes manifests and graphs into a folder, for libFuzzer to start from."""

import hashlib
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import stillframe as sf
from operations.exporting import CASES, exportable
from support.packaged import specs_of


def add_documents(package, folder):
    with zipfile.ZipFile(package) as packed:
        for text in (packed.read(name) for name in packed.namelist() if name.endswith(".json")):
            (folder / hashlib.sha1(text).hexdigest()).write_bytes(text)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for package in (Path(__file__).parent.parent / "stored").glob("*.sfm"):
        add_documents(package, folder)
    with tempfile.TemporaryDirectory() as scratch:
        for function, arguments in filter(None, (exportable(case, "f8") for case in CASES)):
            sf.export(function, package := Path(scratch, "seed.sfm"), specs_of(arguments))
            add_documents(package, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
