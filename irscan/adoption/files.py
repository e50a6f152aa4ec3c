"""Reading and replacing the files that a project keeps in its repository."""

import os
import stat
from pathlib import Path

from irscan.errors import IrscanError


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise IrscanError(f"{path}: larger than the limit of {max_bytes >> 20} MiB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise IrscanError(f"{path}: cannot read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise IrscanError(f"{path}: not UTF-8 text (at byte {error.start}); save it as UTF-8") from None


def check_version(version: object, newest: int, path: Path) -> None:
    if type(version) is not int or version < 1:
        raise IrscanError(f"{path}: version must be a whole number from 1, not {version!r}")
    if version > newest:
        raise IrscanError(f"{path}: has version {version}, but this irscan reads up to {newest}; upgrade irscan")


def replace_file(path: Path, data: bytes) -> None:
    """Write all of `data` or nothing. A symbolic link stays a link, and the file keeps its permissions."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".irscan-{os.getpid()}.tmp")
    try:
        mode = target.stat().st_mode if target.exists() else None
        if mode is not None and not stat.S_ISREG(mode):
            raise IrscanError(f"{path}: cannot write: not a regular file")
        if mode is not None and not mode & 0o222:
            raise IrscanError(f"{path}: cannot write: the file is read-only")
        try:
            draft.write_bytes(data)
            if mode is not None:
                draft.chmod(stat.S_IMODE(mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise IrscanError(f"{path}: cannot write: {error.strerror}") from None
