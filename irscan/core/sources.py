"""Finds and reads the source files that debug info names."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from irscan.core.findings import Finding, Location

MAX_SOURCE_BYTES = 32 << 20
_IMPOSSIBLE_IN_PATHS = re.compile(r"[\x00\ud800-\udc7f\udd00-\udfff]")
_SYSTEM_HEADER = re.compile(
    r"^/usr/(?:local/)?(?:include|lib\w*)/|^/usr/local/cuda|^/opt/(?:rocm|cuda|nvidia)"
    r"|/lib\w*/clang/[\d.]+/include/|/include/(?:c\+\+|hip/amd_detail|crt)/|/(?:site|dist)-packages/"
    r"|/targets/\w+-linux/include/"
)


@dataclass
class Source:
    """A source file as bytes: compilers count columns in bytes, and a fix must keep every other byte."""

    path: Path
    data: bytes

    @cached_property
    def lines(self) -> list[bytes]:
        # Unlike str.splitlines, this breaks only where clang does: LF, CRLF and CR.
        return self.data.splitlines(keepends=True)

    @cached_property
    def md5(self) -> str:
        import hashlib

        return hashlib.md5(self.data, usedforsecurity=False).hexdigest()

    def line(self, number: int) -> bytes | None:
        return self.lines[number - 1].rstrip(b"\r\n") if 1 <= number <= len(self.lines) else None

    def changed_since(self, finding: Finding) -> bool:
        """Whether the finding carries a checksum of its source file, and this is no longer that file."""
        return finding.details.get("source_md5", "") not in ("", self.md5)


class Sources:
    """Reads each file once."""

    def __init__(self) -> None:
        self._paths: dict[tuple[str, str], Path] = {}
        self._sources: dict[Path, Source | None] = {}

    def path(self, file: str, input_path: str = "") -> Path:
        """The absolute path of `file`, which need not exist.

        Reproducible builds record relative paths, so one that is not in the current folder is looked for in the
        folders that hold the input, innermost first.
        """
        key = (file, input_path)
        if key not in self._paths:
            folders = [Path.cwd(), *(absolute(input_path).parents if input_path else ())]
            found = next((folder / file for folder in folders if _is_file(folder / file)), Path(file))
            self._paths[key] = absolute(found)
        return self._paths[key]

    def read(self, location: Location, input_path: str = "") -> Source | None:
        """None if there is no debug info, or the file is missing, unreadable or implausibly large."""
        if not location.file:
            return None
        path = self.path(location.file, input_path)
        if path not in self._sources:
            self._sources[path] = _load(path)
        return self._sources[path]

    def name(self, file: str, input_path: str = "") -> str:
        """`file` as users should see it."""
        path = self.path(file, input_path)
        return relative_name(path) if _is_file(path) or Path(file).is_absolute() else Path(file).as_posix()

    def place(self, location: Location, input_path: str = "") -> str:
        """`file:line:column` with as much as is known, or the input when there is no debug info."""
        if not location.file:
            return input_path
        numbers = [location.line, location.column] if location.line > 0 else []
        return ":".join([self.name(location.file, input_path), *(str(number) for number in numbers if number > 0)])


def absolute(path: str | Path) -> Path:
    """Without `..`, but with symbolic links kept, so that users see the path that their build uses."""
    # Debug info and stored reports can hold names that no file can have, and the os module raises on those.
    possible = _IMPOSSIBLE_IN_PATHS.sub("?", str(path))
    return Path(os.path.normpath(Path(possible).absolute()))


def relative_to(path: Path, folder: Path) -> str | None:
    """`path` as seen from `folder`, or None if it lies outside, even with symbolic links followed."""
    if path.is_relative_to(folder):
        return path.relative_to(folder).as_posix()
    try:
        return Path(os.path.realpath(path)).relative_to(os.path.realpath(folder)).as_posix()
    except ValueError:
        return None


def is_system_header(file: str | None) -> bool:
    """Debug info does not say what `-isystem` brought in, so this goes by where toolchains are installed."""
    return bool(file and _SYSTEM_HEADER.search(file))


def relative_name(path: Path) -> str:
    return relative_to(path, Path.cwd()) or path.as_posix()


def checkout_root() -> Path:
    """The folder that code hosts expect paths to start from, wherever in the checkout irscan runs."""
    here = Path.cwd()
    found = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)
    return found or absolute(os.environ.get("GITHUB_WORKSPACE") or here)


def _is_file(path: Path) -> bool:
    # Path.is_file raises for an overlong name or a closed folder, and debug info can name anything.
    return os.path.isfile(path)  # noqa: PTH113


def _load(path: Path) -> Source | None:
    try:
        if _is_file(path) and path.stat().st_size <= MAX_SOURCE_BYTES:
            return Source(path, path.read_bytes())
    except OSError:
        pass
    return None
