"""Unites the findings that many kernels and inputs give for one source site."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from irscan.core.findings import SEVERITIES, Finding
from irscan.core.sources import Sources


def merge_findings(findings: Iterable[Finding]) -> list[Finding]:
    """One finding per site, sorted by place.

    The result does not depend on the order of `findings`, nor on whether parts were merged before, so `-j`, the cache
    and shards all give the same output.
    """
    sources = Sources()
    by_site: dict[tuple[object, ...], list[Finding]] = {}
    for finding in findings:
        by_site.setdefault((finding.site, _resolved(finding, sources)), []).append(finding)
    return sorted(map(_unite, by_site.values()), key=_place)


def _resolved(finding: Finding, sources: Sources) -> Path | None:
    """Units that were compiled in different folders can give different files one relative name."""
    where = finding.location
    is_ambiguous = where.file and not where.checksum and not where.file.startswith("/")
    return sources.path_of(where, finding.input) if is_ambiguous else None


def _unite(group: list[Finding]) -> Finding:
    # The leader keeps its own `input`: that is the one which shows the message, the witness and the severity.
    leader = min(group, key=lambda f: (SEVERITIES.index(f.severity), f.input, f.function, f.message))
    kernels = {kernel for finding in group for kernel in finding.kernels}
    inputs = {path for finding in group for path in (finding.input, *finding.inputs) if path}
    targets = {target for finding in group for target in finding.targets}
    return replace(leader, kernels=tuple(sorted(kernels)), inputs=tuple(sorted(inputs)), targets=tuple(sorted(targets)))


def _place(finding: Finding) -> tuple[object, ...]:
    site = finding.site
    return (not site.file, site.file or finding.input, site.line, site.column, site.function, site, finding.input)
