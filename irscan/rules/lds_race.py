from irscan.analysis.control.paths import path_to
from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.races.inputs import replayable
from irscan.analysis.races.pair import Race
from irscan.analysis.races.search import races
from irscan.core.findings import Finding, Related
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.describe import both_sides, deed, finding, given, subject, undecided, verb, witness_details

ID = "lds-race"
_SUMMARY = "Threads touch the same LDS bytes, one writes, and no barrier lies between."
_EXPLANATION = """
    Two threads touch the same LDS bytes, at least one writes, and no barrier lies between. The result then depends on
    which wave runs first. The usual causes are a missing barrier after a fill or before a buffer is reused, a division
    that truncates so that threads overlap, and a hard-coded element size.

    ```cpp
    for (int k = 0; k < tiles; ++k) {
        tile[t] = in[k * 256 + t];      // overwrites what slower waves are still reading
        __syncthreads();
        sum += tile[255 - t];           // a second __syncthreads() belongs after this line
    }
    ```

    An error names two threads and the inputs on which they race. Arguments may have any value that the launch and the
    kernel's assertions allow, and input buffers may hold anything. A race that needs more is a warning that says what:
    a loop that runs no iteration, or several tests on values that the kernel computed itself.

    These are no races: threads that store the same value, atomics among themselves, and lanes of one wave with a wave
    barrier between. On AMDGPU a fence, `volatile`, or a store that needs the loaded value will do for lanes, and lanes
    with nothing between are a warning, since only the compiler can reorder them. Undecided are two indices that both
    come from data, two writers that data picks, a value that all threads clamp to one limit, and accesses that a flag
    or a named barrier may order.
"""
_REORDERED = "the compiler reorders the accesses; the lanes themselves run in step"


@rule(ID, "error", _SUMMARY, _EXPLANATION, Traits(refutes_shape=True))
def check(facts: KernelFacts) -> Verdicts:
    result = facts.get(races)
    findings = [(race, _finding(facts, race)) for race in result.found]
    findings.sort(key=lambda each: (each[1].severity != "error", _is_in_wave(facts, each[0].conflict)))
    # The accesses of one statement race for one reason.
    by_line: dict[object, Finding] = {}
    for _, found in findings:
        where = found.location
        by_line.setdefault((where.file, where.line, where.function, found.subject) if where.line else id(found), found)
    yield from by_line.values()
    yield from (undecided(facts, ID, reason, instruction) for instruction, reason in result.open.items())


def _is_in_wave(facts: KernelFacts, conflict: Conflict) -> bool:
    return conflict.first_thread // facts.launch.wave == conflict.second_thread // facts.launch.wave


def _finding(facts: KernelFacts, race: Race) -> Finding:
    conflict = race.conflict
    first, second = conflict.first.event, conflict.second.event
    kind = "write-after-read" if not first.writes else "write-write" if second.writes else "read-after-write"
    is_in_wave = _is_in_wave(facts, conflict)
    may_cross_waves = not facts.get(races).open_between_waves.isdisjoint((first.instruction, second.instruction))
    barrier = "wave barrier" if is_in_wave and not may_cross_waves else "barrier"
    pronoun = "it" if conflict.end == conflict.start + 1 else "them"
    other = f"{facts.launch.thread_name(conflict.second_thread)} {verb(second)} {pronoun}"
    ending = "with another value" if conflict.first is conflict.second else f"with no {barrier} between"
    assumptions = [each.value for each in race.assumptions]
    if is_in_wave and conflict.first is not conflict.second and facts.target.family == "amdgpu":
        assumptions.append(_REORDERED)
    return finding(
        ID,
        "error",
        facts.places.of_pair(first.instruction, second.instruction),
        f"{kind} race: {deed(facts, conflict.first, conflict.first_thread, conflict)}, and {other} {ending}"
        + given(conflict.witness),
        subject=subject(conflict.first),
        related=both_sides(facts, conflict),
        path=_path_round_barrier(facts, race),
        remedy=_remedy(facts, conflict, barrier),
        assumptions=assumptions,
        details=witness_details(facts, conflict) | {"kind": kind, "witness": replayable(facts, race)},
    )


def _path_round_barrier(facts: KernelFacts, race: Race) -> tuple[Related, ...]:
    """Empty unless a barrier lies between the accesses on other inputs than those of the witness."""
    guards, conflict = facts.guards, race.conflict
    together = guards.both(guards.someone(conflict.first.guard), guards.someone(conflict.second.guard))
    if not guards.without(together, race.unparted).may:
        return ()
    return path_to(facts, conflict.second.event, conflict.second_thread, conflict.witness, race.unparted)


def _remedy(facts: KernelFacts, conflict: Conflict, barrier: str) -> str:
    first, second = conflict.first, conflict.second
    earlier, later = facts.places.parting(first.event.instruction, second.event.instruction)
    is_one_statement = earlier.line == later.line and first.event.frame is second.event.frame
    if first is second or (first.offset == second.offset and is_one_statement):
        return "give each thread its own bytes, let only one of them store, or use an atomic"
    splits = [each for each in facts.phases.barriers if each.index < second.event.index and each.kind != "barrier"]
    if splits and (splits[-1].kind == "signal" or splits[-2:][0].index < first.event.index < splits[-1].index):
        return (
            "a split barrier orders only what comes before its signal with what comes after its wait: move the access"
        )
    where = f"before line {later.line} of `{later.function}`" if later.line != earlier.line else "between the two"
    remedy = f"put a {barrier} {where}, at a point that all threads reach"
    if first.event.writes and second.event.writes:
        remedy += "; if the bytes should not be shared, check the offsets and the tile arithmetic"
    return remedy
