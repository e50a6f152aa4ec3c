"""Looks for the threads and inputs that make a pair of accesses race, and tells what else that rests on."""

from dataclasses import replace
from functools import reduce

import numpy as np

from irscan.analysis.memory.benign import stored_by
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.memory.equality import HopefulSignatures
from irscan.analysis.memory.footprint import Relation
from irscan.analysis.races.inputs import Inputs, leaves_of
from irscan.analysis.races.pair import Assumption, Budget, Pair, Race
from irscan.analysis.races.samples import Samples, samples_for, without_opaque_addresses
from irscan.execution.events import Branch
from irscan.execution.loads import Loaded, Observed
from irscan.symbolic.arithmetic import lowest, signed
from irscan.symbolic.climbing import climb
from irscan.symbolic.model import CautiousModel, is_input, terms_in
from irscan.symbolic.nodes import BEYOND, CROSS, DATA, VARYING, Guard, Term, flags_of
from irscan.symbolic.rounds import ExactRounds, LaterRounds, RoundValue
from irscan.symbolic.substitution import Substitution
from irscan.symbolic.witness import Witness

DATA_PICKS_WRITERS = "data decides which threads write"
MAY_BE_EQUAL = "threads may or may not store the same value"
UNEQUAL_BARRIERS = "threads pass different numbers of barriers"
# The latest round of a loop that a witness may pick. Each round before it is checked to go on.
_MAX_ROUND = 2_048
# Inputs tried for one pair. The index arithmetic of a stream-K matrix product needs about a hundred.
_MAX_TRIALS = 200
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")

Shown = Race | str | None
"""A race, the reason why the conflict that was found may be none, or None if nothing was found."""


def show(pair: Pair) -> Shown:
    terms, first, second = pair.facts.trace.terms, pair.first.event, pair.second.event
    around = [frame.summary for frame in second.frame.outwards() if frame.summary]
    unfinished = [summary.rounds for summary in around]
    found = _show_in(pair, ExactRounds(terms, unfinished))
    for summary in around:
        if found is None and (first.index in summary.events or not pair.unparted.flags & BEYOND):
            found = _show_late(pair, ExactRounds(terms, unfinished, [summary.rounds]), summary.rounds)
    return found


def _show_late(pair: Pair, exact: ExactRounds, rounds: LaterRounds) -> Shown:
    """For what only a later round does, such as every eighth."""
    terms, chosen = pair.facts.trace.terms, exact.chosen(rounds)
    is_near = terms.compare("ult", 32, terms.binary("sub", 32, chosen, 1), _MAX_ROUND)
    found = _show_in(replace(pair, valid=is_near), exact)
    if not isinstance(found, Race):
        return found
    conflict, going_on = found.conflict, exact.substitution.guard(rounds.going_on)
    inputs = conflict.witness.inputs
    for thread in (conflict.first_thread, conflict.second_thread):
        for earlier in range(inputs[chosen]):
            if not CautiousModel(terms.threads, {**inputs, chosen: earlier}, thread).surely_holds(going_on):
                return None
    witness = replace(conflict.witness, inputs={**inputs, rounds.count: inputs[chosen]})
    return replace(found, conflict=replace(conflict, witness=witness))


def _show_in(original: Pair, exact: ExactRounds) -> Shown:
    pair = _made_valid(original, exact)
    if pair is None:
        return None
    samples = Samples([{}]) if pair.is_comparable else samples_for(pair)
    if samples is None:
        return None
    found: Shown = None
    for values in samples.values:
        found = _show_exactly(pair.rebuilt(Substitution.of_values(pair.facts.trace.terms, values)), values)
        if not isinstance(found, Race):
            return found if pair.is_comparable else None
    assert isinstance(found, Race)
    assumed = [samples.assumption] if samples.assumption else []
    assumed += [Assumption.EMPTY_LOOP] if _skips_a_loop(original, found.conflict) else []
    is_complete = found.is_complete and pair.facts.get(Inputs).are_free(pair.first.offset, pair.second.offset)
    conflict = replace(found.conflict, first=original.first, second=original.second)
    return Race(conflict, original.unparted, (*found.assumptions, *assumed), is_complete)


