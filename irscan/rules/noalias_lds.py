from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import RUN_TIME_ADDRESS
from irscan.analysis.noalias.availability import Availability
from irscan.analysis.noalias.exchanges import Exchange, Exchanges
from irscan.analysis.noalias.parameters import LdsParameter, lds_parameters
from irscan.analysis.noalias.runs import Run
from irscan.core.findings import Finding, Related
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.describe import undecided, witness_details
from irscan.rules.parameters import call_chain, exchange_places, message_pass_findings, parameter_of, sync_name

ID = "noalias-lds"
_TRAITS = Traits(needs_front_end_ir=True, must_decide=True, needs_noalias_into_lds=True, holds_at_any_shape=True)
_EXPLANATION = """
    `__restrict__` becomes LLVM's `noalias`. It promises that, while the function runs, bytes that are written are
    touched through that pointer alone, and by this thread alone
    ([LangRef](https://llvm.org/docs/LangRef.html#noalias)). A barrier inside the function excuses nothing: the
    optimizer may reuse a value across it, or drop a store that only another thread reads. Clang 23 does so across
    `__syncthreads`; clang 19 and 22 already do across a raw or assembly barrier.

    ```cpp
    __device__ int broadcast(int* __restrict__ slot, int value) {   // remove __restrict__
        if (threadIdx.x == 0) *slot = value;
        __syncthreads();
        return *slot;                                               // may be loaded before the barrier
    }
    ```

    One side of the exchange may be in the caller, and a flag counts as a barrier. A slot that only its own thread
    touches is no error, nor is a table that nobody writes meanwhile. Bytes that are written and span a barrier are
    reported even when their addresses depend on data, since nothing shows them to be private.

    Only front-end IR can clear a module: inlining keeps the parameter as an alias scope at best.
    `irscan check --fix` removes the qualifier, and `irscan verify` tells whether your compiler acts on it.
"""


@rule(ID, "error", "Threads exchange LDS across a barrier through a `__restrict__` parameter.", _EXPLANATION, _TRAITS)
def check(facts: KernelFacts) -> Verdicts:
    for use in facts.get(lds_parameters):
        if use.exchange and use.exchange.breaks_promise:
            yield _finding(facts, use.run, use.exchange)
        elif flagged := _behind_flag(facts, use):
            yield flagged
        elif use.exchange:
            yield undecided(facts, ID, use.exchange.doubt, use.exchange.second.event.instruction)
        elif use.unknown_call:
            yield undecided(facts, ID, use.unknown_call.doubt, use.unknown_call.instruction)


def _behind_flag(facts: KernelFacts, use: LdsParameter) -> Finding | None:
    if not facts.sites.has_atomics:
        return None
    return next((found for run in use.runs for found in message_pass_findings(facts, ID, run)), None)


def _finding(facts: KernelFacts, run: Run, exchange: Exchange) -> Finding:
    parameter, array = parameter_of(facts, run), exchange.first.object.name
    exchange, risks = _at_risk(facts, run, exchange)
    lead = "`__restrict__` ", parameter.mention, f" of `{parameter.function}` points into LDS ({array})"
    across = f"across a {sync_name(exchange.sync)}"
    if exchange.conflict:
        ending = f", which threads exchange {across}"
    else:
        ending = f", which is written and used {across} with nothing to show that threads keep to their own"
    return parameter.finding(
        ID,
        "error",
        (*lead, ending),
        related=(*call_chain(facts, run, array), *exchange_places(facts, exchange), *risks),
        remedy=parameter.removal,
        assumptions=["run-time sizes let threads share these bytes"] if exchange.doubt == RUN_TIME_ADDRESS else [],
        details=witness_details(facts, exchange.conflict) if exchange.conflict else {},
    )


def _at_risk(facts: KernelFacts, run: Run, exchange: Exchange) -> tuple[Exchange, list[Related]]:
    """Prefers an exchange that the optimizer has the means to break, and says how it could."""
    exchanges, places = Exchanges(facts, run, facts.lds_arrays), facts.places
    view, risks = Availability(facts, run.accesses, exchanges.syncs), list[Related]()
    for partners, is_load in ((view.forwardable(), True), (view.dead(), False)):
        candidates = (access for access in run.accesses if access.event.instruction in partners)
        if found := next((each for each in exchanges.all(candidates) if each.conflict), None):
            victim = (found.second if is_load else found.first).event.instruction
            exchange = exchange if risks else found
            partner = places.of(partners[victim])
            line = f"line {partner.line}" if partner.line else f"`{partner.ir}`"
            fate = (
                f"this load may be forwarded from {line}, before the barrier"
                if is_load
                else f"this store may be dropped, since the same thread overwrites it at {line}"
            )
            risks.append(Related(fate, places.of(victim)))
    if not risks:
        moves_up = exchange.second in run.accesses and (
            exchange.second.event.reads or exchange.first not in run.accesses
        )
        event = (exchange.second if moves_up else exchange.first).event
        fate = f"this {'store' if event.writes else 'load'} may be moved {'above' if moves_up else 'below'} the barrier"
        risks.append(Related(fate, places.of(event.instruction)))
    return exchange, risks
