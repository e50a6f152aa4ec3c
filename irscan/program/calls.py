"""What the patterns, and failing those a declaration's attributes, say that a call does."""

import re

from irscan.ir.model import Instruction
from irscan.ir.module import Definition
from irscan.ir.parser import unquote
from irscan.lowering.flat import FlatKernel
from irscan.patterns.model import Effect, Operand, Patterns
from irscan.patterns.target import NameMatcher, Target
from irscan.patterns.vocabulary import VALUE_EFFECTS

_NO_MEMORY = re.compile(r"\breadnone\b|\bmemory\(none\)")
_WRITES_NOTHING = re.compile(r"\breadonly\b|\binaccessiblememonly\b|\bmemory\((?:read|argmem: read|inacc[^,)]*)\)")
_PURE, _CROSS_LANE, _READ = Effect("pure", {}), Effect("cross_lane", {}), Effect("global_read", {})
UNLISTED = Effect("unlisted", {})
"""An intrinsic or assembly that no pattern describes: it may write memory, but is no barrier."""
UNKNOWN = Effect("unknown", {})
"""A function whose body is missing, or a recursive or indirect call: it may do anything."""
UNKNOWN_CALL = "a recursive, indirect or external call may hold a barrier"


class Calls:
    """The `CallPolicy` of one target."""

    def __init__(self, target: Target, patterns: Patterns) -> None:
        self.target = target
        matchers = [matcher for rule in patterns.rules for matcher in (*rule.after, *rule.reach, *rule.without)]
        self._is_watched = NameMatcher(tuple(glob for matcher in matchers for glob in matcher.callees))
        self._effects: dict[Definition, tuple[Effect, ...]] = {}

    def is_described(self, function: Definition) -> bool:
        return bool(self.target.effects_of(function.symbol))

    def is_watched(self, function: Definition) -> bool:
        return self._is_watched(function.symbol)

    def is_pure(self, function: Definition) -> bool:
        return all(effect.name in VALUE_EFFECTS for effect in self.effects(function)) and not self.is_watched(function)

    def effects(self, function: Definition) -> tuple[Effect, ...]:
        if function not in self._effects:
            self._effects[function] = self.target.effects_of(function.symbol) or (_from_attributes(function),)
        return self._effects[function]

    def effects_of_call(self, kernel: FlatKernel, call: Instruction) -> tuple[Effect, ...]:
        if "asm" not in call.keywords:
            function = kernel.function_named(call.callee)
            return self.effects(function) if function else (UNKNOWN,)
        text = unquote(call.callee)
        outputs = call.type.count if call.type.kind == "struct" else int(call.type.bits > 0)
        if listed := self.target.effects_of_assembly(text, outputs):
            return listed
        if not text.strip() and len(call.operands) == outputs == 1:
            return (Effect("same", {"value": Operand(0)}),)
        return (UNLISTED,) if any(operand.type.kind == "ptr" for operand in call.operands) else ()


def _from_attributes(function: Definition) -> Effect:
    attributes, is_intrinsic = function.attribute_text, function.name.startswith("llvm.")
    if function.is_defined:
        return UNKNOWN
    if _NO_MEMORY.search(attributes):
        return _CROSS_LANE if is_intrinsic and "convergent" in attributes else _PURE
    if _WRITES_NOTHING.search(attributes):
        return _READ
    return UNLISTED if is_intrinsic else UNKNOWN
