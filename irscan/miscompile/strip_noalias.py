"""Takes `noalias` off the parameters of each function that can reach a barrier, as removing `__restrict__` would."""

from collections.abc import Collection

from irscan.ir.module import Definition
from irscan.scan.unit import Unit


def noalias_across_barriers(unit: Unit) -> set[Definition]:
    """The functions with a `noalias` parameter during which threads may meet at a barrier."""
    return {each for each in unit.module.by_number if each.restrict_arguments and unit.call_graph.may_wait(each)}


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
