"""Where each pointer of a flattened kernel comes from, whatever path is taken.

Flattening has given every call its own copy of the callee, so the answer is per call context.
"""

from collections.abc import Iterable

from irscan.ir.model import Argument, GlobalRef, Instruction, Value
from irscan.ir.module import Variable
from irscan.ir.parser import BINARY, CASTS
from irscan.ir.types import LDS_SPACE
from irscan.lowering.flat import FlatKernel
from irscan.lowering.skeleton import RESTRICT

Root = Variable | Argument | Instruction
"""A variable, a kernel argument, a stack slot, an instruction whose result is not followed, or a restrict marker."""

_FROM_FIRST = CASTS | {"getelementptr", "freeze", "extractvalue", "extractelement"}
_FROM_ALL = BINARY | {"phi", "insertvalue", "insertelement", "shufflevector"}
_COPIES = ("llvm.memcpy.", "llvm.memmove.")


def is_restrict_marker(value: Root | Value) -> bool:
    return isinstance(value, Instruction) and value.opcode == "call" and value.callee == RESTRICT


def space_of(root: Root) -> str:
    """ "lds", "private" or "global"; a marker has none."""
    if isinstance(root, Variable):
        return "lds" if root.space == LDS_SPACE else "global"
    if isinstance(root, Instruction) and root.opcode == "alloca":
        return "private"
    if is_restrict_marker(root):
        return ""
    return "lds" if root.type.space == LDS_SPACE else "global"


class Origins:
    def __init__(self, kernel: FlatKernel, instructions: Iterable[Instruction]) -> None:
        self._variables = kernel.module.variables
        self._roots: dict[Value, frozenset[Root]] = {}
        self._contents: dict[Root, frozenset[Root]] = {}
        self._reads_memory = False
        self._writes = [
            instruction
            for instruction in instructions
            if instruction.opcode == "store" or instruction.callee.startswith(_COPIES)
        ]

    def roots(self, pointer: Value) -> frozenset[Root]:
        """Everything that `pointer` may be based on."""
        found = self._roots.get(pointer)
        if found is None:
            found = self._search(pointer)
            if self._reads_memory and self._writes:
                self._learn_contents()
                found = self._search(pointer)
            self._roots[pointer] = found
        return found

    def spaces(self, pointer: Value) -> set[str]:
        if pointer.type.space == LDS_SPACE:
            return {"lds"}
        return {space_of(root) for root in self.roots(pointer)} - {""} or {"global"}

    def _search(self, start: Value) -> frozenset[Root]:
        found: set[Root] = set()
        seen, pending = {start}, [start]
        while pending:
            value = pending.pop()
            if value in self._roots:
                found |= self._roots[value]
                continue
            for source in self._sources(value, found):
                if source not in seen:
                    seen.add(source)
                    pending.append(source)
        return frozenset(found)

    def _sources(self, value: Value, found: set[Root]) -> Iterable[Value]:
        """The values that flow into `value`; roots met on the way go into `found`."""
        if isinstance(value, GlobalRef):
            found.update([self._variables[value.name]] if value.name in self._variables else [])
        elif isinstance(value, Argument):
            found.update([value] if value.type.holds_pointer else [])
        elif not isinstance(value, Instruction):
            return value.members
        elif value.opcode in _FROM_FIRST:
            return value.operands[:1]
        elif value.opcode in _FROM_ALL:
            return value.operands
        elif value.opcode == "select":
            return value.operands[1:]
        elif value.opcode == "load" and (value.type.holds_pointer or value.type.bits == 64):
            self._follow_load(value, found)
        elif value.type.holds_pointer:
            found.add(value)
            # A call that returns a pointer, a marker included, may return one that it was given.
            return [operand for operand in value.operands if operand.type.kind == "ptr"]
        return ()

    def _follow_load(self, load: Instruction, found: set[Root]) -> None:
        # The placeholder ends the search when the address of a load depends on the load itself.
        self._roots[load] = frozenset([load])
        holders = [root for root in self._search(load.operands[0]) if space_of(root)]
        del self._roots[load]
        for holder in holders:
            found |= self._constants_in(holder)
            if space_of(holder) != "global":
                self._reads_memory = True
                found |= self._contents.get(holder, frozenset())
        if load.type.holds_pointer and any(space_of(holder) != "private" for holder in holders):
            found.add(load)

    def _constants_in(self, holder: Root) -> frozenset[Root]:
        """What a constant table of pointers points at; front ends initialize local tables from such."""
        is_table = isinstance(holder, Variable) and "@" in holder.definition
        return (
            self._search(holder.initializer)
            if is_table and isinstance(holder, Variable) and holder.initializer
            else frozenset()
        )

    def _learn_contents(self) -> None:
        """Finds the pointers that each stack slot and LDS array may hold."""
        writes, self._writes = self._writes, []
        changed = True
        while changed:
            changed = False
            self._roots.clear()
            for write in writes:
                stored, destination = write.operands[:2] if write.opcode == "store" else write.operands[1::-1]
                if write.opcode != "store":
                    sources = self._search(stored)
                    held = frozenset[Root]().union(
                        *(self._contents.get(each) or self._constants_in(each) for each in sources)
                    )
                elif stored.type.holds_pointer or (stored.type.kind == "int" and stored.type.bits == 64):
                    held = self._search(stored)
                else:
                    continue
                for holder in self._search(destination) if held else ():
                    if not held <= self._contents.get(holder, frozenset()):
                        self._contents[holder] = held | self._contents.get(holder, frozenset())
                        changed = True
