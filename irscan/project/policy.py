"""Applies a project's decisions to a report: excluded paths, suppression comments and severities."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from irscan.core.findings import Finding, Report
from irscan.core.sources import Sources, relative_name, relative_to
from irscan.core.wording import count, suggestion
from irscan.project.config import Config, exclusion_spec

if TYPE_CHECKING:
    from irscan.project.suppressions import Suppression


def apply_policy(report: Report, config: Config) -> Report:
    """A copy of `report` without the findings that the project has set aside. Notices say how many those were."""
    sources = Sources()
    notices: list[str] = []
    findings = _without_excluded(report.findings, config, sources, notices)
    findings = _without_suppressed(findings, config, sources, notices)
    if any(finding.details.get("parameter") == "" for finding in findings):
        from irscan.project.naming import with_parameter_names

        findings = [with_parameter_names(finding, sources) for finding in findings]
    findings = [replace(f, severity=config.severities.get(f.rule, f.severity)) for f in findings]
    return replace(report, findings=findings, notices=[*report.notices, *notices])


def by_rule(findings: Collection[Finding]) -> str:
    """Such as `3 findings (2 lds-race, 1 noalias-lds)`."""
    rules = Counter(finding.rule for finding in findings)
    return f"{count(len(findings), 'finding')} ({', '.join(f'{n:,} {rule}' for rule, n in sorted(rules.items()))})"


def _without_excluded(findings: list[Finding], config: Config, sources: Sources, notices: list[str]) -> list[Finding]:
    if not config.exclude or not findings:
        return findings
    spec = exclusion_spec(config.exclude)
    root = config.path.parent if config.path else Path.cwd()

    def matches(path: Path) -> bool:
        # Outside the project the whole path is matched, so that /opt/rocm/ means what it says.
        return spec.match_file(relative_to(path, root) or path.as_posix())

    def is_excluded(finding: Finding) -> bool:
        if finding.location.file:
            return matches(sources.path(finding.location.file, finding.input))
        return all(matches(sources.path(path)) for path in finding.inputs or (finding.input,))

    kept: list[Finding] = []
    excluded: list[Finding] = []
    for finding in findings:
        (excluded if is_excluded(finding) else kept).append(finding)
    if excluded:
        notices.append(f"excluded paths hide {by_rule(excluded)}")
    return kept


def _without_suppressed(findings: list[Finding], config: Config, sources: Sources, notices: list[str]) -> list[Finding]:
    comments: dict[Path, list[Suppression]] = {}
    faults: list[str] = []
    kept: list[Finding] = []
    suppressed: list[Finding] = []
    for finding in findings:
        source = sources.read(finding.location, finding.input)
        if source is None:
            kept.append(finding)
            continue
        if source.path not in comments:
            from irscan.project.suppressions import find_suppressions

            comments[source.path] = find_suppressions(source.data)
        nearby = [comment for comment in comments[source.path] if finding.location.line in comment.covers]
        if any(finding.rule in comment.rules and not comment.fault for comment in nearby):
            suppressed.append(finding)
            continue
        kept.append(finding)
        for comment in nearby:
            if fault := _why_ineffective(comment, config):
                faults.append(f"{relative_name(source.path)}:{comment.line}: this comment suppresses nothing: {fault}")
    notices += dict.fromkeys(faults)
    if suppressed:
        notices.append(f"comments suppress {by_rule(suppressed)}")
    return kept


def _why_ineffective(comment: "Suppression", config: Config) -> str:
    """Empty for a sound comment about some other rule."""
    from irscan.project.suppressions import SYNTAX

    if comment.fault:
        return f"{comment.fault}; write `{SYNTAX}`"
    from irscan.rules import catalog

    known = catalog(config.patterns)
    unknown = sorted(comment.rules - known.keys())
    return f"there is no rule '{unknown[0]}'; {suggestion(unknown[0], known)}" if unknown else ""
