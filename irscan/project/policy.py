"""Applies a project's decisions to a report: excluded paths, suppression comments and severities."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from irscan.core.findings import Finding, KernelResult, Location, Report
from irscan.core.kernels import uncleared_kernels
from irscan.core.sources import Source, Sources, relative_name, relative_to
from irscan.core.wording import count, suggestion
from irscan.project.anchors import with_anchors
from irscan.project.config import Config, exclusion_spec
from irscan.project.naming import with_parameter_names
from irscan.project.suppressions import SYNTAX, Suppression, find_suppressions


def apply_policy(report: Report, config: Config) -> Report:
    """A copy of `report` without the findings that the project has set aside. Notices say how many those were.

    The others gain what only the source can tell: their anchors, and the names of parameters.
    """
    sources = Sources()
    notices: list[str] = []
    findings = _without_excluded(report.findings, config, sources, notices)
    findings = _without_suppressed(findings, config, sources, notices)
    findings = [with_parameter_names(finding, sources) for finding in with_anchors(findings, sources)]
    findings = [replace(f, severity=config.severities.get(f.rule, f.severity)) for f in findings]
    return replace(report, findings=findings, notices=[*report.notices, *notices])


def uncleared(report: Report) -> list[KernelResult]:
    """The kernels that fail `require-cleared`, in a report to which the baseline has been applied."""
    return [kernel for result in report.inputs for kernel in uncleared_kernels(result)]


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
            # An overrun in another project's helper is still ours if we gave it the array.
            places = (where for where in (finding.location, finding.counterpart) if where and where.file)
            return all(matches(sources.path_of(where, finding.input)) for where in places)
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

    def comments_at(where: Location | None, finding: Finding) -> Iterator[tuple[Source, Suppression, str]]:
        """Each with the reason, if any, why the file is not known to be the one that was compiled."""
        if where and (source := sources.read(where, finding.input)):
            if source.path not in comments:
                comments[source.path] = find_suppressions(source.data)
            for comment in comments[source.path]:
                if where.line in comment.covers:
                    yield source, comment, source.staleness(where, finding.input)

    faults: list[str] = []
    kept: list[Finding] = []
    suppressed: list[Finding] = []
    for finding in findings:
        nearby = list(comments_at(finding.location, finding))
        if any(finding.rule in comment.rules and not comment.fault and not stale for _, comment, stale in nearby):
            suppressed.append(finding)
            continue
        kept.append(finding)
        for source, comment, stale in nearby:
            is_meant = stale and finding.rule in comment.rules
            if fault := f"{stale}; compile it again" if is_meant else _why_ineffective(comment, config):
                faults.append(f"{relative_name(source.path)}:{comment.line}: this comment suppresses nothing: {fault}")
        for source, comment, _ in comments_at(finding.access, finding):
            if finding.rule in comment.rules:
                place = sources.place(finding.location, finding.input)
                faults.append(f"{relative_name(source.path)}:{comment.line}: this comment belongs at the call, {place}")
    notices += dict.fromkeys(faults)
    if suppressed:
        notices.append(f"comments suppress {by_rule(suppressed)}")
    return kept


def _why_ineffective(comment: Suppression, config: Config) -> str:
    """Empty for a sound comment about some other rule."""
    if comment.fault:
        return f"{comment.fault}; write `{SYNTAX}`"
    # The catalog loads the analyses, which a cached run does without.
    from irscan.rules import catalog

    known = catalog(config.patterns)
    unknown = sorted(comment.rules - known.keys())
    return f"there is no rule '{unknown[0]}'; {suggestion(unknown[0], known)}" if unknown else ""