def _made_valid(original: Pair, exact: ExactRounds) -> Pair | None:
    """The pair in real rounds, on inputs that the kernel allows and by which it does not divide by zero."""
    facts = original.facts
    terms, guards = facts.trace.terms, facts.guards
    parts = (
        original.first.guard,
        original.second.guard,
        original.unparted,
        original.first.offset,
        original.second.offset,
    )
    pair = original.rebuilt(exact.substitution) if any(flags_of(each) & BEYOND for each in parts) else original
    if (flags_of(pair.first.offset) | flags_of(pair.second.offset)) & BEYOND and not pair.is_comparable:
        return None
    pair = replace(pair, valid=guards.both(pair.valid, exact.ending()))
    pair = pair if pair.is_comparable else without_opaque_addresses(pair)
    roots = [part for access in pair.sides for part in (access.guard, access.offset)]
    divisors = {term.args[1]: term.bits for term in terms_in(roots) if term.op in _DIVISIONS}
    needed = [
        terms.compare("ne", bits, each, 0) for each, bits in divisors.items() if not flags_of(each) & (DATA | BEYOND)
    ]
    needed += facts.get(Inputs).demands_on(*roots)
    first, second = (replace(each, guard=guards.certain(each.guard)) for each in (pair.first, pair.second))
    valid = guards.certain(reduce(guards.both, needed, pair.valid))
    second = first if pair.first is pair.second else second
    pair = replace(pair, first=first, second=second, unparted=guards.certain(pair.unparted), valid=valid)
    return pair if pair.may_both_run else None


def _show_exactly(pair: Pair, pinned: dict[Term, int]) -> Shown:
    found = _conflict(pair, pinned)
    if isinstance(found, Conflict) and (skipped := _barriers_of_one(pair, found)):
        # The race needs no threads that disagree at a barrier if it is still there when both pass.
        guards, exact = pair.facts.guards, ExactRounds(pair.facts.trace.terms)
        passing = guards.certain(exact.substitution.guard(reduce(guards.both, skipped)))
        found = _conflict(replace(pair, valid=guards.both(pair.valid, passing)), pinned)
        if not isinstance(found, Conflict) or _barriers_of_one(pair, found):
            return UNEQUAL_BARRIERS
    return _judged(pair, found) if isinstance(found, Conflict) else found


def _conflict(pair: Pair, pinned: dict[Term, int]) -> Conflict | str | None:
    """The local search goes first, then trials; the solver gets what is left of the question, or else all of it."""
    facts = pair.facts
    if not pair.may_both_run or facts.conflicts.are_apart(*pair.footprints, pair.relation):
        return None
    if not pair.is_comparable:
        inputs = _climbed(pair, (lowest(pair.sides[0].guard.may), lowest(pair.sides[1].guard.may)))
        narrowed = pair.rebuilt(Substitution.of_values(facts.trace.terms, inputs or {}))
        if inputs and narrowed.is_comparable and facts.get(Inputs).is_consistent(inputs):
            return _conflict(narrowed, pinned | inputs) or _solved(pair, pinned)
        return _solved(pair, pinned)
    local = facts.conflicts.find(*pair.sides, pair.relation, None, pair.harmful)
    if local is None:
        return None
    if isinstance(local, Conflict):
        local = _with_values(local, pinned)
        if _picks_both_writers(pair, local):
            return DATA_PICKS_WRITERS
        if not local.witness.assumed and _is_sound(pair, local):
            return local
    inputs = dict(local.witness.inputs) if isinstance(local, Conflict) else _climbed(pair, _first_meeting(pair))
    if inputs and (isinstance(local, str) or local.witness.assumed):
        # What is in memory is left to the solver, which sees when two reads are of one place.
        inputs = {leaf: value for leaf, value in inputs.items() if not _is_at_unknown_place(leaf)}
        narrowed = pair.rebuilt(Substitution.of_values(facts.trace.terms, inputs))
        if narrowed.may_both_run and (found := _solved(narrowed, pinned | inputs)):
            return found
    return _solved(pair, pinned)


def _is_at_unknown_place(leaf: Term) -> bool:
    return isinstance(leaf.identity, Loaded) and not isinstance(leaf.args[0], int)


def _first_meeting(pair: Pair) -> tuple[int, int] | None:
    meetings = pair.footprints[0].all_meetings(pair.footprints[1], pair.relation, pair.facts.launch.wave)
    return next((each for each in meetings if pair.harmful(*each)), None)


def _climbed(pair: Pair, threads: tuple[int, int] | None) -> dict[Term, int] | None:
    facts, (ours, theirs) = pair.facts, pair.sides
    if threads is None or not facts.get(Budget).take_climb(pair.solver_of):
        return None
    wanted = [(ours.guard, threads[0]), (theirs.guard, threads[1])]
    return climb(facts.launch.threads, wanted, facts.scaled(_MAX_TRIALS))


