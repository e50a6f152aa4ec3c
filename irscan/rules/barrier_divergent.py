from irscan.analysis.control.paths import path_to, tests_in
from irscan.analysis.facts import KernelFacts
from irscan.core.findings import Finding, Undecided
from irscan.execution.events import Barrier, Branch, Call, Event, Fence, MemoryEvent
from irscan.ir.model import Instruction
from irscan.patterns.vocabulary import VALUE_EFFECTS
from irscan.program.sites import pointer_operands
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import at, finding, given, undecided
from irscan.symbolic.arithmetic import lowest
from irscan.symbolic.nodes import BEYOND, CROSS, DATA, VARYING, Term
from irscan.symbolic.witness import NoWitness, Witness, find_witness, worse

ID = "barrier-divergent"
_MAX_ATTEMPTS = 3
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

    Threads that return before the barrier are a warning: HIP and CUDA leave that undefined, but the hardware stops
    waiting for a wave that has ended, so it does not hang. Waves that take different roles and pass the same number of
    raw barriers are not reported.
"""


@rule(ID, "error", "A barrier that only some threads of the workgroup reach.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    if not facts.sites.has_barrier or (facts.launch.threads <= facts.launch.wave and facts.target.family == "amdgpu"):
        return
    verdicts: dict[Instruction, Finding | Undecided] = {}
    attempts: dict[Instruction, int] = {}
    for barrier in facts.phases.barriers:
        instruction = barrier.instruction
        if not barrier.guard.flags & VARYING or isinstance(verdicts.get(instruction), Finding):
            continue
        attempts[instruction] = attempts.get(instruction, 0) + 1
        found = _split(facts, barrier) if attempts[instruction] <= _MAX_ATTEMPTS else NoWitness.NOT_FOUND
        if found is NoWitness.IMPOSSIBLE:
            continue
        if isinstance(found, NoWitness):
            verdicts[instruction] = undecided(facts, ID, found.value, instruction)
        elif verdict := _judge(facts, barrier, *found):
            verdicts[instruction] = verdict
    # Every barrier after an early return diverges for the same reason; the first stands for them all.
    causes = set()
    for verdict in verdicts.values():
        cause = (verdict.subject, verdict.path[-1:]) if isinstance(verdict, Finding) else verdict
        if cause not in causes:
            causes.add(cause)
            yield verdict


def _split(facts: KernelFacts, barrier: Barrier) -> tuple[int, int, Witness] | NoWitness:
    """A thread that arrives and one that does not, from different waves if possible."""
    guards, guard, wave = facts.guards, barrier.guard, facts.launch.wave
    absent = guards.without(guards.someone(guard), guard)
    failure, best = NoWitness.IMPOSSIBLE, None
    arriving, missing = guard.must or guard.may, absent.must or absent.may
    if not missing:
        return failure
    ends = [(lowest(arriving), missing.bit_length() - 1), (arriving.bit_length() - 1, lowest(missing))]
    for arrives, skips in sorted(dict.fromkeys(ends), key=lambda pair: pair[0] // wave == pair[1] // wave):
        found = find_witness(guards, [(guard, arrives), (absent, skips)])
        if not isinstance(found, Witness):
            failure = worse(failure, found)
        elif not found.assumed:
            return arrives, skips, found
        else:
            best = best or (arrives, skips, found)
    return best or (NoWitness.BEYOND if failure is NoWitness.IMPOSSIBLE and guard.flags & BEYOND else failure)


def _judge(
    facts: KernelFacts, barrier: Barrier, arrives: int, skips: int, witness: Witness
) -> Finding | Undecided | None:
    launch, events = facts.launch, facts.trace.events
    differing = [
        test for (test, thread), outcome in witness.assumed.items() if thread == skips and test.flags & VARYING
    ]
    differing = [test for test in differing if witness.assumed.get((test, arrives)) != witness.assumed[test, skips]]
    unmodelled = {test for test in differing if test.flags & CROSS}
    if unmodelled and (arrives // launch.wave == skips // launch.wave or _may_be_shared(facts, barrier, unmodelled)):
        return undecided(facts, ID, "threads may or may not agree on a branch", barrier.instruction)
    passed = {facts.phases.passed(len(events), thread, witness) for thread in (arrives, skips)}
    is_matched = len(passed) == 1
    if is_matched and arrives // launch.wave != skips // launch.wave and _is_raw(events, barrier):
        return None
    later = _next_deed(facts, barrier, skips, witness)
    who = f"{launch.thread_name(arrives)} reaches this barrier, but {launch.thread_name(skips)}"
    if is_matched:
        kind, message = "other barrier", f"{who} waits at another one"
        assumption = "the compiler treats the two as different barriers; the hardware only counts arrivals"
    elif later is None:
        kind, message = "early return", f"{who} ends without it"
        assumption = "the language's rule matters here; the hardware does not hang, as it stops waiting for ended waves"
    else:
        kind, message, assumption = "skipped", f"{who} goes on without it", ""
    return finding(
        ID,
        "error",
        facts.places.of(barrier.instruction),
        message + given(witness),
        subject=kind,
        related=(at(facts, later, f"{launch.thread_name(skips)} continues here"),) if later else (),
        path=path_to(facts, barrier, skips, witness),
        remedy="move the barrier out of the condition, and guard only the work",
        assumptions=[
            assumption,
            launch.assumption,
            "the data differs between the threads" * any(test.flags & DATA for test in differing),
            f"the kernel can run with {witness.describe()}"
            * (not barrier.guard.is_known and _needs_inputs(facts, barrier, witness)),
        ],
        details={"threads": [arrives, skips], "block_size": list(launch.shape)},
    )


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


def _next_deed(facts: KernelFacts, barrier: Barrier, thread: int, witness: Witness) -> Event | None:
    """The first access or barrier of `thread` after the one that it skips."""
    model = witness.model(facts.launch.threads, thread)
    for event in facts.trace.events[barrier.index + 1 :]:
        is_deed = isinstance(event, MemoryEvent | Barrier) or (isinstance(event, Call) and event.writes_global)
        if is_deed and witness.holds(event.guard, thread, model):
            return event
    return None
