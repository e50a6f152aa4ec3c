"""Tells device code from host code, and one GPU architecture from another."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from mmap import mmap

_TEXT_TRIPLE = re.compile(rb'target[ \t]+triple[ \t]*=[ \t]*"([^"\n]*)"')
_AMDGPU_DIRECTIVE = re.compile(rb"\.amd(?:gcn_target|hsa_kernel)[ \t]")
_TEXT_CPU = re.compile(r'"target-cpu"="([^"\n]+)"')
_CPU_IN_TRIPLE = re.compile(r'target triple = "amdgpu(\d+)(?:\.(\w+))?-')
_HOST_PROCESSORS = ("x86", "i386", "i586", "i686", "aarch64", "arm", "powerpc", "ppc", "riscv", "loongarch", "s390")


def is_supported(triple: str) -> bool:
    return triple.startswith(("amdgcn", "amdgpu", "nvptx"))


def is_host(triple: str) -> bool:
    """Only known CPUs count: an unknown or damaged triple must not be passed over as harmless host code."""
    return triple.startswith(_HOST_PROCESSORS)


def is_amdgpu_assembly(data: bytes | mmap) -> bool:
    return _AMDGPU_DIRECTIVE.search(data) is not None


def text_triple(data: bytes) -> str:
    """The triple that textual IR declares, or an empty string."""
    for found in _TEXT_TRIPLE.finditer(data):
        if b";" not in data[data.rfind(b"\n", 0, found.start()) + 1 : found.start()]:
            return found[1].decode(errors="replace")
    return ""


def module_arch(text: str) -> str:
    """The architecture that a printed module was compiled for, or an empty string."""
    if found := _CPU_IN_TRIPLE.match(text, max(text.find("target triple = "), 0)):
        # Two characters after the dot name a processor; fewer name a family.
        major, rest = found[1], found[2] or ""
        return f"gfx{major}{rest}" if len(rest) == 2 else "-".join(filter(None, (f"gfx{major}", rest, "generic")))
    return found[1] if (found := _TEXT_CPU.search(text)) else ""


def is_chosen(arch: str, choices: Sequence[str]) -> bool:
    """Whether `--arch` lets `arch` through. `gfx90a` covers `gfx90a:xnack+`; an unknown architecture always passes."""
    if not arch or not choices:
        return True
    processor, _, features = arch.lower().partition(":")
    for choice in choices:
        glob, _, wanted = choice.lower().partition(":")
        if fnmatchcase(processor, glob) and (not wanted or not features or wanted == features):
            return True
    return False
