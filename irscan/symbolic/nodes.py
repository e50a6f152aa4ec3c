"""The two kinds of symbolic value. Both are interned, so equal values are one object."""

from dataclasses import dataclass, field
from typing import Any

VARYING = 1
"""May differ between the threads of a block."""
DATA = 2
"""Depends on values that the kernel read per thread or from LDS, which a witness cannot choose freely."""
BEYOND = 4
"""Depends on a loop iteration later than those that were run one by one."""
CROSS = 8
"""Comes from an operation that is not modelled, so threads may or may not agree on it."""


@dataclass(eq=False, slots=True)
class Term:
    """An integer that is not the same known number in every thread.

    `op` is `lanes` (a known number per thread, in `lanes`), `select`, a cast, a comparison, an operation of
    `arithmetic.compute`, or `leaf`: an unknown function of `args`, such as an argument or a loaded value.
    """

    op: str
    bits: int
    args: tuple[Any, ...]
    flags: int
    serial: int
    lanes: Any = field(default=None, repr=False)
    label: str = ""
    choices: int = 0
    """How many known values it picks from; 0 if any of them is unknown."""


Number = int | Term


@dataclass(eq=False, slots=True)
class Guard:
    """Which threads a condition holds for: a decision diagram whose leaves are sets of threads, one bit each.

    An inner node follows `high` where its `atom`, a comparison, holds, and `low` elsewhere.
    """

    may: int
    """The threads for which it holds on some input."""
    must: int
    """The threads for which it holds on every input."""
    flags: int = 0
    rank: int = -1
    atom: Any = None
    high: Any = field(default=None, repr=False)
    low: Any = field(default=None, repr=False)
    negation: Any = field(default=None, repr=False)

    @property
    def is_known(self) -> bool:
        return self.atom is None


def flags_of(value: "Number | Guard") -> int:
    return 0 if isinstance(value, int) else value.flags


def is_concrete(value: Number) -> bool:
    return isinstance(value, int) or value.op == "lanes"
