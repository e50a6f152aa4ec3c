"""What a compile command would do, as the compiler's own driver tells it when given `-###`.

So wrappers, configuration files, environment variables and flags that irscan has never heard of all have their effect.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from irscan.core.cache import digest
from irscan.core.errors import IrscanError
from irscan.core.programs import ProgramError, run_captured
from irscan.inputs import targets
from irscan.inputs.command import CompileCommand
from irscan.inputs.paths import Renaming

_QUOTED_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"')
_DRIVER_ERROR = re.compile(r"(\S+: )?(fatal )?error: ")
_GENERATES_CODE = frozenset({"-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"})
# The front end's flags that choose or name an output, or take in the output of another job.
_OUTPUT_FLAG = re.compile(
    r"-E|-S|-emit-(obj|llvm|llvm-bc|llvm-uselists)|-disable-llvm-(passes|optzns)|-MP|-MG|-MV|-sys-header-deps|-H"
    r"|-module-file-deps|-f(no-)?lto.*|-fembed-(bitcode|offload-object).*|-ftime-trace.*|-save-temps.*|-fcolor-diagnostics"
    r"|-(stats-file|coverage-(notes|data)-file|fthin-link-bitcode|fmodule-output|fcrash-diagnostics-dir)=.*"
)
_OUTPUT_FLAG_WITH_VALUE = re.compile(
    r"-o|-MT|-dumpdir|-dependency-(file|dot)|-split-dwarf-(file|output)|-opt-record-(file|format|passes)"
    r"|-(serialize-diagnostic|diagnostic-log|header-include|stack-usage|coverage-notes|coverage-data)-file"
    r"|-fcuda-include-gpubinary|-dwarf-debug-flags|-record-command-line"
)
_RENAMES_PATHS = ("-fdebug-prefix-map=", "-fdebug-compilation-dir=")
_SET_ANEW = ("-dwarf-version=", "-cuid=")
_NO_LINES = ("-debug-info-kind=line-directives-only",)
_SPIRV_ARCH = "amdgcnspirv"
SPIRV_STAND_IN = "gfx942"
"""AMD's SPIR-V is compiled for the GPU at hand when it is loaded, so any one of them can stand for it."""


