"""Takes a parameter's name from the source where the IR has only its number, as it does with line tables alone."""

import re
from dataclasses import replace

from irscan.core.findings import Finding
from irscan.core.sources import Sources
from irscan.project.signature import CannotFix, find_parameter, is_plain_c
from irscan.project.tokens import tokenize

# Enough for a parameter list; the rest of a large header would take longer than a cached scan.
_SIGNATURE_LINES = 100
_NUMBERED = re.compile(r"\bparameter ([0-9]{1,4})\b")


def with_parameter_names(finding: Finding, sources: Sources) -> Finding:
    """Only the prose and `details` change. The subject keeps the number, so baselines do not depend on the source."""
    index, line = finding.details.get("parameter_index"), finding.location.line
    if not isinstance(index, int) or finding.details.get("parameter"):
        return finding
    source = sources.read(finding.location, finding.input)
    if source is None or source.changed_since(finding) or source.line(line) is None:
        return finding
    excerpt = b"".join([b"\n" * (line - 1), *source.lines[line - 1 : line + _SIGNATURE_LINES]])
    tokens = [token for token in tokenize(excerpt) if token.kind != "comment"]

    def name_at(position: int) -> str:
        asked = replace(finding, details=finding.details | {"parameter_index": position})
        try:
            return find_parameter(tokens, asked, plain_c=is_plain_c(source.path)).name
        except CannotFix:
            return ""

    def named(match: re.Match[str]) -> str:
        name = name_at(int(match[1]) - 1)
        return f"parameter `{name}`" if name else match[0]

    return replace(
        finding,
        message=_NUMBERED.sub(named, finding.message),
        remedy=_NUMBERED.sub(named, finding.remedy),
        details=finding.details | {"parameter": name_at(index)},
    )
