"""Unpacks a file, through any nesting of archives, objects and bundles, into its modules and code objects."""

import mmap
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from irscan.core.errors import IrscanError
from irscan.core.limits import Limits, format_size
from irscan.inputs import archives, bitcode, bundles, elf, targets
from irscan.inputs.bundles import Data

HEAD_BYTES = 32
"""How much of a file tells its format."""

_OFFLOAD_MAGICS = (bundles.BUNDLE_MAGIC, bundles.COMPRESSED_MAGIC, bundles.OFFLOAD_MAGIC)
_ARCHIVE_MAGICS = (archives.MAGIC, archives.THIN_MAGIC)
_CUDA_FATBIN_MAGIC = b"\x50\xed\x55\xba"
_SPIRV_MAGIC = b"\x03\x02\x23\x07"
_BITCODE_MAGICS = (bitcode.MAGIC, bitcode.WRAPPER_MAGIC)
_MAGICS = (*_OFFLOAD_MAGICS, *_BITCODE_MAGICS, *_ARCHIVE_MAGICS, elf.MAGIC, _CUDA_FATBIN_MAGIC)
_PADDING = re.compile(rb"\0*")

Kind = Literal["device", "host", "amdgcn", "assembly", "opaque"]
"""Device IR, host IR, an AMDGPU code object or its assembly, or what irscan cannot read: SPIR-V, NVIDIA's binaries."""


@dataclass(frozen=True)
class Part:
    """What a file holds. IR is bitcode or text, exactly as LLVM should be given it."""

    kind: Kind
    data: bytes
    name: str = ""
    """Where it lies in the file, such as `gemm.o: gfx942`. Empty when it is the file."""
    arch: str = ""
    member: str = ""
    """The archive member that holds it, which ties host code to its device code."""
    is_linked: bool = False
    """For IR: it comes from a finished code object, so no other unit can call into it."""
    has_ir: bool = False
    """For a code object: its IR is another part."""


@dataclass
class Contents:
    parts: list[Part] = field(default_factory=list)
    other_archs: set[str] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)

    @property
    def modules(self) -> list[Part]:
        """The device IR."""
        return [part for part in self.parts if part.kind == "device"]

    @property
    def without_ir(self) -> list[str]:
        """The names of the parts that hold device code and no IR."""
        return [part.name for part in self.parts if part.kind in ("amdgcn", "opaque") and not part.has_ir]


def is_container(head: bytes) -> bool:
    """Whether a file that starts so is in a binary format that `unpack` knows."""
    return head.startswith(_MAGICS)


def read_limited(path: Path, limits: Limits) -> bytes:
    with mapped(path, limits) as data:
        return data[:]


