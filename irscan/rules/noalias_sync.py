from collections.abc import Iterator

from irscan.analysis.facts import KernelFacts
from irscan.analysis.noalias.exchanges import Exchanges
from irscan.analysis.noalias.runs import Run, global_runs
from irscan.analysis.sync.message_passing import message_passes
from irscan.core.findings import Finding, Undecided
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.describe import SAMPLED, undecided
from irscan.rules.parameters import call_chain, exchange_places, message_pass_findings, parameter_of, sync_name

ID = "noalias-sync"
_TRAITS = Traits(needs_front_end_ir=True)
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


@rule(
    ID, "error", "Threads or blocks hand global memory over through a `__restrict__` parameter.", _EXPLANATION, _TRAITS
)
def check(facts: KernelFacts) -> Verdicts:
    if not facts.sites.synchronizes or (facts.only_atomics_share_buffers and not facts.get(message_passes)):
        return
    reported = set()
    for run in facts.get(global_runs):
        key = run.noalias_call.symbol, run.noalias_call.parameter, run.name
        if key not in reported and (verdict := next(_verdicts(facts, run), None)):
            if isinstance(verdict, Finding):
                reported.add(key)
            yield verdict


def _verdicts(facts: KernelFacts, run: Run) -> Iterator[Finding | Undecided]:
    yield from message_pass_findings(facts, ID, run)
    exchange = Exchanges(facts, run, facts.written_buffers).find()
    if exchange is None:
        return
    conflict = exchange.conflict
    if conflict is None or conflict.witness.assumed or (conflict.is_sampled and not exchange.first.event.writes):
        reason = exchange.doubt or "which threads meet depends on run-time values"
        yield undecided(facts, ID, reason, exchange.second.event.instruction)
        return
    parameter, buffer = parameter_of(facts, run), exchange.first.object.name
    lead = f"threads exchange global memory across a {sync_name(exchange.sync)} through `__restrict__` "
    yield parameter.finding(
        ID,
        "error",
        (lead, parameter.mention, f" of `{parameter.function}`"),
        related=(*call_chain(facts, run, buffer), *exchange_places(facts, exchange)),
        remedy=parameter.removal,
        assumptions=[SAMPLED] if conflict.is_sampled else [],
    )
