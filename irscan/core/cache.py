"""Remembers results between runs.

An entry is a JSON file named by a hash of all that decides it, so there is nothing to lock or invalidate: parallel
builds at worst write the same entry twice. The cache is only ever a saving; when it cannot be used, scans go on.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from irscan.core.files import replace_file

_LAYOUT = "v1"
_DAY = 24 * 60 * 60
# Long enough for a branch that rests for some weeks to find its entries again.
_MAX_UNUSED_DAYS = 30


def default_directory() -> Path:
    if explicit := os.environ.get("IRSCAN_CACHE_DIR"):
        return Path(explicit)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "irscan"  # noqa: PTH111


def digest(*parts: object) -> str:
    """A hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def files_digest(paths: Iterable[str | Path]) -> str:
    """One hash of many small files."""
    total = hashlib.sha256()
    for path in paths:
        with open(path, "rb", buffering=0) as stream:  # noqa: PTH123 - Path objects would double the time.
            data = stream.readall()
        total.update(b"%d:%b" % (len(data), data))
    return total.hexdigest()


@dataclass(frozen=True)
class Cache:
    directory: Path

    def get(self, key: str) -> Any:
        """The stored value, or None if it is absent or damaged."""
        path = self._path(key)
        try:
            checksum, _, body = path.read_bytes().partition(b"\n")
        except OSError:
            return None
        if checksum != _checksum(body):
            return None
        with suppress(OSError):
            os.utime(path)
        return json.loads(body)

    def put(self, key: str, value: Any) -> None:
        body = json.dumps(value).encode()
        with suppress(OSError):
            replace_file(self._path(key), _checksum(body) + b"\n" + body)

    def prune(self) -> None:
        """At most once a day, remove the entries that no run has used for a month."""
        stamp, now = self.directory / _LAYOUT / "pruned", time.time()
        with suppress(OSError):
            if stamp.exists() and now - stamp.stat().st_mtime < _DAY:
                return
            stamp.touch()
            for path in stamp.parent.glob("[0-9a-f][0-9a-f]/*"):
                if path.suffix in (".entry", ".tmp") and now - path.stat().st_mtime > _MAX_UNUSED_DAYS * _DAY:
                    path.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.directory / f"{_LAYOUT}/{key[:2]}/{key[2:]}.entry"


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
