from itertools import combinations, islice, product

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import Conflict, Outcome
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.noalias.runs import Run, runs_in
from irscan.core.findings import Finding
from irscan.execution.events import Access, MemoryObject, NoaliasCall, access_position
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.describe import SAMPLED, both_sides, byte_range, on_data, undecided, witness_details
from irscan.rules.parameters import call_chain, parameter_of
from irscan.symbolic.nodes import VARYING, flags_of

ID = "noalias-overlap"
# Pairs of distinct accesses compared for two parameters of one call; a tile copy of 64 by 64 elements has this many.
_MAX_PAIRS = 4_096
_TRAITS = Traits(needs_front_end_ir=True)
_EXPLANATION = """
    Two `__restrict__` parameters of one call promise to reach different bytes, unless both only read. When they
    overlap, the optimizer may reorder the accesses or keep a stale value in a register.

    ```cpp
    __device__ void fill(int* __restrict__ head, int* __restrict__ tail);   // writes head[0..2] and tail[0..1]
    fill(record, record + 2);                                               // both write record[2]
    ```

    Pointers into one array that touch different elements are fine. Distinct kernel arguments are taken to be
    distinct buffers.
"""


@rule(ID, "error", "Two `__restrict__` parameters of one call reach the same written bytes.", _EXPLANATION, _TRAITS)
def check(facts: KernelFacts) -> Verdicts:
    if not facts.sites.shared_roots and not facts.kernel.module.has_alias_scopes:
        return
    calls: dict[tuple[str, int], list[Run]] = {}
    for run in runs_in(facts):
        if (call := run.noalias_call.end if run.noalias_call.function else run.call) is not None:
            calls.setdefault((run.noalias_call.symbol, call), []).append(run)
    reported = set()
    for first, second in (pair for runs in calls.values() for pair in combinations(runs, 2)):
        key = first.noalias_call.symbol, first.noalias_call.parameter, second.noalias_call.parameter
        outcome = None if key in reported else _overlap(facts, first, second)
        if isinstance(outcome, Conflict):
            reported.add(key)
            yield _finding(facts, first, second, outcome)
        elif outcome:
            yield undecided(facts, ID, outcome, first.noalias_call.instruction)


def _by_object(facts: KernelFacts, run: Run) -> dict[MemoryObject, list[Access]]:
    own = (each for each in run.accesses if each not in run.shared)
    distinct = {(facts.footprints(each), each.object, each.guard, each.event.writes): each for each in own}
    objects: dict[MemoryObject, list[Access]] = {}
    for access in distinct.values():
        objects.setdefault(access.object, []).append(access)
    return objects


def _is_same_for_all(noalias_call: NoaliasCall) -> bool:
    addresses = noalias_call.pointer().addresses if noalias_call.pointer else ()
    return bool(addresses) and not any((flags_of(each.offset) | each.when.flags) & VARYING for each in addresses)


def _overlap(facts: KernelFacts, first: Run, second: Run) -> Outcome:
    if {each.object for each in first.accesses}.isdisjoint(each.object for each in second.accesses):
        return None
    ours, theirs, doubt = _by_object(facts, first), _by_object(facts, second), None
    is_shared = _is_same_for_all(first.noalias_call) and _is_same_for_all(second.noalias_call)
    pairs = (pair for target, accesses in ours.items() for pair in product(accesses, theirs.get(target, ())))
    written = ((a, b) for a, b in pairs if (a.event.writes or b.event.writes) and a is not b)
    for a, b in islice(written, _MAX_PAIRS):
        a, b = sorted((a, b), key=access_position)
        outcome = facts.conflicts.find(
            a, b, Relation.ANY if is_shared and a.object.space != "private" else Relation.SAME_THREAD
        )
        if isinstance(outcome, Conflict):
            return outcome
        doubt = doubt or outcome
    return "the call has too many pairs of accesses to compare" if next(written, None) else doubt


def _finding(facts: KernelFacts, first: Run, second: Run, conflict: Conflict) -> Finding:
    ours, theirs, name = parameter_of(facts, first), parameter_of(facts, second), conflict.first.object.name
    reached = f"{byte_range(conflict.start, conflict.end)} of {name}"
    ending = f" of `{ours.function}` both reach {reached}, which the call writes"
    return ours.finding(
        ID,
        "error",
        ("`__restrict__` ", ours.mention, " and ", theirs.mention, ending),
        related=(*call_chain(facts, first, "both pointers"), *both_sides(facts, conflict)),
        remedy="pass ranges that do not overlap, or remove `__restrict__` from both parameters",
        assumptions=[on_data(conflict.witness), SAMPLED if conflict.is_sampled else ""],
        details=witness_details(facts, conflict),
    )
