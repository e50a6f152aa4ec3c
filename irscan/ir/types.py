"""LLVM types with their sizes under a module's data layout."""

import re
from typing import Final, Literal

Kind = Literal["int", "float", "ptr", "vector", "array", "struct", "other"]
FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80, "fp128": 128, "ppc_fp128": 128}

LDS_SPACE: Final = 3
CONSTANT_SPACE: Final = 4
PRIVATE_SPACE: Final = 5


class Type:
    __slots__ = ("align", "bits", "count", "holds_pointer", "kind", "members", "offsets", "size", "space", "stride")

    def __init__(
        self,
        kind: Kind,
        bits: int,
        align: int = 1,
        space: int = 0,
        members: tuple["Type", ...] = (),
        offsets: tuple[int, ...] = (),
        count: int = 0,
    ) -> None:
        self.kind: Final = kind
        self.bits: Final = bits
        self.align: Final = align
        self.space: Final = space
        self.members: Final = members
        self.offsets: Final = offsets
        self.count: Final = count
        self.size: Final = (bits + 7) // 8
        """What a load or store touches."""
        self.stride: Final = _round_up(self.size, align)
        """The distance between the elements of an array."""
        self.holds_pointer: Final[bool] = kind == "ptr" or any(member.holds_pointer for member in members)

    def member(self, index: int) -> tuple["Type", int]:
        """The type and byte offset of a field or element."""
        if self.kind == "struct":
            return self.members[index], self.offsets[index]
        element = self.members[0]
        return element, index * (element.size if self.kind == "vector" else element.stride)

    def at(self, path: tuple[int, ...]) -> tuple["Type", int]:
        """The type and byte offset of a nested member."""
        current, offset = self, 0
        for index in path:
            current, step = current.member(index)
            offset += step
        return current, offset


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


VOID: Final = Type("other", 0)


def _natural_alignment(bits: int) -> int:
    return 1 << max((bits + 7) // 8 - 1, 0).bit_length()


class DataLayout:
    """Builds types as a `target datalayout` string lays them out."""

    def __init__(self, text: str) -> None:
        self._pointers = {
            int(space or 0): (int(bits), int(align) // 8)
            for space, bits, align in re.findall(r"\bp(\d*):(\d+):(\d+)", text)
        }
        self._integers = {64: 8} | {int(bits): int(align) // 8 for bits, align in re.findall(r"\bi(\d+):(\d+)", text)}
        self._vectors = {int(bits): int(align) // 8 for bits, align in re.findall(r"\bv(\d+):(\d+)", text)}

    def integer(self, bits: int) -> Type:
        widest = self._integers[max(self._integers)]
        return Type("int", bits, self._integers.get(bits) or min(_natural_alignment(bits), widest))

    def floating(self, name: str) -> Type:
        return Type("float", FLOAT_BITS[name], _natural_alignment(FLOAT_BITS[name]))

    def pointer(self, space: int) -> Type:
        bits, align = self._pointers.get(space) or self._pointers.get(0, (64, 8))
        return Type("ptr", bits, align, space)

    def vector(self, element: Type, count: int) -> Type:
        bits = element.bits * count
        return Type("vector", bits, self._vectors.get(bits) or _natural_alignment(bits), 0, (element,), (), count)

    def array(self, element: Type, count: int) -> Type:
        return Type("array", element.stride * count * 8, element.align, 0, (element,), (), count)

    def struct(self, members: list[Type], packed: bool) -> Type:
        offsets, end = [], 0
        for member in members:
            offsets.append(end if packed else _round_up(end, member.align))
            end = offsets[-1] + member.stride
        align = 1 if packed else max((member.align for member in members), default=1)
        return Type("struct", _round_up(end, align) * 8, align, 0, tuple(members), tuple(offsets), len(members))
