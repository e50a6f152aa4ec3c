"""The accesses of a replay in plain numbers: which thread touches which bytes, and in which barrier phase."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from irscan.analysis.memory.footprint import per_thread
from irscan.analysis.memory.layouts import Integers
from irscan.execution.events import Access, MemoryEvent
from irscan.symbolic.arithmetic import from_bitset
from irscan.symbolic.nodes import Number, Term, is_concrete
from irscan.symbolic.terms import concrete

ANY_LDS = "some LDS"
"""Stands for the array of an access whose pointer could not be followed."""


def settle(value: Number, threads: int) -> Number:
    """`value` without the choices that are already made for all of `threads`."""
    while isinstance(value, Term) and value.op == "select":
        condition, then, otherwise = value.args
        if not threads & ~condition.must:
            value = then
        elif not threads & condition.may:
            value = otherwise
        else:
            break
    return value


@dataclass(eq=False)
class Touch:
    """`starts` has an offset for each thread of the block, or is None if the address is not known."""

    access: Access
    key: str
    """Names the array or buffer alike in every build."""
    phase: int
    time: int
    starts: Integers | None
    block: int

    @classmethod
    def of(cls, access: Access, key: str, phase: int, block: int) -> "Touch":
        event, offset = access.event, settle(access.offset, access.guard.may)
        is_known = is_concrete(offset) and not event.is_beyond and not event.is_transposed and key != ANY_LDS
        starts = per_thread(concrete(offset), block) if is_known else None
        return cls(access, key, phase, event.frame.time(event.instruction), starts, block)

    @property
    def event(self) -> MemoryEvent:
        return self.access.event

    @cached_property
    def threads(self) -> Integers:
        """Those that may make the access, in order of their addresses."""
        active = np.flatnonzero(from_bitset(self.access.guard.may, self.block))
        return active if self.starts is None else active[self.starts[active].argsort(kind="stable")]

    @cached_property
    def sorted_starts(self) -> Integers:
        assert self.starts is not None
        return self.starts[self.threads]

    @cached_property
    def span(self) -> tuple[int, int]:
        return int(self.sorted_starts[0]), int(self.sorted_starts[-1]) + self.access.size

    @cached_property
    def is_certain(self) -> NDArray[np.bool_]:
        """For each thread of the block, whether it makes the access whatever the unknown values are."""
        return from_bitset(self.access.guard.must, self.block)
