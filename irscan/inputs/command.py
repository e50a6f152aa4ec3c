"""Understands a compile command well enough to derive others from it that leave the build's outputs alone."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from irscan.core.errors import IrscanError

# Builds nest one or two; many more mean that a file includes itself.
_MAX_RESPONSE_FILES = 64
# Several times what the system would take as a command line.
_MAX_RESPONSE_BYTES = 16 << 20
_LAUNCHERS = ("ccache", "sccache", "buildcache", "distcc", "icecc")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_HIPCC = re.compile(r"hipcc(\.bin|\.pl|-[\d.]+)?")
_RESPONSE_WORD = re.compile(r"""(?:[^\s\\"']|\\.|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')+|(["'])""", re.DOTALL)
_QUOTED_OR_ESCAPED = re.compile(r"""\\(.)|"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'""", re.DOTALL)

_DEVICE_SUFFIXES = {".hip": "hip", ".cu": "cuda", ".cl": "cl", ".clcpp": "clcpp"}
_CXX_SUFFIXES = (".cpp", ".cxx", ".cc", ".C")
_SOURCE_SUFFIXES = (*_DEVICE_SUFFIXES, *_CXX_SUFFIXES, ".c", ".c++")
_DEVICE_HINT = re.compile(
    r"[^-].*\.(hip|cu|cl|clcpp)|(-x ?)?(hip|cuda|cu|cl)|-fgpu-rdc|(--target=)?(amdgcn|nvptx)[-\w]*"
    r"|--?(offload-arch|cuda-gpu-arch|amdgpu-target|hip-link|hipstdpar).*",
    re.DOTALL,
)
_HOST_COMPILER = re.compile(r"(.+-)?(gcc|g\+\+|gfortran)(-[\d.]+)?")
_USUAL_COMPILER = re.compile(r"cc|c\+\+|clang(\+\+)?(-[\d.]+)?")
_ENV_FLAG_WITH_VALUE = ("-u", "--unset", "-C", "--chdir")
_LAUNCHER_FLAG_WITH_VALUE = re.compile(
    r"-j|--(collect|format|select|ignore|patterns|block-size|config|baseline|fail-on|arch|effort|toolchain|jobs"
    r"|cache-dir|timeout|max-[-a-z]+)"
)
_ARCH_FLAGS = ("--offload-arch=", "--cuda-gpu-arch=", "--amdgpu-target=")
_NO_ARCH_FLAGS = ("--no-offload-arch=", "--no-cuda-gpu-arch=")

# Flags whose value is the next argument.
_TAKES_VALUE = re.compile(
    r"-[oxDUILBFlTuz]|-M[FTQJ]|-X(clang|preprocessor|assembler|linker|analyzer|cuda-\w+|arch_.+|offload-.+|openmp-.+)"
    r"|-mllvm|-include(-pch)?|-i(macros|system|system-after|quote|dirafter|prefix|withprefix|sysroot|vfsoverlay)"
    r"|-cxx-isystem|-target|-arch|-resource-dir|-working-directory|--?serialize-diagnostics|-dependency-(file|dot)"
    r"|-dumpdir|--(output|language|param|sysroot|config|std|include|include-directory|define-macro)"
)
# Flags that choose what is produced, or that write files beside it.
_CONCERNS_OUTPUT = re.compile(
    r"-[cS]|-o(?!bj|pen|rder).*|--output(=.*)?|-emit-llvm|--genco|-M(M?D|[PGV]|[FTQJ].*)|-Wp,-M.*|-dumpdir"
    r"|--?save-(temps|stats)(=.*)?|--?serialize-diagnostics|-dependency-(file|dot)|-ftime-trace.*|-fproc-stat-report.*"
    r"|-fsave-optimization-record.*|-foptimization-record-.*|-gsplit-dwarf.*|--?coverage|-ftest-coverage|-fstack-usage"
    r"|-fembed-bitcode.*|-flto.*|-foffload-lto.*|--(no-)?gpu-bundle-output|--offload-compress.*|-fcrash-diagnostics.*"
    r"|--(cuda|offload)-(device-only|compile-host-device|host-device)|-f(color-diagnostics|diagnostics-color.*)"
)
_COMPILES_NOTHING = re.compile(r"-E|-MM?|-fsyntax-only|-###|--?(version|help)|--analyze|--precompile|-emit-ast")
_HOST_ONLY = ("--cuda-host-only", "--offload-host-only")
_DEBUG_LEVEL = re.compile(r"-g(gdb|lldb)?[0-3]?|-gdwarf(-\d)?|-gline-(tables|directives)-only|-gmlt|-gfull")
_NO_LINES = ("-g0", "-ggdb0", "-gline-directives-only")

Option = tuple[str, ...]
"""A flag with its value, or an input file."""


@dataclass(frozen=True)
class CompileCommand:
    """A call of a compiler, with no launcher in front and its response files expanded."""

    compiler: str
    words: tuple[str, ...]
    """Its arguments."""
    directory: Path
    environment: tuple[str, ...] = ()
    """The arguments of `env` that came before the compiler, such as `NAME=value`."""

    @classmethod
    def parse(cls, arguments: Sequence[str], directory: Path) -> "CompileCommand":
        """Raises IrscanError if there is no compiler or a response file cannot be read."""
        words, environment = _strip_launchers(list(arguments))
        if not words:
            raise IrscanError("the command names no compiler")
        return cls(words[0], tuple(_expand_response_files(words[1:], directory)), directory, environment)

    @property
    def prefix(self) -> tuple[str, ...]:
        """What must come before a program for it to run in the command's environment."""
        return ("env", *self.environment) if self.environment else ()

    @property
    def hints_at_device(self) -> bool:
        """Whether the command's own words speak of a GPU. Only its compiler can be sure."""
        return self.is_hipcc or any(map(_DEVICE_HINT.fullmatch, self.words))

    @property
    def is_plainly_for_host(self) -> bool:
        """True only where the compiler need not be asked."""
        name = Path(self.compiler).name
        if self.hints_at_device:
            return False
        if self.is_nvcc or _HOST_COMPILER.fullmatch(name):
            return True
        return _USUAL_COMPILER.fullmatch(name) is not None and self.program is None

    def may_hide_device_code(self, file: str) -> bool:
        """For a compiler that could not be asked. Wrappers take C++ as HIP, but no other language."""
        return file.endswith((*_CXX_SUFFIXES, ".c++"))

    def adding(self, *flags: str) -> "CompileCommand":
        return replace(self, words=tuple(with_flags(self.words, *flags)))

    def with_flags(self, *flags: str) -> list[str]:
        """The whole command, to run in `directory`."""
        return [*self.prefix, self.compiler, *with_flags(self.words, *flags)]

    @cached_property
    def options(self) -> tuple[Option, ...]:
        return tuple(_group(iter(self.words)))

    @cached_property
    def sources(self) -> list[tuple[str, str]]:
        """Each source file with its language: `hip`, `cuda`, `cl`, or another for host code."""
        found, language = [], ""
        for flag, *value in self.options:
            if flag.startswith(("-x", "--language")):
                language = value[0] if value else flag.removeprefix("-x").removeprefix("--language=")
                language = "" if language == "none" else language
            elif not flag.startswith("-") and (language or flag.endswith(_SOURCE_SUFFIXES)):
                found.append((flag, language or self._language_by_suffix(Path(flag).suffix)))
        return found

    @property
    def device_sources(self) -> list[str]:
        """The source files whose device code this command compiles."""
        if any(_COMPILES_NOTHING.fullmatch(flag) or flag in _HOST_ONLY for flag, *_ in self.options):
            return []
        return [name for name, language in self.sources if language in _DEVICE_SUFFIXES.values()]

    @property
    def is_opencl(self) -> bool:
        return any(language in ("cl", "clcpp") for _, language in self.sources)

    @property
    def is_hipcc(self) -> bool:
        return _HIPCC.fullmatch(Path(self.compiler).name) is not None

    @property
    def is_nvcc(self) -> bool:
        return Path(self.compiler).name == "nvcc" or (self.is_hipcc and self._variable("HIP_PLATFORM") == "nvidia")

    @property
    def archs(self) -> list[str]:
        """The architectures named on the command line; empty if the compiler is left to choose."""
        archs: list[str] = []
        for flag, *_ in self.options:
            names = flag.partition("=")[2].split(",")
            if flag.startswith(_ARCH_FLAGS):
                archs += names
            elif flag.startswith(_NO_ARCH_FLAGS):
                archs = [arch for arch in archs if arch not in names and "all" not in names]
        return list(dict.fromkeys(filter(None, archs)))

    @property
    def output(self) -> Path | None:
        """The file that the command writes, if it is one file and can be told."""
        for flag, *value in reversed(self.options):
            if flag.startswith(("-o", "--output")) and _CONCERNS_OUTPUT.fullmatch(flag):
                name = value[0] if value else flag.removeprefix("--output=").removeprefix("-o")
                return None if name == "-" else self.directory / name
        if self.has("-c") and len(self.sources) == 1 and not self.has("-emit-llvm", "--cuda-device-only"):
            return self.directory / f"{Path(self.sources[0][0]).stem}.o"
        return None

    @property
    def has_source_lines(self) -> bool:
        device_flags = (option[-1] for option in self.options if len(option) == 1 or option[0] == "-Xarch_device")
        levels = [flag for flag in device_flags if _DEBUG_LEVEL.fullmatch(flag)]
        return bool(levels) and levels[-1] not in _NO_LINES

    @property
    def program(self) -> Path | None:
        """Where the compiler is, if it exists."""
        found = shutil.which(self.directory / self.compiler if os.sep in self.compiler else self.compiler)
        return Path(found) if found else None

    def has(self, *flags: str) -> bool:
        return any(option[0] in flags for option in self.options)

    def path_of(self, name: str) -> str:
        return os.path.normpath(self.directory / name)

    def base_arguments(self, *, source: str | None = None, arch: str | None = None) -> list[str]:
        """The command without what chooses or names an output, to run in `directory` once those are added.

        `source` leaves out the other input files, and `arch` the other architectures.
        """
        words = ["env", *self.environment, self.compiler] if self.environment else [self.compiler]
        for option in self.options:
            # -Xarch_device and its kin pass one flag on.
            flag = option[-1] if option[0].startswith("-Xarch_") else option[0]
            is_other_input = source is not None and not option[0].startswith("-") and option[0] != source
            is_arch = arch is not None and flag.startswith(_ARCH_FLAGS + _NO_ARCH_FLAGS)
            is_embedding = option[-1].removeprefix("-Wp,").startswith("-fembed-bitcode")
            if not (is_other_input or is_arch or is_embedding or _CONCERNS_OUTPUT.fullmatch(flag)):
                words += option
        return words + ([f"--offload-arch={arch}"] if arch else [])

    def device_ir_arguments(
        self, output: Path, *, source: str | None = None, arch: str | None = None, front_end: bool = True
    ) -> list[str]:
        """A command that writes the device IR, with source lines, to `output` and nothing anywhere else.

        With several architectures, call it for each of `archs`.
        """
        words = [*self.base_arguments(source=source, arch=arch), "-c", "-emit-llvm", "-w", "-fno-crash-diagnostics"]
        if not self.is_opencl:
            words.append("--cuda-device-only")
        if self.is_hipcc and arch is None:
            words.append("--gpu-bundle-output")  # hipcc may take several architectures from the environment.
        if front_end:
            words += ["-Xclang", "-disable-llvm-passes"]
        if not self.has_source_lines:
            words.append("-gline-tables-only")
        return [*words, "-o", str(output)]

    def _variable(self, name: str) -> str | None:
        return dict(word.split("=", 1) for word in self.environment if "=" in word).get(name, os.environ.get(name))

    def _language_by_suffix(self, suffix: str) -> str:
        if self.is_hipcc and suffix in _CXX_SUFFIXES:
            return "c++" if self._variable("HIP_COMPILE_CXX_AS_HIP") == "0" else "hip"
        return _DEVICE_SUFFIXES.get(suffix, "c++")


def split_command(command: str) -> list[str]:
    """The words of a command as a POSIX shell would split them."""
    try:
        return shlex.split(command)
    except ValueError as error:
        raise IrscanError(f"the command cannot be split into words: {error}") from None


def with_flags(words: Sequence[str], *flags: str) -> list[str]:
    """After a `--`, all words are files."""
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], *flags, *words[end:]]