@dataclass(frozen=True)
class FrontEndJob:
    """One run of `clang -cc1` on a source file, for one target."""

    prefix: tuple[str, ...]
    """`env` with its arguments, if the command has any."""
    program: str
    flags: tuple[str, ...]
    """All but those that concern outputs."""
    language: str
    source: str
    directory: Path

    @property
    def triple(self) -> str:
        return self._value("-triple")

    @property
    def is_host(self) -> bool:
        return not self.triple.startswith(("amdgcn", "amdgpu", "nvptx", "spir", "r600"))

    @property
    def arch(self) -> str:
        """With its features, as in `gfx90a:xnack+`."""
        if self.triple.startswith("spir"):
            return _SPIRV_ARCH if self.triple.endswith("-amdhsa") else self.triple
        features = (flag[1:] + flag[0] for flag in self._values("-target-feature") if flag[1:] in ("xnack", "sramecc"))
        return ":".join((self._value("-target-cpu"), *sorted(features)))

    @property
    def is_offloading(self) -> bool:
        """Whether its source has a host side and a device side."""
        return self.language.startswith(("hip", "cuda"))

    @property
    def is_relocatable(self) -> bool:
        """Whether its device code is meant to be linked with that of other units."""
        return "-fgpu-rdc" in self.flags

    @property
    def has_source_lines(self) -> bool:
        kinds = [flag for flag in self.flags if flag.startswith("-debug-info-kind=")]
        return bool(kinds) and kinds[-1] not in _NO_LINES

    @property
    def path(self) -> Path:
        return self.working_directory / self.source

    @property
    def working_directory(self) -> Path:
        return self.directory / self._value("-working-directory")

    @property
    def system_folders(self) -> list[Path]:
        kinds = ("-isystem", "-idirafter", "-internal-isystem", "-internal-externc-isystem")
        return [self.working_directory / folder for kind in kinds for folder in self._values(kind)]

    @property
    def renaming(self) -> Renaming | None:
        """How the paths in its debug info differ from the real ones."""
        prefix_maps, folders = (
            [f.removeprefix(name) for f in self.flags if f.startswith(name)] for name in _RENAMES_PATHS
        )
        recorded = folders[-1] if folders else str(self.working_directory)
        if (
            not prefix_maps
            and Path(recorded).is_absolute()
            and Path(recorded).resolve() == self.working_directory.resolve()
        ):
            return None
        pairs = (each.partition("=") for each in prefix_maps)
        return Renaming(self.working_directory, recorded, tuple((real, stand_in) for real, _, stand_in in pairs))

    @property
    def obstacle(self) -> str:
        """Why irscan cannot check this device code; empty if it can."""
        if not targets.is_supported(self.triple):
            return f"its device code is for {self.triple}; irscan checks AMDGPU and NVPTX code"
        if "-fopenmp-host-ir-file-path" in self.flags and not self.is_offloading:
            return "its device code is OpenMP's, whose runtime irscan does not model"
        return ""

    def command(self, *action: str) -> list[str]:
        """To run in `directory`."""
        return [*self.prefix, self.program, "-cc1", *self.flags, *action, "-x", self.language, self.source]

    def for_analysis(self) -> "FrontEndJob":
        """With source lines, true paths and checksums of the files, and without warnings."""
        flags = [flag for flag in self.flags if not flag.startswith((*_RENAMES_PATHS, *_SET_ANEW))]
        # The driver's id for the unit is a hash of the whole command, so it differs even with the name of the output.
        flags.append(f"-cuid={digest(str(self.path))[:16]}")
        flags += ["-w", "-dwarf-version=5", f"-fdebug-compilation-dir={self.working_directory}"]
        if not self.has_source_lines:
            flags.append("-debug-info-kind=line-tables-only")
        return replace(self, flags=tuple(flags))

    def _values(self, flag: str) -> list[str]:
        return _values(self.flags, flag)

    def _value(self, flag: str) -> str:
        return "".join(self._values(flag)[-1:])


@dataclass(frozen=True)
class Plan:
    front_ends: tuple[FrontEndJob, ...] = ()
    steps: tuple[tuple[str, ...], ...] = ()
    """The words of every program that would run, in order."""

    @property
    def device_jobs(self) -> list[FrontEndJob]:
        return [job for job in self.front_ends if not job.is_host]

    @property
    def spirv_jobs(self) -> list[FrontEndJob]:
        return [job for job in self.front_ends if job.arch == _SPIRV_ARCH]

    @property
    def output(self) -> str:
        """What the last program writes."""
        return "".join(_outputs(self.steps[-1])[-1:]) if self.steps else ""

    @property
    def outputs(self) -> list[str]:
        return [output for words in self.steps for output in _outputs(words)]

    @property
    def assembles_device_code(self) -> bool:
        """Whether its source is AMDGPU assembly."""
        assemblers = (words for words in self.steps if words[1:2] == ("-cc1as",))
        triples = (triple for words in assemblers for triple in _values(words, "-triple"))
        return not self.front_ends and any(triple.startswith(("amdgcn", "amdgpu")) for triple in triples)

    @property
    def links_device_code(self) -> bool:
        """Whether it takes device code out of objects, to link that."""
        # Both programs also serve within some compiles, which end in the compiler itself.
        extracts = any("-unbundle" in words or "clang-linker-wrapper" in words[0] for words in self.steps)
        return extracts and self.steps[-1][1:2] not in (("-cc1",), ("-cc1as",))

    def reading_stdin_from(self, file: str) -> "Plan":
        jobs = (replace(job, source=file) if job.source == "-" else job for job in self.front_ends)
        return replace(self, front_ends=tuple(jobs))

    def mentions(self, *prefixes: str) -> bool:
        """Whether any program is given a flag that starts so."""
        return any(word.startswith(prefixes) for words in self.steps for word in words)


