"""Reading and replacing the files that a project keeps in its repository."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.files import write_atomically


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
    """Write all of `data` or nothing, and keep the file's owner, permissions and hard links."""
    try:
        if not path.is_file():
            write_atomically(path, data)
        elif not path.stat().st_mode & 0o222:
            # Renaming over the file would ignore this.
            raise IrscanError(f"{path}: cannot write: the file is read-only")
        else:
            _replace_existing(path.resolve(), data)
    except OSError as error:
        raise IrscanError(f"{path}: cannot write: {error.strerror}") from None


def _replace_existing(path: Path, data: bytes) -> None:
    old = path.stat()
    draft = path.with_name(f".irscan-{os.urandom(8).hex()}.tmp")
    try:
        draft.write_bytes(data)
        with suppress(PermissionError):
            os.chown(draft, old.st_uid, old.st_gid)
        new = draft.stat()
        if old.st_nlink == 1 and (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid):
            shutil.copymode(path, draft)
            draft.replace(path)
            return
    finally:
        draft.unlink(missing_ok=True)
    # Only the file itself has these links or this owner. The draft has shown that the disk will take the data.
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
