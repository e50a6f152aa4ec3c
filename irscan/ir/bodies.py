"""Turns the lines of a function into blocks and instructions. Lines that differ only in local names are read once."""

import re
import sys
from collections.abc import Mapping

from irscan.ir.model import Argument, Block, Function, Instruction, Value
from irscan.ir.parser import Reader, TypeTable
from irscan.ir.scanner import label_of

# Clang's names for types are left in place, as they are part of what an instruction does.
_LOCAL = re.compile(r"(%(?!struct\.|class\.|union\.)[-\w$.]+)", re.A)
# The instances of a template follow each other, and most of their lines are the same even in their names.
_MAX_LINES_KEPT = 50_000


class _Form:
    """A parsed instruction, and which of the names in its text stand for its operands and labels."""

    __slots__ = ("labels", "operands", "parsed")

    def __init__(self, parsed: Instruction, operands: list[int | Value], labels: list[int]) -> None:
        self.parsed = parsed
        self.operands = operands
        self.labels = labels


class BodyParser:
    def __init__(self, types: TypeTable) -> None:
        self._types = types
        self._forms: dict[str, _Form] = {}
        self._lines: dict[tuple[str, str], tuple[_Form, list[str]]] = {}

    def function(self, lines: list[str]) -> Function:
        """Metadata is dropped, except for `!dbg`, kept as `tag`. Blocks that always run in a row become one."""
        header = Reader(lines[0][lines[0].index("(", lines[0].index("@")) + 1 :], self._types)
        function = Function(header.arguments())
        values: dict[str, Value] = {argument.name: argument for argument in function.arguments}
        blocks: dict[str, Block] = {}
        block = entry_block(function.arguments)
        for number in range(1, len(lines)):
            line = lines[number]
            if not line.startswith("  "):
                if label := label_of(line):
                    if _runs_on(block, label, line, lines[number + 1]):
                        block.instructions.pop()
                        blocks["%" + label] = block
                    else:
                        block = Block(label)
                continue
            line, _, tag = line.partition(", !dbg !")
            if line[2] in " ]":
                block.terminator.text += line
                block.terminator.tag = tag
                continue
            name = ""
            if line[2] == "%":
                name, _, line = line.partition(" = ")
                name = name[2:]
            opcode, _, text = line.lstrip().partition(" ")
            if not function.blocks or function.blocks[-1] is not block:
                blocks["%" + block.name] = block
                function.blocks.append(block)
            values[name] = instruction = block.add(opcode, name, text)
            instruction.tag = tag
        for block in function.blocks:
            for instruction in block.instructions:
                self.fill_in(instruction, values, blocks)
        return function

    def fill_in(self, instruction: Instruction, values: Mapping[str, Value], blocks: Mapping[str, Block]) -> None:
        """Reads its text. The keys of `values` and `blocks` start with `%`."""
        line = instruction.opcode, instruction.text
        known = self._lines.get(line)
        if known is None:
            pieces: list[str] = _LOCAL.split(instruction.text)
            key = instruction.opcode + " " + "%".join(pieces[::2])
            form = self._forms.get(key)
            if form is None:
                Reader(instruction.text, self._types, values).instruction(instruction, blocks)
                if form := _form_of(instruction, pieces, blocks):
                    self._forms[key] = form
                return
            if len(self._lines) >= _MAX_LINES_KEPT:
                self._lines.clear()
            known = self._lines[line] = form, pieces
        form, pieces = known
        instruction.take_form_of(form.parsed)
        operands: list[Value] = []
        for each in form.operands:
            operands.append(values[pieces[each]] if isinstance(each, int) else each)
        instruction.operands = operands
        if form.labels:
            instruction.labels = [blocks[pieces[each]] for each in form.labels]


def entry_block(arguments: list[Argument]) -> Block:
    """Without a label, it takes the number after the last unnamed argument."""
    return Block(str(sum(argument.name[1:].isdigit() for argument in arguments)))


def _runs_on(block: Block, label: str, label_line: str, next_line: str) -> bool:
    """Whether `block` always goes on to the label, and nothing else leads there, as LLVM's comment tells."""
    if not block.instructions or block.terminator.text != f"label %{label}" or " = phi " in next_line:
        return False
    return "; preds = " in label_line and "," not in label_line


def _form_of(instruction: Instruction, pieces: list[str], blocks: Mapping[str, Block]) -> _Form | None:
    """None if the names in the text are not just its operands and labels: a type, a callee, or part of a string."""
    unused = list(range(1, len(pieces), 2))
    operands: list[int | Value] = []
    labels: list[int] = []
    for operand in instruction.operands:
        if isinstance(operand, Argument) or (isinstance(operand, Instruction) and operand.block):
            operands.append(_take(unused, [each for each in unused if pieces[each] == operand.name]))
        else:
            operands.append(operand)
    for label in instruction.labels:
        labels.append(_take(unused, [each for each in unused if blocks.get(pieces[each]) is label]))
    if unused or -1 in operands or -1 in labels:
        return None
    parsed = Instruction(sys.intern(instruction.opcode), "", "", None)
    parsed.take_form_of(instruction)
    return _Form(parsed, operands, labels)


def _take(unused: list[int], fitting: list[int]) -> int:
    """The first that fits, or -1."""
    if not fitting:
        return -1
    unused.remove(fitting[0])
    return fitting[0]
