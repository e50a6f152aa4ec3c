"""Takes the IR that the launcher had embedded out of an object again.

Front-end IR is many times the size of its machine code, and it sits inside the fat binary, which is loaded with the
library. Left in, it would push a large library past the 2 GiB that the host's relocations reach.
"""

import io
import struct
from collections.abc import Callable

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from irscan.core.errors import IrscanError
from irscan.inputs import bundles, elf

_IR_SECTIONS = (".llvmbc", ".llvmcmd")
_DEBUG_SECTIONS = (".debug_", ".rela.debug_", ".crel.debug_")
_SHF_COMPRESSED = 0x800
_FAT_BINARY = ".hip_fatbin"
# Offsets in a 64-bit ELF header and section header.
_E_SHOFF, _SH_FLAGS, _SH_OFFSET = 0x28, 0x08, 0x18


def without_ir(data: bytes, *, host_lines: bool, device_lines: bool) -> bytes:
    """The object, or bundle, with the IR sections emptied. No loaded byte of a code object moves.

    The debug info of the host, or of the device, can go too. Whatever has another shape is returned as it is.
    """
    host_unwanted = _IR_SECTIONS + (_DEBUG_SECTIONS if host_lines else ())
    device_unwanted = _IR_SECTIONS + (_DEBUG_SECTIONS if device_lines else ())

    def slim_host_section(name: str, body: bytes) -> bytes:
        if name == _FAT_BINARY:
            return slim(body)
        return b"" if name.startswith(host_unwanted) else body

    def slim(part: bytes) -> bytes:
        if part.startswith(bundles.COMPRESSED_MAGIC):
            return bundles.rewrite_compressed(part, slim)
        if part.startswith(bundles.BUNDLE_MAGIC):
            return bundles.rewrite_bundle(part, slim)
        if not part.startswith(elf.MAGIC):
            return part
        file = ELFFile(io.BytesIO(part))
        if file["e_machine"] == "EM_AMDGPU" and file["e_type"] == "ET_DYN":
            return _rewrite_sections(part, file, lambda name, body: b"" if name.startswith(device_unwanted) else body)
        if file["e_type"] == "ET_REL":
            return _rewrite_sections(part, file, slim_host_section)
        return part

    try:
        return slim(data)
    except (ELFError, IrscanError):
        return data  # It is still the object that the compiler wrote, only larger than need be.


def _rewrite_sections(data: bytes, file: ELFFile, change: Callable[[str, bytes], bytes]) -> bytes:
    """Lay out anew the sections that no segment covers. Every section keeps its index, so no reference changes."""
    if file.elfclass != 64 or not file.little_endian:
        return data
    ends = (segment["p_offset"] + segment["p_filesz"] for segment in file.iter_segments())
    fixed = max(file["e_ehsize"], file["e_phoff"] + file["e_phnum"] * file["e_phentsize"], *ends)
    stride = file["e_shentsize"]
    table = bytearray(data[file["e_shoff"] : file["e_shoff"] + file.num_sections() * stride])
    out, changed = bytearray(data[:fixed]), False
    for index, section in sorted(enumerate(file.iter_sections()), key=lambda item: item[1]["sh_offset"]):
        start, size = section["sh_offset"], section["sh_size"]
        if start < fixed or section["sh_type"] in ("SHT_NULL", "SHT_NOBITS"):
            continue
        body = change(section.name, data[start : start + size])
        changed |= len(body) != size
        out += bytes(-len(out) % max(section["sh_addralign"], 1))
        struct.pack_into("<QQ", table, index * stride + _SH_OFFSET, len(out), len(body))
        if not body:
            struct.pack_into("<Q", table, index * stride + _SH_FLAGS, section["sh_flags"] & ~_SHF_COMPRESSED)
        out += body
    out += bytes(-len(out) % 8)
    struct.pack_into("<Q", out, _E_SHOFF, len(out))
    return bytes(out + table) if changed else data
