from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import DATA_ADDRESS, RUN_TIME_ADDRESS
from irscan.analysis.noalias.availability import Availability
from irscan.analysis.noalias.exchanges import Exchange, Exchanges
from irscan.analysis.noalias.runs import Run, lds_runs
from irscan.core.findings import Finding, Related
from irscan.execution.events import Call
from irscan.program.calls import UNKNOWN_CALL
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.describe import undecided, witness_details
from irscan.rules.parameters import call_chain, exchange_places, message_pass_findings, parameter_of, sync_name

ID = "noalias-lds"
_TRAITS = Traits(needs_front_end_ir=True, must_decide=True, needs_noalias_into_lds=True)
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

    One side of the exchange may be in the caller, and a flag counts as a barrier. A slot
    that only its own thread touches is no error, nor is a
    table that nobody writes meanwhile. Bytes that are written and span a barrier are reported even when their
    addresses depend on data, since nothing shows them to be private.

    Only front-end IR can clear a module: inlining keeps the parameter as an alias scope at best.
    `irscan check --fix` removes the qualifier, and `irscan verify` tells whether your compiler acts on it.
"""


def exchanges_by_parameter(facts: KernelFacts) -> dict[tuple[str, int, str], tuple[Run, Exchange | None]]:
    """For each parameter that points into LDS, the run with the strongest evidence of an exchange."""
    worst: dict[tuple[str, int, str], tuple[Run, Exchange | None]] = {}
    for run in facts.get(lds_runs):
        key = run.noalias_call.symbol, run.noalias_call.parameter, run.name
        known = worst.setdefault(key, (run, None))[1]
        if not (known and known.conflict):
            found = Exchanges(facts, run, facts.lds_arrays).find()
            if found and (known is None or found.conflict or not is_reported(known)):
                worst[key] = run, found
    return worst


def is_reported(exchange: Exchange) -> bool:
    # Where one array is carved into a table and tiles, only absurd sizes would let a tile's stores reach the table.
    is_likely = exchange.doubt == RUN_TIME_ADDRESS and exchange.writes_through_parameter
    return bool(exchange.conflict) or (exchange.is_at_barrier and (is_likely or exchange.doubt == DATA_ADDRESS))


@rule(ID, "error", "Threads exchange LDS across a barrier through a `__restrict__` parameter.", _EXPLANATION, _TRAITS)
def check(facts: KernelFacts) -> Verdicts:
    for run, exchange in facts.get(exchanges_by_parameter).values():
        if exchange and is_reported(exchange):
            yield _finding(facts, run, exchange)
        elif facts.sites.has_atomics and (flagged := next(message_pass_findings(facts, ID, run), None)):
            yield flagged
        elif exchange:
            yield undecided(facts, ID, exchange.doubt, exchange.second.event.instruction)
        elif run.accesses:
            during = facts.trace.events[run.noalias_call.index : run.noalias_call.end + 1]
            if call := next((each for each in during if isinstance(each, Call) and each.is_unknown), None):
                yield undecided(facts, ID, UNKNOWN_CALL, call.instruction)


def _finding(facts: KernelFacts, run: Run, exchange: Exchange) -> Finding:
    parameter, array = parameter_of(facts, run), exchange.first.object.name
    exchange, risks = _at_risk(facts, run, exchange)
    lead = f"`__restrict__` {parameter.text} of `{parameter.function}` points into LDS ({array})"
    across = f"across a {sync_name(exchange.sync)}"
    if exchange.conflict:
        message = f"{lead}, which threads exchange {across}"
    else:
        message = f"{lead}, which is written and used {across} with nothing to show that threads keep to their own"
    return parameter.finding(
        ID,
        "error",
        message,
        related=(*call_chain(facts, run, array), *exchange_places(facts, exchange), *risks),
        remedy=parameter.remedy,
        assumptions=["run-time sizes let threads share these bytes"] * (exchange.doubt == RUN_TIME_ADDRESS),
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
