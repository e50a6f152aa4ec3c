"""Finds reads of LDS bytes that no thread has written, whose value goes on to have an effect."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from irscan.analysis.control.paths import tests_in
from irscan.analysis.control.witnesses import Demand, Witnesses
from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.filling import Piece, Suspect, has_hidden_writes, is_ever_filled, suspects
from irscan.analysis.memory.strided_fill import is_filled
from irscan.analysis.memory.taint import Fate, Outcome, Taint
from irscan.analysis.memory.usage import Usage
from irscan.execution.events import Access
from irscan.ir.model import Instruction
from irscan.symbolic.arithmetic import lowest, signed
from irscan.symbolic.model import inputs_of
from irscan.symbolic.nodes import DATA, VARYING, Guard, Term
from irscan.symbolic.witness import NoWitness, Witness, find_thread

# Searches for inputs that leave a byte unwritten. Each takes several questions to the solver.
_MAX_SEARCHES = 10
# Runs of one instruction that are examined once its question is open anyway.
_MAX_RETRIES = 2
# Runs of one read for which a proof is tried, at several milliseconds each. A loop of unknown length has four.
_MAX_PROVED_RUNS = 8
# Threads that all must skip a store. With more, the store is a flag that one of them raises.
_MAX_SKIPPING = 4
# A shorter copy may be of nothing but the padding of a struct.
_MIN_COPIED_BYTES = 8

_UNKNOWN_ADDRESS = "the array is read or filled at addresses that are not known"
_RAGGED = "run-time values decide which threads fill these bytes"
_READ_IN_PART = "run-time values decide which bytes are read"
_LOST = "an unwritten value could not be followed to its end"


class Cause(Enum):
    NO_STORE = auto()
    RAGGED_BLOCK = auto()
    """The thread that would store lies past the end of the data, in a block that is partly filled."""
    SKIPPED_STORE = auto()
    """Other inputs keep the store from running, and the kernel may never be given these."""


@dataclass(frozen=True)
class UnwrittenRead:
    """With the inputs of `witness`, `thread` reads garbage from `offset` bytes into `read` on."""

    read: Access
    thread: int
    offset: int
    witness: Witness
    cause: Cause
    outcome: Outcome
    is_partial: bool = False
    """Whether only some elements of a vector are unwritten."""
    is_on_data: bool = False
    store: Access | None = None
    """One that would have filled the bytes."""


@dataclass
class UnwrittenReads:
    found: dict[Instruction, UnwrittenRead] = field(default_factory=dict)
    open: dict[Instruction, str] = field(default_factory=dict)


class _Search:
    def __init__(self, facts: KernelFacts) -> None:
        self.facts = facts
        self.guards = facts.guards
        self.result = UnwrittenReads()
        self.searches_left = facts.scaled(_MAX_SEARCHES)
        self.witnesses = Witnesses(facts)
        self.doubtful: dict[Instruction, list[Suspect]] = {}
        """The runs of each read that were left open, or not examined."""
        self.never_filled: dict[Instruction, list[tuple[Suspect, int, bool]]] = {}
        """The runs of each read, with the threads that get bytes which no store touches, and whether only some are."""

    def run(self) -> UnwrittenReads:
        for suspect in suspects(self.facts):
            instruction = suspect.read.event.instruction
            if len(self.doubtful.get(instruction, ())) > _MAX_RETRIES:
                self.doubtful[instruction].append(suspect)
            elif instruction not in self.result.found:
                self.examine(suspect)
        for runs in self.never_filled.values():
            self.follow_never_filled(runs)
        self.result.open = {key: reason for key, reason in self.result.open.items() if key not in self.result.found}
        for instruction in list(self.result.open):
            if self.are_filled(self.doubtful[instruction]):
                del self.result.open[instruction]
        return self.result

    def are_filled(self, runs: list[Suspect]) -> bool:
        """This comes last, so that proofs get only the solver's work that the search for defects has left."""
        if len(runs) > _MAX_PROVED_RUNS or runs[0].read.event.instruction in self.never_filled:
            return False
        if runs[0].read.event.size is None or runs[0].read.object is self.facts.trace.values.algebra.some_lds:
            return False
        return all(is_filled(self.facts, self.witnesses, each.read, each.earlier) for each in runs)

    def leave_open(self, suspect: Suspect, reason: str) -> None:
        runs = self.doubtful.setdefault(suspect.read.event.instruction, [])
        if suspect not in runs:
            runs.append(suspect)
        self.result.open.setdefault(suspect.read.event.instruction, reason)

    def examine(self, suspect: Suspect) -> None:
        read, facts = suspect.read, self.facts
        pieces = suspect.pieces if read.event.size else None
        if pieces == [] or not (users := facts.get(Usage).threads_using(read.event) & read.guard.may):
            return
        is_anywhere = read.object is facts.trace.values.algebra.some_lds
        if pieces is None or is_anywhere or suspect.is_hidden or facts.get(has_hidden_writes):
            self.leave_open(suspect, _UNKNOWN_ADDRESS)
            return
        whole, partly = self.without_store(suspect, pieces)
        if (whole | partly) & users:
            runs = self.never_filled.setdefault(read.event.instruction, [])
            runs.append((suspect, whole & users or partly & users, not whole & users))
        for piece in pieces:
            if readers := piece.unfilled.may & ~piece.never & users:
                self.search_skipped(suspect, piece, readers)

    def without_store(self, suspect: Suspect, pieces: list[Piece]) -> tuple[int, int]:
        """The threads that get nothing but bytes that no store touches, and those that get some that may matter."""
        read, whole, partly = suspect.read, -1, 0
        for piece in pieces:
            whole, partly = whole & piece.never, partly | piece.never
        if sum(piece.size for piece in pieces) < read.size:
            whole = 0
        # A copy takes padding along, and the optimizer widens loads past the elements that it needs.
        instruction = read.event.instruction
        if instruction.opcode == "call" and not read.event.counter and suspect.has_stores:
            return (whole if read.size >= _MIN_COPIED_BYTES else 0), 0
        is_vector = instruction.type.kind == "vector" and not self.facts.kernel.definition.is_optimized
        return whole, partly if is_vector else 0

    def follow_never_filled(self, runs: list[tuple[Suspect, int, bool]]) -> None:
        runs = [run for run in runs if not run[2]] or runs
        garbage = {suspect.read.event: threads for suspect, threads, _ in runs}
        outcome = self.facts.get(Taint).follow(garbage, {})
        if outcome.fate is Fate.UNKNOWN or (outcome.fate is not Fate.DROPPED and not self.reaches_use(outcome, {})):
            self.leave_open(runs[0][0], _LOST)
        elif outcome.fate is not Fate.DROPPED:
            for suspect, threads, is_partial in runs[: _MAX_RETRIES + 1]:
                if self.show_never_filled(suspect, threads, is_partial, outcome):
                    return
            if len(runs) > _MAX_RETRIES + 1:
                self.leave_open(runs[0][0], NoWitness.NOT_FOUND.value)

    def show_never_filled(self, suspect: Suspect, threads: int, is_partial: bool, outcome: Outcome) -> bool:
        read, facts, guards = suspect.read, self.facts, self.guards
        guard = guards.both(read.guard, guards.of_threads(threads))
        whenever_it_runs = guards.both(guards.someone(facts.first_guard(read.event)), guards.of_threads(guard.may))
        if suspect.has_stores and not guard.must and guard is not whenever_it_runs and not _only_cuts_tail(guard):
            self.leave_open(suspect, _READ_IN_PART)
            return False
        found = find_thread(guards, guard)
        if isinstance(found, NoWitness):
            if found is not NoWitness.IMPOSSIBLE:
                self.leave_open(suspect, found.value)
            return False
        thread, witness = found
        is_on_data = bool(witness.assumed) and is_ever_filled(facts, read.object)
        if is_on_data and len(read.event.accesses) > 1:
            self.leave_open(suspect, "data decides which array is read")
            return False
        offset = next(piece.offset for piece in suspect.pieces or () if piece.never >> thread & 1)
        self.result.found[read.event.instruction] = UnwrittenRead(
            read, thread, offset, witness, Cause.NO_STORE, outcome, is_partial, is_on_data
        )
        return True

    def search_skipped(self, suspect: Suspect, piece: Piece, readers: int) -> None:
        """Looks for inputs on which the stores that could fill the piece do not run."""
        listed = [thread for thread in range(readers.bit_length()) if readers >> thread & 1]
        tried = dict.fromkeys((listed[0], listed[-1]))
        if not piece.others and self.witnesses.is_impossible(
            self.guards.both(piece.unfilled, self.guards.of_threads(readers))
        ):
            return
        is_refuted = len(tried) == len(listed)
        for reader in tried:
            store, writer = suspect.first_store(piece, reader)
            if any(each.store and each.store.event.instruction is store.event.instruction for each in self.errors()):
                return
            demands = suspect.demands(piece, reader)
            if self.searches_left <= 0 or len(demands) > _MAX_SKIPPING + 1 or suspect.read.event.is_beyond:
                is_refuted = False
                break
            self.searches_left -= 1
            ragged = self.in_ragged_block(store, writer, demands)
            found = ragged or self.skipping(store, writer, demands)
            if isinstance(found, Witness):
                cause = Cause.RAGGED_BLOCK if ragged else Cause.SKIPPED_STORE
                if self.show_skipped(suspect, piece, (store, demands), cause, found):
                    return
            is_refuted &= found is NoWitness.IMPOSSIBLE
        if not is_refuted:
            self.leave_open(suspect, _RAGGED)

    def errors(self) -> list[UnwrittenRead]:
        """Those that need no assumption. Every other read of the same store goes wrong for the same reason."""
        found = self.result.found.values()
        return [each for each in found if each.cause is Cause.RAGGED_BLOCK]

    def show_skipped(
        self, suspect: Suspect, piece: Piece, skipped: tuple[Access, list[Demand]], cause: Cause, witness: Witness
    ) -> bool:
        read, (store, demands) = suspect.read, skipped
        reader, is_on_data = demands[0][1], bool(witness.assumed)
        if cause is Cause.SKIPPED_STORE and (piece.size < read.size or _is_degenerate(store, witness)):
            return False
        if is_on_data and read.guard.flags & DATA:
            return False
        outcome = self.facts.get(Taint).follow({read.event: 1 << reader}, witness.inputs)
        if outcome.fate is not Fate.USED or not self.reaches_use(outcome, witness.inputs):
            return False
        self.result.found[read.event.instruction] = UnwrittenRead(
            read, reader, piece.offset, witness, cause, outcome, piece.size < read.size, is_on_data, store
        )
        return True

    def reaches_use(self, outcome: Outcome, inputs: Mapping[Term, int]) -> bool:
        assert outcome.when
        threads = dict.fromkeys((lowest(outcome.when.may), outcome.when.may.bit_length() - 1))
        return any(isinstance(self.witnesses.find([(outcome.when, each)], fixed=inputs), Witness) for each in threads)

    def skipping(self, store: Access, writer: int, demands: list[Demand]) -> Witness | NoWitness:
        """Inputs on which the demands hold; if possible, such that another thread does run the store."""
        found, others = self.witnesses.find(demands), store.guard.may & ~(1 << writer)
        if isinstance(found, Witness) and others and store.guard.flags & VARYING and _is_degenerate(store, found):
            partly = self.witnesses.find([*demands, (store.guard, lowest(others))])
            return partly if isinstance(partly, Witness) else found
        return found

    def in_ragged_block(self, store: Access, writer: int, demands: list[Demand]) -> Witness | None:
        """Inputs on which the demands hold in a partly filled block, while the block before it runs the store."""
        indices, others = _tail_indices(store.guard), store.guard.may & ~(1 << writer)
        grid = self.facts.launch.grid or (None, None, None)
        for index in indices:
            if others and index.grid and grid[index.grid.axis] != 1:
                found = self.witnesses.find([*demands, (store.guard, lowest(others))], fixed={index: 1})
                if isinstance(found, Witness):
                    before = replace(found, inputs=dict(found.inputs) | {index: 0})
                    if before.holds(store.guard, writer, before.model(self.facts.launch.threads, writer)):
                        return found
        return None


