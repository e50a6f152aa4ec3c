from irscan.analysis.control.paths import path_to
from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.memory.races import Race, races
from irscan.core.findings import Finding
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.describe import (
    SAMPLED,
    both_sides,
    deed,
    finding,
    given,
    on_data,
    subject,
    undecided,
    verb,
    witness_details,
)

ID = "lds-race"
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

    These are no races: threads that store the same value, atomics among themselves, and lanes of one wave with a wave
    barrier between (on AMDGPU a fence or `volatile` will do). Lanes with nothing between are a warning on AMDGPU,
    where only the compiler can reorder them. A finding that rests on an assumed block size is a warning too;
    `--block-size` makes it definite. Addresses that depend on data are counted as undecided.
"""
_SUMMARY = "Threads touch the same LDS bytes, one writes, and no barrier lies between."


@rule(ID, "error", _SUMMARY, _EXPLANATION, Traits(refutes_shape=True))
def check(facts: KernelFacts) -> Verdicts:
    result = facts.get(races)
    # The accesses of one statement race for one reason.
    by_line: dict[object, Finding] = {}
    for found in sorted((_finding(facts, race) for race in result.found), key=lambda each: each.severity != "error"):
        where = found.location
        by_line.setdefault((where.file, where.line, where.function, found.subject) if where.line else id(found), found)
    yield from by_line.values()
    yield from (undecided(facts, ID, reason, instruction) for instruction, reason in result.open.items())


def _finding(facts: KernelFacts, race: Race) -> Finding:
    conflict, launch = race.conflict, facts.launch
    first, second = conflict.first.event, conflict.second.event
    kind = "write-after-read" if not first.writes else "write-write" if second.writes else "read-after-write"
    in_wave = conflict.first_thread // launch.wave == conflict.second_thread // launch.wave
    barrier = "wave barrier" if in_wave else "barrier"
    pronoun = "it" if conflict.end == conflict.start + 1 else "them"
    other = f"{launch.thread_name(conflict.second_thread)} {verb(second)} {pronoun}"
    ending = "with another value" if first is second else f"with no {barrier} between"
    inputs = conflict.witness.describe()
    return finding(
        ID,
        "error",
        facts.places.of_pair(first.instruction, second.instruction),
        f"{kind} race: {deed(facts, conflict.first, conflict.first_thread, conflict)}, and {other} {ending}"
        + given(conflict.witness),
        subject=subject(conflict.first),
        related=both_sides(facts, conflict),
        path=path_to(facts, second, conflict.second_thread, conflict.witness, race.unparted)
        if race.skips_barrier
        else (),
        remedy=_remedy(facts, conflict, barrier),
        assumptions=[
            launch.assumption,
            on_data(conflict.witness),
            f"the kernel can run with {inputs or 'such inputs'}" * race.skips_barrier,
            SAMPLED * conflict.is_sampled,
            "the compiler reorders the accesses; the lanes themselves run in step"
            * (in_wave and first is not second and facts.target.family == "amdgpu"),
        ],
        details=witness_details(facts, conflict) | {"kind": kind},
    )


def _remedy(facts: KernelFacts, conflict: Conflict, barrier: str) -> str:
    first, second = conflict.first, conflict.second
    if first.event is second.event or (first.offset == second.offset and first.event.frame is second.event.frame):
        return "give each thread its own bytes, let only one of them store, or use an atomic"
    splits = [each for each in facts.phases.barriers if each.index < second.event.index and each.kind != "barrier"]
    if splits and (splits[-1].kind == "signal" or splits[-2:][0].index < first.event.index < splits[-1].index):
        return (
            "a split barrier orders only what comes before its signal with what comes after its wait: move the access"
        )
    earlier, later = facts.places.parting(first.event.instruction, second.event.instruction)
    where = f"before line {later.line} of `{later.function}`" if later.line != earlier.line else "between the two"
    remedy = f"put a {barrier} {where}, at a point that all threads reach"
    is_overwrite = first.event.writes and second.event.writes
    return remedy + "; if the bytes should not be shared, check the offsets and the tile arithmetic" * is_overwrite