def ask_driver(command: CompileCommand) -> Plan:
    """Raises IrscanError if the compiler cannot be run, rejects the command, or is neither clang nor GCC."""
    if command.is_plainly_for_host or not command.names_input:
        return Plan()
    if command.is_nvcc:
        raise IrscanError("nvcc gives no LLVM IR; compile this unit with clang")
    if command.program is None:
        raise IrscanError(f"its compiler, {command.compiler}, was not found")
    flags = ["-###", "-w"]
    # The one file that the driver writes even when it is only asked.
    if any(word.endswith("-serialize-diagnostics") for word in command.words):
        flags += ["--serialize-diagnostics", os.devnull]
    try:
        answer = run_captured(command.with_flags(*flags), cwd=command.directory)
    except ProgramError as error:
        if "COLLECT_GCC" in error.output or command.is_named_as_gcc:
            return Plan()
        raise
    listing = os.fsdecode(answer.stdout + answer.stderr)
    lines = listing.split("\n")
    if "COLLECT_GCC" in listing or (command.is_named_as_gcc and "-cc1" not in listing):
        return Plan()
    # Before version 17, clang's status is 0 whatever it thinks of the command.
    if fault := next(filter(_DRIVER_ERROR.match, lines), None):
        raise IrscanError(f"{Path(command.compiler).name} failed: {fault.strip()[:400]}")
    if "clang version" not in listing and '"-cc1"' not in listing:
        raise IrscanError(
            f"{command.compiler} does not answer `-###` as clang and GCC do, so what it compiles is unknown"
        )
    steps = tuple(_words(line) for line in lines if line.startswith(' "'))
    return Plan(tuple(_front_ends(steps, command)), steps)


def with_stand_in_for_spirv(command: CompileCommand) -> CompileCommand:
    return command.adding(f"--no-offload-arch={_SPIRV_ARCH}", f"--offload-arch={SPIRV_STAND_IN}")


def _words(line: str) -> tuple[str, ...]:
    return tuple(re.sub(r"\\(.)", r"\1", word) for word in _QUOTED_WORD.findall(line))


def _values(words: Sequence[str], flag: str) -> list[str]:
    return [value for word, value in pairwise(words) if word == flag]


def _outputs(words: Sequence[str]) -> list[str]:
    return [*_values(words, "-o"), *(word.partition("=")[2] for word in words if word.startswith("-output="))]


def _front_ends(steps: Sequence[tuple[str, ...]], command: CompileCommand) -> Iterator[FrontEndJob]:
    """With `-save-temps`, a compile is several jobs in a row. The first has all the flags that matter."""
    compiles = [(words, _input_position(words)) for words in steps if words[1:2] == ("-cc1",) and "-x" in words]
    written = {output for words in steps for output in _outputs(words)}
    read = {words[position + 2] for words, position in compiles}
    for words, position in compiles:
        language, source = words[position + 1 : position + 3]
        leads_to_code = not _GENERATES_CODE.isdisjoint(words) or not read.isdisjoint(_outputs(words))
        if leads_to_code and source not in written:
            flags = _without_outputs(words[2:position] + words[position + 3 :])
            program = str(replace(command, compiler=words[0]).program or words[0])
            yield FrontEndJob(command.prefix, program, flags, language, source, command.directory)


def _input_position(words: Sequence[str]) -> int:
    return max(position for position, word in enumerate(words[:-2]) if word == "-x")


def _without_outputs(flags: Sequence[str]) -> tuple[str, ...]:
    kept, words = [], iter(flags)
    for word in words:
        if _OUTPUT_FLAG_WITH_VALUE.fullmatch(word):
            next(words, None)
        elif not _OUTPUT_FLAG.fullmatch(word):
            kept.append(word)
    return tuple(kept)
