"""Finds writes of LDS that are still in flight at the barrier after which another wave reads their bytes."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from irscan.machine.conditions import Facts, contradiction
from irscan.machine.counters import is_retired
from irscan.machine.footprints import Footprint, Footprints, Overlap, address_registers, is_comparable
from irscan.machine.instructions import CLUSTER, WORKGROUP, Instruction
from irscan.machine.isa import Queue
from irscan.machine.kernel import KernelCode
from irscan.machine.paths import Doubt
from irscan.machine.registers import BARRIERS_PASSED
from irscan.machine.search import Here, Witness

# Pairs of accesses by waves on different paths that are compared. A kernel with wave roles has a few thousand.
_MAX_PAIRS = 200_000
_COMPARISONS_PER_STEP = 4


@dataclass(frozen=True)
class Handover:
    write: Instruction
    barrier: Instruction | None
    """None if the wave reads bytes of its own copy."""
    read: Instruction
    overlap: Overlap | None
    """None if the addresses are not known."""
    is_only_write: bool
    """On no path has anything else been written that the read could be meant for."""
    witness: Witness


@dataclass
class Handovers:
    shown: list[Handover] = field(default_factory=list)
    unaimed: list[Handover] = field(default_factory=list)
    """Reads that follow a write in flight, where the addresses never could be compared."""
    open: list[Instruction] = field(default_factory=list)
    """Writes that are neither shown to be at fault nor cleared."""


class _Write(NamedTuple):
    instruction: Instruction
    footprint: Footprint

    @property
    def queue(self) -> Queue:
        return self.instruction.operation.form.queues[-1]


class _Arrival(NamedTuple):
    """The writes that a wave had in flight when it arrived at a barrier."""

    barrier: Instruction | None = None
    writes: tuple[_Write, ...] = ()


class _State(NamedTuple):
    in_flight: tuple[tuple[_Write, int], ...] = ()
    signalled: _Arrival | None = None
    exposed: _Arrival = _Arrival()
    """The arrival at the last barrier that the wave has passed."""
    has_written: bool = False
    """Whether a write other than those in flight or exposed has happened."""


class _Sighting(NamedTuple):
    """An access by only some of the waves, to be compared with those of the others."""

    instruction: Instruction
    footprint: Footprint
    barrier: Instruction | None = None


class _Role(NamedTuple):
    waves: int
    phase: int | None
    """How many barriers they have passed, if that is known."""

    def may_meet(self, other: "_Role") -> bool:
        return not self.waves & other.waves and (self.phase is None or other.phase in (None, self.phase))


_Roles = dict[_Role, dict[_Sighting, tuple[Facts, Witness]]]


def handovers(code: KernelCode) -> Handovers:
    suspects = code.suspects
    if not suspects.at_reads and not suspects.at_barriers:
        return Handovers()
    has_partners = code.workgroup.waves > 1 or any(each.operation.barrier_id == CLUSTER for each in code.barriers)
    writes = suspects.at_reads | suspects.at_barriers if has_partners else suspects.at_reads
    if not any(each.operation.form.reads_lds for each in code.special):
        return Handovers()
    # A flat store that a compiler does not wait for is one that it knows to be of global memory.
    flat = sorted((each for each in writes if each.operation.form.space == "flat"), key=lambda each: each.address)
    if not (writes := writes - set(flat)):
        return Handovers(open=flat)
    watch = _Writes(code, writes)
    is_complete = code.follow(watch) and watch.compare_roles()
    unaimed = [
        replace(each, is_only_write=is_complete and write not in watch.has_company)
        for write, each in watch.unaimed.items()
        if write not in watch.shown and write not in watch.compared
    ]
    is_sure = is_complete and not watch.is_scattered and not code.workgroup.is_guessed
    unsure = (set(watch.unaimed) | watch.unsure if is_sure else writes) - {each.write for each in unaimed}
    left_open = sorted(unsure - set(watch.shown), key=lambda each: each.address)
    return Handovers(list(watch.shown.values()), unaimed, [*flat, *left_open])


class _Writes:
    start = _State()
    forgets = True

    def __init__(self, code: KernelCode, writes: set[Instruction]) -> None:
        self._code = code
        self._writes = writes
        accesses = (each for each in code.special if each.operation.form.reads_lds)
        self.goals: Collection[Instruction] = [*accesses, *code.barriers, *code.unknown_calls]
        self._queues = {each.operation.form.queues[-1] for each in writes}
        self._unknown_calls = set(code.unknown_calls)
        self._footprints = Footprints()
        self._judged: set[tuple[object, ...]] = set()
        self._exposures: _Roles = {}
        self._reads: _Roles = {}
        self.shown: dict[Instruction, Handover] = {}
        self.unaimed: dict[Instruction, Handover] = {}
        self.compared: set[Instruction] = set()
        self.has_company: set[Instruction] = set()
        """The writes in flight at a read that, on some path, may be meant for the bytes of another."""
        self.unsure: set[Instruction] = set()
        self.is_scattered = False

    def needs(self, instruction: Instruction) -> int | None:
        operation, form = instruction.operation, instruction.operation.form
        if form.reads_lds or instruction in self._writes:
            return address_registers(operation)
        is_counted = operation.drains or not self._queues.isdisjoint(form.queues)
        return 0 if is_counted or form.barrier or form.writes_lds or instruction in self._unknown_calls else None

    def step(self, state: _State, instruction: Instruction, here: Here) -> _State:
        operation, form = instruction.operation, instruction.operation.form
        if not state.in_flight and not state.exposed.writes and here.paths.doubts:
            here.paths = replace(here.paths, doubts=frozenset())
        if here.calls_unknown(instruction):
            self.unsure.update(write.instruction for write in state.exposed.writes)
            return _State(has_written=True)
        if form.barrier:
            return self._at_barrier(state, instruction, here)
        if form.reads_lds:
            self._at_read(state, instruction, here)
        flying = state.in_flight
        for counter, leave in operation.drains:
            flying = tuple((write, age) for write, age in flying if not is_retired(write.queue, age, counter, leave))
        for queue in form.queues:
            if queue.order and queue in self._queues:
                aged = ((write, age + (write.queue == queue)) for write, age in flying)
                flying = tuple((write, age) for write, age in aged if age < write.queue.capacity)
        has_written = state.has_written
        if len(flying) < len(state.in_flight) and not has_written:
            accounted = {
                *(write for write, _ in flying),
                *state.exposed.writes,
                *(state.signalled or _Arrival()).writes,
            }
            has_written = any(write not in accounted for write, _ in state.in_flight)
        if instruction in self._writes and not self._is_settled(instruction):
            write = _Write(instruction, self._footprints.of(instruction.operation, here))
            flying = (*(each for each in flying if each[0] != write), (write, 0))
        elif form.writes_lds:
            has_written = True
        return _State(flying, state.signalled, state.exposed, has_written)

    def _is_settled(self, write: Instruction) -> bool:
        return write in self.shown and _weakness(self.shown[write]) == Doubt.NONE

    def _at_barrier(self, state: _State, barrier: Instruction, here: Here) -> _State:
        part, barrier_id = barrier.operation.form.barrier, barrier.operation.barrier_id
        now = _Arrival(barrier, tuple(write for write, _ in state.in_flight)) if state.in_flight else _Arrival()
        if part == "join":
            return state
        if part == "signal":
            return state._replace(signalled=now)
        arrival = now if part == "barrier" else state.signalled
        if arrival is None:
            # Another wave has signalled for this one, so what this one has completed since its last signal is no help.
            writes = tuple(dict.fromkeys((*state.exposed.writes, *now.writes)))
            arrival = _Arrival(state.exposed.barrier or now.barrier, writes)
        registers = here.registers
        if barrier_id == WORKGROUP:
            registers.held[BARRIERS_PASSED] = registers.values.apply("add", registers.held[BARRIERS_PASSED], 1)
            if self._code.workgroup.waves == 1:
                arrival = _Arrival()
        self.is_scattered |= here.paths.is_scattered and bool(arrival.writes)
        for write in arrival.writes:
            self._sight(self._exposures, _Sighting(write.instruction, write.footprint, arrival.barrier), here)
        kept = {*arrival.writes, *now.writes}
        has_written = state.has_written or not kept.issuperset(state.exposed.writes)
        return _State(state.in_flight, None, arrival, has_written)

    def _at_read(self, state: _State, read: Instruction, here: Here) -> None:
        copies = tuple([write for write, _ in state.in_flight if write.instruction.operation.form.copy])
        if not copies and not state.exposed.writes and here.waves == self._code.workgroup.all_waves:
            return
        bytes_read = self._footprints.of(read.operation, here)
        self._sight(self._reads, _Sighting(read, bytes_read), here)
        for barrier, writes in ((state.exposed.barrier, state.exposed.writes), (None, copies)):
            if (
                key := (barrier, writes, read.operation.form, bytes_read, state.has_written, here.paths.doubt)
            ) in self._judged:
                continue
            self._judged.add(key)
            here.steps += len(writes) // _COMPARISONS_PER_STEP
            for write in writes:
                if _commute(write.instruction, read):
                    continue
                found = self._footprints.overlap(write.footprint, bytes_read, barrier is None)
                if found:
                    self._show(Handover(write.instruction, barrier, read, found, False, here.witness))
                elif is_comparable(write.footprint, bytes_read) and not _may_multicast(write.instruction, barrier):
                    self.compared.add(write.instruction)
                elif write.instruction not in self.compared:
                    if state.has_written:
                        self.has_company.add(write.instruction)
                    handover = Handover(write.instruction, barrier, read, None, False, here.witness)
                    known = self.unaimed.setdefault(write.instruction, handover)
                    self.unaimed[write.instruction] = min(known, handover, key=_vagueness)
                else:
                    self.unsure.add(write.instruction)

    def _show(self, handover: Handover) -> None:
        known = self.shown.setdefault(handover.write, handover)
        self.shown[handover.write] = min(known, handover, key=_weakness)

    def _sight(self, roles: _Roles, access: _Sighting, here: Here) -> None:
        if here.waves != self._code.workgroup.all_waves:
            passed = here.registers.held[BARRIERS_PASSED]
            role = _Role(here.waves, passed if isinstance(passed, int) else None)
            roles.setdefault(role, {}).setdefault(access, (here.paths.facts, here.witness))

    def compare_roles(self) -> bool:
        """Compares the accesses of waves that take different paths. False if they are too many."""
        pairs = [(ours, theirs) for ours, theirs in product(self._exposures, self._reads) if ours.may_meet(theirs)]
        if sum(len(self._exposures[ours]) * len(self._reads[theirs]) for ours, theirs in pairs) > _MAX_PAIRS:
            return False
        for ours, theirs in pairs:
            is_in_step = ours.phase is not None and ours.phase == theirs.phase
            for write, read in product(self._exposures[ours], self._reads[theirs]):
                found = self._footprints.overlap(write.footprint, read.footprint, False)
                is_apart = not found and is_comparable(write.footprint, read.footprint)
                if is_apart or _commute(write.instruction, read.instruction):
                    continue
                (facts, witness), (other_facts, other) = self._exposures[ours][write], self._reads[theirs][read]
                if found and is_in_step and contradiction(facts, other_facts) is None:
                    both = replace(witness, doubt=max(witness.doubt, other.doubt))
                    self._show(Handover(write.instruction, write.barrier, read.instruction, found, False, both))
                else:
                    self.unsure.add(write.instruction)
        return True


def _commute(write: Instruction, read: Instruction) -> bool:
    """Two atomic updates of one kind give the same result in either order."""
    return write.operation.form is read.operation.form and not read.operation.writes


def _may_multicast(write: Instruction, barrier: Instruction | None) -> bool:
    """Such a copy may land in other workgroups, whose waves all count as others."""
    is_cluster = barrier is not None and barrier.operation.barrier_id == CLUSTER
    return is_cluster and write.operation.form.name.startswith(("cluster_", "tensor_"))


def _weakness(handover: Handover) -> Doubt:
    rests_on_data = handover.overlap is not None and handover.overlap.rests_on_data
    return max(handover.witness.doubt, Doubt.DATA if rests_on_data else Doubt.NONE)


def _vagueness(handover: Handover) -> tuple[bool, Doubt]:
    return handover.barrier is None, handover.witness.doubt
