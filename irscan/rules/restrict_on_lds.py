from irscan.analysis.facts import KernelFacts
from irscan.analysis.noalias.parameters import lds_parameters
from irscan.analysis.noalias.runs import Run
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.parameters import call_chain, parameter_of

ID = "restrict-on-lds"
_TRAITS = Traits(needs_noalias_into_lds=True, holds_at_any_shape=True, superseded_by="noalias-lds")
_EXPLANATION = """
    The parameter points into LDS, and no exchange between threads was found while its function runs. It is correct
    today, but one more barrier in the function makes it a `noalias-lds` error. The qualifier seldom makes LDS code
    faster, because the compiler can tell `__shared__` arrays apart by itself.
"""


@rule(ID, "note", "Any other `__restrict__` parameter that points into LDS.", _EXPLANATION, _TRAITS)
def check(facts: KernelFacts) -> Verdicts:
    for use in facts.get(lds_parameters):
        if use.exchange and use.exchange.breaks_promise:
            continue
        parameter, array = parameter_of(facts, use.run), _array(use.run)
        is_open = use.exchange or use.unknown_call
        verdict = "an exchange could not be ruled out" if is_open else "no threads exchange it across a barrier"
        message = (
            "`__restrict__` ",
            parameter.mention,
            f" of `{parameter.function}` points into LDS ({array}); {verdict}",
        )
        remedy = *parameter.removal, ", unless it is measurably faster"
        yield parameter.finding(ID, "note", message, related=call_chain(facts, use.run, array), remedy=remedy)


def _array(run: Run) -> str:
    if run.noalias_call.pointer is None:
        return run.accesses[0].object.name
    return next(each.object.name for each in run.noalias_call.pointer().addresses if each.object.space == "lds")
