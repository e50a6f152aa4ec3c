"""What the call graph tells about a kernel before it is flattened, which is the costly step.

Everything here errs on the side of "may": it decides only what is worth a closer look.
"""

import re
from dataclasses import dataclass

from irscan.ir.module import SYMBOL, Definition, Module, Variable
from irscan.ir.parser import NAME
from irscan.ir.types import LDS_SPACE
from irscan.program.calls import Calls

Parameter = tuple[Definition, int]

_VALUE = re.compile(rf"[%@]{NAME}")
_PLAIN_RESULT = re.compile(r" (?:void|i1|i8|i16|i32|half|bfloat|float|double|<\d+ x (?!ptr)\w+>) (?:\(.*\) )?$")
_PLAIN_ACCESS = re.compile(r"(?:load|store) (?:atomic |volatile )*(?:i\d+|half|bfloat|float|double|<\d+ x (?!ptr))")
_ARGUMENT = re.compile(r'(?:"[^"]*"|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|[<{\[][^>}\]]*[>}\]]|[^,()])+')
_CARRIERS = ("load", "store", "getelementptr", "addrspacecast", "bitcast", "phi", "select", "freeze", "ret")
_CARRIERS_OF_MEMBERS = ("insertvalue", "extractvalue", "insertelement", "extractelement", "atomicrmw", "cmpxchg")
_LABEL = re.compile(rf"\n({NAME}):|label %({NAME})")
_LDS = "@"
_SYNCHRONIZATION = re.compile(r"\n  fence | asm | atomic | volatile |atomicrmw |cmpxchg |call [^@\n]*%[\w.]+\(")
_SYNCHRONIZING = frozenset(["barrier", "signal", "wait", "wave_barrier", "fence", "unknown"])


