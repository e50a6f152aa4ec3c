"""Runs the rules on one kernel. The verdict depends on that kernel, its target and the options, and on nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.coverage import decided_accesses
from irscan.core.errors import UnsupportedError
from irscan.core.findings import Finding, Undecided
from irscan.rules import Rule


@dataclass
class KernelVerdict:
    """Plain data. An undecided question with the rule `*` means that no rule saw the kernel."""

    findings: list[Finding] = field(default_factory=list)
    undecided: list[Undecided] = field(default_factory=list)
    lds_accesses: int = 0
    lds_accesses_decided: int = 0
    shape_source: str = ""
    shapes: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    """For `Report.notices`."""


def unchecked(reason: str) -> KernelVerdict:
    return KernelVerdict(undecided=[Undecided("*", reason)])


def judge_kernel(facts: KernelFacts, rules: Sequence[Rule]) -> KernelVerdict:
    verdict = KernelVerdict()
    try:
        verdict.lds_accesses, verdict.lds_accesses_decided = facts.get(decided_accesses)
    except UnsupportedError as error:
        return unchecked(str(error))
    for rule in rules:
        _apply(rule, facts, verdict)
    return verdict


def _apply(rule: Rule, facts: KernelFacts, verdict: KernelVerdict) -> None:
    """A rule that cannot follow the kernel costs no other rule its result."""
    assert rule.check
    questions: dict[Undecided, None] = {}
    try:
        for answer in rule.check(facts):
            if isinstance(answer, Finding):
                verdict.findings.append(answer)
            else:
                questions[answer] = None
    except UnsupportedError as error:
        questions[Undecided(rule.id, str(error))] = None
    verdict.undecided += questions
