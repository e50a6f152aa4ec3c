"""Matches findings with the entries of a format-1 baseline.

Such an entry names the function in which the access itself stands, and accepts one source position there. Findings are
now placed at the callers, so one entry may stand for several.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from irscan.core.findings import ANY_ARGUMENT, SEVERITIES, Finding, Location
from irscan.core.fingerprint import fingerprint
from irscan.core.sources import Sources
from irscan.project.baseline_file import Format1Entry

# Format 1 stored this much of a line.
_MAX_CODE_LENGTH = 200


def match_format_1(
    findings: Sequence[Finding], entries: Sequence[Format1Entry], root: Path, sources: Sources
) -> tuple[set[int], list[Format1Entry]]:
    """The indices of the findings that `entries` accept, and the entries that accept none."""
    unused: dict[tuple[str, str, str], list[Format1Entry]] = {}
    for entry in entries:
        unused.setdefault((entry.file, entry.function, entry.rule), []).append(entry)
    positions: dict[object, list[int]] = {}
    for index, finding in enumerate(findings):
        where = finding.access or finding.location
        position = (where.file, where.line, where.column) if where.file else where.function
        positions.setdefault((finding.rule, finding.subject, position), []).append(index)

    def take(indices: list[int], must_match_code: bool) -> bool:
        for finding in map(_at_its_access, (findings[index] for index in indices)):
            key, code = fingerprint(finding, root, sources), _line_text(finding.location, finding.input, sources)
            candidates = unused.get((key.file, key.function, key.rule), [])
            for entry in candidates:
                if _has_subject(entry, finding) and (entry.code == code or not must_match_code):
                    candidates.remove(entry)
                    return True
        return False

    def gravity(indices: list[int]) -> int:
        return -min(SEVERITIES.index(findings[index].severity) for index in indices)

    accepted: set[int] = set()
    # The second round is for lines that were edited since. When in doubt, the gravest finding is the one left showing.
    for must_match_code in (True, False):
        for indices in sorted(positions.values(), key=gravity):
            if indices[0] not in accepted and take(indices, must_match_code):
                accepted.update(indices)
    return accepted, [entry for rest in unused.values() for entry in rest]


def _has_subject(entry: Format1Entry, finding: Finding) -> bool:
    """Format 1 has an argument's name or number where a subject now leaves it open."""
    if finding.subject.endswith(ANY_ARGUMENT):
        return entry.subject.startswith(finding.subject.removesuffix(ANY_ARGUMENT))
    return entry.subject == finding.subject


def _at_its_access(finding: Finding) -> Finding:
    return replace(finding, location=finding.access, function=finding.access.function) if finding.access else finding


def _line_text(where: Location, input_path: str, sources: Sources) -> str:
    source = sources.read(where, input_path)
    line = source.line(where.line) if source else None
    return " ".join((line or b"").decode("utf-8-sig", "replace").split())[:_MAX_CODE_LENGTH]
