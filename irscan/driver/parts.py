"""The files that shards and the launcher leave for `irscan merge`.

A part is a JSON report with one more key, `part`. That holds the findings before the baseline was applied, because only
the whole run can tell which baseline entries are stale, and which shard this is, so that a lost one is noticed.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, Report
from irscan.core.limits import Limits
from irscan.core.merge import merge_findings
from irscan.core.serialization import from_json, to_json
from irscan.core.wording import some
from irscan.inputs.containers import read_limited

VERSION = 1
MAX_SHARDS = 100_000

Shard = tuple[int, int]
"""Which shard, from 1, and of how many."""


@dataclass(frozen=True)
class Part:
    report: Report
    shard: Shard | None = None
    rules: tuple[str, ...] | None = None
    """The rules that ran, if not all did."""


def dump_part(shown: Report, part: Part) -> str:
    """`shown` is what any reader of JSON reports sees; `part` is what `read_parts` gives back."""
    extra = {"version": VERSION, "shard": part.shard, "rules": part.rules, "report": to_json(part.report)}
    return json.dumps({**to_json(shown), "part": extra}, indent=2) + "\n"


def read_parts(paths: Iterable[str], skip: Iterable[Path] = ()) -> list[Part]:
    """Folders are searched for `*.json`, apart from `skip`. An unusable file becomes an input with an error."""
    files: dict[Path, Path] = {}
    skipped = {path.resolve() for path in skip}
    for path in map(Path, paths):
        for file in sorted(path.rglob("*.json")) if path.is_dir() else [path]:
            if file == path or file.resolve() not in skipped:
                files.setdefault(file.resolve(), file)
    return [_read_part(file) for file in files.values()]


def join(parts: Sequence[Part]) -> Report:
    inputs = [result for part in parts for result in part.report.inputs] + _shard_faults(parts)
    return Report(
        merge_findings(finding for part in parts for finding in part.report.findings),
        sorted(inputs, key=lambda result: result.path),
        list(dict.fromkeys(notice for part in parts for notice in part.report.notices)),
    )


def _read_part(path: Path) -> Part:
    try:
        try:
            document = json.loads(read_limited(path, Limits()))
        except (ValueError, RecursionError) as error:
            raise IrscanError(f"not valid JSON: {error}") from None
        shown = from_json(document)
        return _decode(document["part"]) if "part" in document else Part(shown)
    except IrscanError as error:
        return Part(Report(inputs=[InputResult(str(path), "error", error=str(error))]))


def _decode(extra: Any) -> Part:
    if not isinstance(extra, dict) or extra.get("version") != VERSION:
        raise IrscanError(f'its "part" is not of version {VERSION}, which this irscan reads')
    shard, rules = extra.get("shard"), extra.get("rules")
    if shard is not None and not (_is_list(shard, int) and len(shard) == 2 and 1 <= shard[0] <= shard[1] <= MAX_SHARDS):
        raise IrscanError('its "shard" must be a number and a count')
    if rules is not None and not _is_list(rules, str):
        raise IrscanError('its "rules" must be a list of strings')
    return Part(from_json(extra.get("report")), shard and (shard[0], shard[1]), None if rules is None else tuple(rules))


def _is_list(value: object, kind: type) -> bool:
    return isinstance(value, list) and all(type(item) is kind for item in value)


def _shard_faults(parts: Sequence[Part]) -> list[InputResult]:
    """A job that never delivered its report must not make the gate pass."""
    shards = {part.shard for part in parts if part.shard}
    faults = []
    for count in sorted({count for _, count in shards}):
        if missing := [f"{index}/{count}" for index in range(1, count + 1) if (index, count) not in shards]:
            faults.append(InputResult(f"shard {some(missing, 8)}", "error", error="its report is missing"))
    return faults