@dataclass(frozen=True)
class Reach:
    """What a function and everything that it calls contain."""

    names_lds: bool = False
    has_restrict: bool = False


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
        self._reach: dict[Definition, Reach] = {}
        self._synchronizes: dict[Definition, bool] = {}
        self._suspects: dict[tuple[Definition, frozenset[int]], frozenset[Parameter]] = {}

    def reach(self, function: Definition) -> Reach:
        if function not in self._reach:
            # A function that is met again while it is being visited is recursive, and may hold anything.
            self._reach[function] = Reach(function.is_defined, function.is_defined)
            below = [self.reach(each) for each in function.references if isinstance(each, Definition)]
            names_lds = any(isinstance(each, Variable) and _may_lead_to_lds(each) for each in function.references)
            self._reach[function] = Reach(
                names_lds or any(each.names_lds for each in below),
                bool(function.restrict_arguments) or any(each.has_restrict for each in below),
            )
        return self._reach[function]

    def may_synchronize(self, function: Definition, calls: Calls) -> bool:
        """Whether a barrier, a fence, assembly or an unknown call may run while the function does."""
        if function not in self._synchronizes:
            self._synchronizes[function] = True
            if function.is_defined and not calls.is_described(function):
                callees = (each for each in function.references if isinstance(each, Definition))
                has_own = _SYNCHRONIZATION.search(self._module.text, function.body_start, function.end) is not None
                self._synchronizes[function] = has_own or any(self.may_synchronize(each, calls) for each in callees)
            else:
                self._synchronizes[function] = any(each.name in _SYNCHRONIZING for each in calls.effects(function))
        return self._synchronizes[function]

    def uses_lds(self, kernel: Definition) -> bool:
        return self.reach(kernel).names_lds or bool(_lds_arguments(kernel))

    def restrict_into_lds(self, kernel: Definition) -> frozenset[Parameter]:
        """The noalias parameters that may receive a pointer into LDS while the kernel runs."""
        return self._follow(kernel, _lds_arguments(kernel)) if self.uses_lds(kernel) else frozenset()

    def _follow(self, function: Definition, given: frozenset[int]) -> frozenset[Parameter]:
        """`given` holds the arguments that may point into LDS, or at memory that holds such a pointer."""
        reach, key = self.reach(function), (function, given)
        if not reach.has_restrict or not (given or reach.names_lds):
            return frozenset()
        if key not in self._suspects:
            found = {(function, each.index) for each in function.restrict_arguments if each.index in given}
            self._suspects[key] = frozenset(found)
            classes = _Classes()
            classes.unite([_LDS, *(each.name for each in function.arguments if each.index in given)])
            callees = (each for each in function.references if isinstance(each, Definition))
            # A second pass stands for going round a loop, or for blocks that are listed out of order.
            passes = 1 + _jumps_back(function) if any(self.reach(each).has_restrict for each in callees) else 0
            for line in function.lines[1:] * passes if passes else ():
                found |= self._step(line, classes)
            self._suspects[key] = frozenset(found)
        return self._suspects[key]

    def _step(self, line: str, classes: _Classes) -> frozenset[Parameter]:
        result, _, text = line[2:].partition(" = ") if line.startswith("  %") else ("", "", line[2:])
        results, opcode = [result] if result else [], text.partition(" ")[0]
        if opcode == "inttoptr":
            classes.unite([_LDS, *results])
        elif opcode == "getelementptr":
            classes.unite([*results, *self._names(text)[:1]])
        elif (
            opcode in _CARRIERS and "ptr" in text and not _PLAIN_ACCESS.match(text)
        ) or opcode in _CARRIERS_OF_MEMBERS:
            classes.unite([*results, *self._names(text)])
        elif opcode.endswith(("call", "tail")) and "@llvm.lifetime." not in text:
            return self._call(text, results, classes)
        return frozenset()

    def _call(self, text: str, results: list[str], classes: _Classes) -> frozenset[Parameter]:
        named = SYMBOL.search(text)
        callee = self._module.lookup(named[1]) if named and text.startswith("(", named.end()) else None
        if not named or not isinstance(callee, Definition):
            classes.unite([*results, *self._names(text)])
            return frozenset()
        arguments = [self._names(each) for each in _ARGUMENT.findall(text, named.end() + 1)]
        arguments = [names for names, _ in zip(arguments, callee.arguments or arguments, strict=False)]
        holds_pointer = [each.type.holds_pointer for each in callee.arguments] or [True] * len(arguments)
        pointers = [names if holds else [] for names, holds in zip(arguments, holds_pointer, strict=False)]
        found = self._follow(callee, frozenset(n for n, names in enumerate(pointers) if classes.has_lds(names)))
        returned = [] if _PLAIN_RESULT.search(text, 0, named.start()) else results
        # What the callee does with them is not followed: it may store any of them, or LDS of its own, in any other.
        classes.unite(
            [*returned, *(name for names in pointers for name in names), *[_LDS] * self.reach(callee).names_lds]
        )
        return found

    def _names(self, text: str) -> list[str]:
        """The values in a piece of IR; every variable that may lead to LDS has one name."""
        names = []
        for name in _VALUE.findall(text):
            if name[0] == "%":
                names += [] if name in self._module.types.definitions else [name]
            elif (variable := self._module.variables.get(name[1:])) and _may_lead_to_lds(variable):
                names.append(_LDS)
        return names


def _jumps_back(function: Definition) -> bool:
    passed = set()
    for label, target in _LABEL.findall(function.module.text, function.body_start, function.end):
        if target in passed:
            return True
        passed.update([label] if label else [])
    return False


def _may_lead_to_lds(variable: Variable) -> bool:
    may_be_set = variable.kind == "global" and variable.type.holds_pointer
    return variable.space == LDS_SPACE or may_be_set or "addrspace(3) @" in variable.definition


def _lds_arguments(kernel: Definition) -> frozenset[int]:
    return frozenset(each.index for each in kernel.arguments if each.type.space == LDS_SPACE)
