from irscan.analysis.control.paths import path_to
from irscan.analysis.facts import KernelFacts
from irscan.analysis.sync.counters import counters_of
from irscan.analysis.sync.in_flight import Hazard, hazards
from irscan.core.findings import Finding
from irscan.execution.events import Drain, MemoryEvent
from irscan.patterns.model import GROUPED_COUNTERS
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import at, both_sides, finding, given, on_data, subject, undecided, witness_details

ID = "barrier-unfenced"
_EXPLANATION = """
    An AMDGPU barrier orders execution only. Unless a release fence or a wait on the right counter comes first, a store
    can still be in flight when another wave reads its bytes. `__syncthreads` has the fences; the raw builtins and
    assembly do not.

    | Access | Completed by |
    |---|---|
    | LDS store or load | a workgroup release fence, `lgkmcnt` or `dscnt` |
    | a store or direct load in AMDGCN assembly | only a wait; the compiler's fence does not see it |
    | direct-to-LDS load | `vmcnt`; from clang 22 on, also the fence |
    | async or tensor copy, `cp.async`, the reads of `wgmma` | its own counter, group or mbarrier, and never a fence |

    ```cpp
    __builtin_amdgcn_global_load_lds(source, tile, 4, 0, 0);
    __builtin_amdgcn_s_waitcnt(0xc07f);     // lgkmcnt(0), but this load counts on vmcnt
    __builtin_amdgcn_s_barrier();
    ```

    A count that leaves a needed load in flight is reported, as are reads still outstanding before an async copy
    overwrites their bytes. The wait and barrier builtins with no fence or compiler barrier around them are a warning,
    because the optimizer may move LDS stores past them. A count that is not a constant, and a wait that per-thread data
    may skip, leave the access undecided.

    On machine code the rule counts the waits that are really there, so it also finds one that the code generator lost.
    It is an error when the lanes' addresses show another wave using the bytes before the store or copy is complete;
    double buffering is not reported.
"""
_USE_A_FENCE = "use `__syncthreads`, or put a workgroup release fence before the barrier"
_COUNTERS = {
    "lds": "the LDS counter (lgkmcnt or dscnt)",
    "vm": "vmcnt",
    "async": "asynccnt",
    "tensor": "tensorcnt",
    "stores": "vscnt or storecnt",
    "groups": "the copy's group",
    "bulk": "the bulk copy's group",
    "matrix": "the group of the `wgmma`",
    "mbarrier": "the copy's mbarrier",
}


@rule(ID, "error", "LDS is handed over across a barrier with nothing that completes the access.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    if not facts.sites.uses_lds:
        return
    result = facts.get(hazards)
    yield from (_finding(facts, hazard) for hazard in result.found if not hazard.is_scope_fault)
    yield from (undecided(facts, ID, reason, instruction) for instruction, reason in result.open.items())
    for store, load, barrier in result.unaimed:
        yield finding(
            ID,
            "error",
            facts.places.of(barrier.instruction),
            f"a store to {store.object.name} may still be in flight at this barrier",
            subject=subject(store),
            related=(at(facts, store.event, "written here"), at(facts, load.event, "and read here")),
            remedy=_USE_A_FENCE,
            assumptions=["the data makes one wave read what another wrote"],
        )
    for copy, read in result.never_awaited:
        yield finding(
            ID,
            "error",
            facts.places.of(copy.instruction),
            "nothing waits for this copy into LDS",
            subject="copy",
            related=(at(facts, read, "LDS is read here"),),
            remedy=f"wait on {_COUNTERS[copy.counter]} before the barrier",
            assumptions=["the read is of bytes that the copy fills"],
        )


def _operation(event: MemoryEvent) -> str:
    if not event.writes:
        return "a read of"
    return "a copy into" if event.counter else "a store to"


def _finding(facts: KernelFacts, hazard: Hazard) -> Finding:
    conflict, attempt = hazard.conflict, hazard.attempt
    first, name = conflict.first.event, conflict.first.object.name
    counter = first.counter or "lds"
    what = f"{_operation(first)} {name}"
    remedy, assumption = f"wait on {_COUNTERS[counter]} before the barrier", ""
    if hazard.cause == "movable":
        message = f"no fence or compiler barrier holds {what} on its side of this barrier"
        remedy = 'put a workgroup release fence, or `asm volatile("" ::: "memory")`, before the wait'
        assumption = "the optimizer moves the store past the wait and barrier builtins, which it is free to do"
    elif hazard.cause == "late fence":
        message = f"the release fence may not wait for {what} before this barrier"
        assumption = "the back end is that of clang 19 or older, which waits only after the barrier"
    elif hazard.cause == "unseen":
        message = f"the release fence does not wait for {what} that is written in assembly"
        assumption = "the compiler has no reason of its own to wait on that counter there"
    else:
        message = f"{what} may still be in flight {'at this barrier' if hazard.barrier else 'when its bytes are used'}"
        remedy = _USE_A_FENCE if counter == "lds" else remedy
        assumption = "" if first.writes or first.counter else "the value that is read is not used before the barrier"
    related = both_sides(facts, conflict)
    if attempt and hazard.cause == "in flight":
        if not isinstance(attempt, Drain):
            reason = "this fence does not cover the access"
        elif attempt.counter not in counters_of(counter):
            reason = "this wait is on another counter"
        elif attempt.leave:
            reason = f"this wait leaves {attempt.leave} in flight"
            remedy = "lower the count, so that the wait leaves only later operations in flight"
        elif attempt.counter in GROUPED_COUNTERS:
            reason = "this wait covers only what was committed before it, in the waves that run it"
        else:
            reason = "this wait does not run on every path, or in every wave"
        related = (*related, at(facts, attempt, reason))
    return finding(
        ID,
        "error",
        facts.places.of((hazard.barrier or first).instruction),
        message + given(conflict.witness),
        subject=subject(conflict.first),
        related=related,
        path=path_to(facts, conflict.second.event, conflict.second_thread, conflict.witness, first.guard),
        remedy=remedy,
        assumptions=[assumption, on_data(conflict.witness)],
        details=witness_details(facts, conflict),
    )
