"""Clang's offload containers: bundles (binary, text and compressed) and the new driver's offload binaries.

Each `read_*` takes the offset at which its container starts and also returns where it ends, because a linker
concatenates the containers of all its inputs in one section.
"""

import hashlib
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from mmap import mmap
from typing import Any

from irscan.core.errors import IrscanError

BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
OFFLOAD_MAGIC = b"\x10\xff\x10\xad"

_TEXT_MARKER = re.compile(rb"; __CLANG_OFFLOAD_BUNDLE____(START|END)__ (\S+)")
_ARCH_IN_ID = re.compile(r"-((?:gfx|sm_)\w[\w.:+-]*|amdgcnspirv)$")
_ZLIB, _ZSTD = 0, 1
# By version: the fields after magic, version and method. Version 1 lacks the total size.
_COMPRESSED_HEADERS = {1: "<I8s", 2: "<II8s", 3: "<QQ8s"}
_OFFLOAD_ENTRY = "<8xQQQQ"
# An offload binary has two or three strings for each image; a larger count means damage.
_MAX_STRINGS = 256
_CODE_OBJECT_ALIGNMENT = 4096

Data = bytes | mmap


@dataclass(frozen=True)
class Entry:
    """A part of a container. What it holds is told by its own magic: ids do not distinguish IR from machine code."""

    data: bytes
    name: str = ""
    arch: str = ""
    is_host: bool = False


def bundle_entry(bundle_id: str, data: bytes) -> Entry:
    """The entry for an id such as `hip-amdgcn-amd-amdhsa--gfx90a:xnack+`."""
    if bundle_id.startswith("host-"):
        return Entry(data, "host", is_host=True)
    arch = found[1] if (found := _ARCH_IN_ID.search(bundle_id)) else ""
    return Entry(data, arch or bundle_id[:80], arch)


def read_bundle(data: Data, start: int) -> tuple[list[Entry], int]:
    parts, end = _bundle_parts(data, start)
    return [bundle_entry(name.decode(errors="replace"), body) for name, body in parts], end


