"""The device compile that lies behind a user's command, split so that its optimizer can be run on other IR."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.programs import run_captured
from irscan.inputs.command import CompileCommand
from irscan.inputs.jobs import FrontEndJob, ask_driver
from irscan.inputs.targets import is_chosen
from irscan.llvm.reader import read_ir

# Device libraries are linked in by the front end, and so are in its IR already.
_FRONT_END_ONLY = ("-mlink-builtin-bitcode", "-mlink-bitcode-file", "-include-pch")
_LEVEL = re.compile(r"-O([0-9szg]|fast)?")


@dataclass(frozen=True)
class Job:
    """One run of `clang -cc1`. All its methods start programs, so they belong in a worker."""

    compile: FrontEndJob
    label: str

    @property
    def program(self) -> Path:
        return Path(self.compile.program)

    @property
    def flags(self) -> list[str]:
        """Names of values are kept, since people read the IR that bisection writes."""
        return [flag for flag in self.compile.flags if flag != "-discard-value-names"]

    @property
    def triple(self) -> str:
        return self.compile.triple

    @property
    def arch(self) -> str:
        return self.compile.arch.partition(":")[0]

    @property
    def level(self) -> str:
        """The optimization flag; empty if the command does not optimize."""
        levels = [flag for flag in self.flags if _LEVEL.fullmatch(flag)]
        return levels[-1] if levels and levels[-1] != "-O0" else ""

    def run(self, *arguments: str | Path) -> str:
        """Returns what the compiler wrote to stderr."""
        command = [*self.compile.prefix, self.program, *arguments]
        return run_captured(command, cwd=self.compile.directory).stderr.decode(errors="replace")

    def front_end(self, output: Path) -> None:
        """Writes the unoptimized module as text, in this compiler's own dialect."""
        source = "-x", self.compile.language, self.compile.source
        self.run("-cc1", *self.flags, "-emit-llvm", "-disable-llvm-passes", "-o", output, *source)

    def optimize(self, source: Path, output: Path, *extra: str) -> str:
        """Runs the passes on a file of IR. The result is text if `output` ends in .ll, and else bitcode."""
        action = "-emit-llvm" if output.suffix == ".ll" else "-emit-llvm-bc"
        return self._run_on_ir(source, output, action, *extra)

    def generate_code(self, optimized: Path, output: Path, *extra: str) -> str:
        """Runs the code generator alone, for a relocatable code object."""
        return self._run_on_ir(optimized, output, "-emit-obj", "-disable-llvm-passes", *extra)

    def _run_on_ir(self, source: Path, output: Path, *action: str) -> str:
        flags = [flag for last, flag in pairwise(["", *self.flags]) if {flag, last}.isdisjoint(_FRONT_END_ONLY)]
        return self.run("-cc1", *flags, *action, "-o", output, "-x", "ir", source)

    def for_analysis(self, source: Path, output: Path, *extra: str) -> str:
        """Like `optimize`, but `output` is text that irscan can read, whichever LLVM this compiler has."""
        bitcode = output.with_suffix(".bc")
        log = self.optimize(source, bitcode, *extra)
        self.transcribe(bitcode, output)
        return log

    def transcribe(self, bitcode: Path, output: Path) -> None:
        output.write_bytes(read_ir(bitcode.read_bytes(), self.program).encode())
        bitcode.unlink()


def find_jobs(command: CompileCommand, archs: Sequence[str]) -> list[Job]:
    """One for each device source and architecture. The driver is only asked what it would run."""
    compiles = ask_driver(command).device_jobs
    if not compiles:
        raise IrscanError("the command compiles no HIP, CUDA or OpenCL source for a device")
    chosen = [each for each in compiles if is_chosen(each.arch, archs)]
    if not chosen:
        raise IrscanError(f"the command compiles nothing for the chosen --arch, only for {compiles[0].arch}")
    if obstacle := next((each.obstacle for each in chosen if each.obstacle), ""):
        raise IrscanError(obstacle)
    has_several = len({each.arch for each in compiles}) > 1
    return [Job(each.for_analysis(), f"{each.source}: {each.arch}" if has_several else each.source) for each in chosen]


def read_text(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


def write_text(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="surrogateescape"))