def _solved(pair: Pair, pinned: dict[Term, int]) -> Conflict | str | None:
    facts, (ours, theirs) = pair.facts, pair.sides
    fixing = Substitution.of_values(facts.trace.terms, pinned)
    for_all = tuple(map(fixing.guard, facts.get(Inputs).demands_on(ours.guard, theirs.guard, *pinned)))
    solution = facts.get(pair.solver_of).find(pair.question(for_all))
    if solution is None or not pair.harmful(*solution.threads):
        return None
    starts = [
        signed(solution.witness.model(facts.launch.threads, thread).value(access.offset), 64)
        for access, thread in zip(pair.sides, solution.threads, strict=True)
    ]
    end = min(starts[0] + ours.size, starts[1] + theirs.size)
    conflict = _with_values(Conflict(ours, theirs, *solution.threads, max(starts), end, solution.witness), pinned)
    if _picks_both_writers(pair, conflict):
        return DATA_PICKS_WRITERS
    return conflict if max(starts) < end else None


def _with_values(conflict: Conflict, pinned: dict[Term, int]) -> Conflict:
    witness, threads = conflict.witness, (conflict.first_thread, conflict.second_thread)
    inputs = {leaf: value for leaf, value in pinned.items() if is_input(leaf)}
    data = {(leaf, thread): value for leaf, value in pinned.items() if leaf not in inputs for thread in threads}
    return replace(
        conflict, witness=replace(witness, inputs={**witness.inputs, **inputs}, data={**witness.data, **data})
    )


def _is_sound(pair: Pair, conflict: Conflict) -> bool:
    """Checks what the local search does not look at."""
    facts, witness = pair.facts, conflict.witness
    inputs, model = facts.get(Inputs), witness.model(facts.launch.threads)
    threads = conflict.first_thread, conflict.second_thread
    if any(model.active(each) != facts.guards.everyone for each in inputs.demands_on(*witness.inputs)):
        return False
    if stored := pair.stored:
        old, new = (np.resize(model.value(each), facts.launch.threads) for each in stored)
        if old[threads[0]] == new[threads[1]]:
            return False
    return inputs.is_consistent(witness.inputs)


def _tests_passed(pair: Pair, guard: Guard, thread: int, witness: Witness) -> set[Term]:
    model, tests = witness.model(pair.facts.launch.threads, thread), set[Term]()
    while guard.may >> thread & 1 and not guard.must >> thread & 1:
        tests.add(guard.atom)
        guard = guard.high if witness.outcome(guard.atom, thread, model) else guard.low
    return tests


def _own_tests(pair: Pair, conflict: Conflict) -> tuple[set[Term], set[Term]]:
    """The tests by which each thread comes to its access."""
    return (
        _tests_passed(pair, pair.first.guard, conflict.first_thread, conflict.witness),
        _tests_passed(pair, pair.second.guard, conflict.second_thread, conflict.witness),
    )


def _is_on_own_data(test: Term) -> bool:
    return any(leaf.flags & VARYING for leaf in leaves_of(test))


def _picks_both_writers(pair: Pair, conflict: Conflict) -> bool:
    """As in `if (key[t] == wanted) slot = t`, where the caller knows the keys to differ."""
    are_stores = pair.first.event.writes and pair.second.event.writes
    return are_stores and all(any(map(_is_on_own_data, tests)) for tests in _own_tests(pair, conflict))


def _barriers_of_one(pair: Pair, conflict: Conflict) -> list[Guard]:
    """If the threads have passed different numbers of barriers, the guards of those that only one has passed."""
    facts, witness = pair.facts, conflict.witness
    if pair.relation is Relation.OTHER_LANE or not facts.phases.has_divergent_barrier:
        return []
    passed = []
    for access, thread in ((pair.first, conflict.first_thread), (pair.second, conflict.second_thread)):
        model, earlier = (
            witness.model(facts.launch.threads, thread),
            facts.phases.ends[: facts.phases.phase_of(access.event)],
        )
        wave = facts.phases.wave_of(thread)
        passed.append([x for x in earlier if x.guard.must & wave or witness.holds(x.guard, thread, model)])
    if len(passed[0]) == len(passed[1]):
        return []
    return [end.guard for end in (*passed[0], *passed[1]) if (end in passed[0]) != (end in passed[1])]


