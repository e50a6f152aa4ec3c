"""Finds the sections of an ELF file that can hold device code, or the host code that launches it."""

import io
from dataclasses import dataclass, field
from mmap import mmap

from irscan.core.errors import IrscanError
from irscan.inputs.bundles import BUNDLE_MAGIC, Data

MAGIC = b"\x7fELF"

_DEVICE_MACHINES = ("EM_AMDGPU", "EM_CUDA")
_CONTAINER_SECTIONS = (".hip_fatbin", ".llvm.offloading")
_CUDA_FATBIN_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
_BUNDLE_SECTION_PREFIX = BUNDLE_MAGIC.decode()


@dataclass
class Sections:
    """Where things lie in the file. Nothing is copied, because a library's fat binary can have gigabytes."""

    is_amdgpu: bool
    is_device: bool
    has_code: bool = False
    """Whether it has instructions for its own processor."""
    bitcode: list[slice] = field(default_factory=list)
    """The IR for its own processor."""
    containers: list[slice] = field(default_factory=list)
    bundle_entries: list[tuple[str, slice]] = field(default_factory=list)
    """By bundle id."""
    cuda_fatbins: list[slice] = field(default_factory=list)


def read_sections(data: Data) -> Sections:
    try:
        return _read(data)
    except (IrscanError, MemoryError):
        raise
    except Exception as error:  # On damaged files pyelftools raises many types besides its own.
        raise IrscanError(f"the ELF file is truncated or corrupt: {str(error)[:120] or type(error).__name__}") from None


def _read(data: Data) -> Sections:
    from elftools.elf.elffile import ELFFile

    elf = ELFFile(data if isinstance(data, mmap) else io.BytesIO(data))  # type: ignore[arg-type]
    found = Sections(elf["e_machine"] == "EM_AMDGPU", elf["e_machine"] in _DEVICE_MACHINES)
    unclaimed = len(data)
    if elf["e_type"] == "ET_CORE":
        return found
    if not elf.num_sections():
        raise IrscanError("the ELF file has no section table, so its device code cannot be found")
    for section in elf.iter_sections():
        name, start, size = section.name, section["sh_offset"], section["sh_size"]
        if section["sh_type"] == "SHT_NOBITS" or not size:
            continue
        place = slice(start, start + size)
        found.has_code |= name.startswith(".text")
        if name.startswith(_BUNDLE_SECTION_PREFIX):
            found.bundle_entries.append((name.removeprefix(_BUNDLE_SECTION_PREFIX), place))
        elif name in _CONTAINER_SECTIONS:
            found.containers.append(place)
        elif name in _CUDA_FATBIN_SECTIONS:
            found.cuda_fatbins.append(place)
        elif name == ".llvmbc":
            found.bitcode.append(place)
        else:
            continue
        unclaimed -= size
        if unclaimed < 0 or place.stop > len(data):
            raise IrscanError(f"the ELF file is truncated or corrupt: section {name[:80]} does not fit in it")
    return found
