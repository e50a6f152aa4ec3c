"""What host code says about the launches of kernels. Plain data, which `irscan.launches` reads from host IR."""

import re
from dataclasses import dataclass

from irscan.core.findings import Location

_COOPERATION = re.compile(r"^@.* addrspace\(3\) (?:global|constant) |barrier|\bbar\.|\.bar0", re.MULTILINE)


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


def depends_on_launches(device_ir: str) -> bool:
    """Whether a module has LDS or a barrier, so that its verdicts are worth a run of the host front end."""
    return _COOPERATION.search(device_ir) is not None
