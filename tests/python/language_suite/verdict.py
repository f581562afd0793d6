"""Compares the two runs, in the light of the known exceptions."""

import tomllib
from pathlib import Path

from language_suite.locating import VERSION
from language_suite.records import Record

KNOWN_EXCEPTIONS = Path(__file__).with_name("known_exceptions.toml")

_MISSING = Record("missing")


def known_exceptions():
    """The reason for each test that is listed for this Python."""
    entries = tomllib.loads(KNOWN_EXCEPTIONS.read_text())
    return {
        name: entry.get("reason", "")
        for name, entry in entries.items()
        if VERSION in entry.get("pythons", [VERSION])
    }


def passing(records):
    return [name for name, record in records.items() if record.status == "passed"]


def differing(plain, decorated):
    return [
        name
        for name in plain | decorated
        if plain.get(name, _MISSING).status != decorated.get(name, _MISSING).status
    ]


def complaints(plain, decorated, known):
    """Yield each reason why the suite fails. No listing excuses a crash."""
    different = differing(plain, decorated)
    for name in plain | decorated:
        before, after = plain.get(name, _MISSING), decorated.get(name, _MISSING)
        if "crashed" in (before.status, after.status) or (name in different and name not in known):
            detail = after.detail or before.detail
            yield f"{name}: {before.status} plain, {after.status} decorated\n{detail}"
    for name, reason in known.items():
        if not reason.strip():
            yield f"{name} is listed without a reason"
        if plain.get(name, _MISSING).status != "passed":
            yield f"{name} is listed, but does not pass plain either"
        elif name not in different:
            yield f"{name} is listed, but passes decorated too"


def is_too_long(known, plain):
    return len(known) * 100 >= len(passing(plain))