def _strip_launchers(words: list[str]) -> tuple[list[str], tuple[str, ...]]:
    """A wrapper that is not known here stays, as the compiler. It is asked what it does, as a compiler would be."""
    options: list[str] = []
    assignments: list[str] = []
    while words:
        name = Path(words[0]).name
        if _ASSIGNMENT.fullmatch(words[0]):
            assignments.append(words.pop(0))
        elif name in _LAUNCHERS and words[1:2] and not words[1].startswith("-"):
            del words[0]
        elif name == "cmake" and words[1:3] == ["-E", "env"]:
            del words[:2]
        elif name == "env":
            del words[0]
            options += (word for word in _take_flags(words, _ENV_FLAG_WITH_VALUE.__contains__) if word != "--")
        elif name == "irscan" and words[1:2] == ["cc"]:
            del words[:2]
            _take_flags(words, _LAUNCHER_FLAG_WITH_VALUE.fullmatch)
        elif name.startswith("python") and words[1:3] == ["-m", "irscan"]:
            del words[:2]
        elif words[0] == "--":
            del words[0]
        else:
            break
    return words, (*options, *assignments)


def _take_flags(words: list[str], has_value: Callable[[str], object]) -> list[str]:
    """Removes the flags at the start of `words`."""
    count = 0
    while count < len(words) and words[count].startswith("-"):
        count += 2 if has_value(words[count]) else 1
    flags, words[:count] = words[:count], []
    return flags


