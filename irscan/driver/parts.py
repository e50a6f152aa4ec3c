"""The files that shards and the launcher leave for `irscan merge`.

A part is a JSON report with one more key, `part`. That holds the findings before the baseline was applied, because only
the whole run can tell which baseline entries are stale, and which shard this is, so that a lost one is noticed.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, Report
from irscan.core.limits import Limits
from irscan.core.merge import merge_findings
from irscan.core.serialization import decode, from_json, to_json
from irscan.core.wording import some
from irscan.driver.outcome import without_gaps
from irscan.inputs.containers import read_limited

VERSION = 1
# More than any CI service runs. `merge` lists those that are missing, so a damaged count must not be believed.
MAX_SHARDS = 100_000


@dataclass(frozen=True)
class Shard:
    index: int
    """From 1."""
    count: int
    inputs: str
    """A digest of the list that was divided."""


@dataclass(frozen=True)
class Part:
    report: Report
    shard: Shard | None = None
    rules: tuple[str, ...] | None = None
    """The rules that ran, if not all did."""
    is_link: bool = False
    """It is the launcher's report on a link command, which settles what the units had to leave open."""
    is_subset: bool = False
    """Its run was asked for only some units or architectures, so a merge of it cannot find baseline entries stale."""
    is_change: bool = False
    """It covers what a change reaches, which may be nothing."""


@dataclass(frozen=True)
class _Stored:
    """The key `part`."""

    version: int
    report: dict[str, Any]
    shard: tuple[int, int] | None = None
    rules: tuple[str, ...] | None = None
    inputs: str = ""
    is_link: bool = False
    is_subset: bool = False
    is_change: bool = False


def dump_part(shown: Report, part: Part) -> str:
    """`shown` is what any reader of JSON reports sees; `part` is what `read_parts` gives back."""
    stored = _Stored(VERSION, to_json(part.report), None, part.rules, "", part.is_link, part.is_subset, part.is_change)
    if part.shard:
        stored = replace(stored, shard=(part.shard.index, part.shard.count), inputs=part.shard.inputs)
    return json.dumps({**to_json(shown), "part": vars(stored)}, indent=2) + "\n"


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
    return Report(
        merge_findings(finding for part in parts for finding in part.report.findings),
        sorted(_after_links(parts) + _shard_faults(parts), key=lambda result: result.path),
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


def _decode(extra: object) -> Part:
    if not isinstance(extra, dict) or extra.get("version") != VERSION:
        raise IrscanError(f'its "part" is not of version {VERSION}, which this irscan reads')
    stored = decode(_Stored, extra)
    if stored.shard and not 1 <= stored.shard[0] <= stored.shard[1] <= MAX_SHARDS:
        raise IrscanError('its "shard" must be a number and a count')
    shard = Shard(stored.shard[0], stored.shard[1], stored.inputs) if stored.shard else None
    return Part(from_json(stored.report), shard, stored.rules, stored.is_link, stored.is_subset, stored.is_change)


def _after_links(parts: Sequence[Part]) -> list[InputResult]:
    """A link has its own account of the kernels in it, and of the functions that none of them calls."""
    linked = [result for part in parts if part.is_link for result in part.report.inputs]
    seen = {kernel.symbol for result in linked for kernel in result.kernel_results}
    inputs = []
    for part in parts:
        for result in part.report.inputs:
            if linked:
                result = without_gaps(result, lambda gap: gap.kind == "uncalled")
            if not part.is_link:
                result = without_gaps(result, lambda gap: gap.kind == "unlinked" and seen.issuperset(gap.kernels))
            inputs.append(result)
    return inputs


def _shard_faults(parts: Sequence[Part]) -> list[InputResult]:
    """A job that never delivered its report, or that divided another list, must not make the gate pass."""
    runs: dict[tuple[int, str], set[int]] = {}
    for part in parts:
        if part.shard:
            runs.setdefault((part.shard.count, part.shard.inputs), set()).add(part.shard.index)
    faults = []
    for (count, inputs), indices in sorted(runs.items()):
        missing = [index for index in range(1, count + 1) if index not in indices]
        elsewhere = {index for key, others in runs.items() if key[0] == count and key[1] != inputs for index in others}
        for numbers, error in (
            ([index for index in missing if index not in elsewhere], "its report is missing"),
            (
                [index for index in missing if index in elsewhere],
                "it saw another list of inputs or architectures than the other shards",
            ),
        ):
            if numbers:
                faults.append(InputResult(f"shard {some([f'{n}/{count}' for n in numbers], 8)}", "error", error=error))
    return list({(fault.path, fault.error): fault for fault in faults}.values())
