"""Finds exchanges of global memory between workgroups whose writeback or invalidate does not reach far enough."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal

from irscan.machine.instructions import CLUSTER, Instruction, Operation
from irscan.machine.kernel import KernelCode
from irscan.machine.search import Witness
from irscan.machine.sequences import Sequence, sequences
from irscan.patterns.model import SCOPES

Kind = Literal["narrow invalidate", "narrow writeback", "no invalidate", "no drain"]
_CLUSTER_SCOPE, _AGENT_SCOPE = SCOPES.index("cluster"), SCOPES.index("agent")


@dataclass(frozen=True)
class Weakness:
    kind: Kind
    scope: Literal["cluster", "agent"]
    """What the exchange needs."""
    instruction: Instruction
    store: Instruction | None
    load: Instruction | None
    witness: Witness
    is_meant: bool = True
    """Whether the code shows that the data is meant for another workgroup."""


@dataclass
class Exchanges:
    found: list[Weakness] = field(default_factory=list)
    is_complete: bool = True


def weak_exchanges(code: KernelCode) -> Exchanges:
    finder = _Finder(code)
    if finder.signals and finder.waits:
        finder.across_cluster_barrier()
    if not code.kernel.is_split and any(each.operation.form.cache for each in code.special):
        finder.across_flag()
    return finder.result


class _Finder:
    def __init__(self, code: KernelCode) -> None:
        self._code = code
        self.result = Exchanges()
        of_cluster = [each for each in code.barriers if each.operation.barrier_id == CLUSTER]
        self.signals = [each for each in of_cluster if each.operation.form.barrier == "signal"]
        self.waits = [each for each in of_cluster if each.operation.form.barrier == "wait"]

    def _where(self, holds: Callable[[Operation], object]) -> list[Instruction]:
        return [each for each in self._code.special if holds(each.operation)]

    def _accesses(self, kind: str, below: int) -> list[Instruction]:
        return self._where(lambda each: each.form.is_global and each.form.access == kind and each.form.scope < below)

    def _cache_operations(self, order: str, wide: int) -> tuple[list[Instruction], list[Instruction]]:
        """Those that stay within a workgroup, and those of scope `wide` or more."""
        every = self._where(lambda each: each.form.cache in (order, "acq_rel"))
        narrow = [each for each in every if each.operation.form.scope < _CLUSTER_SCOPE]
        return narrow, [each for each in every if each.operation.form.scope >= wide]

    def _paths(
        self, after: Collection[Instruction], without: Collection[Instruction], reach: Collection[Instruction]
    ) -> list[Sequence]:
        result = sequences(self._code, after, without, reach)
        self.result.is_complete &= result.is_complete
        return sorted(result.found, key=lambda each: each.witness.doubt)

    def _through(
        self,
        after: Collection[Instruction],
        middle: Collection[Instruction],
        without: Collection[Instruction],
        reach: Collection[Instruction],
    ) -> list[tuple[Sequence, Sequence]]:
        """For each instruction of `middle` that has them, a path to it and a path on from it."""
        leading = {each.end: each for each in self._paths(after, without, middle)}
        onward = {each.start: each for each in reversed(self._paths(leading, without, reach))}
        return [(leading[start], each) for start, each in onward.items() if start]

    def across_cluster_barrier(self) -> None:
        stores, loads = self._accesses("write", len(SCOPES)), self._accesses("read", _CLUSTER_SCOPE)
        stores += self._accesses("update", len(SCOPES))
        published, consumed = self._paths(stores, (), self.signals), self._paths(self.waits, (), loads)
        if not published or not consumed:
            return
        store, load, add = published[0].start, consumed[0].end, self.result.found.append
        narrow, wide = self._cache_operations("acquire", _CLUSTER_SCOPE)
        too_narrow = self._through(self.waits, narrow, wide, loads)
        for _, onward in too_narrow:
            assert onward.start
            add(Weakness("narrow invalidate", "cluster", onward.start, store, onward.end, onward.witness))
        narrow_writebacks, wide_writebacks = self._cache_operations("release", _CLUSTER_SCOPE)
        for leading, onward in self._through(stores, narrow_writebacks, wide_writebacks, self.signals):
            add(Weakness("narrow writeback", "cluster", leading.end, leading.start, load, onward.witness))
        # With no cache operation to show the intent, only a store and a load of one buffer count as an exchange.
        stored = {_buffer(each.start) for each in published} - {None}
        shared = [each for each in loads if _buffer(each) in stored]
        is_written_back = bool(self._paths(wide_writebacks, (), self.signals))
        for stale in self._paths(self.waits, [*narrow, *wide], shared)[:1]:
            assert stale.start
            add(Weakness("no invalidate", "cluster", stale.start, store, stale.end, stale.witness, is_written_back))
        acquired = self._through(self.waits, wide, (), shared)
        read = {_buffer(onward.end) for _, onward in acquired}
        drains = self._where(lambda each: ("storecnt", 0) in each.drains)
        plain = [each for each in self._accesses("write", len(SCOPES)) if _buffer(each) in read]
        for early in self._paths(plain, drains, self.signals):
            add(Weakness("no drain", "cluster", early.end, early.start, acquired[0][1].end, early.witness))

    def across_flag(self) -> None:
        """Compilers emit no cache operation within a workgroup's scope, so one that is there was meant for more."""
        flags = self._where(lambda each: each.form.is_global and each.form.scope >= _AGENT_SCOPE)
        add = self.result.found.append
        narrow, wide = self._cache_operations("acquire", _CLUSTER_SCOPE)
        polls = [each for each in flags if each.operation.writes]
        loads = self._accesses("read", _CLUSTER_SCOPE)
        for leading, onward in self._through(polls, narrow, [*wide, *self.waits], loads):
            add(Weakness("narrow invalidate", "agent", leading.end, None, onward.end, onward.witness))
        narrow, wide = self._cache_operations("release", _CLUSTER_SCOPE)
        posts = [each for each in flags if each.operation.form.access != "read"]
        stores = self._accesses("write", _AGENT_SCOPE)
        for leading, onward in self._through(stores, narrow, [*wide, *self.signals], posts):
            add(Weakness("narrow writeback", "agent", leading.end, leading.start, None, onward.witness))


def _buffer(access: Instruction | None) -> int | None:
    """The scalar register that holds the base address or the descriptor."""
    sources = access.operation.parts[0].sources if access else ()
    return next((each.first for each in sources if each.width > 1 and not each.is_vector), None)