def _expand_response_files(words: list[str], directory: Path) -> Iterator[str]:
    pending, files_read = words[::-1], 0
    while pending:
        word = pending.pop()
        if not word.startswith("@") or len(word) == 1:
            yield word
            continue
        # CMake writes a unit's map of C++ modules only when it builds the unit.
        if word.endswith(".modmap") and not (directory / word[1:]).exists():
            continue
        if (files_read := files_read + 1) > _MAX_RESPONSE_FILES:
            raise IrscanError(f"more than {_MAX_RESPONSE_FILES} response files; {word[1:]} may include itself")
        pending += _read_response_file(directory / word[1:])[::-1]


def _read_response_file(path: Path) -> list[str]:
    """Split as LLVM does, which is not quite as a shell does: a backslash escapes within both kinds of quotes."""
    try:
        with path.open("rb") as stream:
            data = stream.read(_MAX_RESPONSE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise IrscanError(f"cannot read the response file {path}: {getattr(error, 'strerror', error)}") from None
    if len(data) > _MAX_RESPONSE_BYTES or b"\0" in data:
        raise IrscanError(f"the response file {path} is not UTF-8 text of at most {_MAX_RESPONSE_BYTES >> 20} MiB")
    words = []
    for word in _RESPONSE_WORD.finditer(data.decode("utf-8-sig", "surrogateescape")):
        if word[1]:
            raise IrscanError(f"the response file {path} has a quotation mark that is never closed")
        words.append(_QUOTED_OR_ESCAPED.sub(_unquote, word[0]))
    return words


def _unquote(found: re.Match[str]) -> str:
    return found[1] or re.sub(r"\\(.)", r"\1", found[2] or found[3] or "", flags=re.DOTALL)


def _group(words: Iterator[str]) -> Iterator[Option]:
    for word in words:
        if word == "--":
            # What follows are files, whatever they look like; flags are to be added after them.
            yield from ((f"./{name}" if name.startswith("-") else name,) for name in words)
        elif _TAKES_VALUE.fullmatch(word) and (value := next(words, None)) is not None:
            yield (word, value)
        elif word:
            yield (word,)
