"""Finds the user's own LLVM tools, to read IR that the embedded LLVM is too old for."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.programs import run_program

_TOOL_NAME = re.compile(r"(llvm-dis|clang|amdclang)(?:\+\+)?(?:-(\d+)(?:\.\d+)*)?")
_VERSION = re.compile(rb"(?:clang|LLVM) version (\d+)")
# Where LLVM's programs lie below an installation's root, in LLVM's layout and in ROCm's two.
_BIN_FOLDERS = (".", "bin", "llvm/bin", "lib/llvm/bin")


@dataclass(frozen=True)
class Tool:
    """An `llvm-dis` or a clang."""

    path: Path
    version: int
    is_clang: bool

    def print_module(self, data: bytes, triple: str, taking_from: Sequence[Path] = ()) -> str:
        """Bitcode or text in; the same module out as text, debug info included.

        Only clang takes text, or adds the definitions that the module lacks from the bitcode in `taking_from`.
        """
        flags = _convert_flags(triple, "-emit-llvm") if self.is_clang else []
        flags += (word for file in taking_from for word in ("-mlink-builtin-bitcode", str(file)))
        return run_program([self.path, *flags, "-o", "-", "-"], stdin=data).decode(errors="replace")

    def assemble(self, text: bytes, triple: str) -> bytes:
        """Text in, bitcode out. Only for clang."""
        return run_program([self.path, *_convert_flags(triple, "-emit-llvm-bc"), "-o", "-", "-"], stdin=text)


def _convert_flags(triple: str, action: str) -> list[str]:
    # The driver would add its configuration files' flags. Without a triple, clang substitutes the host's.
    return ["-cc1", "-triple", triple, "-x", "ir", action, "-disable-llvm-passes"]


def find_toolchain(name: str) -> Path:
    if not (found := name if Path(name).exists() else shutil.which(name)):
        raise IrscanError(f"the toolchain {name} is neither a file, a folder nor a program on PATH")
    return Path(found).absolute()


def find_tools(toolchain: Path | None, minimum: int) -> Iterator[Tool]:
    """Tools of LLVM `minimum` or later: those of `toolchain`, then of ROCM_PATH, then on PATH."""
    seen: set[Path] = set()
    for path in _candidates(toolchain, minimum):
        if (real := path.resolve()) not in seen:
            seen.add(real)
            if (tool := _identify(path)) and tool.version >= minimum:
                yield tool


def _installed_tools(toolchain: Path, minimum: int = 0) -> Iterator[Path]:
    """The programs that may be LLVM's in an installation, which is given by its root or by one of its programs."""
    roots = [toolchain]
    if toolchain.is_file():
        # A wrapper such as hipcc has the real tools beside it or elsewhere in its installation.
        roots = [toolchain.resolve().parent, toolchain.resolve().parent.parent]
        if "clang" in toolchain.resolve().name or "llvm-dis" in toolchain.name:
            yield toolchain.absolute()
    for folder in dict.fromkeys((root / below).absolute() for root in roots for below in _BIN_FOLDERS):
        yield from _tools_in(folder, minimum)


def _candidates(toolchain: Path | None, minimum: int) -> Iterator[Path]:
    for installation in (toolchain, os.environ.get("ROCM_PATH")):
        if installation:
            yield from _installed_tools(Path(installation), minimum)
    for entry in filter(None, os.get_exec_path()):
        yield from _tools_in(Path(entry).absolute(), minimum)


def _tools_in(folder: Path, minimum: int) -> list[Path]:
    """llvm-dis comes first, because it starts faster; a version in the name saves asking the tool."""
    try:
        names = [entry.name for entry in os.scandir(folder)]
    except OSError:
        return []
    found = [match for name in names if (match := _TOOL_NAME.fullmatch(name)) and int(match[2] or minimum) >= minimum]
    found.sort(key=lambda match: (match[1] != "llvm-dis", int(match[2] or minimum), "++" in match[0], match[0]))
    return [folder / match[0] for match in found]


@cache
def _identify(path: Path) -> Tool | None:
    try:
        banner = run_program([path, "--version"], timeout=60)
    except IrscanError:
        return None
    version = _VERSION.search(banner)
    return Tool(path, int(version[1]), b"clang version" in banner) if version else None
