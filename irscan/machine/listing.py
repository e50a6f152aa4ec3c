"""The disassembly of a code object, cut into runs of instructions that no branch enters or leaves."""

import re
from bisect import bisect_left
from dataclasses import dataclass

from irscan.core.errors import UnsupportedError
from irscan.machine.code_object import CodeObject
from irscan.machine.instructions import Instruction, Operation, decode, signed16
from irscan.machine.isa import Isa

_LINE = re.compile(r"^\t(.*)// ([0-9A-F]+): ([0-9A-F]+)", re.MULTILINE)
_SECTION = "\nDisassembly of section "
_RELATIVE = ("branch", "jump", "call")


@dataclass(eq=False, slots=True)
class Run:
    instructions: list[Instruction]
    reads: int
    writes: int
    banks: int
    """The banks of vector registers that are selected at its end."""
    following: int | None
    """The address after it; None at the end of its function."""
    target: int | None
    """Where its last instruction goes, if that names a place."""


class Listing:
    def __init__(self, disassembly: str, code_object: CodeObject, isa: Isa) -> None:
        self._isa = isa
        self.unresolved = code_object.unresolved
        self._addresses: list[int] = []
        self._operations: list[Operation] = []
        self._targets: dict[int, int] = {}
        self._last_of_section: set[int] = set()
        self._runs: dict[tuple[int, int], Run] = {}
        self._banked: dict[tuple[Operation, int], Operation] = {}
        known: dict[str, Operation] = {}
        for base, section in zip(code_object.section_bases, disassembly.split(_SECTION)[1:], strict=False):
            for match in _LINE.finditer(section):
                text, digits, word = match.groups()
                if (operation := known.get(text)) is None:
                    operation = known[text] = decode(isa, text, int(word, 16))
                address = base + int(digits, 16)
                if operation.form.control in _RELATIVE and address not in self.unresolved:
                    self._targets[address] = address + 4 + 4 * signed16(int(word, 16))
                self._addresses.append(address)
                self._operations.append(operation)
            self._last_of_section.add(len(self._addresses) - 1)
        self.jump_registers = {
            each.operands[-1].first for each in known.values() if each.form.control in ("set_pc", "swap_pc")
        }
        """The first of each pair of registers through which some instruction jumps or calls."""
        self._entered = set(self._targets.values())
        self._ends = code_object.function_ends

    def forget_runs(self) -> None:
        """Frees what was built for one kernel."""
        self._runs = {}

    def run(self, address: int, banks: int = 0) -> Run:
        if (address, banks) not in self._runs:
            self._runs[address, banks] = self._read_run(address, banks)
        return self._runs[address, banks]

    def _read_run(self, start: int, banks: int) -> Run:
        addresses, operations, entered, ends = self._addresses, self._operations, self._entered, self._ends
        index = bisect_left(addresses, start)
        if addresses[index : index + 1] != [start]:
            raise UnsupportedError("control reaches an address at which no instruction starts")
        instructions, reads, writes = [], 0, 0
        while True:
            address, operation = addresses[index], operations[index]
            if operation.banks is not None:
                banks = operation.banks
            elif banks and (operation.reads or operation.writes):
                operation = self._in_banks(operation, banks)
            instructions.append(Instruction(address, operation))
            reads |= operation.reads
            writes |= operation.writes
            following = None if index in self._last_of_section else addresses[index + 1]
            if operation.form.control or following is None or following in entered or following in ends:
                following = None if following in ends else following
                return Run(instructions, reads, writes, banks, following, self._targets.get(address))
            index += 1

    def _in_banks(self, operation: Operation, banks: int) -> Operation:
        if (operation, banks) not in self._banked:
            self._banked[operation, banks] = decode(self._isa, operation.text, 0, banks)
        return self._banked[operation, banks]
