"""The findings that a project has accepted for now, so that only new ones fail the gate."""

import json
from collections.abc import Collection
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import NamedTuple

from irscan.core.errors import IrscanError
from irscan.core.findings import SEVERITIES, Finding, Report
from irscan.core.fingerprint import Fingerprint, fingerprint
from irscan.core.sources import Sources, absolute, relative_name
from irscan.core.wording import count
from irscan.project.files import check_version, read_text, replace_file
from irscan.project.policy import by_rule

VERSION = 1
MAX_BASELINE_BYTES = 64 << 20
MAX_STALE_LISTED = 20
MAX_CODE_LENGTH = 200
_KEYS = [*(field.name for field in fields(Fingerprint)), "code"]


class Entry(NamedTuple):
    """Accepts one finding."""

    fingerprint: Fingerprint
    code: str
    """The source line. Among findings that share a fingerprint it picks out the old ones; it need not match."""


def write_baseline(report: Report, path: Path) -> None:
    """Accept every finding of `report`. Entries are sorted and hold no line numbers, so the file diffs quietly."""
    entries = [{**asdict(entry.fingerprint), "code": entry.code} for entry in sorted(_entries(report, path))]
    replace_file(path, json.dumps({"version": VERSION, "entries": entries}, indent=2).encode() + b"\n")


def apply_baseline(
    report: Report, path: Path, *, rules: Collection[str] | None = None, partial: bool = False
) -> Report:
    """A copy of `report` without the accepted findings, and with notices of those and of stale entries.

    An entry is stale only if this run could have found it: give the `rules` that ran, if not all did, and set `partial`
    for a run over part of the project, such as a shard.
    """
    unused: dict[Fingerprint, list[str]] = {}
    for entry in _read(path):
        unused.setdefault(entry.fingerprint, []).append(entry.code)
    accepted = _accept(report.findings, _entries(report, path), unused)

    name = relative_name(absolute(path))
    notices = list(report.notices)
    if accepted:
        notices.append(f"the baseline {name} accepts {by_rule([report.findings[index] for index in accepted])}")
    if not partial and all(result.status == "ok" for result in report.inputs):
        stale = [key for key, codes in sorted(unused.items()) for _ in codes if rules is None or key.rule in rules]
        notices += _stale_notices(stale, name)
    findings = [finding for index, finding in enumerate(report.findings) if index not in accepted]
    return replace(report, findings=findings, notices=notices)


def _accept(findings: list[Finding], current: list[Entry], unused: dict[Fingerprint, list[str]]) -> set[int]:
    """The indices of the findings that an entry accepts. Each takes its entry out of `unused`."""
    accepted = set()
    for index, entry in enumerate(current):
        if entry.code in unused.get(entry.fingerprint, ()):
            unused[entry.fingerprint].remove(entry.code)
            accepted.add(index)
    # The rest stand on lines that were edited since. When in doubt, the gravest finding is the one left showing.
    for index in sorted(
        set(range(len(current))) - accepted, key=lambda i: (-SEVERITIES.index(findings[i].severity), i)
    ):
        if codes := unused.get(current[index].fingerprint):
            codes.pop()
            accepted.add(index)
    return accepted


def _stale_notices(stale: list[Fingerprint], name: str) -> list[str]:
    if not stale:
        return []
    notices = [
        f"the baseline {name} has {count(len(stale), 'stale entry', 'stale entries')} that this run did not find; "
        "if it covered the whole project, refresh the file with --write-baseline"
    ]
    for key in stale[:MAX_STALE_LISTED]:
        subject = f" on {key.subject}" if key.subject else ""
        notices.append(f"stale: {key.rule}{subject} in {key.function}" + (f" ({key.file})" if key.file else ""))
    if rest := len(stale[MAX_STALE_LISTED:]):
        notices.append(f"stale: {rest:,} more")
    return notices


def _entries(report: Report, path: Path) -> list[Entry]:
    root, sources = absolute(path).parent, Sources()
    return [Entry(fingerprint(finding, root, sources), _code(finding, sources)) for finding in report.findings]


def _code(finding: Finding, sources: Sources) -> str:
    source = sources.read(finding.location, finding.input)
    line = source.line(finding.location.line) if source else None
    return " ".join((line or b"").decode("utf-8-sig", "replace").split())[:MAX_CODE_LENGTH]


def _read(path: Path) -> list[Entry]:
    if not path.exists():
        raise IrscanError(f"{path}: no such baseline; create it with --write-baseline")
    try:
        document = json.loads(read_text(path, MAX_BASELINE_BYTES))
    except (ValueError, RecursionError) as error:
        raise IrscanError(f"{path}: not valid JSON: {error}") from None
    if isinstance(document, dict) and "version" in document:
        check_version(document["version"], VERSION, path)
        if isinstance(document.get("entries"), list):
            return [_entry(item, number, path) for number, item in enumerate(document["entries"], 1)]
    raise IrscanError(f'{path}: not a baseline: expected an object with "version" and a list of "entries"')


def _entry(item: object, number: int, path: Path) -> Entry:
    values = item if isinstance(item, dict) else {}
    for key in _KEYS:
        if not isinstance(values.get(key), str):
            raise IrscanError(f'{path}: entry {number} needs a string for "{key}"')
    *identity, code = (values[key] for key in _KEYS)
    return Entry(Fingerprint(*identity), code)
