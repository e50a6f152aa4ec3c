"""The device compile that lies behind a user's command, split so that its optimizer can be run on other IR."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.programs import run_captured
from irscan.inputs.command import CompileCommand
from irscan.inputs.targets import is_chosen, is_supported
from irscan.llvm.reader import read_ir

_QUOTED_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"')
_DROPPED = re.compile(r"-emit-llvm.*|-S|-discard-value-names|-disable-llvm-(passes|optzns)")
# Device libraries are linked in by the front end, and so are in its IR already.
_FRONT_END_ONLY = ("-mlink-builtin-bitcode", "-mlink-bitcode-file", "-include-pch")
_OPTIMIZES = re.compile(r"-O([1-9szg]|fast)?")


@dataclass(frozen=True)
class Job:
    """One run of `clang -cc1`. All its methods start programs, so they belong in a worker."""

    launcher: tuple[str, ...]
    program: Path
    flags: tuple[str, ...]
    source: tuple[str, ...]
    """The words that name the language and the file."""
    directory: Path
    label: str

    @property
    def triple(self) -> str:
        return self._value("-triple")

    @property
    def arch(self) -> str:
        return self._value("-target-cpu")

    @property
    def level(self) -> str:
        """The optimization flag; empty if the command does not optimize."""
        levels = [flag for flag in self.flags if flag == "-O0" or _OPTIMIZES.fullmatch(flag)]
        return levels[-1] if levels and levels[-1] != "-O0" else ""

    def _value(self, flag: str) -> str:
        return self.flags[self.flags.index(flag) + 1] if flag in self.flags else ""

    def run(self, *arguments: str | Path) -> str:
        """Returns what the compiler wrote to stderr."""
        command = [*self.launcher, self.program, *arguments]
        return run_captured(command, cwd=self.directory).stderr.decode(errors="replace")

    def front_end(self, output: Path) -> None:
        """Writes the unoptimized module as text, in this compiler's own dialect."""
        self.run("-cc1", *self.flags, "-emit-llvm", "-disable-llvm-passes", "-o", output, *self.source)

    def optimize(self, source: Path, output: Path, *extra: str) -> str:
        """Runs the passes on a file of IR. The result is text if `output` ends in .ll, and else bitcode."""
        previous = ("", *self.flags)
        flags = [f for f, last in zip(self.flags, previous, strict=False) if {f, last}.isdisjoint(_FRONT_END_ONLY)]
        action = "-emit-llvm" if output.suffix == ".ll" else "-emit-llvm-bc"
        return self.run("-cc1", *flags, action, *extra, "-o", output, "-x", "ir", source)

    def for_analysis(self, source: Path, output: Path, *extra: str) -> str:
        """Like `optimize`, but `output` is text that irscan can read, whichever LLVM this compiler has."""
        bitcode = output.with_suffix(".bc")
        log = self.optimize(source, bitcode, *extra)
        self.transcribe(bitcode, output)
        return log

    def transcribe(self, bitcode: Path, output: Path) -> None:
        output.write_bytes(read_ir(bitcode.read_bytes(), self.program).encode())
        bitcode.unlink()


def find_jobs(command: CompileCommand, archs: Sequence[str], unused: Path) -> list[Job]:
    """One for each device source and architecture. The driver is only asked what it would run."""
    if command.program is None:
        raise IrscanError(f"the compiler {command.compiler} was not found")
    if command.is_nvcc:
        raise IrscanError("nvcc gives no LLVM IR; compile this unit with clang")
    if not command.device_sources:
        raise IrscanError("the command compiles no HIP, CUDA or OpenCL source for a device")
    launcher = ("env", *command.environment) if command.environment else ()
    jobs = []
    for source in command.device_sources:
        for arch in command.archs or [""]:
            arguments = command.device_ir_arguments(unused, source=source, arch=arch or None, front_end=False)
            listing = run_captured([*arguments, "-###"], cwd=command.directory).stderr.decode(errors="surrogateescape")
            calls = [words for words in map(_words, listing.split("\n")) if words[1:3] == ["-cc1", "-triple"]]
            if not (calls := [words for words in calls if is_supported(words[3])]):
                cause = next((line for line in listing.splitlines() if "error" in line), "is it a clang?")
                raise IrscanError(f"{command.compiler} would run no AMDGPU or NVPTX compile: {cause}")
            jobs += [_job(launcher, words, command.directory, source, len(command.archs) > 1) for words in calls]
    if not (chosen := [job for job in jobs if is_chosen(job.arch, archs)]):
        raise IrscanError(f"the command compiles nothing for the chosen --arch, only for {jobs[0].arch}")
    return chosen


def _words(line: str) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", word) for word in _QUOTED_WORD.findall(line)]


def _job(launcher: tuple[str, ...], words: list[str], directory: Path, source: str, names_arch: bool) -> Job:
    flags, language = words[2:], len(words) - 3 - words[::-1].index("-x")
    given, flags[language : language + 3] = flags[language : language + 3], []
    output = len(flags) - 1 - flags[::-1].index("-o")
    del flags[output : output + 2]
    job = Job(
        launcher, Path(words[0]), tuple(f for f in flags if not _DROPPED.fullmatch(f)), tuple(given), directory, source
    )
    return replace(job, label=f"{source}: {job.arch}") if names_arch else job


def read_text(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


def write_text(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="surrogateescape"))
