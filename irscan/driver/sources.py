"""The inputs of a run, and how each is to be staged."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from irscan.core.cache import digest, file_digest
from irscan.core.errors import IrscanError
from irscan.core.wording import some
from irscan.driver.staging import Context, Staged, stage_file, stage_files
from irscan.inputs.containers import too_large
from irscan.inputs.discovery import code_objects_of, host_companions, list_directory

STDIN = "-"
SOURCE_SUFFIXES = (".hip", ".cu", ".cl", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".cuh")

Step = Callable[[Context], Staged]


@dataclass(frozen=True)
class Source:
    """What becomes one entry of `Report.inputs`."""

    label: str
    step: Step | None = None
    """A picklable call that stages it, in a worker. A stream has none: only the parent can read it."""
    is_named: bool = True
    """False for a file met in a directory or a build, from which the user does not necessarily expect device IR."""


@dataclass(frozen=True)
class Selection:
    chosen: Sequence[Source]
    others: Sequence[Source] = ()
    """The rest of the build. These are not reported on, but may launch the kernels of the chosen, or be called."""
    may_be_empty: bool = False
    """It is no fault if the chosen hold no device code."""
    notices: Sequence[str] = field(default_factory=tuple)

    def narrowed(self, chosen: Sequence[Source]) -> "Selection":
        kept = {source.label for source in chosen}
        dropped = [source for source in self.chosen if source.label not in kept and source.step]
        return replace(self, chosen=chosen, others=[*self.others, *dropped])

    def shard(self, index: int, count: int) -> "Selection":
        """The `index`th of `count` parts, from 1. Dealing in turn spreads a folder of heavy units over all parts."""
        in_order = sorted(self.chosen, key=lambda source: source.label)
        return replace(self.narrowed(in_order[index - 1 :: count]), may_be_empty=True)

    @property
    def digest(self) -> str:
        """Equal for runs that chose the same inputs, even from checkouts in different folders."""
        labels = sorted(source.label for source in self.chosen)
        shared = os.path.commonprefix(labels).rfind("/") + 1  # noqa: RUF071 - cut at a slash just after.
        return digest([label[shared:] for label in labels])


def file_sources(paths: Iterable[str]) -> Selection:
    """Expand directories. A file that is reached twice is checked once, and host IR goes with its device IR."""
    is_named: dict[str, bool] = {}
    later_stages: set[str] = set()
    failures: list[Source] = []
    notices: list[str] = []
    for given in paths:
        if given == STDIN or not os.path.isdir(given):  # noqa: PTH112 - unlike Path.is_dir, it never raises.
            is_named[given] = True
            continue
        listing = list_directory(given)
        is_named = is_named | {path: is_named.get(path, False) for path in listing.files}
        later_stages.update(listing.later_stages)
        failures += (_failing(str(each.filename), f"cannot be read: {each.strerror}") for each in listing.failures)
        if listing.not_searched:
            notices.append(
                f"Not searched, being hidden or links: {some(listing.not_searched)}. Name them to check them."
            )
    files = _once_each(is_named)
    hosts, covered = host_companions(files), _digests(later_stages)
    accompanying = {host for each in hosts.values() for host in each}
    sources = [
        _file_source(path, hosts.get(path, ()), code_objects_of(path, later_stages), covered, named)
        for path, named in files.items()
        if path not in accompanying
    ]
    return Selection([*sources, *failures], notices=notices)


def spool(source: Source, context: Context) -> Step:
    """Copy a stream into a file that a worker can read."""
    copy = context.new_file(b"")
    try:
        with _open_stream(source.label) as stream, copy.open("wb") as sink:
            while chunk := stream.read(1 << 20):
                sink.write(chunk)
                if sink.tell() > context.settings.limits.input_bytes:
                    return partial(_fail, message=str(too_large(context.settings.limits)))
    except OSError as error:
        return partial(_fail, message=f"cannot be read: {error.strerror or error}")
    return partial(stage_file, path=copy)


def _open_stream(label: str) -> BinaryIO:
    if label != STDIN:
        return Path(label).open("rb")
    if sys.stdin is None or sys.stdin.isatty():
        raise OSError("nothing is piped to standard input")
    return open(sys.stdin.fileno(), "rb", closefd=False)


def _once_each(is_named: dict[str, bool]) -> dict[str, bool]:
    """Of two spellings of a path, the one that the user gave is kept."""
    spellings: dict[str, str] = {}
    for path, named in is_named.items():
        identity = path if path == STDIN else os.path.abspath(path)  # noqa: PTH100
        if identity not in spellings or named > is_named[spellings[identity]]:
            spellings[identity] = path
    return {path: is_named[path] for path in spellings.values()}


def _digests(paths: Iterable[str]) -> frozenset[str]:
    """By these, what was made of saved IR is known again inside objects and libraries, whatever their age."""
    found = set()
    for path in paths:
        with suppress(OSError):
            found.add(file_digest(Path(path)))
    return frozenset(found)


def _file_source(
    path: str, hosts: Sequence[str], code: Sequence[str], covered: frozenset[str], is_named: bool
) -> Source:
    # /dev/stdin and the /dev/fd/N of a shell's <(...) would mean something else in a worker.
    if path in (STDIN, "/dev/stdin") or path.startswith("/dev/fd/") or (is_named and _is_pipe(path)):
        return Source(path)
    if is_named and path.lower().endswith(SOURCE_SUFFIXES):
        advice = "check its build with -p BUILD_DIR, or compile it to IR first"
        return _failing(path, f"this is source code, and irscan reads IR; {advice}")
    step = partial(
        stage_files,
        paths=[Path(each) for each in (path, *hosts)],
        code=list(map(Path, code)),
        covered=() if is_named else covered,
    )
    return Source(path, step, is_named)


def _is_pipe(path: str) -> bool:
    try:
        return Path(path).is_fifo()
    except OSError:
        return False


def _failing(label: str, message: str) -> Source:
    return Source(label, partial(_fail, message=message))


def _fail(context: Context, message: str) -> Staged:
    raise IrscanError(message)
