from collections.abc import Iterator

from irscan.analysis.control.paths import path_to
from irscan.analysis.facts import KernelFacts
from irscan.analysis.sync.delegation import Evidence, Straggler, stragglers
from irscan.analysis.sync.in_flight import Hazard, hazards
from irscan.analysis.sync.message_passing import MessagePass, message_passes
from irscan.core.findings import Finding, Undecided
from irscan.execution.events import Fence
from irscan.patterns.model import SCOPES
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import (
    array_name,
    at,
    both_sides,
    finding,
    given,
    on_data,
    subject,
    undecided,
    witness_details,
)
from irscan.symbolic.witness import NoWitness, find_thread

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

    Where one thread signals or waits for its whole block, a barrier must part that from the other waves' accesses.
    A fence does not wait for them.

    A flag is an atomic or volatile location whose value steers a branch, or a plain one that a loop with a fence polls.
    A counter whose value becomes an index, a
    running minimum or maximum, and a word that stays within one wave are no flags. Volatile data and data that is read
    by atomics need no fence here.

    On machine code it reports a cache invalidate or writeback that reaches one workgroup only, where global data
    crosses a cluster barrier or follows a device-scope flag.
"""
_IS_FLAG = "the atomic is a flag for this data"
_EVIDENCE = {
    Evidence.HAND_OVER: "",
    Evidence.ORDER_ONLY: _IS_FLAG,
    Evidence.FENCE_ONLY: "another kernel, or the host, waits for this signal while the kernel runs",
}
_WHO = {"workgroup": "another wave", "cluster": "another workgroup of the cluster", "agent": "another block"}


@rule(ID, "error", "A release or acquire is missing, or narrower than the threads that share the data.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    if facts.sites.has_barrier:
        at_barriers = facts.get(hazards)
        yield from (_at_barrier(facts, hazard) for hazard in at_barriers.found if hazard.is_scope_fault)
        yield from (undecided(facts, ID, reason, site) for site, reason in at_barriers.open_global.items())
    if facts.sites.synchronizes:
        for message_pass in facts.get(message_passes):
            yield from _at_flag(facts, message_pass)
        for each in stragglers(facts):
            yield _behind_signal(facts, each)


def _at_barrier(facts: KernelFacts, hazard: Hazard) -> Finding:
    conflict, fence = hazard.conflict, hazard.attempt if isinstance(hazard.attempt, Fence) else None
    name, side = conflict.first.object.name, "acquire" if hazard.cause == "narrow acquire" else "release"
    if fence and not fence.is_wide:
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
        assumptions=[on_data(conflict.witness)],
        details=witness_details(facts, conflict),
    )


def _at_flag(facts: KernelFacts, message_pass: MessagePass) -> Iterator[Finding | Undecided]:
    release, acquire, steering = message_pass.release, message_pass.acquire, message_pass.steering
    name, who = release.data.object.name, _WHO[message_pass.scope]
    for kind, side in (("release", release), ("acquire", acquire)):
        if side.width >= SCOPES.index(message_pass.scope):
            if side.fence and not side.is_always_fenced:
                yield undecided(facts, ID, "run-time values decide whether a fence is run", side.fence.instruction)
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
            assumptions=[_IS_FLAG] if not message_pass.is_evident or (steering and steering.is_relayed) else [],
        )


def _behind_signal(facts: KernelFacts, straggler: Straggler) -> Finding | Undecided:
    data, flag, launch = straggler.data, straggler.flag, facts.launch
    if isinstance(straggler.found, NoWitness):
        return undecided(facts, ID, straggler.found.value, flag.instruction)
    (other, delegate), witness = straggler.found
    one, another, name = launch.thread_name(delegate), launch.thread_name(other), data.object.name
    if data.event.index < flag.index:
        message = f"{one} signals for its block, but no barrier makes it wait until {another} has written {name}"
        remedy = "put a barrier after the stores and their fence, before the signal"
        kind, deed = "signal before", f"{another} writes the data here"
    else:
        message = f"{one} waits for its block, but no barrier keeps {another} from reading {name} before that is over"
        remedy = "put a barrier between the wait and the reads"
        kind, deed = "wait after", f"{another} reads the data here"
    assumptions = [on_data(witness), _EVIDENCE[straggler.evidence]]
    if other // launch.wave == delegate // launch.wave:
        assumptions.append(f"the code is also built for waves of 32 lanes; with {launch.wave} the two run in step")
    return finding(
        ID,
        "error",
        facts.places.of(flag.instruction),
        message + given(witness),
        subject=f"{kind} {subject(data)}",
        related=[at(facts, data.event, deed)],
        path=path_to(facts, flag, delegate, witness),
        remedy=remedy,
        assumptions=assumptions,
        details={"array": array_name(data), "threads": [other, delegate], "block_size": list(launch.shape)},
    )