def rewrite_bundle(data: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """One bundle, with `change` applied to each entry. It is returned as it is if more than padding follows it."""
    parts, end = _bundle_parts(data, 0)
    changed = [(name, change(body)) for name, body in parts]
    if changed == parts or data[end:].strip(b"\0"):
        return data
    header, bodies = BUNDLE_MAGIC + struct.pack("<Q", len(parts)), b""
    header_size = len(header) + sum(24 + len(name) for name, _ in parts)
    for name, body in changed:
        bodies += bytes(-(header_size + len(bodies)) % _CODE_OBJECT_ALIGNMENT)
        header += struct.pack("<QQQ", header_size + len(bodies), len(body), len(name)) + name
        bodies += body
    return header + bodies + data[end:]


def _bundle_parts(data: Data, start: int) -> tuple[list[tuple[bytes, bytes]], int]:
    position = start + len(BUNDLE_MAGIC)
    (count,) = _fields("<Q", data, position)
    position += 8
    parts = []
    end, unclaimed = position, len(data) - position
    for _ in range(count):
        offset, size, id_length = _fields("<QQQ", data, position)
        # Entries that overlap could make a small file unpack without end.
        unclaimed -= 24 + id_length + size
        if unclaimed < 0 or not id_length:
            raise IrscanError("the offload bundle is truncated or corrupt")
        parts.append((_part(data, position + 24, id_length), _part(data, start + offset, size) if size else b""))
        position += 24 + id_length
        end = max(end, position, start + offset + size if size else 0)
    return parts, end


def is_text_bundle(data: bytes) -> bool:
    return _TEXT_MARKER.search(data, 0, 4096) is not None


def read_text_bundle(data: bytes) -> Iterator[Entry]:
    markers = _TEXT_MARKER.finditer(data)
    for start in markers:
        end, bundle_id = next(markers, None), start[2].decode(errors="replace")
        if start[1] != b"START" or not end or end.groups() != (b"END", start[2]):
            raise IrscanError(
                f"the offload bundle is truncated or corrupt: the markers of {bundle_id[:80]} do not pair"
            )
        # Blank lines stand in for what comes before, so that a syntax error has the line number of the whole file.
        yield bundle_entry(bundle_id, b"\n" * data.count(b"\n", 0, start.end()) + data[start.end() : end.start()])


def decompressed_size(data: Data, start: int) -> int:
    """What the compressed bundle claims to expand to. `decompress` never yields more."""
    return _compressed_header(data, start)[3]


def decompress(data: Data, start: int) -> tuple[bytes, int]:
    method, body_start, total, size, digest = _compressed_header(data, start)
    body = data[body_start:] if total is None else _part(data, body_start, start + total - body_start)
    if method not in (_ZLIB, _ZSTD):
        raise IrscanError(f"the compressed bundle uses method {method}, which is neither zlib nor zstd")
    plain, unused = _inflate(body, size) if method == _ZLIB else _unzstd(body, size, find_end=total is None)
    if len(plain) != size or _checksum(plain) != digest:
        raise IrscanError("the compressed bundle is truncated or corrupt: its size or checksum is wrong")
    return plain, body_start + len(body) - unused


def rewrite_compressed(data: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """One compressed bundle, with `change` applied to its contents. It keeps its version and method."""
    plain, end = decompress(data, 0)
    changed = change(plain)
    if changed == plain or data[end:].strip(b"\0"):
        return data
    import zstandard

    version, method = _fields("<4xHH", data, 0)
    body = zlib.compress(changed) if method == _ZLIB else zstandard.compress(changed)
    layout = _COMPRESSED_HEADERS[version]
    total = [] if version == 1 else [8 + struct.calcsize(layout) + len(body)]
    return data[:8] + struct.pack(layout, *total, len(changed), _checksum(changed)) + body + data[end:]


def read_offload_binary(data: Data, start: int) -> tuple[list[Entry], int]:
    version, size, entries_offset, entry_field = _fields("<4xIQQQ", data, start)
    if version not in (1, 2):
        raise IrscanError(f"the offload binary has version {version}; irscan reads versions 1 and 2")
    binary = _part(data, start, max(size, 32))
    entries, unclaimed = [], size
    for index in range(1 if version == 1 else entry_field):
        position = entries_offset + index * struct.calcsize(_OFFLOAD_ENTRY)
        strings_offset, string_count, image_offset, image_size = _fields(_OFFLOAD_ENTRY, binary, position)
        unclaimed -= struct.calcsize(_OFFLOAD_ENTRY) + image_size
        if unclaimed < 0 or string_count > _MAX_STRINGS:
            raise IrscanError("the offload binary is truncated or corrupt")
        stride = 16 if version == 1 else 24
        pairs = (_fields("<QQ", binary, strings_offset + n * stride) for n in range(string_count))
        arch = {_string(binary, key): _string(binary, value) for key, value in pairs}.get("arch", "")
        entries.append(Entry(_part(binary, image_offset, image_size), arch, arch))
    return entries, start + len(binary)


def _compressed_header(data: Data, start: int) -> tuple[int, int, int | None, int, bytes]:
    version, method = _fields("<4xHH", data, start)
    if version not in _COMPRESSED_HEADERS:
        raise IrscanError(f"the compressed bundle has version {version}; irscan reads versions 1 to 3")
    layout = _COMPRESSED_HEADERS[version]
    *total, size, digest = _fields(layout, data, start + 8)
    return method, start + 8 + struct.calcsize(layout), total[0] if total else None, size, digest


def _checksum(plain: bytes) -> bytes:
    return hashlib.md5(plain, usedforsecurity=False).digest()[:8]


def _inflate(body: bytes, size: int) -> tuple[bytes, int]:
    stream = zlib.decompressobj()
    try:
        return stream.decompress(body, size + 1), len(stream.unused_data)
    except zlib.error as error:
        raise IrscanError(f"the compressed bundle is corrupt: {error}") from None


def _unzstd(body: bytes, size: int, find_end: bool) -> tuple[bytes, int]:
    import zstandard

    # Clang turns on long-distance matching, whose window exceeds the decoder's default.
    decoder = zstandard.ZstdDecompressor(max_window_size=1 << zstandard.WINDOWLOG_MAX)
    try:
        if not find_end:
            return decoder.stream_reader(body).read(size + 1), 0
        if zstandard.frame_content_size(body) != size:
            return b"", 0
        stream = decoder.decompressobj()
        return stream.decompress(body), len(stream.unused_data)
    except zstandard.ZstdError as error:
        raise IrscanError(f"the compressed bundle is corrupt: {error}") from None


def _fields(layout: str, data: Data, start: int) -> tuple[Any, ...]:
    return struct.unpack(layout, _part(data, start, struct.calcsize(layout)))


def _part(data: Data, start: int, size: int) -> bytes:
    if size < 0 or start + size > len(data):
        raise IrscanError("the offload container is truncated or corrupt")
    return data[start : start + size]


def _string(data: Data, start: int) -> str:
    return data[start : start + 256].partition(b"\0")[0].decode(errors="replace")
