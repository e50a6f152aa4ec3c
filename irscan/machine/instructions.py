"""Turns a line of disassembly into the registers that it reads and writes, and what else it does."""

import re
from functools import lru_cache
from typing import NamedTuple

from irscan.machine.isa import Form, Isa
from irscan.machine.registers import Operand, parse_operand

WORKGROUP, CLUSTER = -1, -3
"""Barrier ids."""

_ANNOTATION = re.compile(r" ?/\*.*?\*/| ;.*")
_NUMBERED = re.compile(r"(\w+):(-?(?:0x[0-9a-f]+|\d+))")
_FLAG = re.compile(r"[a-z]\w*(?::[A-Z]\w*)?")
_SETS_BANKS = "s_set_vgpr_msb"
_DESTINATION = 3


class Part(NamedTuple):
    """An instruction, or one half of a dual one."""

    form: Form
    results: tuple[Operand, ...]
    sources: tuple[Operand, ...]
    modifiers: str


class Operation:
    """What an instruction does, wherever it stands. Instructions with the same text share one."""

    __slots__ = ("banks", "drains", "form", "is_plain", "parts", "reads", "text", "writes")

    def __init__(self, text: str, parts: tuple[Part, ...], immediate: int) -> None:
        self.text = text
        self.parts = parts
        self.form = form = parts[0].form
        reads, writes = form.implicit_reads, form.implicit_writes
        for part in parts:
            for operand in part.sources:
                reads |= operand.mask
            for operand in part.results:
                writes |= operand.mask
                if part.form.keeps_old:
                    reads |= operand.mask
        self.reads, self.writes = reads, writes
        self.is_plain = not (form.queues or form.drains or form.barrier or form.control)
        self.drains: tuple[tuple[str, int], ...] = ()
        """Each counter that it waits on, with the number of operations that may stay in flight."""
        if form.drains:
            self.drains = tuple(
                (each.word("counter"), each.number("leave", lambda _: immediate) or 0) for each in form.drains
            )
        self.banks = immediate & 0xFF if form.name == _SETS_BANKS else None
        """The banks of vector registers that it selects for the instructions after it."""

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.parts[0].results + self.parts[0].sources

    @property
    def barrier_id(self) -> int | None:
        """None if a register holds it."""
        if not self.operands:
            return WORKGROUP
        constant = self.operands[0].constant
        return None if constant is None else signed16(constant)

    def modifier(self, name: str) -> int:
        """The number of a modifier such as `offset:16`, which is 0 when it is left out."""
        return next((int(number, 0) for key, number in _NUMBERED.findall(self.parts[0].modifiers) if key == name), 0)


class Instruction(NamedTuple):
    address: int
    operation: Operation


def signed16(number: int) -> int:
    return (number + 0x8000 & 0xFFFF) - 0x8000


def decode(isa: Isa, line: str, word: int, banks: int = 0) -> Operation:
    """`word` is the first of its encoding, and `banks` what `s_set_vgpr_msb` has last selected."""
    text = line.rstrip()
    if "/" in text or ";" in text:
        text = _ANNOTATION.sub("", text)
    parts = tuple([_part(isa, half) for half in text.split(" :: ")])
    if banks:
        parts = tuple(_in_banks(part, banks) for part in parts)
    return Operation(text, parts, word & 0xFFFF)


def _part(isa: Isa, text: str) -> Part:
    mnemonic, _, rest = text.partition(" ")
    pieces = rest.split(", ")
    last, modifiers, flags = _ending(pieces.pop())
    operands = (*map(parse_operand, pieces), *last)
    form = isa.form(mnemonic, flags)
    return Part(form, operands[: form.results], operands[form.results :], modifiers)


@lru_cache(maxsize=1 << 16)
def _ending(text: str) -> tuple[tuple[Operand, ...], str, str]:
    """The last operand if there is one, the modifiers after it, and those of them that hold no number."""
    first, _, modifiers = text.partition(" ")
    operand = parse_operand(first)
    is_operand = operand != Operand() or (bool(first) and not _FLAG.fullmatch(first)) or first == "off"
    modifiers = modifiers if is_operand else text
    return (operand,) if is_operand else (), modifiers, " ".join(filter(_FLAG.fullmatch, modifiers.split()))


def _in_banks(part: Part, banks: int) -> Part:
    """Two bits each give the bank of the first three sources and of the destination."""
    name, slots = part.form.name, list(range(len(part.sources)))
    if name.startswith(("buffer_", "tbuffer_", "image_")) and not part.results:
        slots = [_DESTINATION, *slots[:-1]]
    elif name.startswith("v_wmma_scale"):
        # The scales belong to a prefix that always reads the first bank.
        slots = slots[:3]
    elif name.startswith("global_store_async"):
        slots = [0, 1]
    elif "_async_to_lds" in name:
        slots = [_DESTINATION, 0]

    def placed(operand: Operand, slot: int) -> Operand:
        return operand.in_bank(banks >> 2 * slot & 3)

    results = [placed(each, _DESTINATION) for each in part.results]
    if name.startswith("v_swap") or "_swap_" in name:
        results[1] = placed(part.results[1], 0)
    sources = (*map(placed, part.sources, slots), *part.sources[len(slots) :])
    return part._replace(results=tuple(results), sources=sources)
