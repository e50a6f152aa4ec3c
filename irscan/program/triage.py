"""Which noalias parameters may receive a pointer into LDS, found before a kernel is flattened, which is costly.

Everything here errs on the side of "may": it decides only what is worth a closer look.
"""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from irscan.core.closure import Closure
from irscan.ir.module import Definition, Module, Variable
from irscan.ir.scanner import (
    NAME,
    Call,
    Statement,
    call_of,
    jump_targets,
    label_of,
    result_type,
    split_list,
    statement_of,
)
from irscan.ir.types import LDS_SPACE

Parameter = tuple[Definition, int]
_Context = tuple[Definition, frozenset[int]]
"""A function with the arguments that may point into LDS, or at memory that holds such a pointer."""

_VALUE = re.compile(rf"[%@]{NAME}")
# A pointer can be copied as an `i64`, so that type is not among these.
_NO_POINTER = re.compile(r"(?:atomic |volatile )*(?:<\d+ x )?(?:void|i1|i8|i16|i32|half|bfloat|float|double)\b")
_TYPED_FIRST = frozenset(["load", "store", "phi", "freeze"])
_CARRIERS = _TYPED_FIRST | {"addrspacecast", "bitcast", "select", "atomicrmw", "cmpxchg", "va_arg"}
_CARRIERS |= {"insertvalue", "extractvalue", "insertelement", "extractelement", "shufflevector"}
_LDS_TYPE = f"addrspace({LDS_SPACE})"
_LDS = "@"


class Feature(IntEnum):
    """What a function, or something that it calls, contains."""

    LDS = auto()
    RESTRICT = auto()
    POINTER_FROM_INTEGER = auto()


class _Step(NamedTuple):
    """An instruction that pointers pass through. It joins the classes of `names`, after the call if it is one."""

    names: list[str]
    callees: tuple[Definition, ...] = ()
    arguments: tuple[list[str], ...] = ()