@contextmanager
def mapped(path: Path, limits: Limits) -> Iterator[Data]:
    """The file's bytes, which take no memory until they are used."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise IrscanError("not a regular file")
        if size > limits.input_bytes:
            raise too_large(limits, size)
        with path.open("rb") as stream:
            data: Data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if size else b""
    except OSError as error:
        raise IrscanError(f"cannot be read: {error.strerror}") from None
    except ValueError:
        raise IrscanError("cannot be read: not a valid path") from None
    try:
        yield data
    finally:
        if isinstance(data, mmap.mmap):
            data.close()


def too_large(limits: Limits, size: int | None = None) -> IrscanError:
    amount = f"{format_size(size)} is " if size else ""
    return IrscanError(f"{amount}more than the limit of {format_size(limits.input_bytes)}; --max-input-size raises it")


def unpack(
    data: Data,
    limits: Limits,
    archs: Sequence[str] = (),
    folder: Path = Path(),
    take: Callable[[Part], None] | None = None,
) -> Contents:
    """A damaged part adds to `errors` and the others are still returned. `folder` is where the file lies.

    With `take`, each part goes there and not into the result, so that they need not all be in memory at once.
    """
    unpacker = _Unpacker(limits, archs, take)
    unpacker.visit(data, _Place(folder))
    return unpacker.contents


@dataclass(frozen=True)
class _Place:
    folder: Path
    name: str = ""
    arch: str = ""
    member: str = ""
    is_linked: bool = False
    depth: int = 0

    def inside(self, name: str = "", arch: str = "") -> "_Place":
        joined = ": ".join(filter(None, (self.name, name)))
        return replace(self, name=joined, arch=arch or self.arch, depth=self.depth + 1)

    def part(self, kind: Kind, data: bytes) -> Part:
        return Part(kind, data, self.name, self.arch, self.member, self.is_linked)


class _Unpacker:
    def __init__(self, limits: Limits, archs: Sequence[str], take: Callable[[Part], None] | None) -> None:
        self.contents = Contents()
        self._limits = limits
        self._archs = archs
        self._take = take or self.contents.parts.append
        self._decompressed = 0
        self._thin_members: set[str] = set()

    def visit(self, data: Data, place: _Place) -> None:
        with self._noting_errors(place):
            if not targets.is_chosen(place.arch, self._archs):
                self.contents.other_archs.add(place.arch)
            elif place.depth > self._limits.nesting:
                raise IrscanError(f"nested more than {self._limits.nesting} deep; --max-nesting raises the limit")
            else:
                self._dispatch(data, place)

    @contextmanager
    def _noting_errors(self, place: _Place) -> Iterator[None]:
        try:
            yield
        except IrscanError as error:
            self.contents.errors.append(f"{place.name}: {error}" if place.name else str(error))

    def _dispatch(self, data: Data, place: _Place) -> None:
        head = data[:HEAD_BYTES]
        if head.startswith(_OFFLOAD_MAGICS):
            self._visit_containers(data, slice(0, len(data)), place)
        elif head.startswith(_BITCODE_MAGICS):
            self._visit_bitcode(bitcode.unwrap(data[:]), place)
        elif head.startswith(elf.MAGIC):
            self._visit_elf(data, place)
        elif head.startswith(_ARCHIVE_MAGICS):
            self._visit_archive(data, place)
        elif head.startswith((_CUDA_FATBIN_MAGIC, _SPIRV_MAGIC)):
            self._take(place.part("opaque", data[:]))
        else:
            self._visit_text(data[:], place)

    def _visit_text(self, data: bytes, place: _Place) -> None:
        if not data or data.isspace():
            raise IrscanError("the file is empty" if not place.depth else "this part is empty")
        if b"\0" in data:
            raise IrscanError("not LLVM bitcode, UTF-8 text, an offload bundle, an ELF file or an archive")
        if bundles.is_text_bundle(data):
            self._visit_entries(bundles.read_text_bundle(data), place)
        elif not (triple := targets.text_triple(data)) and targets.is_amdgpu_assembly(data):
            self._take(place.part("assembly", data))
        else:
            self._add_module(data, triple, place)

    def _visit_entries(self, entries: Iterable[bundles.Entry], place: _Place) -> None:
        for entry in entries:
            # The host's entry is usually a placeholder.
            if not entry.is_host or entry.data.startswith(bitcode.MAGIC) or targets.text_triple(entry.data):
                self.visit(entry.data, place.inside(entry.name, entry.arch))

    def _visit_bitcode(self, data: bytes, place: _Place) -> None:
        """Linkers concatenate their inputs' sections, with zeros between for alignment."""
        position = _past_padding(data, 0)
        while position < len(data):
            if not data.startswith(bitcode.MAGIC, position):
                raise IrscanError(f"corrupt: the data from byte {position} on is not bitcode")
            module = data[position : position + bitcode.length(data, position)]
            self._add_module(module, bitcode.read_triple(module), place)
            position = _past_padding(data, position + len(module))

    def _visit_containers(self, data: Data, section: slice, place: _Place) -> None:
        position = _past_padding(data, section.start)
        while position < section.stop:
            entries, end = self._read_container(data, position)
            self._visit_entries(entries, place)
            position = _past_padding(data, end)

    def _read_container(self, data: Data, start: int) -> tuple[list[bundles.Entry], int]:
        head = data[start : start + HEAD_BYTES]
        if head.startswith(bundles.BUNDLE_MAGIC):
            return bundles.read_bundle(data, start)
        if head.startswith(bundles.OFFLOAD_MAGIC):
            return bundles.read_offload_binary(data, start)
        if not head.startswith(bundles.COMPRESSED_MAGIC):
            raise IrscanError(f"corrupt: the data from byte {start} on is not an offload container")
        self._decompressed += bundles.decompressed_size(data, start)
        if self._decompressed > self._limits.decompressed_bytes:
            limit = format_size(self._limits.decompressed_bytes)
            raise IrscanError(f"decompresses to more than the limit of {limit}; --max-decompressed-size raises it")
        plain, end = bundles.decompress(data, start)
        return [bundles.Entry(plain)], end

    def _visit_elf(self, data: Data, place: _Place) -> None:
        sections = elf.read_sections(data)
        # -fembed-bitcode=marker leaves one zero byte.
        embedded = [body for section in sections.bitcode if (body := data[section]).strip(b"\0")]
        if sections.is_device:
            for body in embedded:
                self.visit(body, replace(place.inside(), is_linked=True))
            if sections.has_code:
                code = place.part("amdgcn" if sections.is_amdgpu else "opaque", data[:])
                self._take(replace(code, has_ir=bool(embedded)))
            return
        for section in sections.containers:
            with self._noting_errors(place):
                self._visit_containers(data, section, place.inside())
        self._visit_entries((bundles.bundle_entry(name, data[at]) for name, at in sections.bundle_entries), place)
        for section in sections.cuda_fatbins:
            self._take(place.part("opaque", data[section]))
        if sections.containers or sections.bundle_entries:
            self._visit_entries((bundles.Entry(body, "host", is_host=True) for body in embedded), place)

    def _visit_archive(self, data: Data, place: _Place) -> None:
        for number, (raw_name, body) in enumerate(archives.read_members(data)):
            name = os.fsdecode(raw_name)
            # Two members may have one name.
            member = replace(place.inside(name[:200]), member=f"{place.member}/{number}")
            with self._noting_errors(member):
                body = self._read_thin_member(place.folder / name) if body is None else body
                # Archives may also carry licences, metadata and the like.
                if body and (is_container(body) or name.lower().endswith((".o", ".bc", ".ll"))):
                    self.visit(body, replace(member, folder=(place.folder / name).parent))

    def _read_thin_member(self, path: Path) -> bytes | None:
        data = read_limited(path, self._limits)
        if (real := os.path.realpath(path)) in self._thin_members:
            return None
        self._thin_members.add(real)
        return data

    def _add_module(self, data: bytes, triple: str, place: _Place) -> None:
        if triple.startswith("spir"):
            self._take(place.part("opaque", data))
        elif targets.is_host(triple):
            self._take(place.part("host", data))
        elif triple and not targets.is_supported(triple):
            raise IrscanError(f"the target is {triple[:80]}; irscan checks AMDGPU and NVPTX code")
        else:
            self._take(place.part("device", data))


def _past_padding(data: Data, position: int) -> int:
    padding = _PADDING.match(data, position)
    return padding.end() if padding else position
