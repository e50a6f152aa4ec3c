"""Writes files so that a reader, or an interruption, never meets half of one."""

import os
import shutil
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` in one step. Devices and pipes, such as /dev/stdout, are written in place. Raises OSError."""
    if path.exists() and (
        not path.is_file() or path.absolute().is_relative_to("/dev/fd") or path.parent == Path("/dev")
    ):
        with path.open("ab") as stream:
            stream.write(data)
        return
    target = Path(os.path.realpath(path))
    replace_file(target, data, like=target if target.exists() else None)


def replace_file(path: Path, data: bytes, like: Path | None = None) -> None:
    """For a path that is no link or device. The file gets the permissions of `like`. Raises OSError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".irscan-{os.urandom(8).hex()}.tmp")
    try:
        draft.write_bytes(data)
        if like:
            shutil.copymode(like, draft)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
