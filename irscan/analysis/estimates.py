"""A kernel's LDS, barriers and noalias parameters as the call graph tells them, at no cost of flattening.

Code that never runs counts too, so each figure is an upper bound.
"""

import re
from dataclasses import dataclass

from irscan.analysis.triage import Parameter
from irscan.analysis.unit import Unit
from irscan.ir.module import SYMBOL, Definition, Variable
from irscan.ir.parser import unquote
from irscan.ir.types import LDS_SPACE
from irscan.patterns.model import Effect

_ASSEMBLY = re.compile(r' asm [a-z ]*("[^"]*")')


@dataclass(frozen=True)
class Estimate:
    """What a function and everything that it calls contain."""

    arrays: frozenset[Variable] = frozenset()
    parameters: frozenset[Parameter] = frozenset()
    barriers: int = 0
    """The barriers and waits in the code once every call is inlined; one in a loop counts once."""

    @property
    def lds_bytes(self) -> int:
        return sum(array.type.size for array in self.arrays if not array.external)


_NOTHING = Estimate()


class Estimates:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._known: dict[Definition, Estimate] = {}
        self._assembly: dict[str, int] = {}

    def __call__(self, function: Definition) -> Estimate:
        if function not in self._known:
            # A recursive call adds nothing to what its first call has.
            self._known[function] = _NOTHING
            self._known[function] = self._estimate(function)
        return self._known[function]

    def _estimate(self, function: Definition) -> Estimate:
        if not self._unit.skeletons.is_inlined(function):
            return Estimate(barriers=_barriers(self._unit.target.effects_of(function.symbol)))
        module, named = function.module, function.references
        below = [self(each) for each in named if isinstance(each, Definition)]
        arrays = frozenset(each for each in named if isinstance(each, Variable) and each.space == LDS_SPACE)
        parameters = frozenset((function, each.index) for each in function.restrict_arguments)
        body = (function.body_start, function.end)
        barriers = sum(map(self._in_assembly, _ASSEMBLY.findall(module.text, *body)))
        if any(each.barriers for each in below):
            callees = map(module.lookup, SYMBOL.findall(module.text, *body))
            barriers += sum(self(each).barriers for each in callees if isinstance(each, Definition))
        return Estimate(
            arrays.union(*(each.arrays for each in below)),
            parameters.union(*(each.parameters for each in below)),
            barriers,
        )

    def _in_assembly(self, quoted: str) -> int:
        if quoted not in self._assembly:
            self._assembly[quoted] = _barriers(self._unit.target.effects_of_assembly(unquote(quoted), 0))
        return self._assembly[quoted]


def _barriers(effects: tuple[Effect, ...]) -> int:
    return sum(effect.name in ("barrier", "wait") for effect in effects)
