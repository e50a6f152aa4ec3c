"""Takes a parameter's name from the source where the IR has only its number, as it does with line tables alone."""

from collections.abc import Iterable
from dataclasses import replace

from irscan.core.findings import Finding, Mention
from irscan.core.sources import Sources
from irscan.project.signature import CannotFix, find_parameter, is_plain_c
from irscan.project.tokens import tokenize

# Enough for a parameter list; the rest of a large header would take longer than a cached scan.
_MAX_SIGNATURE_LINES = 100


def with_parameter_names(finding: Finding, sources: Sources) -> Finding:
    """Only the prose and `details` change. The subject keeps the number, so baselines do not depend on the source."""
    if finding.draft is None:
        return finding
    source, line = sources.compiled(finding.location, finding.input), finding.location.line
    if source is None or source.line(line) is None:
        return finding
    excerpt = b"".join([b"\n" * (line - 1), *source.lines[line - 1 : line + _MAX_SIGNATURE_LINES]])
    tokens = [token for token in tokenize(excerpt) if token.kind != "comment"]

    def name_of(asked: dict[str, object]) -> str:
        try:
            about = replace(finding, details=finding.details | asked)
            return find_parameter(tokens, about, plain_c=is_plain_c(source.path)).name
        except CannotFix:
            return ""

    def worded(part: str | Mention) -> str:
        if isinstance(part, str):
            return part
        name = name_of({"parameter": "", "parameter_index": part.index, "ir_parameter": part.ir_index})
        return f"parameter `{name}`" if name else str(part)

    def sentence(parts: Iterable[str | Mention]) -> str:
        return "".join(map(worded, parts))

    return replace(
        finding,
        message=sentence(finding.draft.message),
        remedy=sentence(finding.draft.remedy),
        details=finding.details | {"parameter": finding.details.get("parameter") or name_of({})},
        draft=None,
    )
