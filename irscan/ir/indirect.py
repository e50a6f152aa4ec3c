"""The functions that a call through a pointer may reach: those of its type whose address the module takes."""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from irscan.ir.scanner import (
    NAME,
    SYMBOL,
    Call,
    Statement,
    call_of,
    operand_of,
    result_type,
    split_list,
    statement_of,
)

if TYPE_CHECKING:
    from irscan.ir.module import Definition, Module

_NOT_CALLED = re.compile(rf"@({NAME})(?![-\w$.(])")
_TABLE = re.compile(r"\] \[(ptr .*?)\](?=, \[| })")
_VTABLE_PREFIXES = ("_ZTV", "_ZTC")


class IndirectCalls:
    def __init__(self, module: "Module") -> None:
        self._module = module

    def targets_in(self, function: "Definition") -> dict[int, tuple["Definition", ...]]:
        """For each line with an indirect call, the possible callees, in the order of their names."""
        statements = [statement_of(line) for line in function.lines]
        results = {statement.result: statement for statement in statements if statement.result}
        calls = ((number, call_of(statement)) for number, statement in enumerate(statements))
        return {number: self._targets(call, results) for number, call in calls if call and call.is_indirect}

    def _targets(self, call: Call, results: dict[str, Statement]) -> tuple["Definition", ...]:
        slot = _slot_of(call.callee, results)
        passed = [operand_of(argument).type for argument in call.arguments]
        is_variadic = "...)" in call.returns

        def fits(function: "Definition") -> bool:
            is_in_slot = slot is None or function in self._plain_pointers or slot in self._virtual_slots[function]
            return is_in_slot and function.is_variadic == is_variadic and _accepts(function, call, passed)

        return tuple(sorted(filter(fits, {*self._plain_pointers, *self._virtual_slots}), key=lambda each: each.name))

    @cached_property
    def _plain_pointers(self) -> set["Definition"]:
        """The functions whose address is taken other than for a vtable."""
        module = self._module
        names = {
            name for each in module.by_number for name in _NOT_CALLED.findall(module.text, each.body_start, each.end)
        }
        for variable in module.variables.values():
            if variable.kind != "alias" and not variable.name.startswith(("llvm.", *_VTABLE_PREFIXES)):
                names.update(SYMBOL.findall(variable.definition))
        return {function for name in names if (function := self._callable(name))}

    @cached_property
    def _virtual_slots(self) -> dict["Definition", set[int]]:
        """Where each virtual function stands, counted from the first function of its table."""
        slots: dict[Definition, set[int]] = {}
        vtables = (each for each in self._module.variables.values() if each.name.startswith(_VTABLE_PREFIXES))
        for table in (table for vtable in vtables for table in _TABLE.findall(vtable.definition)):
            named = [(n, found[1]) for n, entry in enumerate(split_list(table)) if (found := SYMBOL.search(entry))]
            functions = [(n, name) for n, name in named if self._module.function(name)]
            for position, name in functions:
                if function := self._callable(name):
                    # A function that cannot run on the device leaves a null entry, so the table may start earlier.
                    starts = range(2, functions[0][0] + 1)
                    slots.setdefault(function, set()).update(position - start for start in starts)
        return slots

    def _callable(self, name: str) -> "Definition | None":
        function = self._module.function(name)
        is_placeholder = name in ("__cxa_pure_virtual", "__cxa_deleted_virtual")
        return None if function is None or is_placeholder or function.is_kernel else function


def _slot_of(pointer: str, results: dict[str, Statement]) -> int | None:
    """The index of the table entry that the pointer is loaded from, where that is constant."""
    load = results.get(pointer)
    while load and load.opcode == "addrspacecast":
        load = results.get(load.operands.partition(" to ")[0].rpartition(" ")[2])
    if load is None or load.opcode != "load":
        return None
    address = results.get(operand_of(split_list(load.operands)[1]).value)
    if address is None or address.opcode != "getelementptr":
        return None
    element, _, *indices = split_list(address.operands)
    index = indices[0].rpartition(" ")[2] if len(indices) == 1 else ""
    return int(index) if index.isdigit() and "ptr" in element.split() else None


def _accepts(function: "Definition", call: Call, passed: list[str]) -> bool:
    before, parameters, _ = function.signature
    # A declaration does not name its parameters.
    unnamed = "" if function.is_defined else " %0"
    types = [operand_of(each + unnamed).type for each in split_list(parameters) if each != "..."]
    fixed = passed[: len(types)] if function.is_variadic else passed
    return fixed == types and result_type(before) == result_type(call.returns)
