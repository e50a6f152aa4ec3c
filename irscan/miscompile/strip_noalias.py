"""Takes `noalias` off the parameters of each function that can reach a barrier, as removing `__restrict__` would."""

import re
from collections.abc import Collection

from irscan.ir.module import Definition
from irscan.ir.parser import unquote
from irscan.scan.unit import Unit

_ASSEMBLY = re.compile(r' asm [a-z ]*("[^"]*")')
_INDIRECT_CALL = re.compile(r"call [^@\n]*%[\w.]+\(")
_MAY_WAIT = frozenset(["barrier", "signal", "wait", "unknown"])


def noalias_across_barriers(unit: Unit) -> set[Definition]:
    """The functions with a `noalias` parameter during which threads may meet at a barrier."""
    promising = [function for function in unit.module.by_number if function.is_defined and function.restrict_arguments]
    callers: dict[Definition, list[Definition]] = {}
    reachable = unit.module.reachable(promising)
    for function in reachable:
        for callee in function.references:
            if isinstance(callee, Definition):
                callers.setdefault(callee, []).append(function)
    waiting = {function for function in reachable if _waits(unit, function)}
    pending = list(waiting)
    while pending:
        fresh = set(callers.get(pending.pop(), ())) - waiting
        waiting |= fresh
        pending += fresh
    return waiting.intersection(promising)


def _waits(unit: Unit, function: Definition) -> bool:
    if not unit.skeletons.is_inlined(function):
        return any(effect.name in _MAY_WAIT for effect in unit.calls.effects(function))
    body = unit.module.text[function.body_start : function.end]
    effects = (
        effect for text in _ASSEMBLY.findall(body) for effect in unit.target.effects_of_assembly(unquote(text), 0)
    )
    return any(effect.name in _MAY_WAIT for effect in effects) or _INDIRECT_CALL.search(body) is not None


def kernels_at_risk(unit: Unit, chosen: Collection[str]) -> list[str]:
    """Those of the chosen kernels that call such a function, and its other callers, which shape how it is optimized."""
    module, promising = unit.module, noalias_across_barriers(unit)
    called = {kernel.symbol: promising & module.reachable([kernel]) for kernel in module.kernels}
    shared = {function for symbol in chosen for function in called[symbol]}
    return [symbol for symbol, functions in called.items() if functions & shared]


def without_noalias(unit: Unit) -> str:
    """The module's text without those parameters' `noalias`."""
    text, pieces, position = unit.module.text, [], 0
    for function in sorted(noalias_across_barriers(unit), key=lambda each: each.start):
        start = text.index(f"@{function.name}(", function.start) + len(function.name) + 1
        pieces += [text[position:start], text[start : function.body_start].replace(" noalias ", " ")]
        position = function.body_start
    return "".join([*pieces, text[position:]])
