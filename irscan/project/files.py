"""Reading and replacing the files that a project keeps in its repository."""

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
    """Write all of `data` or nothing. Renaming over a file would ignore its being read-only, so that is checked."""
    try:
        if path.exists() and not path.stat().st_mode & 0o222:
            raise IrscanError(f"{path}: cannot write: the file is read-only")
        write_atomically(path, data)
    except OSError as error:
        raise IrscanError(f"{path}: cannot write: {error.strerror}") from None
