"""Reads the kernels of an AMDGPU ELF file: their descriptors, their metadata, and where their code starts."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from elftools.elf.elffile import ELFFile
from msgspec import msgpack

from irscan.core.errors import IrscanError
from irscan.core.options import MAX_BLOCK_THREADS, BlockSize
from irscan.machine.targets import code_object_arch, is_code_object

SECTION_SHIFT = 32
"""The sections of a relocatable file all start at 0, so the bits from here on number those that hold code."""

_DESCRIPTOR = struct.Struct("<I12xq20xI4xIH6x")
_ENTRY_FIELD = 16
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")
_EXECUTABLE = 4
_METADATA_NOTE = 32
_FUNCTION, _OLD_KERNEL_SYMBOL = 2, 10
_WAVE32, _THREADGROUP_SPLIT = 1 << 10, 1 << 16
_REL32_LO, _REL32_HI, _REL16 = 10, 11, 14


@dataclass(frozen=True)
class Kernel:
    symbol: str
    entry: int
    wave_size: int
    lds_bytes: int
    """The static part."""
    axes: int
    """How many of the thread's three ids the hardware is asked for."""
    is_split: bool
    """The waves of one workgroup may run on different compute units, as in `tgsplit` mode."""
    max_threads: int = MAX_BLOCK_THREADS
    block: BlockSize | None = None
    """The shape that the metadata requires."""
    has_output: bool = False
    """An argument points to global memory and is not declared read-only."""


@dataclass
class CodeObject:
    arch: str
    image: bytes
    """The file, with the references between its own pieces of code filled in."""
    kernels: list[Kernel] = field(default_factory=list)
    section_bases: list[int] = field(default_factory=list)
    """What to add to the addresses of each section that holds code, in the file's order."""
    unresolved: set[int] = field(default_factory=set)
    """The addresses of the words that only the linker can fill in."""
    function_ends: set[int] = field(default_factory=set)
    """The address after each function whose symbol has a size."""
    has_lines: bool = False


def read_code_object(data: bytes) -> CodeObject:
    if not is_code_object(data):
        raise IrscanError("this is not an AMDGPU code object")
    if not (arch := code_object_arch(data)):
        raise IrscanError(f"the code object is for a processor that irscan does not know (number {data[48]:#x})")
    try:
        return _Reader(data).read(arch)
    except (IrscanError, MemoryError):
        raise
    except Exception as error:  # On damaged files pyelftools raises many types besides its own.
        cause = str(error)[:120] or type(error).__name__
        raise IrscanError(f"the code object is truncated or corrupt: {cause}") from None


