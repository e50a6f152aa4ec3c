"""Finds the compiler and its arguments in a build's command. What they mean is for `jobs` to ask the compiler."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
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

_CXX_SUFFIXES = (".cpp", ".cxx", ".cc", ".C", ".c++")
_DEVICE_HINT = re.compile(
    r"[^-].*\.(hip|cu|cl|clcpp)|(-x ?)?(hip|cuda|cu|cl)|-fgpu-rdc|(--target=)?(amdgcn|nvptx)[-\w]*"
    r"|--?(offload-arch|cuda-gpu-arch|amdgpu-target|hip-link|hipstdpar).*",
    re.DOTALL,
)
_GCC = re.compile(r"(.+-)?(gcc|g\+\+|gfortran)(-[\d.]+)?")
_USUAL_COMPILER = re.compile(r"cc|c\+\+|clang(\+\+)?(-[\d.]+)?")
_ENV_FLAG_WITH_VALUE = ("-u", "--unset", "-C", "--chdir")
_LAUNCHER_FLAG_WITH_VALUE = re.compile(
    r"-j|--(collect|format|select|ignore|patterns|block-size|config|baseline|fail-on|arch|effort|toolchain|jobs"
    r"|cache-dir|timeout|max-[-a-z]+)"
)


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
        if self.hints_at_device:
            return False
        if self.is_nvcc:
            return True
        if (program := self.program) is None:
            return self.is_named_as_gcc or _USUAL_COMPILER.fullmatch(Path(self.compiler).name) is not None
        return self.is_named_as_gcc and not _is_script(program)

    @property
    def is_named_as_gcc(self) -> bool:
        return _GCC.fullmatch(Path(self.compiler).name) is not None

    @property
    def names_input(self) -> bool:
        """False for a question such as `--version` or `-dumpmachine`."""
        return any(word == "-" or not word.startswith("-") for word in self.words)

    def may_hide_device_code(self, file: str) -> bool:
        """For a compiler that could not be asked. Wrappers take C++ as HIP, but no other language."""
        return file.endswith(_CXX_SUFFIXES)

    def adding(self, *flags: str) -> "CompileCommand":
        return replace(self, words=tuple(with_flags(self.words, *flags)))

    def with_flags(self, *flags: str) -> list[str]:
        """The whole command, to run in `directory`."""
        return [*self.prefix, self.compiler, *with_flags(self.words, *flags)]

    @property
    def is_hipcc(self) -> bool:
        return _HIPCC.fullmatch(Path(self.compiler).name) is not None

    @property
    def is_nvcc(self) -> bool:
        return Path(self.compiler).name == "nvcc" or (self.is_hipcc and self._variable("HIP_PLATFORM") == "nvidia")

    @property
    def program(self) -> Path | None:
        """Where the compiler is, if it exists."""
        found = shutil.which(self.directory / self.compiler if os.sep in self.compiler else self.compiler)
        return Path(found) if found else None

    def path_of(self, name: str) -> str:
        return os.path.normpath(self.directory / name)

    def _variable(self, name: str) -> str | None:
        return dict(word.split("=", 1) for word in self.environment if "=" in word).get(name, os.environ.get(name))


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


def _is_script(program: Path) -> bool:
    try:
        with program.open("rb") as stream:
            return stream.read(2) == b"#!"
    except OSError:
        return False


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
