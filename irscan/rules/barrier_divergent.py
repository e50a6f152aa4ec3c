from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from irscan.analysis.control.paths import path_to, tests_in
from irscan.analysis.facts import KernelFacts
from irscan.analysis.sync.divergence import Divergence, OwedData, Split
from irscan.core.findings import SEVERITIES, Finding, Related, Undecided
from irscan.execution.events import Barrier, Branch, Call, Event, Fence
from irscan.ir.model import Instruction
from irscan.patterns.vocabulary import VALUE_EFFECTS
from irscan.program.sites import pointer_operands
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import at, finding, given, undecided, where_threads_part, witness_inputs
from irscan.symbolic.nodes import CROSS, DATA, VARYING, Guard, Term
from irscan.symbolic.witness import NoWitness, Witness

ID = "barrier-divergent"
# Runs of one barrier that are searched. Where the first ones cannot diverge, later ones are left undecided.
_MAX_ATTEMPTS = 6
# Different conditions under which the barriers of one kernel are searched; each costs a few milliseconds.
_MAX_GUARDS = 48
_EXPLANATION = """
    Only some threads of the workgroup reach a barrier. The others run ahead, or pair up with a later barrier, so the
    data that the barrier should hand over is not ready. A condition that is the same within each wave, such as the
    wave's number, is still not the same across the workgroup.

    ```cpp
    for (int i = threadIdx.x; i < 600; i += 256) {   // threads 88 and up run one iteration fewer
        sum += in[i];
        __syncthreads();
    }
    ```

    HIP and CUDA leave a return before a barrier undefined, but the hardware stops waiting for threads that have ended.
    So it is a warning if the others read what the leavers have just written, or should have, and otherwise a note.
    Waves that take different roles and pass the same number of raw barriers are not reported.
"""