class _Reader:
    def __init__(self, data: bytes) -> None:
        elf = ELFFile(io.BytesIO(data))
        self.image = bytearray(data)
        self.is_relocatable = elf["e_type"] == "ET_REL"
        self.sections: list[Any] = list(elf.iter_sections())
        if not self.sections:
            raise IrscanError("the code object has no section table")
        holding_code = [
            index for index, each in enumerate(self.sections) if each["sh_flags"] & _EXECUTABLE and each["sh_size"]
        ]
        step = 1 << SECTION_SHIFT if self.is_relocatable else 0
        self.bases = {index: rank * step for rank, index in enumerate(holding_code)}
        self.targets: dict[tuple[int, int], int] = {}
        self.unresolved: set[int] = set()

    def read(self, arch: str) -> CodeObject:
        if self.is_relocatable:
            for section in self.of_type("SHT_RELA"):
                self.relocate(section)
        metadata = {each[".symbol"]: each for each in self.metadata()}
        kernels, ends = {}, set()
        for table in (*self.of_type("SHT_DYNSYM"), *self.of_type("SHT_SYMTAB")):
            strings = self.sections[table["sh_link"]].data()
            for start, info, _, section, value, size in _SYMBOL.iter_unpack(table.data()):
                name = strings[start : strings.index(0, start)].decode(errors="replace")
                if info & 15 == _OLD_KERNEL_SYMBOL:
                    raise IrscanError("code object version 2 is not supported; build with version 4 or later")
                if info & 15 == _FUNCTION and size and section in self.bases:
                    ends.add(self.bases[section] + value + size)
                if name.endswith(".kd") and section:
                    kernels[name] = self.kernel(name, section, value, metadata.get(name, {}), arch)
        has_lines = len(set(self.bases.values())) == 1 and any(each.name == ".debug_line" for each in self.sections)
        ordered = sorted(kernels.values(), key=lambda kernel: kernel.entry)
        bases = list(self.bases.values())
        return CodeObject(arch, bytes(self.image), ordered, bases, self.unresolved, ends, has_lines)

    def of_type(self, kind: str) -> list[Any]:
        return [section for section in self.sections if section["sh_type"] == kind]

    def relocate(self, relocations: Any) -> None:
        index = relocations["sh_info"]
        if index not in self.bases and not self.sections[index].name.startswith(".rodata"):
            return
        symbols = self.sections[relocations["sh_link"]].data()
        for offset, kind, symbol, addend in _RELOCATION.iter_unpack(relocations.data()):
            _, _, _, home, value, _ = _SYMBOL.unpack_from(symbols, symbol * _SYMBOL.size)
            target = self.bases[home] + value + addend if home in self.bases else None
            if index in self.bases:
                self.patch(index, offset, kind, target)
            elif target is not None:
                self.targets[index, offset] = target

    def patch(self, index: int, offset: int, kind: int, target: int | None) -> None:
        address, position = self.bases[index] + offset, self.sections[index]["sh_offset"] + offset
        if target is not None and kind == _REL16:
            struct.pack_into("<h", self.image, position, (target - address - 4) // 4)
        elif target is not None and kind in (_REL32_LO, _REL32_HI):
            half = (target - address) >> (32 if kind == _REL32_HI else 0)
            struct.pack_into("<I", self.image, position, half & 0xFFFFFFFF)
        else:
            self.unresolved.add(address)

    def metadata(self) -> Iterator[dict[str, Any]]:
        for section in self.of_type("SHT_NOTE"):
            for note in section.iter_notes():
                if note["n_name"] == "AMDGPU" and note["n_type"] == _METADATA_NOTE:
                    yield from msgpack.decode(note["n_descdata"]).get("amdhsa.kernels", ())

    def kernel(self, name: str, index: int, address: int, metadata: dict[str, Any], arch: str) -> Kernel:
        section = self.sections[index]
        position = section["sh_offset"] + address - section["sh_addr"]
        lds_bytes, distance, modes, resources, properties = _DESCRIPTOR.unpack_from(self.image, position)
        entry = address + distance
        if (relocated := self.targets.get((index, address + _ENTRY_FIELD))) is not None:
            entry = relocated - _ENTRY_FIELD
        elif self.is_relocatable:
            entry += self.bases.get(index, 0)
        x, y, z = map(int, metadata.get(".reqd_workgroup_size", (0, 0, 0)))
        return Kernel(
            name.removesuffix(".kd"),
            entry,
            wave_size=32 if properties & _WAVE32 or arch.startswith("gfx125") else 64,
            lds_bytes=lds_bytes,
            axes=min((resources >> 11 & 3) + 1, 3),
            is_split=arch.startswith("gfx9") and bool(modes & _THREADGROUP_SPLIT),
            max_threads=min(
                max(int(metadata.get(".max_flat_workgroup_size") or MAX_BLOCK_THREADS), 1), MAX_BLOCK_THREADS
            ),
            block=(x, y, z) if min(x, y, z) > 0 and x * y * z <= MAX_BLOCK_THREADS else None,
            has_output=any(map(_is_output, metadata.get(".args", ()))),
        )


def _is_output(argument: dict[str, Any]) -> bool:
    is_read_only = argument.get(".is_const") or argument.get(".access") == "read_only"
    return argument.get(".value_kind") == "global_buffer" and not is_read_only
