"""Looks for the threads and inputs that make a pair of accesses race."""

from dataclasses import replace
from functools import reduce

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.races.assumptions import may_store_alike, picks_both_writers, race_of, skips_a_loop
from irscan.analysis.races.inputs import Inputs, argument_of, leaves_of
from irscan.analysis.races.pair import Assumption, Budget, Pair, Race
from irscan.analysis.races.samples import Samples, samples_for, without_opaque_addresses
from irscan.analysis.races.settled import is_ruled_out
from irscan.symbolic.arithmetic import Concrete, lowest, signed
from irscan.symbolic.climbing import climb
from irscan.symbolic.model import CautiousModel, terms_in
from irscan.symbolic.nodes import BEYOND, DATA, VARYING, Guard, Term, flags_of, is_input
from irscan.symbolic.rounds import ExactRounds, LaterRounds
from irscan.symbolic.substitution import Fixing, Substitution
from irscan.symbolic.subterms import Subterms
from irscan.symbolic.witness import is_at_unknown_place

DATA_PICKS_WRITERS = "data decides which threads write"
MAY_BE_EQUAL = "threads may or may not store the same value"
UNEQUAL_BARRIERS = "threads pass different numbers of barriers"
_RULED_OUT = "the threads that were tried do not race, given what the kernel stored in LDS"
_FAR_BLOCK = "only a block so far into the grid that indices may wrap was seen to race"
# The furthest block that a witness may pick. Further on, `blockIdx.x * tile` may wrap, which hosts keep it from.
_MAX_BLOCK_INDEX = (1 << 16) - 1
# The latest round of a loop that a witness may pick. Each round before it is checked to go on.
_MAX_ROUND = 2_048
# Inputs tried for one pair. The index arithmetic of a stream-K matrix product needs about a hundred.
_MAX_TRIALS = 200
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")

Shown = Race | str | None
"""A race, the reason why the conflict that was found may be none, or None if nothing was found."""


def show(pair: Pair) -> Shown:
    found = _show_in_any_round(pair)
    if _needs_far_block(found):
        pair = _in_near_blocks(pair)
        if not isinstance(found := _show_in_any_round(pair), Race) or _needs_far_block(found):
            return _FAR_BLOCK
    if isinstance(found, Race) and not found.is_complete and is_ruled_out(pair, found.conflict):
        return _RULED_OUT
    if not isinstance(found, Race) or Assumption.DATA not in found.assumptions:
        return found
    # Once the sizes are fixed, the data in iterations that do not run drops out of the guards.
    sizes = {leaf: value for leaf, value in found.conflict.witness.inputs.items() if argument_of(leaf)}
    again = _show_in_any_round(pair.rebuilt(Fixing(pair.facts.trace.terms, sizes))) if sizes else None
    if not isinstance(again, Race) or Assumption.DATA in again.assumptions:
        return found
    conflict = replace(_with_values(again.conflict, sizes), first=pair.first, second=pair.second)
    assumptions = tuple(each for each in found.assumptions if each is not Assumption.DATA)
    return Race(conflict, pair.unparted, assumptions, again.is_complete)


def _needs_far_block(found: Shown) -> bool:
    inputs = found.conflict.witness.inputs if isinstance(found, Race) else {}
    return any(leaf.is_block_index and not 0 <= value <= _MAX_BLOCK_INDEX for leaf, value in inputs.items())


def _in_near_blocks(pair: Pair) -> Pair:
    terms = pair.facts.trace.terms
    leaves = leaves_of(pair.unparted, *(part for access in pair.sides for part in (access.guard, access.offset)))
    limits = [terms.compare("ule", leaf.bits, leaf, _MAX_BLOCK_INDEX) for leaf in leaves if leaf.is_block_index]
    return replace(pair, valid=reduce(terms.guards.both, limits, pair.valid))


def _show_in_any_round(pair: Pair) -> Shown:
    terms, first, second = pair.facts.trace.terms, pair.first.event, pair.second.event
    around = [frame.summary for frame in second.frame.outwards() if frame.summary]
    unfinished = [summary.rounds for summary in around]
    found = _show_in(pair, ExactRounds(terms, unfinished))
    # The last round of a loop with barriers is told by `unparted`, so that loop may lie round the first access alone.
    left = [frame.summary for frame in first.frame.outwards() if frame.summary and frame.summary not in around]
    ended = [summary for summary in left if summary.rounds.count in leaves_of(pair.unparted)]
    for summary in (*around, *ended):
        if found is None and (first.index in summary.events or not pair.unparted.flags & BEYOND):
            # A round after that of the first access could bring a barrier.
            is_last = terms.guards.true if summary in around else terms.guards.negate(summary.rounds.going_on)
            late = replace(pair, valid=terms.guards.both(pair.valid, is_last))
            found = _show_late(late, ExactRounds(terms, unfinished, [summary.rounds]), summary.rounds)
    return found


def _show_late(pair: Pair, exact: ExactRounds, rounds: LaterRounds) -> Shown:
    """For what only a later round does, such as every eighth."""
    terms, chosen = pair.facts.trace.terms, exact.chosen(rounds)
    is_near = terms.compare("ult", 32, terms.binary("sub", 32, chosen, 1), _MAX_ROUND)
    found = _show_in(replace(pair, valid=terms.guards.both(pair.valid, is_near)), exact)
    if not isinstance(found, Race):
        return found
    conflict, going_on = found.conflict, exact.guard(rounds.going_on)
    inputs = conflict.witness.inputs
    threads = conflict.first_thread, conflict.second_thread
    earlier: dict[Term, Concrete] = {**inputs, chosen: np.arange(inputs[chosen], dtype=np.uint64)}
    for thread in threads if going_on.flags & VARYING else threads[:1]:
        if inputs[chosen] and not CautiousModel(terms.threads, earlier, thread).surely_holds(going_on):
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
        found = _show_exactly(pair.rebuilt(Fixing(pair.facts.trace.terms, values)), values)
        if not isinstance(found, Race):
            return found if pair.is_comparable else None
    assert isinstance(found, Race)
    assumed = [samples.assumption] if samples.assumption else []
    assumed += [Assumption.EMPTY_LOOP] if skips_a_loop(original, found.conflict) else []
    is_complete = found.is_complete and pair.facts.get(Inputs).are_free(pair.first.offset, pair.second.offset)
    conflict = replace(found.conflict, first=original.first, second=original.second)
    return Race(conflict, original.unparted, (*found.assumptions, *assumed), is_complete)


