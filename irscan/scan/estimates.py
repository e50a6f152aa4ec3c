"""A kernel's LDS, barriers and noalias parameters as the call graph tells them, at no cost of flattening.

Code that never runs counts too, so each figure is an upper bound.
"""

from dataclasses import dataclass

from irscan.ir.module import Definition, Variable
from irscan.ir.scanner import call_of, jump_targets, label_of, statement_of
from irscan.ir.types import LDS_SPACE
from irscan.patterns.model import Effect
from irscan.program.triage import Parameter
from irscan.scan.unit import Unit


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

    def __call__(self, function: Definition) -> Estimate:
        if function not in self._known:
            # A recursive call adds nothing to what its first call has.
            self._known[function] = _NOTHING
            self._known[function] = self._estimate(function)
        return self._known[function]

    def _estimate(self, function: Definition) -> Estimate:
        if not self._unit.skeletons.is_inlined(function):
            return Estimate(barriers=_barriers(self._unit.target.effects_of(function.symbol)))
        named = function.references
        below = [self(each) for each in function.callees]
        arrays = frozenset(each for each in named if isinstance(each, Variable) and each.space == LDS_SPACE)
        parameters = frozenset((function, each.index) for each in function.restrict_arguments)
        barriers = self._barriers_in(function) if self._unit.call_graph.may_wait(function) else 0
        return Estimate(
            arrays.union(*(each.arrays for each in below)),
            parameters.union(*(each.parameters for each in below)),
            barriers,
        )

    def _barriers_in(self, function: Definition) -> int:
        """Without a loop, those on the way that has the most: HIP's own barrier has one on each side of a branch."""
        most_before: dict[str, int] = {}
        passed, total, most, here, has_loop = set[str](), 0, 0, 0, False
        for number, line in enumerate(function.lines):
            if label := label_of(line):
                passed.add(label)
                here = most_before.get(label, 0)
            elif "call " in line:
                count = self._barriers_of_call(function, number)
                total, here, most = total + count, here + count, max(most, here + count)
            else:
                for target in jump_targets(line):
                    has_loop |= target in passed
                    most_before[target] = max(most_before.get(target, 0), here)
        return total if has_loop else most

    def _barriers_of_call(self, function: Definition, number: int) -> int:
        call = call_of(statement_of(function.lines[number]))
        if call and call.assembly:
            return _barriers(self._unit.call_graph.effects_of_assembly(call.assembly))
        return max((self(each).barriers for each in function.callees_at(number)), default=0)


def _barriers(effects: tuple[Effect, ...]) -> int:
    return sum(effect.name in ("barrier", "wait") for effect in effects)
