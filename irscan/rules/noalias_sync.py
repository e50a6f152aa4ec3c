from collections.abc import Iterator

from irscan.analysis.facts import KernelFacts
from irscan.analysis.noalias.exchanges import Exchanges
from irscan.analysis.noalias.promises import Run, global_runs
from irscan.analysis.sync.handoffs import Handoff, handoffs
from irscan.findings import Finding, Undecided
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import at, undecided
from irscan.rules.parameters import call_chain, exchange_places, parameter_of, sync_name

ID = "noalias-sync"
_EXPLANATION = """
    The promise of `__restrict__` covers other threads and other blocks in global memory just as in LDS (see
    `noalias-lds`). It is broken when data is handed over through the pointer while its function, often the kernel
    itself, runs: across a barrier, or behind a flag with fences or acquire and release atomics.

    ```cpp
    __global__ void chain(float* __restrict__ total, int* ready) {   // remove __restrict__
        while (atomicAdd(&ready[blockIdx.x - 1], 0) == 0) {}
        __threadfence();
        total[blockIdx.x] = total[blockIdx.x - 1] + 1;               // may be loaded before the loop
        __threadfence();
        atomicAdd(&ready[blockIdx.x], 1);
    }
    ```

    Inputs that nobody writes, outputs of which each thread touches its own element, and pointers that are only used
    by atomics are not reported.
"""


@rule(ID, "error", "Threads or blocks hand global memory over through a `__restrict__` parameter.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    if not facts.sites.synchronizes:
        return
    reported = set()
    for run in facts.get(global_runs):
        key = run.promise.symbol, run.promise.parameter, run.name
        if key not in reported and (verdict := next(_verdicts(facts, run), None)):
            reported.update([key] if isinstance(verdict, Finding) else [])
            yield verdict


def _verdicts(facts: KernelFacts, run: Run) -> Iterator[Finding | Undecided]:
    for handoff in facts.get(handoffs):
        if handoff.is_evident and _breaks(run, handoff):
            yield _handoff_finding(facts, run, handoff)
    exchange = Exchanges(facts, run, facts.written_buffers).find()
    if exchange is None:
        return
    conflict = exchange.conflict
    if conflict is None or conflict.is_sampled or conflict.witness.assumed:
        reason = exchange.doubt or "which threads meet depends on run-time values"
        yield undecided(facts, ID, reason, exchange.second.event.instruction)
        return
    parameter, buffer = parameter_of(facts, run), exchange.first.object.name
    yield parameter.finding(
        ID,
        "error",
        f"threads exchange global memory across a {sync_name(exchange.sync)} through `__restrict__` {parameter.text} "
        f"of `{parameter.function}`",
        related=(*call_chain(facts, run, buffer), *exchange_places(facts, exchange)),
        remedy=parameter.remedy,
        assumptions=[facts.launch.assumption] * (facts.launch.basis == "guessed"),
    )


def _breaks(run: Run, handoff: Handoff) -> bool:
    """Whether one side uses the parameter, and its flag is handled before the function returns."""
    return any(run.holds(side.flag) and side.data in run.accesses for side in (handoff.release, handoff.acquire))


def _handoff_finding(facts: KernelFacts, run: Run, handoff: Handoff) -> Finding:
    parameter, release, acquire = parameter_of(facts, run), handoff.release, handoff.acquire
    means = "a flag" if handoff.steering else "the cluster barrier"
    return parameter.finding(
        ID,
        "error",
        f"data is handed over behind {means} through `__restrict__` {parameter.text} of `{parameter.function}`",
        related=(
            *call_chain(facts, run, release.data.object.name),
            at(facts, release.data.event, "one thread writes the data here"),
            at(facts, release.flag, "and then signals here"),
            at(facts, acquire.flag, "another waits here"),
            at(facts, acquire.data.event, "and then reads; this load may be moved above the wait, or be reused"),
        ),
        remedy=parameter.remedy,
    )
