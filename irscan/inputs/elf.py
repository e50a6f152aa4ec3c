"""Finds the sections of an ELF file that can hold device code."""

import io
from dataclasses import dataclass, field

from irscan.core.errors import IrscanError
from irscan.inputs.bundles import BUNDLE_MAGIC, Entry, device_entry

MAGIC = b"\x7fELF"

_DEVICE_MACHINES = ("EM_AMDGPU", "EM_CUDA")
_CONTAINER_SECTIONS = (".hip_fatbin", ".llvm.offloading")
_CUDA_FATBIN_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
_BUNDLE_SECTION_PREFIX = BUNDLE_MAGIC.decode()


@dataclass
class DeviceSections:
    entries: list[Entry] = field(default_factory=list)
    has_machine_code: bool = False
    """Device machine code that is not inside `entries`."""


def read_sections(data: bytes) -> DeviceSections:
    try:
        return _read(data)
    except (IrscanError, MemoryError):
        raise
    except Exception as error:  # On damaged files pyelftools raises many types besides its own.
        raise IrscanError(f"the ELF file is truncated or corrupt: {str(error)[:120] or type(error).__name__}") from None


def _read(data: bytes) -> DeviceSections:
    from elftools.elf.elffile import ELFFile

    elf = ELFFile(io.BytesIO(data))
    is_device = elf["e_machine"] in _DEVICE_MACHINES
    found = DeviceSections()
    unclaimed = len(data)
    if not elf.num_sections():
        raise IrscanError("the ELF file has no section table, so its device code cannot be found")
    for section in elf.iter_sections():
        name, start, size = section.name, section["sh_offset"], section["sh_size"]
        if section["sh_type"] == "SHT_NOBITS" or not size:
            continue
        found.has_machine_code |= name.startswith(".text" if is_device else _CUDA_FATBIN_SECTIONS)
        # The .llvmbc of a host file is host code.
        is_bundle_entry = name.startswith(_BUNDLE_SECTION_PREFIX)
        if not (name == ".llvmbc" if is_device else is_bundle_entry or name in _CONTAINER_SECTIONS):
            continue
        unclaimed -= size
        if unclaimed < 0 or start + size > len(data):
            raise IrscanError(f"the ELF file is truncated or corrupt: section {name[:80]} does not fit in it")
        body = data[start : start + size]
        if is_bundle_entry:
            found.entries += device_entry(name.removeprefix(_BUNDLE_SECTION_PREFIX), body)
        elif body.strip(b"\0"):  # -fembed-bitcode=marker leaves one zero byte.
            found.entries.append(Entry(body))
    return found
