"""Finds and reads the source files that debug info names."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from irscan.core.findings import Location

# Debug info can name any file, and one that is larger is no source that anyone wrote.
_MAX_SOURCE_BYTES = 32 << 20
# An input of these kinds was compiled by this very run.
_SOURCE_SUFFIXES = (".hip", ".cu", ".cl", ".c", ".cc", ".cpp", ".cxx", ".c++")
_IMPOSSIBLE_IN_PATHS = re.compile(r"[\x00\ud800-\udc7f\udd00-\udfff]")
_SYSTEM_HEADER = re.compile(
    r"^/usr/(?:local/)?(?:include|lib\w*)/|^/usr/local/cuda|^/opt/(?:rocm|cuda|nvidia)(?:-[\d.]+)?/"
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

    def differs_from(self, location: Location) -> bool:
        """Whether the compiler recorded a checksum of the file, and this is not that file."""
        return location.checksum not in ("", self.md5)

    def staleness(self, location: Location, input_path: str) -> str:
        """Why this may not be the text that was compiled; empty if it is, as far as can be told."""
        if location.checksum:
            return "the source has changed since it was compiled" if self.differs_from(location) else ""
        # Debug info before DWARF 5, and so all of CUDA's, has no checksum. That leaves the clock.
        if Path(input_path).suffix.lower() not in _SOURCE_SUFFIXES:
            with suppress(OSError, ValueError):
                if input_path and self.path.stat().st_mtime > Path(input_path).stat().st_mtime:
                    return f"the source has changed since {input_path} was written"
        return ""


class Sources:
    """Reads each file once."""

    def __init__(self) -> None:
        self._paths: dict[tuple[str, str, str], Path] = {}
        self._sources: dict[Path, Source | None] = {}

    def path(self, file: str, input_path: str = "", checksum: str = "") -> Path:
        """The absolute path of `file`, which need not exist.

        Reproducible builds record relative paths, which are looked for in the folders that hold the input and in the
        current one. With a checksum, a file that was compiled in another checkout is also found in this one.
        """
        key = (file, input_path, checksum)
        if key not in self._paths:
            existing = [path for folder in _folders(input_path) if _is_file(path := absolute(folder / file))]
            found = existing[0] if existing else absolute(file)
            if checksum:
                candidates = existing or _in_this_checkout(file)
                found = next((path for path in candidates if self._has_checksum(path, checksum)), found)
            self._paths[key] = found
        return self._paths[key]

    def path_of(self, location: Location, input_path: str = "") -> Path:
        """Without debug info the input stands in."""
        return self.path(location.file, input_path, location.checksum) if location.file else self.path(input_path)

    def compiled(self, location: Location, input_path: str = "") -> Source | None:
        """As `read`, but None also for a file that is known to differ from the one that was compiled."""
        source = self.read(location, input_path)
        return None if source is None or source.differs_from(location) else source

    def read(self, location: Location, input_path: str = "") -> Source | None:
        """None if there is no debug info, or the file is missing, unreadable or implausibly large."""
        return self._load(self.path_of(location, input_path)) if location.file else None

    def name(self, location: Location, input_path: str = "") -> str:
        """The file as users should see it, or the input when there is no debug info."""
        if not location.file:
            return input_path
        path, given = self.path_of(location, input_path), Path(location.file)
        return relative_name(path) if _is_file(path) or given.is_absolute() else given.as_posix()

    def place(self, location: Location, input_path: str = "") -> str:
        """`file:line:column` with as much as is known, or the input when there is no debug info."""
        if not location.file:
            return input_path
        numbers = [location.line, location.column] if location.line > 0 else []
        return ":".join([self.name(location, input_path), *(str(number) for number in numbers if number > 0)])

    def _has_checksum(self, path: Path, checksum: str) -> bool:
        source = self._load(path)
        return source is not None and source.md5 == checksum

    def _load(self, path: Path) -> Source | None:
        if path not in self._sources:
            self._sources[path] = _load(path)
        return self._sources[path]


def _folders(input_path: str) -> list[Path]:
    """Innermost first, with the current folder before those that lie outside it."""
    here, holders = Path.cwd(), list(absolute(input_path).parents) if input_path else []
    return [*(folder for folder in holders if folder.is_relative_to(here)), here, *holders]


def _in_this_checkout(file: str) -> list[Path]:
    parts, root = absolute(file).parts, checkout_root()
    return [root.joinpath(*parts[start:]) for start in range(1, len(parts))]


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
    return checkout_of(Path.cwd()) or absolute(os.environ.get("GITHUB_WORKSPACE") or Path.cwd())


def checkout_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


def _is_file(path: Path) -> bool:
    # Path.is_file raises for an overlong name or a closed folder, and debug info can name anything.
    return os.path.isfile(path)  # noqa: PTH113


def _load(path: Path) -> Source | None:
    try:
        if _is_file(path) and path.stat().st_size <= _MAX_SOURCE_BYTES:
            return Source(path, path.read_bytes())
    except OSError:
        pass
    return None
