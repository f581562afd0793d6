"""The parts of Python beyond arithmetic, loops and branches. A program uses a few of them."""

from fuzz.families.breaks import Breaks
from fuzz.families.complex_numbers import ComplexNumbers
from fuzz.families.containers import Containers
from fuzz.families.exceptions import Exceptions
from fuzz.families.frames import Frames
from fuzz.families.identity import Identity
from fuzz.families.lifetimes import Lifetimes
from fuzz.families.masked_writes import MaskedWrites
from fuzz.families.objects import Objects
from fuzz.families.patterns import Patterns
from fuzz.families.picking import Picking
from fuzz.families.scopes import Scopes
from fuzz.families.strings import Strings

FAMILIES = {
    "breaks": Breaks,
    "complex": ComplexNumbers,
    "containers": Containers,
    "exceptions": Exceptions,
    "masked writes": MaskedWrites,
    "frames": Frames,
    "identity": Identity,
    "lifetimes": Lifetimes,
    "objects": Objects,
    "patterns": Patterns,
    "picking": Picking,
    "scopes": Scopes,
    "strings": Strings,
}
_COMMON = ["breaks", "containers", "exceptions", "identity", "lifetimes", "objects", "picking"]


def random_families(rng):
    """None for a quarter of the programs. Few at a time lets each go deep, and meet the others."""
    return sorted(set(rng.choices([*FAMILIES, *_COMMON * 2], k=rng.choice([0, 1, 2, 4]))))