@rule(ID, "error", "A barrier that only some threads of the workgroup reach.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    if not facts.sites.has_barrier or (facts.launch.threads <= facts.launch.wave and facts.target.family == "amdgpu"):
        return
    for event in facts.trace.events:
        # It may hold a barrier of its own.
        if isinstance(event, Call) and event.is_unknown and event.guard.flags & VARYING:
            yield undecided(facts, ID, event.doubt, event.instruction)
    verdicts: list[Finding | Undecided] = []
    attempts, settled, judged_guards = Counter[Instruction](), set[Instruction](), set[Guard]()
    for barrier in facts.phases.barriers:
        instruction = barrier.instruction
        # The same threads reach every barrier after an early return.
        if not barrier.guard.flags & VARYING or instruction in settled or barrier.guard in judged_guards:
            continue
        judged_guards.add(barrier.guard)
        attempts[instruction] += 1
        is_affordable = attempts[instruction] <= _MAX_ATTEMPTS and len(judged_guards) <= facts.scaled(_MAX_GUARDS)
        found = facts.get(Divergence).split(barrier) if is_affordable else NoWitness.NOT_FOUND
        if isinstance(found, Split):
            judged = list(_judge(facts, found))
            verdicts += judged
            if any(isinstance(each, Finding) and each.severity != "note" for each in judged):
                settled.add(instruction)
        elif found is not NoWitness.IMPOSSIBLE:
            verdicts.append(undecided(facts, ID, found.value, instruction))
    yield from _one_for_each_cause(verdicts)


def _one_for_each_cause(verdicts: list[Finding | Undecided]) -> Iterator[Finding | Undecided]:
    """Every barrier after an early return diverges for the same reason; the first of the most severe stands for all."""
    findings = [each for each in verdicts if isinstance(each, Finding)]
    causes: dict[object, Finding] = {}
    for each in sorted(findings, key=lambda each: SEVERITIES.index(each.severity)):
        causes.setdefault((each.subject, each.path[-1:]), each)
    yield from causes.values()
    reported = {each.access or each.location for each in findings if each.severity != "note"}
    yield from (each for each in verdicts if isinstance(each, Undecided) and each.location not in reported)


def _judge(facts: KernelFacts, split: Split) -> Iterator[Finding | Undecided]:
    barrier, launch, events = split.barrier, facts.launch, facts.trace.events
    unmodelled = {test for test in _differing_tests(split) if test.flags & CROSS}
    is_in_wave = split.arrives // launch.wave == split.skips // launch.wave
    if unmodelled and (is_in_wave or _may_be_shared(facts, barrier, unmodelled)):
        yield undecided(facts, ID, "threads may or may not agree on a branch", barrier.instruction)
    elif len({facts.phases.passed(len(events), each, split.witness) for each in (split.arrives, split.skips)}) == 1:
        if other := _differently_numbered(facts, split):
            related = [at(facts, other, f"{launch.thread_name(split.skips)} waits here")]
            outcome = f"waits at barrier {other.number} instead of {barrier.number}, so both wait for ever"
            yield _finding(facts, split, "other barrier", outcome, related=related)
        elif is_in_wave or not _is_raw(events, barrier):
            assumption = "the compiler treats the two as different barriers; the hardware only counts arrivals"
            yield _finding(facts, split, "other barrier", "waits at another one", assumption=assumption)
    elif isinstance(onward := facts.get(Divergence).going_on(split), tuple):
        split, deed = onward
        related = [at(facts, deed, f"{launch.thread_name(split.skips)} continues here")]
        yield _finding(facts, split, "skipped", "goes on without it", related=related)
    else:
        if onward is not NoWitness.IMPOSSIBLE:
            yield undecided(facts, ID, "a thread that skips a barrier may or may not go on", barrier.instruction)
        yield from _early_exit(facts, split)


def _differently_numbered(facts: KernelFacts, split: Split) -> Barrier | None:
    """The barrier that the absent thread waits at in its place, if the hardware counts that one's arrivals apart."""
    witness, barrier = split.witness, split.barrier
    model = witness.model(facts.launch.threads, split.skips)
    passed = [each for each in facts.phases.ends if witness.holds(each.guard, split.skips, model)]
    position = facts.phases.passed(barrier.index, split.arrives, witness)
    return passed[position] if position < len(passed) and passed[position].number != barrier.number else None


def _early_exit(facts: KernelFacts, split: Split) -> Iterator[Finding | Undecided]:
    """Every target stops waiting for threads that have ended, so what matters is the data that these owe."""
    owed = facts.get(Divergence).owed_data(split)
    if isinstance(owed, OwedData):
        leaver, reader = (facts.launch.thread_name(each) for each in (owed.split.skips, owed.split.arrives))
        name = owed.write.object.name
        related = [
            at(facts, owed.write.event, f"{leaver} {'writes' if owed.is_written else 'would write'} {name} here"),
            at(facts, owed.read.event, f"{reader} reads that here"),
        ]
        assumption = "the data that is read matters; the hardware does not hang, as it stops waiting for ended waves"
        outcome = f"ends without it, and its part of {name} is read"
        yield _finding(facts, owed.split, "early return", outcome, related=related, assumption=assumption)
        return
    if owed is not NoWitness.IMPOSSIBLE:
        yield undecided(facts, ID, "data of threads that end early may or may not be read", split.barrier.instruction)
    yield replace(_finding(facts, split, "early return", "ends without it"), severity="note", assumptions=())


def _finding(
    facts: KernelFacts, split: Split, kind: str, outcome: str, *, related: Sequence[Related] = (), assumption: str = ""
) -> Finding:
    barrier, witness, launch = split.barrier, split.witness, facts.launch
    arrives, skips = launch.thread_name(split.arrives), launch.thread_name(split.skips)
    assumptions = [assumption]
    if any(test.flags & DATA for test in _differing_tests(split)):
        assumptions.append("the data differs between the threads")
    if not barrier.guard.is_known and _needs_inputs(facts, barrier, witness):
        assumptions.append(f"the kernel can run with {witness.describe()}")
    return finding(
        ID,
        "error",
        where_threads_part(facts, barrier, (split.arrives, split.skips), witness),
        f"{arrives} reaches this barrier, but {skips} {outcome}{given(witness)}",
        subject=kind,
        related=related,
        path=path_to(facts, barrier, split.skips, witness),
        remedy="move the barrier out of the condition, and guard only the work",
        assumptions=assumptions,
        details={
            "threads": [split.arrives, split.skips],
            "block_size": list(launch.shape),
            "inputs": witness_inputs(witness),
            "complete": not witness.assumed,
        },
    )


def _differing_tests(split: Split) -> list[Term]:
    """The tests on data whose outcome the witness assumes to differ between the two threads."""
    assumed = split.witness.assumed
    return [
        test
        for (test, thread), outcome in assumed.items()
        if thread == split.skips and test.flags & VARYING and assumed.get((test, split.arrives)) != outcome
    ]


def _may_be_shared(facts: KernelFacts, barrier: Barrier, tests: set[Term]) -> bool:
    """Whether waves may agree on these tests. A ballot or shuffle stays within its wave; only memory can join them."""
    branches = (event for event in facts.trace.events[: barrier.index] if isinstance(event, Branch))
    pending = [
        each.instruction for each in branches if tests & tests_in(facts.guards.simplify(each.edges[0][1], each.guard))
    ]
    seen = set(pending)
    while pending:
        instruction = pending.pop()
        if pointer_operands(instruction) and facts.sites.spaces(instruction) != {"global"}:
            return True
        if instruction.opcode == "call" and not all(
            each.name in VALUE_EFFECTS for each in facts.sites.effects(instruction)
        ):
            return True
        sources = {operand for operand in instruction.operands if isinstance(operand, Instruction)} - seen
        seen |= sources
        pending += sources
    return not seen


def _needs_inputs(facts: KernelFacts, barrier: Barrier, witness: Witness) -> bool:
    """Whether other inputs might bring every thread there, as a size that is a multiple of the block does."""
    return bool(witness.describe()) and barrier.guard.may == facts.guards.everyone


def _is_raw(events: list[Event], barrier: Barrier) -> bool:
    return not any(isinstance(event, Fence) for event in events[max(barrier.index - 2, 0) : barrier.index + 2])
