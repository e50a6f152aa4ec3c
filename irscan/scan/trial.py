"""What the rules say of a kernel under one launch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from irscan.analysis.facts import KernelFacts
from irscan.core.errors import UnsupportedError
from irscan.core.findings import Finding, Site, Undecided
from irscan.rules import Rule


@dataclass
class Answers:
    findings: list[Finding] = field(default_factory=list)
    undecided: list[Undecided] = field(default_factory=list)


def defect(finding: Finding) -> Site:
    """What tells one defect from another across launches, under which an access may meet other partners."""
    return finding.site._replace(counterpart="")


class Trial:
    """Each rule runs once, when it is first asked."""

    def __init__(self, facts: KernelFacts) -> None:
        self.facts = facts
        self.launch = facts.launch
        self._answers: dict[str, Answers] = {}

    def findings(self, rules: Iterable[Rule]) -> list[Finding]:
        return [finding for rule in rules for finding in self._ask(rule).findings]

    def undecided(self, rules: Iterable[Rule]) -> list[Undecided]:
        return [question for rule in rules for question in self._ask(rule).undecided]

    def errors(self, rules: Sequence[Rule]) -> set[Site]:
        return {defect(finding) for finding in self.findings(rules) if finding.severity == "error"}

    def _ask(self, rule: Rule) -> Answers:
        """A rule that cannot follow the kernel costs no other rule its result."""
        if rule.id not in self._answers:
            assert rule.check
            answers = self._answers[rule.id] = Answers()
            try:
                for answer in rule.check(self.facts):
                    if isinstance(answer, Finding):
                        answers.findings.append(answer)
                    else:
                        answers.undecided.append(answer)
            except UnsupportedError as error:
                answers.undecided.append(Undecided(rule.id, str(error)))
        return self._answers[rule.id]
