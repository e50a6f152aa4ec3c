"""Numbers the registers, so that a set of them is one integer, and reads an operand as the disassembler prints it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

VCC, TTMP, M0, EXEC, SCC = 106, 108, 124, 126, 128
BARRIERS_PASSED = 129
"""No register of the hardware: analyses count the workgroup's barriers in it."""
VGPR, AGPR = 132, 132 + 1024
BANK_SIZE = 256
VECTOR_REGISTERS = (1 << 1024 + 256) - 1 << VGPR
EXEC_PAIR, VCC_PAIR = 3 << EXEC, 3 << VCC

_FILES = {"s": 0, "ttmp": TTMP, "v": VGPR, "a": AGPR}
_SPECIAL = {
    "vcc": (VCC, 2),
    "vcc_lo": (VCC, 1),
    "vcc_hi": (VCC + 1, 1),
    "exec": (EXEC, 2),
    "exec_lo": (EXEC, 1),
    "exec_hi": (EXEC + 1, 1),
    "m0": (M0, 1),
    "src_scc": (SCC, 1),
}
_REGISTER = re.compile(rf"\b(?:(s|v|a|ttmp)(?:(\d+)|\[(\d+):(\d+)\])(?!\w)|({'|'.join(_SPECIAL)})\b)(?:\.([lh]))?")
_NUMBER = re.compile(r"(?:lit(?:64)?\()?(-?(?:0x[0-9a-f]+|\d+))\)?")


class Operand(NamedTuple):
    """`width` registers from `first` on, or a constant, or with neither something that no analysis reads."""

    first: int = 0
    width: int = 0
    mask: int = 0
    constant: int | None = None
    is_modified: bool = False
    """It is negated, extended or halved on the way."""
    half: str = ""
    """`l` or `h` for 16 bits of a register."""

    @property
    def is_vector(self) -> bool:
        return self.first >= VGPR

    def in_bank(self, bank: int) -> "Operand":
        shift = bank * BANK_SIZE
        return self._replace(first=self.first + shift, mask=self.mask << shift) if self.is_vector else self


@lru_cache(maxsize=1 << 16)
def parse_operand(text: str) -> Operand:
    if number := _NUMBER.fullmatch(text):
        return Operand(constant=int(number[1], 16 if "x" in number[1] else 10))
    if not (found := _REGISTER.search(text)):
        return Operand(constant=0 if text == "null" else None)
    file, single, low, high, special, half = found.groups()
    if special:
        first, width = _SPECIAL[special]
    else:
        first, width = _FILES[file] + int(single or low), 1 if single else int(high) - int(low) + 1
    return Operand(first, width, (1 << width) - 1 << first, None, bool(half) or found[0] != text, half or "")


def members(registers: int) -> Iterator[int]:
    while registers:
        lowest = registers & -registers
        yield lowest.bit_length() - 1
        registers ^= lowest


def register_name(register: int) -> str:
    for name, place in _SPECIAL.items():
        if place == (register, 1):
            return name
    file, start = max(((file, start) for file, start in _FILES.items() if start <= register), key=lambda each: each[1])
    return f"{file}{register - start}"
