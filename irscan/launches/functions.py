"""Host functions as control flow graphs. Exceptions are not followed: an `invoke` is a call and a jump."""

import re
from collections.abc import Container
from functools import cached_property

from irscan.core.errors import UnsupportedError
from irscan.ir.model import Block, Function, Instruction, Value
from irscan.ir.module import Definition
from irscan.ir.parser import Reader
from irscan.ir.scanner import SYMBOL, Statement, call_of, jump_targets, label_of, statement_of
from irscan.program.cfg import Cfg

# Instructions that the parser of device code does not know. Their results, if they have any, are unknown.
_FOREIGN = frozenset(["landingpad", "va_arg", "catchpad", "cleanuppad"])
_ENDS = frozenset(["resume", "catchswitch", "catchret", "cleanupret"])
# Front ends spend most instructions on stack slots, in so few spellings that the parser is not needed.
_SCALAR, _LOCAL = r"(i\d+|ptr|float|double)", r"(%[-\w$.]+)"
_PLAIN_LOAD = re.compile(rf"{_SCALAR}, ptr {_LOCAL}, ")
_PLAIN_STORE = re.compile(rf"{_SCALAR} {_LOCAL}, ptr {_LOCAL}, ")
_LIFETIME_END = re.compile(rf"void @llvm\.lifetime\.end[^%]*{_LOCAL}\)")


class HostFunction:
    """Raises UnsupportedError for control flow that has no nest of loops, and later for what only hosts can hold."""

    def __init__(self, definition: Definition, of_interest: Container[str]) -> None:
        """`of_interest` holds the symbols that may lead to a launch."""
        self.definition = definition
        self.arguments = definition.arguments
        self.values: dict[str, Value] = {argument.name: argument for argument in self.arguments}
        self.line_of: dict[Instruction, int] = {}
        self.callee_of: dict[Instruction, str] = {}
        """As the IR spells it, with its `@` or `%`."""
        self.launching: set[Instruction] = set()
        """The instructions that may lead to a launch: calls, and those that take the address of what does."""
        self._of_interest = of_interest
        self._blocks: dict[str, Block] = {}
        self._read_blocks()
        self.cfg = Cfg(Function(self.arguments, list(self._blocks.values())))

    def _read_blocks(self) -> None:
        # An unlabelled entry block takes the number after the last unnamed argument.
        block = Block(str(sum(argument.name[1:].isdigit() for argument in self.arguments)))
        lines = self.definition.lines
        for number in range(1, len(lines)):
            line = lines[number]
            if not line.startswith(" "):
                block = Block(label_of(line))
                continue
            name, opcode, text = statement_of(line)
            if line[2] in " ]":
                if block.instructions and block.terminator.opcode == "switch":
                    block.terminator.text += f" {opcode} {text}"
                continue
            self._blocks[block.name] = block
            if opcode in ("call", "invoke", "callbr"):
                targets = [] if opcode == "call" else jump_targets(lines[number + 1])
                self._add_call(block, name, text, number + (opcode != "call"))
                if targets:
                    self._add(block, "", "br", f"label %{targets[0]}")
            elif opcode == "indirectbr":
                self._add(block, "", "switch", "i1 undef " + " ".join(f"label %{each}" for each in jump_targets(text)))
            else:
                self._add(block, name, "unreachable" if opcode in _ENDS else opcode, text)

    def _add(self, block: Block, name: str, opcode: str, text: str) -> Instruction:
        instruction = self.values[name] = Instruction(opcode, name, text, block, self._parse)
        instruction.index = len(block.instructions)
        block.instructions.append(instruction)
        if "@" in text and any(symbol in self._of_interest for symbol in SYMBOL.findall(text)):
            self.launching.add(instruction)
        return instruction

    def _add_call(self, block: Block, name: str, text: str, tagged_line: int) -> None:
        if text.startswith(("void @llvm.dbg.", "void @llvm.lifetime.start")):
            return
        call = call_of(Statement(name, "call", text))
        instruction = self._add(block, name, "call", text)
        self.callee_of[instruction] = callee = call.callee if call else ""
        self.line_of[instruction] = tagged_line
        if callee.startswith("%"):
            self.launching.add(instruction)

    def _parse(self, instruction: Instruction) -> None:
        types, opcode, text = self.definition.module.types, instruction.opcode, instruction.text
        if opcode == "load" and (found := _PLAIN_LOAD.match(text)):
            instruction.type, instruction.operands = types.simple(found[1]), [self.values[found[2]]]
        elif opcode == "store" and (found := _PLAIN_STORE.match(text)):
            instruction.operands = [self.values[found[2]], self.values[found[3]]]
        elif opcode == "call" and (found := _LIFETIME_END.match(text)):
            instruction.operands = [self.values[found[1]]]
        elif opcode in _FOREIGN:
            instruction.type = types.simple("i64")
        else:
            try:
                self._parse_in_full(instruction, Reader(text, types, self.values))
            except (LookupError, ValueError) as error:
                raise UnsupportedError(f"the host instruction `{opcode} {text}` is not supported") from error

    def _parse_in_full(self, instruction: Instruction, reader: Reader) -> None:
        if instruction.opcode != "ret":
            reader.instruction(instruction, self._blocks)
        elif not instruction.text.startswith("void"):
            instruction.operands = [reader.typed_value()]

    @cached_property
    def before_launches(self) -> set[Block]:
        """The blocks from which such an instruction can be reached."""
        return self._leading_to(self.cfg.predecessors.keys() & {each.block for each in self.launching if each.block})

    @cached_property
    def before_launches_or_returns(self) -> set[Block]:
        returns = {block for block in self.cfg.order if block.terminator.opcode == "ret"}
        return self._leading_to(returns) | self.before_launches

    def _leading_to(self, goals: set[Block]) -> set[Block]:
        found = set(goals)
        pending = list(found)
        while pending:
            fresh = [each for each in self.cfg.predecessors[pending.pop()] if each not in found]
            found.update(fresh)
            pending += fresh
        return found

    def may_launch_after(self, call: Instruction) -> bool:
        assert call.block is not None
        is_in_block = any(each in self.launching for each in call.block.instructions[call.index + 1 :])
        return is_in_block or any(each in self.before_launches for each in call.block.successors)

    @property
    def named_in_handlers(self) -> list[str]:
        """The symbols that are named where only an exception leads."""
        handlers = (block for block in self._blocks.values() if block not in self.cfg.predecessors)
        return [name for block in handlers for each in block.instructions for name in SYMBOL.findall(each.text)]
