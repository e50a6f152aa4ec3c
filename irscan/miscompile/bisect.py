"""Judges compilers by what they do to one unit, and finds the first of a series that breaks it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, Report
from irscan.inputs.command import CompileCommand
from irscan.miscompile.compare import MOVED_WRITE, UNEXPLAINED, UNKNOWN_BRANCH
from irscan.miscompile.session import Session
from irscan.miscompile.verify import verify
from irscan.report.summary import input_problem, open_questions

Verdict = Literal["good", "bad", "unknown"]
_SIGNS_OF_LOSS = (MOVED_WRITE, UNEXPLAINED, UNKNOWN_BRANCH)


@dataclass
class Judgement:
    verdict: Verdict
    report: Report
    reason: str = ""
    """Why the verdict is unknown."""


def judge(session: Session, command: CompileCommand, policy: Callable[[Report], Report]) -> Judgement:
    """Good means that the hand-overs were seen to survive, not just that no fault was found."""
    try:
        report = policy(verify(session, command, notes=False))
    except IrscanError as error:
        session.show_failure(error)
        report = Report(inputs=[InputResult(command.compiler, "error", error=str(error))])
    if any(not finding.assumptions for finding in report.findings):
        return Judgement("bad", report)
    doubts = [input_problem(result) for result in report.inputs if result.status != "ok"]
    doubts += [str(q) for q in open_questions(report) if q.reason in _SIGNS_OF_LOSS]
    doubts += [f"{finding.message}, if {finding.assumptions[0]}" for finding in report.findings]
    if not any(result.kernels for result in report.inputs):
        doubts.append("there is no kernel to judge it by")
    return Judgement("unknown", report, doubts[0]) if doubts else Judgement("good", report)


def search(count: int, verdict_of: Callable[[int], Verdict], *, each: bool) -> dict[int, Verdict]:
    """The verdicts needed to find the first bad one of a series, by position.

    Bisection takes it that all after a bad one are bad. If the last is not, that is known to be false or beside the
    point, so every one is tried, as `each` also asks.
    """
    verdicts: dict[int, Verdict] = {}

    def at(position: int) -> Verdict:
        if position not in verdicts:
            verdicts[position] = verdict_of(position)
        return verdicts[position]

    if at(0) == "bad":
        return verdicts
    last = None if each else next((n for n in reversed(range(count)) if at(n) != "unknown"), None)
    if last is None or verdicts[last] == "good":
        next((position for position in range(count) if at(position) == "bad"), None)
        return verdicts
    suspects: Sequence[int] = range(1, last)
    while suspects:
        verdict = at(middle := suspects[len(suspects) // 2])
        suspects = [n for n in suspects if (n < middle and verdict != "good") or (n > middle and verdict != "bad")]
    return verdicts
