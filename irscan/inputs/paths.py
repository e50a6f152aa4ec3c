"""Undoes `-ffile-prefix-map` and `-fdebug-compilation-dir` in a module, so that its findings name the real files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

_FILE = re.compile(r'!DIFile\(filename: "([^"]*)", directory: "([^"]*)"')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')


@dataclass(frozen=True)
class Renaming:
    directory: Path
    """Where the compiler really ran."""
    recorded_directory: str
    prefixes: tuple[tuple[str, str], ...]
    """Each real prefix, with what was recorded in its place."""

    def undo(self, text: str) -> str:
        return _FILE.sub(self._restored, text)

    def _restored(self, found: re.Match[str]) -> str:
        name, folder = _unescaped(found[1]), _unescaped(found[2])
        recorded = os.path.join(folder, name)  # noqa: PTH118 - a Path would drop a leading dot.
        # The longest stand-in says the most. Several prefixes may share one, and then the file system decides.
        by_length = sorted(self.prefixes, key=lambda pair: -len(pair[1]))
        guesses = [
            f"{real}/{path.removeprefix(stand_in)}"
            for real, stand_in in by_length
            for path in (recorded, name)
            if path.startswith(stand_in)
        ]
        # Clang gives the directory only with a relative name, or as the part that an absolute one shares with it.
        is_from_directory = folder == self.recorded_directory
        guesses = [name, *guesses] if is_from_directory else [*guesses, recorded, name]
        for guess in guesses:
            if (path := self.directory / guess).is_file():
                return f'!DIFile(filename: "{_escaped(os.path.normpath(path))}", directory: ""'
        return found[0]


def _unescaped(string: str) -> str:
    return os.fsdecode(_ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), string.encode()))


def _escaped(path: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda m: b"\\%02X" % m[0][0], os.fsencode(path)).decode()
