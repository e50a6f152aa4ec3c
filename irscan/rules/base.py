"""What a rule is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from textwrap import dedent
from typing import TYPE_CHECKING

from irscan.findings import Finding, Severity, Undecided

if TYPE_CHECKING:
    from irscan.analysis.facts import KernelFacts

Verdicts = Iterable[Finding | Undecided]
Check = Callable[["KernelFacts"], Verdicts]


@dataclass(frozen=True)
class Rule:
    """`severity` is the highest that it reports, and `explanation` is Markdown."""

    id: str
    severity: Severity
    summary: str
    explanation: str
    check: Check | None = None
    """Judges one kernel; None for a rule that compares two builds."""


def rule(id: str, severity: Severity, summary: str, explanation: str) -> Callable[[Check], Rule]:
    """Makes a rule of the function that checks a kernel."""
    return lambda check: Rule(id, severity, summary, dedent(explanation).strip(), check)
