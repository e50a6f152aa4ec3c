"""Matches the signals and waits of split barriers, for each barrier and each wave."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from irscan.machine.graph import Block
from irscan.machine.instructions import CLUSTER, WORKGROUP, Instruction, signed16
from irscan.machine.kernel import KernelCode
from irscan.machine.registers import M0
from irscan.machine.search import Here, Witness
from irscan.program.solver import solve

Kind = Literal["unawaited", "unsignalled", "signalled twice", "several waves"]
_NULL_BARRIER = 0
_NAMED_ID_BITS = 0x3F


@dataclass(frozen=True)
class Imbalance:
    kind: Kind
    barrier: int
    instruction: Instruction
    """The signal, or the wait that has none."""
    end: Instruction
    """Where the path shows the fault."""
    witness: Witness


@dataclass
class Balance:
    faults: list[Imbalance] = field(default_factory=list)
    unknown_ids: list[Instruction] = field(default_factory=list)
    unknown_elections: list[Instruction] = field(default_factory=list)
    """Signals of the cluster barrier by waves that run-time values pick."""
    is_complete: bool = True


class _State(NamedTuple):
    signalled: frozenset[tuple[int, Instruction]] = frozenset()
    joined: int | None = None
    """The named barrier that waits are on."""


def balance(code: KernelCode) -> Balance:
    if all(each.operation.form.barrier == "barrier" for each in code.barriers) or _always_alternates(code):
        return Balance()
    watch = _Barriers(code)
    is_complete = code.follow(watch)
    faults = [fault for key, fault in watch.faults.items() if watch.stands(fault, watch.waves_at[key], is_complete)]
    return Balance(faults, list(watch.unknown_ids), list(watch.unknown_elections), is_complete)


def _always_alternates(code: KernelCode) -> bool:
    """Whether there is only the workgroup's barrier, and it is balanced even on paths that cannot be taken."""
    if any(each.operation.barrier_id != WORKGROUP for each in code.barriers):
        return False
    faults = []

    def transfer(block: Block, signalled: frozenset[bool]) -> frozenset[bool]:
        for _, operation in block.run.instructions:
            form = operation.form
            if form.barrier or form.control == "exit":
                if signalled != {form.barrier == "wait"}:
                    faults.append(operation)
                signalled = frozenset([form.barrier == "signal"])
        return signalled

    graph = code.graph
    solve(graph.order, lambda block: block.successors, {graph.entry: frozenset([False])}, transfer, frozenset.__or__)
    return not faults


class _Barriers:
    start = _State()
    forgets = False

    def __init__(self, code: KernelCode) -> None:
        self.goals: Collection[Instruction] = [each for each in code.special if self.needs(each) is not None]
        self.faults: dict[tuple[Kind, int, Instruction], Imbalance] = {}
        self.waves_at: dict[tuple[Kind, int, Instruction], int] = defaultdict(int)
        self.unknown_ids: dict[Instruction, None] = {}
        self.unknown_elections: dict[Instruction, None] = {}
        self._signallers: dict[int, int] = defaultdict(int)
        self._waiters: dict[int, int] = defaultdict(int)

    def needs(self, instruction: Instruction) -> int | None:
        form = instruction.operation.form
        return instruction.operation.reads if form.barrier or form.control == "exit" else None

    def step(self, state: _State, instruction: Instruction, here: Here) -> _State:
        part = instruction.operation.form.barrier
        if not part:
            for barrier, signal in state.signalled:
                self._note("unawaited", barrier, signal, instruction, here)
            return state
        if (barrier_id := self._id(instruction, here)) is None:
            self.unknown_ids[instruction] = None
            return state
        if part == "join":
            return state._replace(joined=barrier_id)
        if part == "wait" and barrier_id > 0 and state.joined is not None:
            barrier_id = state.joined
        if barrier_id == _NULL_BARRIER:
            return state
        earlier = next((signal for barrier, signal in state.signalled if barrier == barrier_id), None)
        others = frozenset(each for each in state.signalled if each[0] != barrier_id)
        if part != "signal":
            self._waiters[barrier_id] |= here.waves
        if part == "wait":
            if not earlier:
                self._note("unsignalled", barrier_id, instruction, instruction, here)
            return state._replace(signalled=others)
        self._signallers[barrier_id] |= here.waves
        if earlier:
            self._note("signalled twice", barrier_id, earlier, instruction, here)
        if barrier_id == CLUSTER and here.waves.bit_count() > 1:
            if here.paths.is_scattered:
                self.unknown_elections[instruction] = None
            else:
                self._note("several waves", barrier_id, instruction, instruction, here)
        return state._replace(signalled=others | {(barrier_id, instruction)} if part == "signal" else others)

    def stands(self, fault: Imbalance, waves: int, is_complete: bool) -> bool:
        """On the cluster's and on named barriers, one wave may signal and another wait."""
        if self.unknown_ids:
            return False
        if fault.barrier == WORKGROUP or fault.kind == "several waves":
            return True
        if not is_complete:
            return False
        if fault.kind == "unsignalled":
            is_open = fault.barrier == CLUSTER and bool(self.unknown_elections)
            signallers = self._signallers[fault.barrier]
            # Waves that signal in turn each wait without a signal at some time, so they must all do so at once.
            return not is_open and not signallers & ~fault.witness.waves
        waiters = self._waiters[fault.barrier]
        return not waiters or bool(waiters & waves)

    def _id(self, instruction: Instruction, here: Here) -> int | None:
        if (constant := instruction.operation.barrier_id) is not None:
            return constant
        if not isinstance(number := here.registers.number_in(M0), int):
            return None
        return signed16(number) if signed16(number) in (WORKGROUP, CLUSTER) else number & _NAMED_ID_BITS

    def _note(self, kind: Kind, barrier: int, instruction: Instruction, end: Instruction, here: Here) -> None:
        key, fault = (kind, barrier, instruction), Imbalance(kind, barrier, instruction, end, here.witness)
        self.waves_at[key] |= here.waves
        known = self.faults.setdefault(key, fault)
        if self._weakness(fault) < self._weakness(known):
            self.faults[key] = fault

    def _weakness(self, fault: Imbalance) -> tuple[int, int]:
        """That a wave which never signals waits without a signal shows nothing."""
        return (self._signallers[fault.barrier] & ~fault.witness.waves).bit_count(), fault.witness.doubt
