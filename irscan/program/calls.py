"""What the patterns, and failing those a declaration's attributes, say that a call does."""

import re

from irscan.ir.model import Instruction
from irscan.ir.module import Definition
from irscan.ir.scanner import unquote
from irscan.lowering.flat import FlatKernel
from irscan.patterns.model import Effect, Patterns
from irscan.patterns.target import NameMatcher, Target, Ties
from irscan.patterns.vocabulary import VALUE_EFFECTS

_NO_MEMORY = re.compile(r"\breadnone\b|\bmemory\(none\)")
_WRITES_NOTHING = re.compile(r"\breadonly\b|\bmemory\((?:(?:\w+: )?(?:read|none)(?:, )?)+\)")
_HIDDEN_STATE_ONLY = re.compile(r"\binaccessiblememonly\b|\bmemory\(inaccessiblemem: \w+\)")
_ARGUMENTS_ONLY = re.compile(r"\bargmemonly\b|\bmemory\(argmem: \w+\)")
_TARGET_INTRINSICS = ("llvm.amdgcn.", "llvm.nvvm.")
_PURE, _CROSS_LANE, _READ = Effect("pure", {}), Effect("cross_lane", {}), Effect("global_read", {})
_FAILURE_HANDLER = Effect("global_write", {}), Effect("abort", {})
UNLISTED = Effect("unlisted", {})
"""An intrinsic that no pattern describes, and that may touch what its operands point at, but is no barrier."""
UNKNOWN = Effect("unknown", {})
"""A function whose body is missing, a recursive or indirect call, or an intrinsic: it may do anything."""


class Calls:
    """The `CallPolicy` of one target."""

    def __init__(self, target: Target, patterns: Patterns) -> None:
        self.target = target
        matchers = [matcher for rule in patterns.rules for matcher in (*rule.after, *rule.reach, *rule.without)]
        watched = (glob for matcher in matchers if matcher.kind == "call" for glob in matcher.callees)
        self._is_watched = NameMatcher(tuple(watched))
        self._effects: dict[Definition, tuple[Effect, ...]] = {}

    def is_described(self, function: Definition) -> bool:
        return bool(self.target.effects_of(function.symbol))

    def is_watched(self, function: Definition) -> bool:
        return self._is_watched(function.symbol)

    def is_pure(self, function: Definition) -> bool:
        return all(effect.name in VALUE_EFFECTS for effect in self.effects(function)) and not self.is_watched(function)

    def effects(self, function: Definition) -> tuple[Effect, ...]:
        if function not in self._effects:
            self._effects[function] = self.target.effects_of(function.symbol) or _from_declaration(function)
        return self._effects[function]

    def effects_of_call(self, kernel: FlatKernel, call: Instruction) -> tuple[Effect, ...]:
        if "asm" in call.keywords:
            outputs = call.type.count if call.type.kind == "struct" else int(call.type.bits > 0)
            return self.target.effects_of_assembly(unquote(call.callee), outputs, _ties(call))
        if function := kernel.function_named(call.callee):
            return self.effects(function)
        if call.callee.startswith("llvm."):
            # The input does not declare it, so it is arithmetic that simplifying the kernel brought in.
            return self.target.effects_of(call.callee) or (_PURE,)
        return (UNKNOWN,)


def _ties(call: Instruction) -> Ties:
    constraints = call.constraints.split(",")
    inputs = [each for each in constraints if not each.startswith(("~", "=")) or each.startswith("=*")]
    # The text may write a result that is pinned to a register under that register's name.
    return tuple(
        (int(each), index)
        for index, each in enumerate(inputs)
        if each.isdecimal() and "{" not in constraints[int(each)]
    )


def _from_declaration(function: Definition) -> tuple[Effect, ...]:
    is_external = not function.is_defined and not function.name.startswith("llvm.")
    if is_external and "noreturn" in function.attribute_text:
        return _FAILURE_HANDLER
    return (_from_attributes(function),)


def _from_attributes(function: Definition) -> Effect:
    attributes, is_intrinsic = function.attribute_text, function.name.startswith("llvm.")
    is_convergent = is_intrinsic and "convergent" in attributes
    if function.is_defined:
        return UNKNOWN
    if _NO_MEMORY.search(attributes):
        # With no operand, its result can only tell something of the thread or the launch.
        return _CROSS_LANE if is_convergent or not function.signature[1] else _PURE
    if _WRITES_NOTHING.search(attributes):
        return _READ
    if _HIDDEN_STATE_ONLY.search(attributes) and not is_convergent:
        return Effect("nothing", {})
    if function.name.startswith(_TARGET_INTRINSICS):
        return UNLISTED if _ARGUMENTS_ONLY.search(attributes) and not is_convergent else UNKNOWN
    return UNLISTED if is_intrinsic else UNKNOWN
