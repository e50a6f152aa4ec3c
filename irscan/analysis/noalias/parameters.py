"""Sums up, for each noalias parameter that points into LDS, all the runs of its function."""

from dataclasses import dataclass, field

from irscan.analysis.facts import KernelFacts
from irscan.analysis.noalias.exchanges import Exchange, Exchanges
from irscan.analysis.noalias.runs import Run, lds_runs
from irscan.execution.events import Call


@dataclass
class LdsParameter:
    run: Run
    """The one with the strongest evidence of an exchange."""
    runs: list[Run] = field(default_factory=list)
    exchange: Exchange | None = None
    unknown_call: Call | None = None
    """A call that may hold a barrier, made while the parameter is in use."""


def lds_parameters(facts: KernelFacts) -> list[LdsParameter]:
    parameters: dict[tuple[str, int, str], LdsParameter] = {}
    for run in facts.get(lds_runs):
        key = run.noalias_call.symbol, run.noalias_call.parameter, run.name
        parameter = parameters.setdefault(key, LdsParameter(run))
        parameter.runs.append(run)
        known = parameter.exchange
        if known and known.conflict:
            continue
        found = Exchanges(facts, run, facts.lds_arrays).find()
        if found and (known is None or found.conflict or not known.breaks_promise):
            parameter.run, parameter.exchange = run, found
        parameter.unknown_call = parameter.unknown_call or _unknown_call(facts, run)
    return list(parameters.values())


def _unknown_call(facts: KernelFacts, run: Run) -> Call | None:
    if not run.accesses:
        return None
    during = facts.trace.events[run.noalias_call.index : run.noalias_call.end + 1]
    return next((each for each in during if isinstance(each, Call) and each.is_unknown), None)
