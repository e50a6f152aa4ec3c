from collections.abc import Iterator

from irscan.analysis.control.paths import path_to
from irscan.analysis.facts import KernelFacts
from irscan.analysis.sync.protocol import Imbalance, imbalances, lone_arrival, open_questions
from irscan.analysis.sync.refuter import Refuter
from irscan.core.findings import Finding, Undecided
from irscan.execution.events import CLUSTER, Barrier
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import at, barrier_name, finding, given, on_data, reached, undecided
from irscan.symbolic.arithmetic import lowest
from irscan.symbolic.nodes import VARYING
from irscan.symbolic.witness import NoWitness, Witness, find_witness

ID = "barrier-unbalanced"
_EXPLANATION = """
    A split barrier has a signal and a wait, and on every path they must alternate. A wait with no signal hangs. A
    signal whose wait is skipped, or a second signal before the wait, lets a later phase end early. Each barrier id is
    followed by itself, across calls and loops: workgroup, cluster, named, and NVPTX's arrive and wait.

    ```cpp
    __builtin_amdgcn_s_barrier_signal(-1);
    for (int k = 0; k < tiles; ++k) {           // with tiles == 0 nothing waits
        __builtin_amdgcn_s_barrier_wait(-1);
        if (k + 1 < tiles) __builtin_amdgcn_s_barrier_signal(-1);
    }
    ```

    Branches on the same condition go together, so the static counts may differ. The cluster barrier counts one
    arrival per workgroup: one wave signals and all may wait, and a signal by several waves is a fault. A cluster
    barrier that only some workgroups of the cluster reach is a warning. The arrivals at an mbarrier are not counted,
    and leave the kernel undecided.

    On machine code each wave is followed through long branches and local subroutines, with SCC, scalar ranges and the
    wave's id, so that branches on one condition go together.
"""
_WORDS = {
    "unawaited": ("this signal on {} is never waited for", "wait on every path that leads from the signal to the end"),
    "unsignalled": ("this wait on {} has no signal, and hangs", "signal on every path that leads to the wait"),
    "signalled twice": ("{} is signalled again before this signal is waited for", "wait before signalling again"),
}


@rule(ID, "error", "On some path a barrier's signal lacks its wait, or a wait its signal.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    if not facts.sites.has_barrier and not facts.sites.has_unknown_call:
        return
    refuter, reported = Refuter(facts), set()
    for fault in imbalances(facts):
        key = fault.kind, fault.barrier.instruction
        if fault.kind == "outlasts rounds":
            if not refuter.is_impossible(fault.when):
                yield undecided(facts, ID, NoWitness.BEYOND.value, fault.barrier.instruction)
        elif fault.when.may and key not in reported:
            found = reached(facts, ID, fault.when, fault.barrier)
            if isinstance(found, tuple):
                reported.add(key)
                yield _finding(facts, fault, *found)
            elif found and not refuter.is_impossible(fault.when):
                yield found
    yield from _check_elections(facts)
    faulty = {instruction for _, instruction in reported}
    for event, reason in open_questions(facts):
        if event.instruction not in faulty:
            yield undecided(facts, ID, reason, event.instruction)
    if not reported and (lone := lone_arrival(facts)):
        signal, axis, rank = lone
        yield finding(
            ID,
            "error",
            facts.places.of(signal.instruction),
            f"of workgroups 0 and {rank} along {axis} in a cluster, only one arrives at the cluster barrier here",
            subject="not reached by every workgroup",
            remedy="let every workgroup of the cluster pass the barrier, and guard only the work",
            assumptions=["the barrier keeps waiting for a workgroup that has ended, which is not documented"],
        )


def _finding(facts: KernelFacts, fault: Imbalance, thread: int, witness: Witness) -> Finding:
    message, remedy = _WORDS[fault.kind]
    ending = "the kernel ends here" if fault.kind == "unawaited" else "signalled again here"
    return finding(
        ID,
        "error",
        facts.places.of(fault.barrier.instruction),
        message.format(barrier_name(fault.barrier)) + given(witness),
        subject=fault.kind,
        related=() if fault.end is fault.barrier else (at(facts, fault.end, ending),),
        path=path_to(facts, fault.end, thread, witness, fault.when),
        remedy=remedy,
        assumptions=[on_data(witness)],
    )


def _check_elections(facts: KernelFacts) -> Iterator[Finding | Undecided]:
    judged = set()
    for signal in facts.phases.all_barriers:
        is_chosen_by_code = signal.id == CLUSTER and signal.kind == "signal" and not signal.is_elected
        if is_chosen_by_code and signal.instruction not in judged and (verdict := _check_election(facts, signal)):
            judged.add(signal.instruction)
            yield verdict


def _check_election(facts: KernelFacts, signal: Barrier) -> Finding | Undecided | None:
    first, wave = lowest(signal.guard.may), facts.launch.wave
    others = signal.guard.may >> (first // wave + 1) * wave << (first // wave + 1) * wave
    if not others:
        return None
    witness = find_witness(facts.guards, [(signal.guard, first), (signal.guard, lowest(others))])
    if not isinstance(witness, Witness) or any(test.flags & VARYING for test, _ in witness.assumed):
        return undecided(facts, ID, "run-time values decide which wave signals", signal.instruction)
    return finding(
        ID,
        "error",
        facts.places.of(signal.instruction),
        f"waves {first // wave} and {lowest(others) // wave} both signal the cluster barrier, which counts one "
        f"arrival per workgroup{given(witness)}",
        subject="signalled by several waves",
        path=path_to(facts, signal, lowest(others), witness),
        remedy="let one wave signal, after a workgroup barrier, and all of them wait",
        details={"threads": [first, lowest(others)]},
    )
