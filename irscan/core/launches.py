"""What host code says about the launches of kernels. Plain data, which `irscan.launches` reads from host IR."""

import math
import re
from dataclasses import dataclass, replace

from irscan.core.findings import Location

# Launches with equal sizes and other arguments that get a run each. More are joined into one that covers them all.
MAX_ARGUMENT_VARIANTS = 3
_SIGNS_OF_COOPERATION = (" addrspace(3) global ", " addrspace(3) constant ", "barrier", ".bar0")
_PTX_BARRIER = re.compile(r"bar\.(?<!\wbar\.)")


@dataclass(frozen=True)
class Span:
    """The multiples of `step` from `low` to `high`. A bound of None is not known."""

    low: int | None = None
    high: int | None = None
    step: int = 1

    @staticmethod
    def exactly(value: int) -> "Span":
        return Span(value, value)

    @property
    def value(self) -> int | None:
        """The one number in the span, if there is only one."""
        return self.low if self.low == self.high else None

    def __contains__(self, value: int) -> bool:
        is_above, is_below = self.low is None or self.low <= value, self.high is None or value <= self.high
        return is_above and is_below and value % self.step == 0

    def joined(self, other: "Span") -> "Span":
        """The smallest span that holds both."""
        if self == other:
            return self
        low = None if self.low is None or other.low is None else min(self.low, other.low)
        high = None if self.high is None or other.high is None else max(self.high, other.high)
        steps = (each.step if each.value is None else each.value for each in (self, other))
        return Span(low, high, math.gcd(*steps) or 1)


UNKNOWN = Span()
Dimensions = tuple[Span, Span, Span]


@dataclass(frozen=True)
class PassedValue:
    """An integer among a launch's arguments: `bits` wide and signed, at byte `offset` of argument `index`."""

    index: int
    offset: int
    bits: int
    span: Span
    is_tied: bool = False
    """The host tests it on the way, or computes it or the block from the other, so `span` may hold too much."""
    grid_axes: tuple[int, ...] = ()
    """The sides of the grid that are computed from it."""
    same_as: int | None = None
    """An earlier argument that always has the same value, as the sides of a square matrix do."""


@dataclass(frozen=True)
class Example:
    """A launch with tied arguments, worked out for one choice of these that passes the host's tests."""

    sides: tuple[int, ...]
    lds_bytes: Span
    arguments: tuple[PassedValue, ...]

    @property
    def shape(self) -> tuple[int, int, int]:
        x, y, z = self.sides
        return x, y, z


@dataclass(frozen=True)
class KernelLaunch:
    """One way in which host code launches a kernel. A launch with one of a few sizes is one of these for each.

    With nothing but its symbol, it stands for a launch that could not be read.
    """

    symbol: str
    """The kernel's symbol in the device module, without quotes."""
    block: Dimensions = (UNKNOWN, UNKNOWN, UNKNOWN)
    lds_bytes: Span = UNKNOWN
    """The size of dynamic LDS."""
    grid: Dimensions = (UNKNOWN, UNKNOWN, UNKNOWN)
    arguments: tuple[PassedValue, ...] = ()
    location: Location = Location()  # noqa: RUF009 (it is frozen)
    is_local: bool = False
    """The kernel has internal linkage, so one with the same symbol in another unit is another kernel."""
    is_certain: bool = True
    """False if a condition that was not followed may keep these sizes from this kernel."""
    wave: int | None = None
    """The wave size that the host seems to test for on the way here."""
    examples: tuple[Example, ...] = ()

    @property
    def shape(self) -> tuple[int, int, int] | None:
        """The block, if it is a constant."""
        x, y, z = (each.value for each in self.block)
        return None if x is None or y is None or z is None else (x, y, z)

    @property
    def fewest_threads(self) -> int:
        return math.prod(max(each.low or 1, 1) for each in self.block)

    def admits(self, shape: tuple[int, int, int]) -> bool:
        return all(side in span for side, span in zip(shape, self.block, strict=True))

    def joined(self, other: "KernelLaunch") -> "KernelLaunch":
        """A launch at the place of this one that covers both."""
        theirs = {(each.index, each.offset, each.bits): each for each in other.arguments}
        arguments = tuple(
            replace(
                ours,
                span=ours.span.joined(same.span),
                is_tied=ours.is_tied or same.is_tied,
                grid_axes=ours.grid_axes if ours.grid_axes == same.grid_axes else (),
                same_as=ours.same_as if ours.same_as == same.same_as else None,
            )
            for ours in self.arguments
            if (same := theirs.get((ours.index, ours.offset, ours.bits)))
        )
        return replace(
            self,
            block=_joined(self.block, other.block),
            lds_bytes=self.lds_bytes.joined(other.lds_bytes),
            grid=_joined(self.grid, other.grid),
            arguments=arguments,
            is_certain=self.is_certain or other.is_certain,
            wave=self.wave if self.wave == other.wave else None,
        )


def _joined(ours: Dimensions, theirs: Dimensions) -> Dimensions:
    x, y, z = map(Span.joined, ours, theirs)
    return x, y, z


def depends_on_launches(device_ir: str) -> bool:
    """Whether a module has LDS or a barrier, so that its verdicts are worth a run of the host front end."""
    return any(sign in device_ir for sign in _SIGNS_OF_COOPERATION) or _PTX_BARRIER.search(device_ir) is not None
