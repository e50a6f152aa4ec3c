"""Host functions as control flow graphs. Exceptions are not followed: an `invoke` is a call and a jump."""

import re
from collections.abc import Container

from irscan.core.closure import reachable
from irscan.core.errors import UnsupportedError
from irscan.ir.bodies import entry_block
from irscan.ir.model import Block, Function, Instruction, Value
from irscan.ir.module import Definition
from irscan.ir.parser import Reader
from irscan.ir.scanner import (
    LOCAL,
    NAME,
    SYMBOL,
    Statement,
    call_of,
    jump_targets,
    label_of,
    statement_of,
    without_attachments,
)
from irscan.launches.scope_exits import scope_exits
from irscan.program.cfg import Cfg

# Instructions that the parser of device code does not know. Their results, if they have any, are unknown.
_FOREIGN = frozenset(["landingpad", "va_arg", "catchpad", "cleanuppad"])
_ENDS = frozenset(["resume", "catchswitch", "catchret", "cleanupret"])
_JUMPING_CALLS = ("invoke", "callbr")
_CALL_OF_VALUE = re.compile(rf" %{NAME}\(")
_WITHOUT_EFFECT = ("  call void @llvm.dbg.", "  call void @llvm.lifetime.start")


class _Line:
    __slots__ = ("callee", "may_launch", "name", "opcode", "text")

    def __init__(self, statement: Statement, of_interest: Container[str]) -> None:
        self.name, opcode, self.text = statement
        self.opcode = "call" if opcode in _JUMPING_CALLS else opcode
        call = call_of(Statement(self.name, self.opcode, self.text))
        self.callee = call.callee if call else ""
        self.may_launch = self.callee.startswith("%") or _names_any(self.text, of_interest)


class HostLines:
    """Reads each distinct line of a module once. The instances of a template have most of theirs in common."""

    def __init__(self, of_interest: Container[str]) -> None:
        self.of_interest = of_interest
        """The symbols that may lead to a launch."""
        self._known: dict[str, _Line] = {}

    def read(self, text: str) -> _Line:
        text = without_attachments(text)
        line = self._known.get(text)
        if line is None:
            line = self._known[text] = _Line(statement_of(text), self.of_interest)
        return line