class _Classes:
    """Pointers of one function that may point at each other or at the same memory, by union-find."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def find(self, name: str) -> str:
        while (parent := self._parents.get(name, name)) != name:
            self._parents[name] = name = self._parents.get(parent, parent)
        return name

    def unite(self, names: list[str]) -> None:
        for name in names[1:]:
            self._parents[self.find(name)] = self.find(names[0])

    def has_lds(self, names: list[str]) -> bool:
        return any(self.find(name) == self.find(_LDS) for name in names)


class Triage:
    def __init__(self, module: Module) -> None:
        self._module = module
        self.features = Closure(_own_features)
        self._suspects = Closure(self._follow)

    def uses_lds(self, kernel: Definition) -> bool:
        return Feature.LDS in self.features(kernel)

    def restrict_into_lds(self, kernel: Definition) -> frozenset[Parameter]:
        """The noalias parameters that may receive a pointer into LDS while the kernel runs."""
        if not self.uses_lds(kernel):
            return frozenset()
        return self._suspects(
            (kernel, frozenset(each.index for each in kernel.arguments if each.type.space == LDS_SPACE))
        )

    def _may_bring_lds(self, function: Definition) -> bool:
        return not self.features(function).isdisjoint((Feature.LDS, Feature.POINTER_FROM_INTEGER))

    def _follow(self, context: _Context) -> tuple[Iterable[Parameter], Iterable[_Context]]:
        function, given = context
        if _is_foreign(function):
            return [(function, index) for index in given], ()
        own = [(function, each.index) for each in function.restrict_arguments if each.index in given]
        is_worth_it = any(Feature.RESTRICT in self.features(each) for each in function.callees)
        return own, self._contexts_of_calls(function, given) if is_worth_it else ()

    def _contexts_of_calls(self, function: Definition, given: frozenset[int]) -> Iterator[_Context]:
        classes, arguments = _Classes(), function.arguments
        classes.unite([_LDS, *(each.name for each in arguments if each.index in given)])
        # The caller may have passed one holder twice, so that what is stored through one is loaded through the other.
        classes.unite([each.name for each in arguments if each.type.holds_pointer and "noalias" not in each.attributes])
        steps = [step for number in range(1, len(function.lines)) if (step := self._step_at(function, number))]
        # A second pass stands for going round a loop, or for blocks that are listed out of order.
        for step in steps * 2 if _jumps_back(function) else steps:
            for callee in step.callees:
                if Feature.RESTRICT in self.features(callee):
                    passed = frozenset(n for n, names in enumerate(step.arguments) if classes.has_lds(names))
                    if passed or self._may_bring_lds(callee):
                        yield callee, passed
            classes.unite(step.names)

    def _step_at(self, function: Definition, number: int) -> _Step | None:
        statement = statement_of(function.lines[number])
        results = [statement.result] if statement.result else []
        if call := call_of(statement):
            callee = self._module.function(call.symbol)
            return self._call(call, results, (callee,) if callee else function.indirect_targets.get(number, ()))
        if statement.opcode == "inttoptr":
            return _Step([_LDS, *results])
        if names := self._carried(statement):
            return _Step([*results, *names])
        return None

    def _carried(self, statement: Statement) -> list[str]:
        """The operands whose pointers the instruction passes on."""
        if statement.opcode == "getelementptr":
            return self._names(split_list(statement.operands)[1])
        is_plain = statement.opcode in _TYPED_FIRST and _NO_POINTER.match(statement.operands)
        return self._names(statement.operands) if statement.opcode in _CARRIERS and not is_plain else []

    def _call(self, call: Call, results: list[str], callees: tuple[Definition, ...]) -> _Step | None:
        if call.symbol.startswith(("llvm.lifetime.", "llvm.dbg.")):
            return None
        arguments = tuple([] if _NO_POINTER.match(each) else self._names(each) for each in call.arguments)
        # What the callee does with them is not followed: it may store any of them, or LDS of its own, in any other.
        names = [name for argument in arguments for name in argument]
        if not _NO_POINTER.match(result_type(call.returns)):
            names += results
        # Variadic arguments come out of memory that nothing is seen to fill.
        if (
            _LDS_TYPE in call.returns
            or call.symbol.startswith("llvm.va_start")
            or any(map(self._may_bring_lds, callees))
        ):
            names.append(_LDS)
        return _Step(names, callees, arguments)

    def _names(self, text: str) -> list[str]:
        """The values in a piece of IR; all that may lead to LDS has one name."""
        names = [_LDS] if _LDS_TYPE in text or "inttoptr" in text else []
        for name in _VALUE.findall(text):
            if name[0] == "@":
                variable = self._module.variables.get(name[1:])
                if variable and Feature.LDS in self.features(variable):
                    names.append(_LDS)
            # Types and values are numbered apart, so `%0` can be both.
            elif name[1].isdigit() or name not in self._module.types.definitions:
                names.append(name)
        return names


def _own_features(holder: Definition | Variable) -> tuple[list[Feature], list[Definition | Variable]]:
    variables = [each for each in holder.references if isinstance(each, Variable)]
    if isinstance(holder, Variable):
        may_be_set = holder.kind == "global" and holder.type.holds_pointer
        return [Feature.LDS] if holder.space == LDS_SPACE or may_be_set else [], [*variables]
    text = holder.module.text
    signs = {
        Feature.LDS: text.find(_LDS_TYPE, holder.start, holder.end) >= 0,
        Feature.RESTRICT: bool(holder.restrict_arguments) or _is_foreign(holder),
        Feature.POINTER_FROM_INTEGER: text.find("inttoptr", holder.body_start, holder.end) >= 0,
    }
    return [feature for feature, is_present in signs.items() if is_present], [*variables, *holder.callees]


def _is_foreign(function: Definition) -> bool:
    """Whether its definition, which may have noalias parameters, lies in another unit."""
    return not function.is_defined and not function.name.startswith(("llvm.", "__"))


def _jumps_back(function: Definition) -> bool:
    passed = set()
    for line in function.lines[1:]:
        if label := label_of(line):
            passed.add(label)
        elif "label %" in line and not passed.isdisjoint(jump_targets(line)):
            return True
    return False
