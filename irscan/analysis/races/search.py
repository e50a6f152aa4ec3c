"""Finds LDS accesses of different threads that touch the same bytes with no barrier between them.

Each pair that the sweep brings up is cleared for a reason, shown to race, or leaves one of its accesses open.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.clamps import SHARED_CLAMP, is_clamp
from irscan.analysis.memory.conflicts import DATA_ADDRESS, RUN_TIME_ADDRESS, Conflict
from irscan.analysis.memory.footprint import Footprint
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.races.assumptions import picks_both_writers
from irscan.analysis.races.inputs import Inputs
from irscan.analysis.races.ordering import SOME_HAVE_LOADED, Flags, lanes_keep_order, needs_result, skipped_barrier
from irscan.analysis.races.pair import Pair, Race, kernel_solver
from irscan.analysis.races.samples import may_be_sampled
from irscan.analysis.races.showing import DATA_PICKS_WRITERS, UNEQUAL_BARRIERS, show
from irscan.analysis.races.sweep import Rivals, Sweep
from irscan.analysis.sync.schedule import Step, Sync, by_barrier_count, schedule
from irscan.core.errors import UnsupportedError
from irscan.execution.events import Access, Call, MemoryObject
from irscan.ir.model import Instruction
from irscan.symbolic.nodes import BEYOND, DATA, VARYING, Guard, Number
from irscan.symbolic.ranges import sum_range
from irscan.symbolic.solver import Question
from irscan.symbolic.witness import NoWitness

# Pairs of one array that are looked at one by one, because their bytes are not known to lie apart.
_MAX_COMPARISONS = 20_000
# Pairs of footprints with different unknowns in one kernel. Each takes a thousand times as long as a known pair.
_MAX_VAGUE_PAIRS = 2_000
# Tries with sample values for one pair of instructions, whose further iterations seldom differ.
_MAX_SAMPLINGS = 3
# How many values an index from data may have for the solver to be asked. It only finds wider ones to collide.
_MAX_PROVABLE_SPREAD = 8
# With this many accesses open, the kernel will not be cleared, and run-time addresses get no further proofs.
_MAX_OPEN_FOR_PROOFS = 3
# A kernel with this many races has a fault that a further one would not make clearer.
_MAX_RACES = 48
# Searches for a witness that one access gets once it is open, or reported under an assumption.
_MAX_RETRIES = 6
# Such searches in one kernel. Each costs milliseconds, and correct kernels that sort or hash would ask for thousands.
_MAX_KERNEL_RETRIES = 24

TOO_MANY = "the array has too many pairs of accesses to compare"
UNKNOWN_BYTES = "the bytes that an access touches are not known"
MAY_BE_FLAGGED = "a flag or a named barrier may order the accesses"


@dataclass
class Races:
    found: list[Race] = field(default_factory=list)
    open: dict[Instruction, str] = field(default_factory=dict)
    """The instructions that could be neither cleared nor shown to race, with the reason."""
    open_between_waves: set[Instruction] = field(default_factory=set)


class _Search:
    def __init__(self, facts: KernelFacts) -> None:
        self.facts = facts
        self.guards = facts.guards
        self.races = Races()
        self.relation = Relation.OTHER_WAVE
        self.reported: dict[tuple[Instruction, Relation], Race] = {}
        self.unsynced: set[MemoryObject] = set()
        """Arrays that lanes share without a wave barrier. Such code does so throughout, so one report is enough."""
        self.retries = {True: Counter[Instruction](), False: Counter[Instruction]()}
        self.picked_by_data: set[tuple[Guard, Guard, Instruction, Instruction]] = set()
        """Stores that data gives to some thread. Each further element of the row that it writes would end alike."""
        self.impossible: dict[Guard, bool] = {}
        self.vague_pairs: set[tuple[Footprint, Footprint]] = set()
        self.sampled = Counter[tuple[tuple[Instruction, bool], ...]]()
        self.first_events = {each.event.instruction: each.event for each in reversed(facts.lds_accesses)}
        self.comparison_limit = facts.scaled(_MAX_COMPARISONS)
        self.comparisons = dict.fromkeys(facts.lds_arrays, 0)
        self.vague_limit = facts.scaled(_MAX_VAGUE_PAIRS)
        self.retry_limit = facts.scaled(_MAX_RETRIES)
        self.kernel_retry_limit = facts.scaled(_MAX_KERNEL_RETRIES)
        self.footprints = facts.footprints
        self.conflicts = facts.conflicts

    def run(self) -> Races:
        facts, accesses = self.facts, self.known_accesses()
        try:
            if facts.launch.has_several_waves:
                self.sweep(self.between_waves(accesses), Relation.OTHER_WAVE)
                self.races.open_between_waves = set(self.races.open)
            syncs = {event: Sync(event.guard) for event in facts.phases.wave_syncs}
            self.sweep(schedule(facts.trace, accesses, syncs), Relation.OTHER_LANE)
        except UnsupportedError as error:
            self.races.open[facts.lds_accesses[-1].event.instruction] = str(error)
        self.races.found = sorted(self.reported.values(), key=lambda race: race.conflict.second.event.index)
        return self.races

    def known_accesses(self) -> list[Access]:
        known = []
        for access in self.facts.lds_accesses:
            if access.object is self.facts.trace.values.algebra.some_lds or access.event.size is None:
                self.races.open.setdefault(access.event.instruction, UNKNOWN_BYTES)
            else:
                known.append(access)
        return known

    def between_waves(self, accesses: list[Access]) -> list[Step]:
        facts = self.facts
        steps = schedule(facts.trace, accesses, {barrier: Sync.of(barrier) for barrier in facts.phases.barriers})
        if barrier := facts.get(skipped_barrier):
            if counted := by_barrier_count(steps, self.guards, facts.launch.wave):
                return counted
            self.races.open[barrier.instruction] = UNEQUAL_BARRIERS
        return steps

    def sweep(self, steps: Sequence[Step], relation: Relation) -> None:
        self.relation = relation
        Sweep(self.facts.trace.terms, self.footprints, self.visit).run(steps)

    def visit(self, access: Access, rivals: Iterator[Rivals]) -> None:
        footprint, conflicts, event = self.footprints(access), self.conflicts, access.event
        if event.writes and not event.order and not conflicts.are_apart(footprint, footprint, self.relation):
            self.compare(access, access, self.guards.true)
        for group in rivals:
            if self.is_settled(access):
                return
            is_comparable = footprint.is_comparable(group.footprint)
            if not is_comparable and self.is_written_off(access, footprint, group):
                continue
            if conflicts.are_apart(group.footprint, footprint, self.relation):
                continue
            answered: set[tuple[Guard, Number]] = set()
            for earlier in reversed(group.accesses):
                if self.is_settled(access) or (not is_comparable and self.is_written_off(access, footprint, group)):
                    break
                if (key := (earlier.guard, earlier.offset)) not in answered and self.compare(
                    earlier, access, group.unparted
                ):
                    answered.add(key)

    def is_settled(self, access: Access) -> bool:
        """Whether no further pair with this access could change the report."""
        instruction = access.event.instruction
        if self.comparisons[access.object] > self.comparison_limit or len(self.reported) >= _MAX_RACES:
            self.races.open.setdefault(instruction, TOO_MANY)
            return True
        between_waves = self.reported.get((instruction, Relation.OTHER_WAVE))
        if self.relation is Relation.OTHER_LANE:
            return (
                bool(between_waves) or (instruction, self.relation) in self.reported or access.object in self.unsynced
            )
        return between_waves is not None and not (between_waves.assumptions and self.may_retry(instruction, True))

    def is_written_off(self, access: Access, footprint: Footprint, group: Rivals) -> bool:
        """For accesses that cannot be compared cheaply: whether the vaguer of them is open for good."""
        is_theirs = _vagueness(group.footprint) > _vagueness(footprint)
        instruction = (group.accesses[-1] if is_theirs else access).event.instruction
        if instruction in self.races.open:
            is_lost = self.relation is Relation.OTHER_LANE and self.facts.launch.has_several_waves
            if is_lost or footprint.flags & group.footprint.flags & DATA or not self.may_retry(instruction, False):
                return True
        if (pair := (group.footprint, footprint.outline)) not in self.vague_pairs:
            if len(self.vague_pairs) >= self.vague_limit:
                self.races.open.setdefault(instruction, TOO_MANY)
                return True
            self.vague_pairs.add(pair)
        return False

    def may_retry(self, instruction: Instruction, is_comparable: bool) -> bool:
        """Pairs with known addresses have a share of their own, since nearly all real races are among them."""
        retries = self.retries[is_comparable]
        used = retries.get(instruction, 0)
        return not used or (used < self.retry_limit and retries.total() < self.kernel_retry_limit)

    def compare(self, first: Access, second: Access, unparted: Guard) -> bool:
        """Returns whether the outcome holds as well for any access with the footprint and the guard of `first`."""
        self.comparisons[second.object] += 1
        pair = Pair(self.facts, first, second, self.relation, unparted, self.guards.true)
        if not pair.may_both_run:
            return True
        a, b = pair.footprints
        if self.conflicts.are_apart(a, b, self.relation):
            return True
        if self.relation is Relation.OTHER_LANE and lanes_keep_order(self.facts, first, second):
            return False
        vaguer = (first if _vagueness(a) > _vagueness(b) else second).event.instruction
        try:
            reason = self.decide(pair, vaguer)
        except UnsupportedError as error:
            reason = str(error)
        if reason:
            self.races.open.setdefault(vaguer, reason)
        return bool(reason) or (not pair.harmful.has_excused and pair.stored is None and all(pair.harmful.using))

    def decide(self, pair: Pair, vaguer: Instruction) -> str | None:
        """Why the pair stays open; None if it is cleared or reported."""
        writers = pair.sides[0].guard, pair.sides[1].guard, pair.first.event.instruction, pair.second.event.instruction
        if writers in self.picked_by_data:
            return DATA_PICKS_WRITERS
        if (pair.is_comparable or not _stores_computed(pair)) and pair.harmful.are_none:
            return None
        if pair.is_comparable:
            quick = self.conflicts.find(*pair.sides, pair.relation, None, pair.harmful)
            if quick is None:
                return None
        else:
            flags = pair.footprints[0].flags | pair.footprints[1].flags
            quick = DATA_ADDRESS if flags & DATA else NoWitness.BEYOND.value if flags & BEYOND else RUN_TIME_ADDRESS
        is_likely = isinstance(quick, Conflict) and not quick.witness.assumed
        was_open = vaguer in self.races.open or (pair.second.event.instruction, pair.relation) in self.reported
        if not (is_likely or was_open) and self.is_refuted(pair):
            return None
        if isinstance(quick, Conflict) and picks_both_writers(pair, quick):
            self.picked_by_data.add(writers)
            return DATA_PICKS_WRITERS
        reason = quick if isinstance(quick, str) else NoWitness.NOT_FOUND.value
        if not pair.is_comparable:
            events = pair.first.event, pair.second.event
            # The first iteration is the one that the most inputs lead to, so it has tries of its own.
            key = tuple((event.instruction, self.first_events[event.instruction] is event) for event in events)
            self.sampled[key] += 1
            if self.sampled[key] > self.facts.scaled(_MAX_SAMPLINGS) or not may_be_sampled(pair):
                return reason
        if not is_likely or was_open:
            retries = self.retries[pair.is_comparable]
            if not (self.may_retry(vaguer, pair.is_comparable) or (is_likely and retries[vaguer] < 2 * _MAX_RETRIES)):
                return reason
            retries[vaguer] += 1
        shown = show(pair)
        if not isinstance(shown, Race):
            return None if is_likely and self.is_refuted(pair) else shown or reason
        if call := self.unknown_call_between(pair):
            return call.doubt
        if self.facts.get(Flags).may_order(shown.conflict):
            return MAY_BE_FLAGGED
        if is_clamp(self.facts, pair.first, pair.second):
            return SHARED_CLAMP
        is_in_step = pair.relation is Relation.OTHER_LANE and self.facts.target.family == "amdgpu"
        if is_in_step and needs_result(self.facts, pair.first, pair.second):
            return SOME_HAVE_LOADED
        self.report(shown)
        return None

    def is_refuted(self, pair: Pair) -> bool:
        ours, theirs = (access.guard for access in pair.sides)
        if (
            pair.is_comparable
            and pair.stored is None
            and self.guards.treats_alike(ours)
            and self.guards.treats_alike(theirs)
        ):
            # Which threads meet is known and does not matter, so all such pairs with these guards are one question.
            together = self.guards.both(self.guards.someone(ours), self.guards.someone(theirs))
            if together not in self.impossible:
                question = Question((together, self.guards.true), for_all=self.facts.get(Inputs).demands_on(together))
                self.impossible[together] = self.facts.get(kernel_solver).refute(question) is NoWitness.IMPOSSIBLE
            return self.impossible[together]
        is_undecided = len(self.races.open) >= self.facts.scaled(_MAX_OPEN_FOR_PROOFS)
        if not pair.is_comparable and (is_undecided or any(map(_is_anywhere, pair.footprints))):
            return False
        roots = [part for access in pair.sides for part in (access.guard, access.offset)]
        question = pair.question(self.facts.get(Inputs).demands_on(*roots))
        solver, wave = self.facts.get(kernel_solver), self.facts.launch.wave
        # The sweep for lanes will ask about the same pair, so one answer for all threads is worth trying first.
        found = solver.refute(replace(question, in_one_wave=None))
        if isinstance(found, tuple) and (found[0] // wave == found[1] // wave) != question.in_one_wave:
            found = solver.refute(question)
        return found is NoWitness.IMPOSSIBLE

    def unknown_call_between(self, pair: Pair) -> Call | None:
        start, end = sorted((pair.first.event.index, pair.second.event.index))
        return next((call for call in self.facts.get(_unknown_calls) if start < call.index < end), None)

    def report(self, race: Race) -> None:
        conflict = race.conflict
        key = conflict.second.event.instruction, self.relation
        if key not in self.reported or len(race.assumptions) < len(self.reported[key].assumptions):
            self.reported[key] = race
        if self.relation is Relation.OTHER_LANE and conflict.first is not conflict.second:
            self.unsynced.add(conflict.second.object)


def _vagueness(footprint: Footprint) -> tuple[int, bool]:
    return footprint.flags & DATA, bool(footprint.factors)


def _stores_computed(pair: Pair) -> bool:
    """Whether both are stores of values that would first have to be worked out, which is seldom worth it."""
    instructions = (pair.first.event.instruction, pair.second.event.instruction)
    return all(each.opcode == "store" and isinstance(each.operands[0], Instruction) for each in instructions)


def _is_anywhere(footprint: Footprint) -> bool:
    """Whether each thread's own data can move it so far that no proof is to be had."""
    own = {x: 1 for x in footprint.factors if x.flags & VARYING and x.flags & DATA and not x.flags & BEYOND}
    low, high = sum_range(own)
    return high - low > _MAX_PROVABLE_SPREAD


def _unknown_calls(facts: KernelFacts) -> list[Call]:
    return [event for event in facts.trace.events if isinstance(event, Call) and event.is_unknown]


def races(facts: KernelFacts) -> Races:
    if facts.launch.threads == 1 or not facts.lds_accesses:
        return Races()
    result = _Search(facts).run()
    result.open = {call.instruction: call.doubt for call in facts.get(_unknown_calls)} | result.open
    return result
