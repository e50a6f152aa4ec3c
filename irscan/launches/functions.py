"""Host functions as control flow graphs. Exceptions are not followed: an `invoke` is a call and a jump."""

from collections.abc import Container

from irscan.core.errors import UnsupportedError
from irscan.ir.bodies import entry_block
from irscan.ir.model import Block, Function, Instruction, Value
from irscan.ir.module import Definition
from irscan.ir.parser import Reader
from irscan.ir.scanner import SYMBOL, Statement, call_of, jump_targets, label_of, statement_of
from irscan.program.cfg import Cfg

# Instructions that the parser of device code does not know. Their results, if they have any, are unknown.
_FOREIGN = frozenset(["landingpad", "va_arg", "catchpad", "cleanuppad"])
_ENDS = frozenset(["resume", "catchswitch", "catchret", "cleanupret"])
_WITHOUT_EFFECT = ("  call void @llvm.dbg.", "  call void @llvm.lifetime.start", "    #dbg_")


class HostFunction:
    """Raises UnsupportedError for control flow that has no nest of loops, and later for what only hosts can hold.

    Most of a library's host code reports errors and is never run, so only `steps_of` reads the inside of a block.
    """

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
        self._steps: dict[Block, list[Instruction]] = {}
        self._read_blocks()
        for block in self._blocks.values():
            self._parse(block.terminator)
        self.cfg = cfg = Cfg(Function(self.arguments, list(self._blocks.values())))
        launching = {each.block for each in self.launching if each.block and each.block in cfg.predecessors}
        self.before_launches = self._leading_to(launching)
        """The blocks from which such an instruction can be reached."""
        returns = {block for block in cfg.order if block.terminator.opcode == "ret"}
        self.before_launches_or_returns = self._leading_to(returns) | self.before_launches

    def _read_blocks(self) -> None:
        block, lines = entry_block(self.arguments), self.definition.lines
        for number in range(1, len(lines)):
            line = lines[number]
            if not line.startswith(" "):
                block = Block(label_of(line)) if line else block
                continue
            if not block.instructions:
                self._blocks["%" + block.name] = block
            if line.startswith(_WITHOUT_EFFECT):
                continue
            name, opcode, text = statement_of(line)
            if line[2] in " ]":
                if block.instructions and block.terminator.opcode == "switch":
                    block.terminator.text += f" {opcode} {text}"
            elif opcode in ("call", "invoke", "callbr"):
                targets = [] if opcode == "call" else jump_targets(lines[number + 1])
                self._add_call(block, name, text, number + (opcode != "call"))
                if targets:
                    self._add(block, "", "br", f"label %{targets[0]}")
            elif opcode == "indirectbr":
                self._add(block, "", "switch", "i1 undef " + " ".join(f"label %{each}" for each in jump_targets(text)))
            else:
                self._add(block, name, "unreachable" if opcode in _ENDS else opcode, text)

    def _add(self, block: Block, name: str, opcode: str, text: str) -> Instruction:
        self.values[name] = instruction = block.add(opcode, name, text)
        if "@" in text and any(symbol in self._of_interest for symbol in SYMBOL.findall(text)):
            self.launching.add(instruction)
        return instruction

    def _add_call(self, block: Block, name: str, text: str, tagged_line: int) -> None:
        call = call_of(Statement(name, "call", text))
        instruction = self._add(block, name, "call", text)
        self.callee_of[instruction] = callee = call.callee if call else ""
        self.line_of[instruction] = tagged_line
        if callee.startswith("%"):
            self.launching.add(instruction)

    def steps_of(self, block: Block) -> list[Instruction]:
        """The instructions to run on the way to its terminator. Stack slots and phis get their values elsewhere."""
        steps = self._steps.get(block)
        if steps is None:
            steps = []
            for instruction in block.instructions[:-1]:
                if "metadata" not in instruction.text or not self.callee_of.get(instruction, "").startswith("@llvm."):
                    self._parse(instruction)
                    if instruction.opcode not in ("alloca", "phi", "fence"):
                        steps.append(instruction)
            self._steps[block] = steps
        return steps

    def phis_of(self, block: Block) -> list[Instruction]:
        if block.instructions[0].opcode != "phi":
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
        if any(each in self.before_launches for each in call.block.successors):
            return True
        return not self.launching.isdisjoint(call.block.instructions[call.index + 1 :])

    @property
    def named_in_handlers(self) -> list[str]:
        """The symbols that are named where only an exception leads."""
        handlers = [block for block in self._blocks.values() if block not in self.cfg.predecessors]
        return [name for block in handlers for each in block.instructions for name in SYMBOL.findall(each.text)]