def _divisions(_: KernelFacts) -> Subterms:
    return Subterms(lambda term: term.op in _DIVISIONS, is_input)


def _made_valid(original: Pair, exact: ExactRounds) -> Pair | None:
    """The pair in real rounds, on inputs that the kernel allows and by which it does not divide by zero."""
    facts = original.facts
    terms, guards = facts.trace.terms, facts.guards
    parts = (
        original.first.guard,
        original.second.guard,
        original.unparted,
        original.valid,
        original.first.offset,
        original.second.offset,
    )
    pair = original.rebuilt(exact) if any(flags_of(each) & BEYOND for each in parts) else original
    if (flags_of(pair.first.offset) | flags_of(pair.second.offset)) & BEYOND and not pair.is_comparable:
        return None
    pair = replace(pair, valid=guards.both(pair.valid, exact.ending()))
    pair = pair if pair.is_comparable else without_opaque_addresses(pair)
    roots = [part for access in pair.sides for part in (access.guard, access.offset)]
    divisors = {term.args[1]: term.bits for term in facts.get(_divisions).under(*roots)}
    needed = [
        terms.compare("ne", bits, each, 0) for each, bits in divisors.items() if not flags_of(each) & (DATA | BEYOND)
    ]
    needed += facts.get(Inputs).demands_on(*roots)
    first, second = (each.under(guards.certain(each.guard)) for each in (pair.first, pair.second))
    valid = guards.certain(reduce(guards.both, needed, pair.valid))
    second = first if pair.first is pair.second else second
    pair = replace(pair, first=first, second=second, unparted=guards.certain(pair.unparted), valid=valid)
    return pair if pair.may_both_run else None


def _show_exactly(pair: Pair, pinned: dict[Term, int]) -> Shown:
    found = _conflict(pair, pinned)
    if isinstance(found, Conflict) and (skipped := _barriers_of_one(pair, found)):
        # The race needs no threads that disagree at a barrier if it is still there when both pass.
        guards, exact = pair.facts.guards, ExactRounds(pair.facts.trace.terms)
        passing = guards.certain(exact.guard(reduce(guards.both, skipped)))
        found = _conflict(replace(pair, valid=guards.both(pair.valid, passing)), pinned)
        if not isinstance(found, Conflict) or _barriers_of_one(pair, found):
            return UNEQUAL_BARRIERS
    if not isinstance(found, Conflict):
        return found
    if not pair.facts.get(Inputs).setting(found.witness, (found.first_thread, found.second_thread)).is_consistent:
        return None
    return MAY_BE_EQUAL if may_store_alike(pair, found) else race_of(pair, found)


def _conflict(pair: Pair, pinned: dict[Term, int]) -> Conflict | str | None:
    """The local search goes first, then trials; the solver gets what is left of the question, or else all of it."""
    facts = pair.facts
    if not pair.may_both_run or facts.conflicts.are_apart(*pair.footprints, pair.relation):
        return None
    if not pair.is_comparable:
        inputs = _climbed(pair, (lowest(pair.sides[0].guard.may), lowest(pair.sides[1].guard.may)))
        narrowed = pair.rebuilt(fixing := Fixing(facts.trace.terms, inputs or {}))
        if inputs and narrowed.is_comparable and facts.get(Inputs).is_consistent(inputs):
            return _in_terms_of(pair, fixing, _conflict(narrowed, pinned | inputs)) or _solved(pair, pinned)
        return _solved(pair, pinned)
    local = facts.conflicts.find(*pair.sides, pair.relation, None, pair.harmful)
    if local is None:
        return None
    if isinstance(local, Conflict):
        local = _with_values(local, pinned)
        if picks_both_writers(pair, local):
            return DATA_PICKS_WRITERS
        if not local.witness.assumed and _is_sound(pair, local):
            return local
    inputs = dict(local.witness.inputs) if isinstance(local, Conflict) else _climbed(pair, _first_meeting(pair))
    if inputs and (isinstance(local, str) or local.witness.assumed):
        # What is in memory is left to the solver, which sees when two reads are of one place.
        inputs = {leaf: value for leaf, value in inputs.items() if not is_at_unknown_place(leaf)}
        narrowed = pair.rebuilt(fixing := Fixing(facts.trace.terms, inputs))
        if narrowed.may_both_run and (found := _solved(narrowed, pinned | inputs)):
            return _in_terms_of(pair, fixing, found)
    return _solved(pair, pinned)


def _in_terms_of(pair: Pair, fixing: Substitution, found: Conflict | str | None) -> Conflict | str | None:
    """Fixing inputs gives new names to the data and the tests that depend on them. This brings the old ones back."""
    if not isinstance(found, Conflict):
        return found
    roots = [part for access in pair.sides for part in (access.guard, access.offset)]
    witness = found.witness.before(fixing, terms_in(roots), (found.first_thread, found.second_thread))
    return replace(found, witness=witness)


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
    fixing = Fixing(facts.trace.terms, pinned)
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
    if picks_both_writers(pair, conflict):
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
