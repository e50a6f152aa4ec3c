"""Assembles, disassembles and finds source lines with the user's LLVM. llvmlite can do none of these for AMDGCN."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import Location
from irscan.core.programs import ProgramError, run_captured, run_program
from irscan.machine.targets import arch_in_assembly, read_assembly

_BIN_FOLDERS = (".", "bin", "llvm/bin", "lib/llvm/bin")
_UNKNOWN_TARGET = re.compile(r"not a recognized processor|invalid target ID|unknown target|[Nn]o available targets")
_CODE_OBJECT_VERSION = re.compile(rb"^amdhsa\.version:[\s\[-]*1[\s,-]*([12])\b", re.MULTILINE)
_HOW_TO_POINT = "and put it on PATH, or name its installation with --toolchain or ROCM_PATH"


class MissingToolError(IrscanError):
    """No installed LLVM knows the processor. The message says what to install."""


def assemble(source: Path, output: Path, arch: str, toolchain: Path | None) -> None:
    """Writes a relocatable object with a line table. `arch` serves a file that does not name its target."""
    text = read_assembly(source)
    if not (arch := arch_in_assembly(text) or arch):
        raise IrscanError("the assembly has no .amdgcn_target line; name its processor with --arch")
    language = "assembler-with-cpp" if source.suffix == ".S" else "assembler"
    flags = ["-x", language, "--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-c", "-g", "-w", "-o", str(output)]
    flags += [f"-I{source.absolute().parent}", str(source.absolute())]
    if version := _CODE_OBJECT_VERSION.search(text):
        flags.append(f"-mcode-object-version={3 + int(version[1])}")
    # Generators leave the wave size to the command line, and vcc is spelled differently for each size.
    if arch.startswith("gfx1") and re.search(rb"^\s*\.wavefront_size:\s*64\b", text, re.MULTILINE):
        flags.append("-mwavefrontsize64")
    rejections = []
    for clang in _programs("(?:amd)?clang", toolchain):
        try:
            run_program([clang, *flags])
            return
        except ProgramError as error:
            # The syntax has changed between releases, so another one may take the file.
            if not _UNKNOWN_TARGET.search(error.output):
                rejections.append(error)
    if rejections:
        raise rejections[0]
    raise MissingToolError(f"assembling for {arch} needs a clang that knows it: install ROCm or clang, {_HOW_TO_POINT}")


def disassemble(code_object: Path, arch: str, toolchain: Path | None, *, is_wave64: bool = False) -> str:
    failures = []
    flags = ["--disassemble", "--disassemble-zeroes", f"--mcpu={arch}"]
    features = ["+wavefrontsize64"] if is_wave64 and arch.startswith("gfx1") else []
    # Newer compilers name the halves of registers, which older disassemblers take for other registers unless told.
    if arch.startswith(("gfx11", "gfx12")):
        features.append("+real-true16")
    if features:
        flags.append(f"--mattr={','.join(features)}")
    for objdump in _programs("llvm-objdump", toolchain):
        try:
            done = run_captured([objdump, *flags, code_object])
        except ProgramError as error:
            if not _UNKNOWN_TARGET.search(error.output):
                failures.append(error)
        else:
            if not _UNKNOWN_TARGET.search(done.stderr.decode(errors="replace")):
                return done.stdout.decode(errors="replace")
    if failures:
        raise failures[0]
    raise MissingToolError(
        f"machine code for {arch} needs an llvm-objdump that knows it: install ROCm or LLVM's tools "
        f"(`apt install llvm-22`, or conda's `llvm-tools`), {_HOW_TO_POINT}"
    )


def source_frames(code_object: Path, addresses: Sequence[int], toolchain: Path | None) -> list[list[Location]]:
    """For each address its place, then each call that was inlined on the way. Empty where that is not known."""
    request = "".join(f"{address:#x}\n" for address in addresses).encode()
    for symbolizer in _programs("llvm-symbolizer", toolchain):
        command = [symbolizer, "--output-style=JSON", "--no-demangle", "--no-debuginfod", f"--obj={code_object}"]
        try:
            answers = run_program([str(word) for word in command], stdin=request).splitlines()
        except ProgramError:
            continue
        return [
            [
                Location(frame["FileName"], frame["Line"], frame["Column"], frame["FunctionName"])
                for frame in json.loads(answer.decode(errors="replace")).get("Symbol", ())
                if frame["FileName"] and frame["Line"]
            ]
            for answer in answers
        ]
    return [[] for _ in addresses]


def _programs(name: str, toolchain: Path | None) -> Iterator[Path]:
    """Those of `toolchain`, then of ROCM_PATH, then on PATH and in ROCm's usual place; the newest of each first."""
    groups = []
    for installation in filter(None, (str(toolchain or ""), os.environ.get("ROCM_PATH"))):
        real = Path(installation).resolve()
        roots = [real.parent, real.parent.parent] if real.is_file() else [real]
        groups.append([root / below for root in roots for below in _BIN_FOLDERS])
    groups.append([Path(entry).absolute() for entry in os.get_exec_path() if entry])
    groups.append([Path("/opt/rocm/llvm/bin")])
    pattern, seen = re.compile(rf"{name}(?:-(\d+))?"), set()
    for folders in groups:
        found = [(match, folder) for folder in folders for match in map(pattern.fullmatch, _names_in(folder)) if match]
        for match, folder in sorted(found, key=lambda each: -int(each[0][1] or 0)):
            program = folder / match[0]
            if program.resolve() not in seen and os.access(program, os.X_OK):
                seen.add(program.resolve())
                yield program


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(entry.name for entry in os.scandir(folder))
    except OSError:
        return []
