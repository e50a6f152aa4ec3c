"""The two kinds of symbolic value. Both are interned, so equal values are one object."""

from collections.abc import Hashable
from enum import Enum
from typing import Any, Final, NamedTuple

VARYING: Final = 1
"""May differ between the threads of a block."""
DATA: Final = 2
"""Depends on values that the kernel read per thread or from LDS, which the local search does not choose."""
BEYOND: Final = 4
"""Depends on a loop iteration later than those that were run one by one."""
CROSS: Final = 8
"""Comes from an operation that is not modelled, so threads may or may not agree on it."""


class Grid(Enum):
    """The values that tell a block where it lies in its launch, with the start of their display names."""

    BLOCK_INDEX = "blockIdx."
    BLOCK_COUNT = "gridDim."
    CLUSTER_RANK = "the rank in the cluster along "


class GridValue(NamedTuple):
    """The identity of a leaf such as `blockIdx.y`."""

    kind: Grid
    axis: int

    @property
    def label(self) -> str:
        return self.kind.value + "xyz"[self.axis]


class FloatConstant(NamedTuple):
    """The identity of a floating-point literal, whose bits are not worked out."""

    text: str


class Term:
    """An integer that is not the same known number in every thread.

    `op` is `lanes` (a known number per thread, in `lanes`), `select`, a cast, a comparison, an operation of
    `arithmetic.compute`, or `leaf`: an unknown function of `args`, such as an argument or a loaded value.
    """

    __slots__ = (
        "args", "bits", "born", "bounds", "choices", "flags", "identity", "label", "lanes", "op", "own_flags", "serial",
    )  # fmt: skip

    def __init__(self, op: str, bits: int, args: tuple[Any, ...], flags: int, serial: int) -> None:
        self.op = op
        self.bits = bits
        self.args = args
        self.flags = flags
        self.serial = serial
        self.lanes: Any = None
        self.label = ""
        self.choices = 0
        """How many known values it picks from; 0 if any of them is unknown."""
        self.identity: Hashable = None
        """For a leaf, which function it is. `label` is only for display."""
        self.own_flags = 0
        """For a leaf, the flags that it does not owe to its arguments."""
        self.born = -1
        """For a leaf that may differ each time its instruction runs, the clock of the walk at that time."""
        self.bounds: tuple[float, float] | None = None
        """Its least and greatest value, once `ranges` has worked them out."""

    def __repr__(self) -> str:
        return self.label or f"{self.op}{self.args}"

    @property
    def is_function(self) -> bool:
        """For a leaf, whether threads that give it the same arguments are sure to get the same value."""
        if not self.args or self.own_flags & VARYING:
            return False
        return not self.own_flags & CROSS or all(isinstance(x, int | Term) and is_concrete(x) for x in self.args)

    @property
    def grid(self) -> GridValue | None:
        return self.identity if isinstance(self.identity, GridValue) else None

    @property
    def is_block_index(self) -> bool:
        return isinstance(self.identity, GridValue) and self.identity.kind is Grid.BLOCK_INDEX

    @property
    def is_block_count(self) -> bool:
        return isinstance(self.identity, GridValue) and self.identity.kind is Grid.BLOCK_COUNT

    @property
    def is_cluster_rank(self) -> bool:
        return isinstance(self.identity, GridValue) and self.identity.kind is Grid.CLUSTER_RANK


Number = int | Term
_NO_ATOM: Final = Term("leaf", 1, (), 0, -1)


class Guard:
    """Which threads a condition holds for: a decision diagram whose leaves are sets of threads, one bit each.

    An inner node follows `high` where its `atom`, a comparison, holds, and `low` elsewhere. A leaf, which `is_known`,
    has none of the three.
    """

    __slots__ = ("atom", "flags", "high", "is_known", "low", "may", "must", "negation", "rank")

    def __init__(self, may: int, must: int, flags: int) -> None:
        self.may = may
        """The threads for which it holds on some input."""
        self.must = must
        """The threads for which it holds on every input."""
        self.flags = flags
        self.is_known = True
        self.rank = -1
        self.atom = _NO_ATOM
        self.high: Guard
        self.low: Guard
        self.negation: Guard | None = None


def flags_of(value: "Number | Guard") -> int:
    return 0 if isinstance(value, int) else value.flags


def is_input(term: Term) -> bool:
    """Whether a witness may give this term any value: an argument, a block index or a uniform global load."""
    is_shared = not term.flags & (VARYING | DATA | BEYOND)
    return term.op == "leaf" and is_shared and not isinstance(term.identity, FloatConstant)


def is_concrete(value: Number) -> bool:
    return isinstance(value, int) or value.op == "lanes"
