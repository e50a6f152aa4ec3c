"""What a baseline holds, and how it is stored. Format 1 is read; format 2 is read and written."""

import json
from pathlib import Path
from typing import Literal

from msgspec import Struct

from irscan.core.errors import IrscanError
from irscan.core.serialization import decode, encode
from irscan.project.files import check_version, read_text, replace_file

VERSION = 2
# Room for about 100,000 entries.
_MAX_BASELINE_BYTES = 64 << 20

KernelState = Literal["unchecked", "undecided", "unlinked", "uncalled"]


class _Record(Struct, frozen=True, order=True, omit_defaults=True, forbid_unknown_fields=True):
    """People edit these, and a misspelt key could widen what an entry accepts."""


class Entry(_Record, frozen=True, order=True):
    """Accepts one defect, however many kernels and inputs have it. `Anchor` explains `code` and what follows it."""

    file: str
    function: str
    rule: str
    subject: str
    code: str = ""
    other: str = ""
    caller: str = ""
    """The function in which `other` stands, if that is not `function`."""
    context: str = ""
    offset: int = 0
    """Lines from the start of the function, which stand in for `code` where the source is not at hand."""
    is_note: bool = False
    """Advice that was set aside is no excuse for an error that later stands in its place."""
    kernels: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    """Where it was seen. They accept nothing; they tell whether a run that lacks the defect could have found it."""


class KernelEntry(_Record, frozen=True, order=True):
    """Accepts that a kernel is not cleared. An empty `file` or `instances`, and the rule `*`, stand for all."""

    kernel: str
    state: KernelState
    rule: str = "*"
    file: str = ""
    instances: tuple[str, ...] = ()


class Format1Entry(Struct, frozen=True, order=True):
    file: str
    function: str
    rule: str
    subject: str
    code: str


class Baseline(_Record, frozen=True):
    version: int
    entries: tuple[Entry, ...]
    kernels: tuple[KernelEntry, ...] = ()
    format_1_entries: tuple[Format1Entry, ...] = ()
    """Those that no run has yet been able to convert."""


class _Format1(Struct):
    entries: tuple[Format1Entry, ...]


def read_baseline(path: Path) -> Baseline:
    if not path.exists():
        raise IrscanError(f"{path}: no such baseline; create it with --write-baseline")
    try:
        document = json.loads(read_text(path, _MAX_BASELINE_BYTES))
    except (ValueError, RecursionError) as error:
        raise IrscanError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(document, dict) or "version" not in document:
        raise IrscanError(f'{path}: not a baseline: expected an object with "version" and a list of "entries"')
    check_version(document["version"], VERSION, path)
    try:
        if document["version"] == 1:
            return Baseline(1, (), format_1_entries=decode(_Format1, document).entries)
        return decode(Baseline, document)
    except IrscanError as error:
        raise IrscanError(f"{path}: {error}") from None


def save_baseline(baseline: Baseline, path: Path) -> None:
    replace_file(path, json.dumps(encode(baseline), indent=2).encode() + b"\n")
