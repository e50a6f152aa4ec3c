"""Reads the outer layer of LLVM bitcode: where each module ends, which LLVM wrote it, and for which target.

These must be known before LLVM sees the bytes. An LLVM older than the writer can abort on them, and clang has to be
told a module's triple or it replaces it. The format is LLVM's "Bitcode File Format".
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from irscan.core.errors import IrscanError

MAGIC = b"BC\xc0\xde"
WRAPPER_MAGIC = b"\xde\xc0\x17\x0b"

_END_BLOCK, _ENTER_BLOCK, _DEFINE_ABBREVIATION, _UNABBREVIATED = range(4)
_LITERAL, _FIXED, _VBR, _ARRAY, _CHAR6 = range(5)
_MODULE_BLOCK, _IDENTIFICATION_BLOCK = 8, 13
_PRODUCER_RECORD, _TRIPLE_RECORD = 1, 2
_CHAR6_ALPHABET = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
# The triple comes before the module's globals, but after its comdats, of which each template instance has one.
_MAX_ENTRIES = 1 << 20
# The records before the triple are short; a longer one means damage.
_MAX_OPERANDS = 1024

_Abbreviation = list[tuple[int, int]]


@dataclass(frozen=True)
class _Block:
    kind: int
    code_width: int
    start: int
    end: int


class _Bits:
    def __init__(self, data: bytes, start: int, end: int) -> None:
        self._data, self._position, self._end = data, start * 8, end * 8

    def fixed(self, width: int) -> int:
        first, self._position = self._position, self._position + width
        if width > 64 or self._position > self._end:
            raise IrscanError("the bitcode is truncated or corrupt")
        window = int.from_bytes(self._data[first >> 3 : (self._position + 7) >> 3], "little")
        return (window >> (first & 7)) & ((1 << width) - 1)

    def vbr(self, width: int) -> int:
        value, more = 0, 1 << (width - 1)
        for shift in range(0, 64, max(width - 1, 1)):
            chunk = self.fixed(width)
            value |= (chunk & (more - 1)) << shift
            if not chunk & more:
                return value
        raise IrscanError("the bitcode is corrupt")

    def count(self, width: int) -> range:
        if (count := self.vbr(width)) > _MAX_OPERANDS:
            raise IrscanError("the bitcode is corrupt")
        return range(count)

    def skip_block(self) -> _Block:
        kind, code_width = self.vbr(8), self.vbr(4)
        self._position += -self._position % 32
        size = self.fixed(32) * 4
        start = self._position // 8
        self._position += size * 8
        if self._position > self._end:
            raise IrscanError("the bitcode is truncated")
        return _Block(kind, code_width, start, start + size)


def unwrap(data: bytes) -> bytes:
    """Remove the wrapper that some targets put around bitcode."""
    if not data.startswith(WRAPPER_MAGIC) or len(data) < 16:
        return data
    offset, size = struct.unpack_from("<II", data, 8)
    return data[offset : offset + size]


def length(data: bytes, start: int) -> int:
    """The size of the bitcode file at `start`. `ld -r` puts several in a row."""
    return max((block.end for block in _top_blocks(data, start)), default=start + len(MAGIC)) - start


def read_producer(data: bytes) -> str:
    """Such as `LLVM22.1.0`; empty if the module does not say."""
    first = _blocks_to_module(data)[0]
    return _find_string(data, first, _PRODUCER_RECORD) if first.kind == _IDENTIFICATION_BLOCK else ""


def read_triple(data: bytes) -> str:
    """This takes most of a second for a module with 50,000 template instances."""
    return _find_string(data, _blocks_to_module(data)[-1], _TRIPLE_RECORD)


def _blocks_to_module(data: bytes) -> list[_Block]:
    blocks = list(_top_blocks(data, 0))
    for count, block in enumerate(blocks, 1):
        if block.kind == _MODULE_BLOCK:
            return blocks[:count]
    raise IrscanError("the bitcode is truncated or corrupt: it holds no module")


def _top_blocks(data: bytes, start: int) -> Iterator[_Block]:
    position = start + len(MAGIC)
    # Padding and the next file's magic both differ from the start of a block in their two lowest bits.
    while position < len(data) and data[position] & 3 == _ENTER_BLOCK:
        bits = _Bits(data[position : position + 16], 0, len(data) - position)
        bits.fixed(2)
        block = bits.skip_block()
        yield _Block(block.kind, block.code_width, position + block.start, position + block.end)
        position += block.end


def _find_string(data: bytes, block: _Block, code: int) -> str:
    bits = _Bits(data, block.start, block.end)
    abbreviations: list[_Abbreviation] = []
    for _ in range(_MAX_ENTRIES):
        entry, record = bits.fixed(block.code_width), []
        if entry == _END_BLOCK:
            break
        if entry == _ENTER_BLOCK:
            bits.skip_block()
        elif entry == _DEFINE_ABBREVIATION:
            abbreviations.append([_read_operand_type(bits) for _ in bits.count(5)])
        elif entry == _UNABBREVIATED:
            record = [bits.vbr(6), *(bits.vbr(6) for _ in bits.count(6))]
        elif entry - 4 < len(abbreviations):
            record = _read_abbreviated(bits, abbreviations[entry - 4])
        else:
            raise IrscanError("the bitcode is corrupt")
        if record[:1] == [code]:
            return bytes(value & 0x7F for value in record[1:]).decode()
    return ""


def _read_operand_type(bits: _Bits) -> tuple[int, int]:
    if bits.fixed(1):
        return _LITERAL, bits.vbr(8)
    if (encoding := bits.fixed(3)) == _LITERAL:
        raise IrscanError("the bitcode is corrupt")
    return encoding, bits.vbr(5) if encoding in (_FIXED, _VBR) else 0


def _read_abbreviated(bits: _Bits, abbreviation: _Abbreviation) -> list[int]:
    values: list[int] = []
    for encoding, value in abbreviation:
        if encoding == _ARRAY:
            return values + [_read_scalar(bits, *abbreviation[-1]) for _ in bits.count(6)]
        values.append(_read_scalar(bits, encoding, value))
    return values


def _read_scalar(bits: _Bits, encoding: int, value: int) -> int:
    if encoding == _LITERAL:
        return value
    if encoding == _CHAR6:
        return _CHAR6_ALPHABET[bits.fixed(6)]
    if encoding == _FIXED or (encoding == _VBR and value == 0):
        return bits.fixed(value)
    if encoding == _VBR and value <= 32:
        return bits.vbr(value)
    raise IrscanError("the bitcode is corrupt")
