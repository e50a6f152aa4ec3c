"""SARIF 2.1.0, for GitHub code scanning and other viewers."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from irscan.core.findings import Finding, Location, Report
from irscan.core.fingerprint import Fingerprint, fingerprint
from irscan.core.kernels import kernel_counts
from irscan.core.sources import Sources, checkout_root, relative_to
from irscan.report import summary
from irscan.report.line_hash import LineHashes
from irscan.report.presentation import DEFAULT, Presentation
from irscan.report.problems import problems
from irscan.version import __version__

SCHEMA_URI = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
ROOT_ID = "%SRCROOT%"
Json = dict[str, Any]


def write(report: Report, stream: TextIO, presentation: Presentation = DEFAULT) -> None:
    log = {"$schema": SCHEMA_URI, "version": "2.1.0", "runs": [_Run(report, presentation).to_json()]}
    stream.write(json.dumps(log, indent=2) + "\n")


class _Run:
    def __init__(self, report: Report, presentation: Presentation) -> None:
        self.report = report
        self.presentation = presentation
        self.line_hashes: dict[Path, LineHashes] = {}
        self.sources = Sources()
        self.root = checkout_root()
        self.rule_ids = sorted({finding.rule for finding in report.findings})
        self.occurrences: Counter[Fingerprint] = Counter()

    def to_json(self) -> Json:
        rules = _descriptors(self.rule_ids, self.presentation.patterns)
        return {
            "tool": {"driver": {"name": "irscan", "version": __version__, "rules": rules}},
            "originalUriBaseIds": {ROOT_ID: {"uri": self.root.as_uri().rstrip("/") + "/"}},
            "columnKind": "utf16CodeUnits",
            "invocations": [self._invocation()],
            "results": [self._result(finding) for finding in self.report.findings],
            "properties": kernel_counts(self.report.inputs),
        }

    def _invocation(self) -> Json:
        notifications: list[Json] = [
            {
                "level": problem.severity,
                "message": _message(f"{problem.input}: {problem.text}"),
                "locations": [self._location(problem.location, problem.input)],
            }
            for problem in problems(self.report, self.presentation)
        ]
        remarks = [summary.headline(self.report), *summary.full_remarks(self.report)]
        notifications += [{"level": "note", "message": _message(remark)} for remark in remarks]
        return {
            "executionSuccessful": all(result.status != "error" for result in self.report.inputs),
            "toolExecutionNotifications": notifications,
        }

    def _result(self, finding: Finding) -> Json:
        identity = fingerprint(finding, self.root, self.sources)
        self.occurrences[identity] += 1
        own = f"{identity.digest}:{self.occurrences[identity]}"
        result = {
            "ruleId": finding.rule,
            "ruleIndex": self.rule_ids.index(finding.rule),
            "level": finding.severity,
            "message": _finding_message(finding),
            "locations": [self._location(finding.location, finding.input)],
            "relatedLocations": [
                {"id": number, "message": _message(related.message), **self._location(related.location, finding.input)}
                for number, related in enumerate(finding.related, 1)
            ],
            "partialFingerprints": {"primaryLocationLineHash": self._line_hash(finding) or own, "irscan/v1": own},
            "properties": {
                "function": finding.function,
                "kernels": len(finding.kernels),
                "targets": list(finding.targets),
                "inputs": list(finding.inputs or (finding.input,)),
            },
        }
        if finding.path:
            stops = [*((step.message, step.location) for step in finding.path), (finding.message, finding.location)]
            flow = [
                {"location": {"message": _message(text), **self._location(at, finding.input)}} for text, at in stops
            ]
            result["codeFlows"] = [{"threadFlows": [{"locations": flow}]}]
        return result

    def _line_hash(self, finding: Finding) -> str:
        source = self.sources.compiled(finding.location, finding.input)
        if source is None or source.line(finding.location.line) is None:
            return ""
        if source.path not in self.line_hashes:
            self.line_hashes[source.path] = LineHashes(source)
        return self.line_hashes[source.path].of(finding.location.line)

    def _location(self, where: Location, input_path: str) -> Json:
        """Without debug info the input stands in, since code scanning drops results that have no file."""
        path = self.sources.path_of(where, input_path)
        physical = {"artifactLocation": self._artifact(path)}
        if where.file and where.line > 0:
            physical["region"] = self._region(where, input_path)
        location: Json = {"physicalLocation": physical}
        if where.function:
            location["logicalLocations"] = [{"fullyQualifiedName": where.function, "kind": "function"}]
        return location

    def _artifact(self, path: Path) -> Json:
        name = relative_to(path, self.root)
        return {"uri": quote(os.fsencode(name)), "uriBaseId": ROOT_ID} if name else {"uri": path.as_uri()}

    def _region(self, where: Location, input_path: str) -> Json:
        region: Json = {"startLine": where.line}
        source = self.sources.read(where, input_path)
        line = source.line(where.line) if source else None
        if where.column > 0:
            region["startColumn"] = _utf16_column(line, where.column) if line else where.column
        return region


def _utf16_column(line: bytes, byte_column: int) -> int:
    before = line[: byte_column - 1].decode("utf-8-sig", "replace")
    return len(before.encode("utf-16-le")) // 2 + 1


def _descriptors(rule_ids: list[str], patterns: tuple[Path, ...]) -> list[Json]:
    if not rule_ids:
        return []
    from irscan.rules import catalog

    # `merge` may not have been given the pattern file of a user's rule; then its id has to do.
    known = catalog(patterns)
    descriptors: list[Json] = [{"id": rule_id} for rule_id in rule_ids]
    for descriptor in descriptors:
        if rule := known.get(descriptor["id"]):
            descriptor["shortDescription"] = {"text": rule.summary}
            descriptor["fullDescription"] = {"text": rule.summary}
            descriptor["help"] = dict.fromkeys(("text", "markdown"), rule.explanation or rule.summary)
            descriptor["defaultConfiguration"] = {"level": rule.severity}
    return descriptors


def _finding_message(finding: Finding) -> Json:
    """Viewers show a related location only where the message links to it."""
    lines = [_literal(finding.message)]
    lines += [f"[{_literal(related.message)}]({number})" for number, related in enumerate(finding.related, 1)]
    lines += [f"Assumes: {_literal(assumption)}" for assumption in finding.assumptions]
    if finding.remedy:
        lines.append(f"Remedy: {_literal(finding.remedy)}")
    return {"text": "\n".join(lines)}


def _message(text: str) -> Json:
    return {"text": _literal(text)}


def _literal(text: str) -> str:
    """In a SARIF message, square brackets make links and braces make placeholders (sections 3.11.5 and 3.11.6)."""
    return text.translate({ord("\\"): "\\\\", ord("["): "\\[", ord("]"): "\\]", ord("{"): "{{", ord("}"): "}}"})