def _judged(pair: Pair, conflict: Conflict) -> Shown:
    """Tests on values that the kernel computed itself are only assumed to go the witness's way.

    That is no assumption worth the name if it says no more than that one statement, or one branch, is ever taken.
    """
    facts, threads = pair.facts, (conflict.first_thread, conflict.second_thread)
    if _may_store_alike(pair, conflict):
        return MAY_BE_EQUAL
    inputs, own = facts.get(Inputs), _own_tests(pair, conflict)
    between = set[Term]().union(*(_tests_passed(pair, pair.unparted, thread, conflict.witness) for thread in threads))
    ours, theirs, skipping = ({test for test in tests if not inputs.are_free(test)} for tests in (*own, between))
    is_plain = not any(map(_is_on_own_data, own[0] & own[1]))
    if ours | theirs | skipping:
        needs = [
            _adds_nothing(ours, theirs) and _adds_nothing(skipping, theirs) and _any_thread_will_do(pair, 1, theirs),
            _adds_nothing(theirs, ours) and _adds_nothing(skipping, ours) and _any_thread_will_do(pair, 0, ours),
            ours | theirs <= skipping,
        ]
        is_plain &= any(needs) and not any(_is_fixed_vote(pair, x) for x in leaves_of(*ours, *theirs, *skipping))
    return Race(conflict, pair.unparted, () if is_plain else (Assumption.DATA,), not (ours | theirs | skipping))


def _adds_nothing(tests: set[Term], others: set[Term]) -> bool:
    """Whether they only look at shared values that `others` look at too, so that the solver has related them."""
    unknowns = {leaf for leaf in leaves_of(*tests) if not is_input(leaf) or not leaf.label}
    return not any(leaf.flags & VARYING for leaf in unknowns) and unknowns <= set(leaves_of(*others))


def _any_thread_will_do(pair: Pair, side: int, tests: set[Term]) -> bool:
    """Whether each thread that the tests might let through to one access has a partner at the other."""
    if not any(test.flags & VARYING for test in tests):
        return True
    if not pair.is_comparable:
        return False
    picked, other = pair.footprints[side], pair.footprints[1 - side]
    partnered = {thread for _, thread in other.meetings(picked, Relation.OTHER_THREAD, pair.facts.launch.wave)}
    return 2 * len(partnered) >= picked.threads.bit_count()


def _may_store_alike(pair: Pair, conflict: Conflict) -> bool:
    """Lanes that exchange values, and values that were lost on the way, may well be equal."""
    first, second = pair.first.event, pair.second.event
    if first.kind != "write" or second.kind != "write" or not pair.harmful.is_aligned:
        return False
    old, new = stored_by(first), stored_by(second)
    if old is None or new is None:
        return False
    signatures = pair.facts.get(HopefulSignatures)
    if signatures.of(old)[conflict.first_thread] == signatures.of(new)[conflict.second_thread]:
        return True
    if not flags_of(old) & flags_of(new) & CROSS:
        return False
    crossing = [term for term in terms_in((old, new)) if term.own_flags & CROSS]
    is_lost = not all(isinstance(term.identity, Observed | RoundValue) for term in crossing)
    return pair.relation is Relation.OTHER_LANE or is_lost


def _is_fixed_vote(pair: Pair, leaf: Term) -> bool:
    """Whether lanes vote on, or exchange, what the inputs alone decide, so that the outcome cannot be chosen."""
    if not isinstance(observed := leaf.identity, Observed) or observed.instruction.opcode != "call":
        return False
    values, operands = pair.facts.trace.values, observed.instruction.operands
    return bool(operands) and not any(values.algebra.flags(values.of(x, observed.frame)) & DATA for x in operands)


def _skips_a_loop(pair: Pair, conflict: Conflict) -> bool:
    """Whether the witness passes by a whole loop with a barrier between the accesses. Few launch for nothing."""
    facts, first, second = pair.facts, pair.first.event, pair.second.event
    phases, loop_of = facts.phases, facts.sites.cfg.loop_of
    between = phases.ends[phases.phase_of(first) : phases.phase_of(second)]
    skipped = {loop_of[each.instruction.block] for each in between if each.instruction.block}
    for loop in list(skipped):
        while loop.parent:
            skipped.add(loop := loop.parent)
    skipped -= {frame.loop for event in (first, second) for frame in event.frame.outwards()}
    if not skipped:
        return False
    headers, thread = {loop.header for loop in skipped}, conflict.second_thread
    model = conflict.witness.model(facts.launch.threads, thread)
    for event in facts.trace.events[first.index : second.index]:
        if isinstance(event, Branch) and (block := event.instruction.block):
            # An optimizer moves the first test of a loop in front of it.
            leads_in = any(
                x in headers or (len(x.successors) == 1 and x.successors[0] in headers) for x in block.successors
            )
            if (loop_of[block] in skipped or leads_in) and conflict.witness.holds(event.guard, thread, model):
                return True
    return False
