"""Runs a unit's own front end for its IR, and tells without running it whether the IR would be as it was before.

All of this runs in workers, so the compiler is under their limits.
"""

import os
import re
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from irscan.core.cache import digest, file_digest
from irscan.core.errors import IrscanError
from irscan.core.programs import run_program
from irscan.driver.staging import Context, Stored
from irscan.inputs.jobs import FrontEndJob

_DEPENDENCY = re.compile(r"(?:\\[ #]|\S)+")
_DEPENDENCY_TARGET = "unit"


def compile_module(context: Context, job: FrontEndJob) -> Stored:
    started, output = time.time_ns(), context.new_file(b"")
    with _dependency_list(job) as (flags, paths):
        action = ("-emit-llvm-bc", "-disable-llvm-passes", "-o", str(output), *flags)
        run_program(job.command(*action), cwd=job.directory)
    stored = Stored(output, file_digest(output))
    digests = {path: _current_digest(path) for path in paths}
    # A file that was saved during the compile may not be what the compiler read.
    is_settled = all(digests.values()) and all(Path(path).stat().st_ctime_ns < started for path in paths)
    if context.settings.cache and is_settled:
        context.settings.cache.put(_job_key(job), {"module": stored.digest, "dependencies": digests})
    return stored


def recalled_digest(context: Context, job: FrontEndJob) -> str | None:
    """The digest of the module that `job` would write, if the cache knows it."""
    record = context.settings.cache.get(_job_key(job)) if context.settings.cache else None
    if not record or any(_current_digest(path) != known for path, known in record["dependencies"].items()):
        return None
    # Only the preprocessor knows whether a new file now shadows a header, or answers a __has_include.
    return str(record["module"]) if dependencies(job) == list(record["dependencies"]) else None


def dependencies(job: FrontEndJob) -> list[str]:
    """The source and all that it includes."""
    with _dependency_list(job) as (flags, paths):
        run_program(job.command("-Eonly", *flags), cwd=job.directory)
    return paths


def spells_any(job: FrontEndJob, identifiers: Collection[str]) -> bool:
    """Whether the preprocessed source holds one of them."""
    words = re.findall(rb"[\w$\x80-\xff]+", run_program(job.command("-E", "-P"), cwd=job.directory))
    return not {name.encode() for name in identifiers}.isdisjoint(words)


@contextmanager
def _dependency_list(job: FrontEndJob) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Yields the flags that make the front end list what it reads, and a list that is filled with that at the end."""
    paths: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        depfile = Path(folder, "unit.d")
        yield ("-dependency-file", str(depfile), "-MT", _DEPENDENCY_TARGET, "-sys-header-deps"), paths
        rule = os.fsdecode(depfile.read_bytes()).removeprefix(f"{_DEPENDENCY_TARGET}:").replace("\\\n", " ")
    names = (re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in _DEPENDENCY.findall(rule))
    paths += dict.fromkeys(str(job.working_directory / name) for name in names)


def _job_key(job: FrontEndJob) -> str:
    """Device libraries, precompiled headers, plugins and overlays are in no dependency list, but flags name them."""
    named = (os.path.join(job.working_directory, flag.rpartition("=")[2]) for flag in job.flags)  # noqa: PTH118
    files = [_current_digest(path) for path in named if os.path.isfile(path)]  # noqa: PTH113 - it never raises.
    return digest("job", _identity(job.program), str(job.directory), job.command(), files)


@cache
def _identity(program: str) -> tuple[str, int, int]:
    """Changes when the compiler does."""
    try:
        status = Path(program).stat()
    except OSError as error:
        raise IrscanError(f"its compiler runs {program}, which cannot be used here: {error.strerror}") from None
    return os.path.realpath(program), status.st_size, status.st_mtime_ns


def _current_digest(path: str) -> str:
    """Empty for a file that cannot be read."""
    try:
        status = os.stat(path)  # noqa: PTH116 - this runs for every header of every unit.
        return _digest_once(path, status.st_size, status.st_ctime_ns)
    except OSError:
        return ""


@cache
def _digest_once(path: str, _size: int, _changed: int) -> str:
    """Units share most of their headers, so a worker reads each once."""
    return file_digest(Path(path))
