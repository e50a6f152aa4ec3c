"""What a rule is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from textwrap import dedent
from typing import TYPE_CHECKING

from irscan.core.findings import Finding, Severity, Undecided

if TYPE_CHECKING:
    from irscan.analysis.facts import KernelFacts

Verdicts = Iterable[Finding | Undecided]
Check = Callable[["KernelFacts"], Verdicts]


@dataclass(frozen=True)
class Traits:
    """What the scan must know of a rule, so that it need know none by name."""

    needs_front_end_ir: bool = False
    """The optimizer can erase its evidence, so only front-end IR can clear a kernel of it."""
    must_decide: bool = False
    """A question that it leaves open makes the input incomplete."""
    needs_noalias_into_lds: bool = False
    """It has nothing to say of a kernel in which no noalias parameter can point into LDS."""
    refutes_shape: bool = False
    """Its errors under a guessed block shape are evidence that the kernel is launched with another."""
    holds_at_any_shape: bool = False
    """Its findings stand whatever the launch is, so one run is enough."""
    superseded_by: str = ""
    """A rule whose finding at the same site makes this one's needless."""


NO_TRAITS = Traits()


@dataclass(frozen=True)
class Rule:
    """`severity` is the highest that it reports, and `explanation` is Markdown."""

    id: str
    severity: Severity
    summary: str
    explanation: str
    check: Check | None = None
    """Judges one kernel; None for a rule that compares two builds, or that is only for machine code."""
    traits: Traits = NO_TRAITS


def rule(
    id: str, severity: Severity, summary: str, explanation: str, traits: Traits = NO_TRAITS
) -> Callable[[Check], Rule]:
    """Makes a rule of the function that checks a kernel."""
    return lambda check: Rule(id, severity, summary, dedent(explanation).strip(), check, traits)
