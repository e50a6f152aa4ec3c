"""Unpacks a file, through any nesting of archives, objects and bundles, into its device modules."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.limits import Limits, format_size
from irscan.inputs import archives, bitcode, bundles, elf, targets

_SEQUENCE_MAGICS = (bitcode.MAGIC, bundles.BUNDLE_MAGIC, bundles.COMPRESSED_MAGIC, bundles.OFFLOAD_MAGIC)
_MAGICS = (*_SEQUENCE_MAGICS, bitcode.WRAPPER_MAGIC, elf.MAGIC, archives.MAGIC, archives.THIN_MAGIC)
_PADDING = re.compile(rb"\0*")
_CUDA_FATBIN_MAGIC = b"\x50\xed\x55\xba"
_SPIRV_MAGIC = b"\x03\x02\x23\x07"


@dataclass(frozen=True)
class Module:
    """Bitcode or text, exactly as LLVM should be given it."""

    data: bytes
    name: str = ""
    """Where it lies in the file, such as `gemm.o: gfx942`. Empty when it is the file."""
    arch: str = ""
    triple: str = ""


@dataclass
class Contents:
    """Everything in a file, including what cannot be scanned."""

    modules: list[Module] = field(default_factory=list)
    without_ir: list[str] = field(default_factory=list)
    """The names of parts that hold device machine code and no IR."""
    other_archs: set[str] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)


def is_container(head: bytes) -> bool:
    """Whether a file that starts so is in a binary format that `unpack` knows."""
    return head.startswith(_MAGICS)


def read_limited(path: Path, limits: Limits) -> bytes:
    try:
        if not path.is_file() and path.stat():
            raise IrscanError("not a regular file")
        if (size := path.stat().st_size) > limits.input_bytes:
            raise too_large(limits, size)
        return path.read_bytes()
    except OSError as error:
        raise IrscanError(f"cannot be read: {error.strerror}") from None
    except ValueError:
        raise IrscanError("cannot be read: not a valid path") from None


def too_large(limits: Limits, size: int | None = None) -> IrscanError:
    amount = f"{format_size(size)} is " if size else ""
    return IrscanError(f"{amount}more than the limit of {format_size(limits.input_bytes)}; --max-input-size raises it")


def unpack(data: bytes, limits: Limits, archs: Sequence[str] = (), folder: Path = Path()) -> Contents:
    """A damaged part adds to `errors` and the others are still returned. `folder` is where the file lies."""
    unpacker = _Unpacker(limits, archs)
    unpacker.visit(data, _Place(folder))
    return unpacker.contents


@dataclass(frozen=True)
class _Place:
    folder: Path
    name: str = ""
    arch: str = ""
    depth: int = 0

    def inside(self, name: str = "", arch: str = "", folder: Path | None = None) -> "_Place":
        joined = ": ".join(filter(None, (self.name, name)))
        return _Place(folder or self.folder, joined, arch or self.arch, self.depth + 1)


class _Unpacker:
    def __init__(self, limits: Limits, archs: Sequence[str]) -> None:
        self.contents = Contents()
        self._limits = limits
        self._archs = archs
        self._decompressed = 0
        self._thin_members: set[str] = set()

    def visit(self, data: bytes, place: _Place) -> None:
        try:
            if not targets.is_chosen(place.arch, self._archs):
                self.contents.other_archs.add(place.arch)
            elif place.depth > self._limits.nesting:
                raise IrscanError(f"nested more than {self._limits.nesting} deep; --max-nesting raises the limit")
            else:
                self._dispatch(bitcode.unwrap(data), place)
        except IrscanError as error:
            self._fail(error, place)

    def _fail(self, error: IrscanError, place: _Place) -> None:
        self.contents.errors.append(f"{place.name}: {error}" if place.name else str(error))

    def _dispatch(self, data: bytes, place: _Place) -> None:
        if data.startswith(_SEQUENCE_MAGICS):
            self._visit_sequence(data, place)
        elif data.startswith(elf.MAGIC):
            self._visit_elf(data, place)
        elif data.startswith((archives.MAGIC, archives.THIN_MAGIC)):
            self._visit_archive(data, place)
        elif data.startswith((_CUDA_FATBIN_MAGIC, _SPIRV_MAGIC)):
            self.contents.without_ir.append(place.name)
        elif not data or data.isspace():
            raise IrscanError("the file is empty" if not place.depth else "this part is empty")
        elif b"\0" in data:
            raise IrscanError("not LLVM bitcode, UTF-8 text, an offload bundle, an ELF file or an archive")
        elif bundles.is_text_bundle(data):
            self._visit_entries(bundles.read_text_bundle(data), place)
        else:
            self._add_module(data, targets.text_triple(data), place)

    def _visit_entries(self, entries: Iterable[bundles.Entry], place: _Place) -> None:
        for entry in entries:
            self.visit(entry.data, place.inside(entry.name, entry.arch))

    def _visit_sequence(self, data: bytes, place: _Place) -> None:
        """Linkers concatenate their inputs' sections, with zeros between for alignment."""
        position = 0
        while position < len(data):
            if data.startswith(bitcode.MAGIC, position):
                module = data[position : position + bitcode.length(data, position)]
                self._add_module(module, bitcode.read_triple(module), place)
                position += len(module)
            else:
                entries, position = self._read_container(data, position)
                self._visit_entries(entries, place)
            position = padding.end() if (padding := _PADDING.match(data, position)) else position

    def _read_container(self, data: bytes, start: int) -> tuple[list[bundles.Entry], int]:
        if data.startswith(bundles.BUNDLE_MAGIC, start):
            return bundles.read_bundle(data, start)
        if data.startswith(bundles.OFFLOAD_MAGIC, start):
            return bundles.read_offload_binary(data, start)
        if not data.startswith(bundles.COMPRESSED_MAGIC, start):
            raise IrscanError(f"corrupt: the data from byte {start} on is neither bitcode nor an offload container")
        self._decompressed += bundles.decompressed_size(data, start)
        if self._decompressed > self._limits.decompressed_bytes:
            limit = format_size(self._limits.decompressed_bytes)
            raise IrscanError(f"decompresses to more than the limit of {limit}; --max-decompressed-size raises it")
        plain, end = bundles.decompress(data, start)
        return [bundles.Entry(plain)], end

    def _visit_elf(self, data: bytes, place: _Place) -> None:
        sections = elf.read_sections(data)
        if sections.has_machine_code and not sections.entries:
            self.contents.without_ir.append(place.name)
        self._visit_entries(sections.entries, place)

    def _visit_archive(self, data: bytes, place: _Place) -> None:
        for raw_name, body in archives.read_members(data):
            name = os.fsdecode(raw_name)
            member = place.inside(name[:200], folder=(place.folder / name).parent)
            try:
                body = self._read_thin_member(place.folder / name) if body is None else body
            except IrscanError as error:
                self._fail(error, member)
                continue
            # Archives may also carry licences, metadata and the like.
            if body and (is_container(body) or name.lower().endswith((".o", ".bc", ".ll"))):
                self.visit(body, member)

    def _read_thin_member(self, path: Path) -> bytes | None:
        data = read_limited(path, self._limits)
        if (real := os.path.realpath(path)) in self._thin_members:
            return None
        self._thin_members.add(real)
        return data

    def _add_module(self, data: bytes, triple: str, place: _Place) -> None:
        if triple.startswith("spir"):
            self.contents.without_ir.append(place.name)
        elif triple and not targets.is_supported(triple) and not targets.is_host(triple):
            raise IrscanError(f"the target is {triple[:80]}; irscan checks AMDGPU and NVPTX code")
        elif not targets.is_host(triple):
            self.contents.modules.append(Module(data, place.name, place.arch, triple))
