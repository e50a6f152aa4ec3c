"""A kernel's LDS, barriers and noalias parameters as the call graph tells them, at no cost of flattening.

Code that never runs counts too, so each figure is an upper bound.
"""

import re
from dataclasses import dataclass

from irscan.ir.module import SYMBOL, Definition, Variable
from irscan.ir.parser import NAME, unquote
from irscan.ir.types import LDS_SPACE
from irscan.patterns.model import Effect
from irscan.program.triage import Parameter
from irscan.scan.unit import Unit

_LABEL = re.compile(rf"({NAME}):")
_TARGET = re.compile(rf"label %({NAME})")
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
        has_assembly = module.text.find(" asm ", function.body_start, function.end) >= 0
        barriers = self._barriers_in(function) if has_assembly or any(each.barriers for each in below) else 0
        return Estimate(
            arrays.union(*(each.arrays for each in below)),
            parameters.union(*(each.parameters for each in below)),
            barriers,
        )

    def _barriers_in(self, function: Definition) -> int:
        """Without a loop, those on the way that has the most: HIP's own barrier has one on each side of a branch."""
        module = function.module
        most_before: dict[str, int] = {}
        passed, total, most, here, has_loop = set[str](), 0, 0, 0, False
        for line in function.lines[1:]:
            if label := _LABEL.match(line):
                passed.add(label[1])
                here = most_before.get(label[1], 0)
            elif "call " in line:
                callees = map(module.lookup, SYMBOL.findall(line))
                count = sum(self(each).barriers for each in callees if isinstance(each, Definition))
                count += sum(map(self._in_assembly, _ASSEMBLY.findall(line)))
                total, here, most = total + count, here + count, max(most, here + count)
            else:
                for target in _TARGET.findall(line):
                    has_loop |= target in passed
                    most_before[target] = max(most_before.get(target, 0), here)
        return total if has_loop else most

    def _in_assembly(self, quoted: str) -> int:
        if quoted not in self._assembly:
            self._assembly[quoted] = _barriers(self._unit.target.effects_of_assembly(unquote(quoted), 0))
        return self._assembly[quoted]


def _barriers(effects: tuple[Effect, ...]) -> int:
    return sum(effect.name in ("barrier", "wait") for effect in effects)
