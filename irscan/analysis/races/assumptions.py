"""What a conflict rests on besides the inputs of its witness."""

from irscan.analysis.memory.benign import stored_by
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.memory.equality import HopefulSignatures
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.races.inputs import Inputs, leaves_of
from irscan.analysis.races.pair import Assumption, Pair, Race
from irscan.execution.events import Branch
from irscan.execution.loads import Observed
from irscan.symbolic.model import terms_in
from irscan.symbolic.nodes import CROSS, DATA, VARYING, Guard, Term, flags_of, is_input
from irscan.symbolic.rounds import RoundValue
from irscan.symbolic.witness import Witness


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


def picks_both_writers(pair: Pair, conflict: Conflict) -> bool:
    """As in `if (key[t] == wanted) slot = t`, where the caller knows the keys to differ."""
    are_stores = pair.first.event.writes and pair.second.event.writes
    return are_stores and all(any(map(_is_on_own_data, tests)) for tests in _own_tests(pair, conflict))


def race_of(pair: Pair, conflict: Conflict) -> Race:
    """Tests on values that the kernel computed itself are only assumed to go the witness's way.

    That is no assumption worth the name if it says no more than that one statement, or one branch, is ever taken.
    """
    facts, threads = pair.facts, (conflict.first_thread, conflict.second_thread)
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


def may_store_alike(pair: Pair, conflict: Conflict) -> bool:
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


def skips_a_loop(pair: Pair, conflict: Conflict) -> bool:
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
