from irscan.analysis.control.paths import path_to
from irscan.analysis.facts import KernelFacts
from irscan.analysis.global_memory.races import global_races
from irscan.analysis.global_memory.search import GlobalRace
from irscan.analysis.races.inputs import replayable
from irscan.core.findings import SEVERITIES, Finding
from irscan.patterns.model import AXES
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import array_name, at, finding, given, subject, undecided, verb, witness_inputs

ID = "global-race"
_SUMMARY = "Threads touch the same global memory, one writes, and nothing orders them."
_EXPLANATION = """
    Two threads touch the same bytes of global memory, at least one writes, and nothing orders them. Within a block
    that takes a barrier. Between blocks no barrier helps: it takes a second kernel, another buffer, or a flag.

    ```cpp
    float* row = rows + blockIdx.x * 256;
    const float scale = 1 / row[0];
    row[threadIdx.x] *= scale;          // thread 0 changes row[0] while slower waves have yet to read it
    ```

    Only addresses that are equal for every stride, leading dimension and offset count, so this rule takes such values
    and scatters by data to keep threads apart. It takes different pointer arguments for different buffers. Accesses
    that cross, as a row and a column at run-time indices do, are undecided. So are stores through buffer resources.

    These are no races: threads that store the same value, atomic and volatile accesses among themselves, and a read
    that a compare-and-swap on the same address follows. Three idioms that race on purpose are undecided: a read before
    any other atomic on its address, a constant that is stored when the data has some property, and a value that all
    threads clamp to one limit.

    A race between blocks is a warning unless a launch in the host code shows that there can be several. Where blocks
    may wait for each other by a flag or a cluster barrier, it is undecided, and `fence-scope` judges the hand-over.
"""


@rule(ID, "error", _SUMMARY, _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    result = global_races(facts)
    # The accesses of one statement race for one reason.
    by_line: dict[object, Finding] = {}
    findings = [_finding(facts, race) for race in result.found]
    for found in sorted(findings, key=lambda each: SEVERITIES.index(each.severity)):
        where = found.location
        by_line.setdefault((where.file, where.line, where.function, found.subject), found)
    yield from by_line.values()
    yield from (undecided(facts, ID, reason, instruction) for instruction, reason in result.open.items())


def _finding(facts: KernelFacts, race: GlobalRace) -> Finding:
    first, second, launch = race.first.event, race.second.event, facts.launch
    kind = "write-after-read" if not first.writes else "write-write" if second.writes else "read-after-write"
    ours, theirs = (
        launch.thread_name(thread) + (f" of block {block}" if race.axis is not None else "")
        for thread, block in zip((race.first_thread, race.second_thread), race.blocks, strict=True)
    )
    if race.axis is not None:
        ending = f"; nothing orders the blocks along {AXES[race.axis]}"
    else:
        ending = " with another value" if first is second else " with no barrier between"
    return finding(
        ID,
        "error",
        facts.places.of_pair(first.instruction, second.instruction),
        f"{kind} race: {ours} {verb(first)} an element of {race.first.object.name}, and {theirs} {verb(second)} it"
        + ending
        + given(race.witness)
        + ("; later iterations reach the other waves" if race.spreads else ""),
        subject=subject(race.first),
        related=(
            at(facts, first, f"{ours} {verb(first)} it here"),
            at(facts, second, f"{theirs} {verb(second)} it here"),
        ),
        path=path_to(facts, second, race.second_thread, race.witness, race.unparted) if race.axis is None else (),
        remedy=_remedy(race),
        assumptions=[*race.assumptions, _assumption(facts, race)],
        details={
            "array": array_name(race.first),
            "kind": kind,
            "threads": [race.first_thread, race.second_thread],
            "block_size": list(launch.shape),
            "inputs": witness_inputs(race.witness),
        }
        | _replay_details(facts, race),
    )


def _replay_details(facts: KernelFacts, race: GlobalRace) -> dict[str, object]:
    if race.shown:
        return {"witness": replayable(facts, race.shown)}
    return {"blocks": [[block if axis == race.axis else 0 for axis in range(3)] for block in race.blocks]}


def _assumption(facts: KernelFacts, race: GlobalRace) -> str:
    launch = facts.launch
    if race.axis is not None:
        return "" if launch.grid else f"the grid has more than one block along {AXES[race.axis]}"
    is_in_wave = race.first_thread // launch.wave == race.second_thread // launch.wave and not race.spreads
    if is_in_wave and race.first.event is not race.second.event and facts.target.family == "amdgpu":
        return "the compiler reorders the accesses; the lanes themselves run in step"
    return ""


def _remedy(race: GlobalRace) -> str:
    if race.first.event is race.second.event:
        return "give each thread its own element, let only one of them store, or use an atomic"
    if race.axis is not None:
        return "write to another buffer, or move one of the accesses to a kernel of its own"
    return "put a barrier between the two, at a point that all threads reach"
