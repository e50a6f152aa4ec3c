from collections.abc import Iterator

from irscan.analysis.control.paths import path_to
from irscan.analysis.facts import KernelFacts
from irscan.analysis.sync.in_flight import Hazard, hazards, is_wide
from irscan.analysis.sync.message_passing import MessagePass, message_passes
from irscan.core.findings import Finding
from irscan.execution.events import Fence
from irscan.patterns.model import SCOPES
from irscan.rules.barrier_unfenced import is_scope_fault
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import at, both_sides, finding, on_data, subject, witness_details
from irscan.symbolic.witness import find_thread

ID = "fence-scope"
_EXPLANATION = """
    A fence orders memory only among the threads within its scope. Data that crosses a workgroup barrier needs
    `workgroup` scope, a cluster barrier `cluster`, and a flag in global memory `agent`, on both sides: a release before
    the signal and an acquire after the wait. An atomic with that ordering and scope does as well as a fence.

    ```cpp
    partial[blockIdx.x] = sum;
    __threadfence();
    if (atomicAdd(ticket, 1) != blocks - 1) return;
    __threadfence_block();                          // must be __threadfence(): the data comes from other blocks
    for (int b = 0; b < blocks; ++b) total += partial[b];
    ```

    A flag is an atomic or volatile location whose value steers a branch. A counter whose value becomes an index, a
    running minimum or maximum, and a word that stays within one wave are no flags. Volatile data and data that is read
    by atomics are not reported.
"""
_WHO = {"workgroup": "another wave", "cluster": "another workgroup of the cluster", "agent": "another block"}


@rule(ID, "error", "A release or acquire is missing, or narrower than the threads that share the data.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    if facts.sites.has_barrier:
        yield from (_at_barrier(facts, hazard) for hazard in facts.get(hazards).found if is_scope_fault(hazard))
    if facts.sites.has_barrier or facts.sites.has_atomics:
        for message_pass in facts.get(message_passes):
            yield from _at_flag(facts, message_pass)


def _at_barrier(facts: KernelFacts, hazard: Hazard) -> Finding:
    conflict, fence = hazard.conflict, hazard.attempt if isinstance(hazard.attempt, Fence) else None
    name, side = conflict.first.object.name, "acquire" if hazard.cause == "narrow acquire" else "release"
    if fence and not is_wide(fence):
        message = f"this {side} fence has {fence.scope} scope, but {name} goes to another wave"
    else:
        message = f"no release fence on global memory comes before this barrier, but {name} goes to another wave"
    return finding(
        ID,
        "error",
        facts.places.of((fence or hazard.barrier or conflict.first.event).instruction),
        message,
        subject=subject(conflict.first),
        related=both_sides(facts, conflict),
        path=path_to(facts, conflict.second.event, conflict.second_thread, conflict.witness),
        remedy="use fences of workgroup scope that cover this memory, as `__syncthreads` does",
        assumptions=[facts.launch.assumption, on_data(conflict.witness)],
        details=witness_details(facts, conflict),
    )


def _at_flag(facts: KernelFacts, message_pass: MessagePass) -> Iterator[Finding]:
    release, acquire, steering = message_pass.release, message_pass.acquire, message_pass.steering
    name, who = release.data.object.name, _WHO[message_pass.scope]
    for kind, side in (("release", release), ("acquire", acquire)):
        if side.width >= SCOPES.index(message_pass.scope):
            continue
        movement = f"{name} goes to {who}" if side is release else f"{name} comes from {who}"
        if side.fence:
            message = f"this {kind} has {side.fence.scope} scope, but {movement}"
        else:
            message = f"no {kind} comes {'before' if side is release else 'after'} this, but {movement}"
        found = find_thread(facts.guards, acquire.data.guard)
        yield finding(
            ID,
            "error",
            facts.places.of((side.fence or side.flag).instruction),
            message,
            subject=f"{kind} of {subject(release.data)}",
            related=(
                at(facts, release.data.event, "the data is written here"),
                at(facts, release.flag, "announced here"),
                at(facts, acquire.flag, "awaited here"),
                at(facts, acquire.data.event, "and read here"),
            ),
            path=path_to(facts, acquire.data.event, *found) if isinstance(found, tuple) else (),
            remedy=f"put a fence of {message_pass.scope} scope, with {kind} ordering, between the data and the signal",
            assumptions=[
                "the atomic is a flag for this data"
                * (not message_pass.is_evident or bool(steering and steering.is_relayed))
            ],
        )