def _tail_indices(guard: Guard) -> list[Term]:
    """The block indices that go into tests such as `block * size + thread < n`."""
    tests = (test for test in tests_in(guard) if test.flags & VARYING and not test.flags & DATA)
    return sorted((each for each in inputs_of(*tests) if each.is_block_index), key=lambda each: each.serial)


def _only_cuts_tail(guard: Guard) -> bool:
    """Whether threads are told apart by their index in the grid alone, so that whole blocks and partial ones occur."""
    tests = [test for test in tests_in(guard) if test.flags & VARYING]
    return bool(tests) and all(
        not test.flags & DATA and any(each.is_block_index for each in inputs_of(test)) for test in tests
    )


def _is_degenerate(store: Access, witness: Witness) -> bool:
    """Whether it may take a problem that callers do not launch: an empty one, or one smaller than a block."""
    sizes = [(term, value) for term, value in witness.inputs.items() if term.bits >= 32 and not term.grid]
    is_looped = store.event.frame.parent is not None
    if (is_looped or store.guard.flags & VARYING) and any(signed(value, term.bits) <= 0 for term, value in sizes):
        return True
    return bool(_tail_indices(store.guard))


def unwritten_reads(facts: KernelFacts) -> UnwrittenReads:
    return _Search(facts).run() if facts.lds_accesses else UnwrittenReads()