class HostFunction:
    """Raises UnsupportedError for control flow that has no nest of loops, and later for what only hosts can hold.

    Most of a library's host code reports errors and is never run, so a block is only its jump until it is needed.
    """

    def __init__(self, definition: Definition, lines: HostLines) -> None:
        self.definition = definition
        self.arguments = definition.arguments
        self.values: dict[str, Value] = {argument.name: argument for argument in self.arguments}
        self.line_of: dict[Instruction, int] = {}
        self.callee_of: dict[Instruction, str] = {}
        """As the IR spells it, with its `@` or `%`."""
        self.launching: set[Instruction] = set()
        """The instructions that may lead to a launch: calls, and those that take the address of what does."""
        self.named_in_handlers: list[str] = []
        """The symbols that are named where only an exception leads."""
        self._lines = lines
        self._blocks: dict[str, Block] = {}
        self._unread: dict[Block, tuple[int, str]] = {}
        """The number of its first line, and its lines without the label."""
        self._steps: dict[Block, list[Instruction]] = {}
        self._split_blocks()
        self._follow_jumps()
        self.body = Function(self.arguments, list(self._blocks.values()))
        self.cfg = cfg = Cfg(self.body)
        texts = {block: text for block, (_, text) in self._unread.items()}
        for block, text in texts.items():
            if block not in cfg.predecessors:
                self.named_in_handlers += SYMBOL.findall(text)
            elif _names_any(text, lines.of_interest) or ("(" in text and _CALL_OF_VALUE.search(text)):
                self._read(block)
        launching = {each.block for each in self.launching if each.block}
        shortcuts = scope_exits(definition, cfg.order, texts, launching) if launching else {}
        self.before_launches = _leading_to(launching, cfg.order, shortcuts)
        """The blocks from which such an instruction can be reached."""
        returns = {block for block in cfg.order if block.terminator.opcode == "ret"}
        self.before_launches_or_returns = _leading_to(returns, cfg.order, {}) | self.before_launches

    def _split_blocks(self) -> None:
        number = 1
        for text in self.definition.body[1:].split("\n\n"):
            if text.startswith(" "):
                block = entry_block(self.arguments)
            else:
                block, text, number = Block(label_of(text)), text[text.index("\n") + 1 :], number + 1
            self._blocks["%" + block.name] = block
            self._unread[block] = number, text
            number += text.count("\n") + 2

    def _follow_jumps(self) -> None:
        """Gives each block that the entry reaches its terminator, as yet without operands."""
        pending = [next(iter(self._blocks.values()))]
        while pending:
            if not (block := pending.pop()).instructions:
                opcode, text = _terminator_of(self._unread[block][1])
                labels = block.add(opcode, "", text).labels = [self._blocks["%" + each] for each in jump_targets(text)]
                pending += labels

    def _read(self, block: Block) -> None:
        first, body = self._unread.pop(block)
        ending, block.instructions = block.instructions, []
        last_start = _last_statement(body)
        lines = body[:last_start].split("\n")[:-1]
        for number, line in enumerate(lines, first):
            if line[2] != " " and not line.startswith(_WITHOUT_EFFECT):
                self._add(block, line, number)
        last = body[last_start:].partition("\n")[0]
        if not last.startswith("  br ") and statement_of(last).opcode in _JUMPING_CALLS:
            self._add(block, last, first + len(lines) + 1)
        for terminator in ending:
            terminator.index = len(block.instructions)
            block.instructions.append(terminator)
            if _names_any(terminator.text, self._lines.of_interest):
                self.launching.add(terminator)

    def _add(self, block: Block, text: str, tagged_line: int) -> None:
        line = self._lines.read(text)
        self.values[line.name] = instruction = block.add(line.opcode, line.name, line.text)
        if line.may_launch:
            self.launching.add(instruction)
        if line.opcode == "call":
            self.callee_of[instruction] = line.callee
            self.line_of[instruction] = tagged_line

    def steps_of(self, block: Block) -> list[Instruction]:
        """The instructions to run on the way to its terminator. Stack slots and phis get their values elsewhere."""
        steps = self._steps.get(block)
        if steps is None:
            if block in self._unread:
                self._read(block)
            steps = []
            terminator = block.terminator
            for instruction in block.instructions:
                if instruction.opcode == "phi":
                    self._read_definitions(instruction)
                if "metadata" not in instruction.text or not self.callee_of.get(instruction, "").startswith("@llvm."):
                    self._parse(instruction)
                    if instruction.opcode not in ("alloca", "phi", "fence") and instruction is not terminator:
                        steps.append(instruction)
            self._steps[block] = steps
        return steps

    def _read_definitions(self, phi: Instruction) -> None:
        """Only a phi can name a value whose block has not run."""
        for name in LOCAL.findall(phi.text):
            if name not in self.values and name not in self._blocks:
                for block in [block for block, (_, text) in self._unread.items() if f"  {name} = " in text]:
                    self._read(block)

    def phis_of(self, block: Block) -> list[Instruction]:
        unread = self._unread.get(block)
        if " = phi " not in unread[1] if unread else block.instructions[0].opcode != "phi":
            return []
        self.steps_of(block)
        return [each for each in block.instructions if each.opcode == "phi"]

    def _parse(self, instruction: Instruction) -> None:
        module, opcode, text = self.definition.module, instruction.opcode, instruction.text
        try:
            if opcode in _FOREIGN:
                instruction.type = module.types.simple("i64")
            elif opcode != "ret":
                module.bodies.fill_in(instruction, self.values, self._blocks)
            elif not text.startswith("void"):
                instruction.operands = [Reader(text, module.types, self.values).typed_value()]
        except (LookupError, ValueError) as error:
            raise UnsupportedError(f"the host instruction `{opcode} {text}` is not supported") from error

    def may_launch_after(self, call: Instruction) -> bool:
        assert call.block is not None
        if any(each in self.before_launches for each in call.block.successors):
            return True
        return not self.launching.isdisjoint(call.block.instructions[call.index + 1 :])


def _names_any(text: str, symbols: Container[str]) -> bool:
    return "@" in text and any(each in symbols for each in SYMBOL.findall(text))


def _leading_to(goals: set[Block], blocks: list[Block], shortcuts: dict[Block, Block]) -> set[Block]:
    sources: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in blocks:
        for successor in [shortcuts[block]] if block in shortcuts else block.successors:
            sources[successor].append(block)
    return reachable(goals, lambda block: sources[block])


def _last_statement(block: str) -> int:
    """Where it starts. The further lines of a `switch` or an `invoke` are indented more, or close a bracket."""
    start = block.rfind("\n") + 1
    while block[start + 2] in " ]":
        start = block.rfind("\n", 0, start - 1) + 1
    return start


def _terminator_of(block: str) -> tuple[str, str]:
    """The opcode and operands of an instruction that device code could have, and that jumps to the same places."""
    last = block[_last_statement(block) :]
    if last.startswith("  br "):
        return "br", without_attachments(last)[5:]
    first, *further = last.split("\n")
    _, opcode, text = statement_of(first)
    if opcode in _JUMPING_CALLS:
        return "br", f"label %{jump_targets(further[0])[0]}"
    if opcode == "indirectbr":
        return "switch", "i1 undef " + " ".join([f"label %{each}" for each in jump_targets(text)])
    if opcode in _ENDS:
        return "unreachable", ""
    return opcode, " ".join([text, *further[:-1], "]"]) if further else text
