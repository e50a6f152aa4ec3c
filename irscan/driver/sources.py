"""The inputs of a run, and how each is to be staged."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from irscan.core.errors import IrscanError
from irscan.driver.tasks import Context, Staged, stage_file
from irscan.inputs.containers import too_large
from irscan.inputs.discovery import walk

STDIN = "-"
_SOURCE_SUFFIXES = (".hip", ".cu", ".cl", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".cuh")

Step = Callable[[Context], Staged]


@dataclass(frozen=True)
class Source:
    """What becomes one entry of `Report.inputs`."""

    label: str
    steps: tuple[Step, ...] = ()
    """Picklable calls that stage it, in workers. A stream has none: only the parent can read it."""
    is_named: bool = True
    """False for a file met in a directory, from which the user does not necessarily expect IR."""


def file_sources(paths: Iterable[str]) -> list[Source]:
    """Expand directories. A file that is reached twice is checked once."""
    sources: dict[str, Source] = {}
    for given in paths:
        for source in _expand(given):
            identity = source.label if source.label == STDIN else os.path.abspath(source.label)  # noqa: PTH100
            if identity not in sources or source.is_named > sources[identity].is_named:
                sources[identity] = source
    return list(sources.values())


def shard(sources: Sequence[Source], index: int, count: int) -> list[Source]:
    """The `index`th of `count` parts, from 1. Dealing in turn spreads a folder of heavy units over all the parts."""
    return sorted(sources, key=lambda source: source.label)[index - 1 :: count]


def failing_step(message: str) -> Step:
    return partial(_fail, message=message)


def spool(source: Source, context: Context) -> Step:
    """Copy a stream into a file that a worker can read."""
    copy = context.scratch / f"{os.urandom(8).hex()}.stream"
    try:
        with _open_stream(source.label) as stream, copy.open("wb") as sink:
            while chunk := stream.read(1 << 20):
                sink.write(chunk)
                if sink.tell() > context.settings.limits.input_bytes:
                    return failing_step(str(too_large(context.settings.limits)))
    except OSError as error:
        return failing_step(f"cannot be read: {error.strerror or error}")
    return partial(stage_file, path=copy)


def _open_stream(label: str) -> BinaryIO:
    if label != STDIN:
        return Path(label).open("rb")
    if sys.stdin is None or sys.stdin.isatty():
        raise OSError("nothing is piped to standard input")
    return open(sys.stdin.fileno(), "rb", closefd=False)


def _expand(given: str) -> Iterable[Source]:
    if given != STDIN and os.path.isdir(given):  # noqa: PTH112 - unlike Path.is_dir, it never raises.
        return map(_found, walk(given))
    # /dev/stdin and the /dev/fd/N of a shell's <(...) would mean something else in a worker.
    if given in (STDIN, "/dev/stdin") or given.startswith("/dev/fd/") or _is_pipe(given):
        return [Source(given)]
    if given.lower().endswith(_SOURCE_SUFFIXES):
        advice = (
            "this is source code, and irscan reads IR; check its build with -p BUILD_DIR, or compile it to IR first"
        )
        return [Source(given, (failing_step(advice),))]
    return [Source(given, (partial(stage_file, path=Path(given)),))]


def _is_pipe(path: str) -> bool:
    try:
        return Path(path).is_fifo()
    except OSError:
        return False


def _found(item: str | OSError) -> Source:
    if isinstance(item, OSError):
        return Source(str(item.filename), (failing_step(f"cannot be read: {item.strerror}"),))
    return Source(item, (partial(stage_file, path=Path(item)),), is_named=False)


def _fail(context: Context, message: str) -> Staged:
    raise IrscanError(message)
