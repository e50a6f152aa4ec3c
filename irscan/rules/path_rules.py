"""Runs the rules that pattern files state as "A, then B on some path, with no C between"."""

from collections.abc import Iterator
from functools import partial
from textwrap import dedent

from irscan.analysis.control.matching import matches
from irscan.analysis.control.paths import path_to
from irscan.analysis.facts import KernelFacts
from irscan.core.findings import Finding, Undecided
from irscan.execution.events import Event
from irscan.ir.model import Block, Instruction
from irscan.patterns.model import Matcher, PathRule
from irscan.program.solver import solve
from irscan.rules.base import Rule, Verdicts
from irscan.rules.describe import at, finding, given, on_data, reached
from irscan.symbolic.nodes import Guard


def from_pattern(rule: PathRule) -> Rule:
    explanation = dedent(rule.explanation).strip() or rule.remedy
    check = None if rule.names_instructions else partial(_check, rule)
    return Rule(rule.id, rule.severity, rule.summary or rule.message, explanation, check)


def _check(rule: PathRule, facts: KernelFacts) -> Verdicts:
    def matching(matchers: tuple[Matcher, ...]) -> set[Event]:
        return {event for matcher in matchers for event in matches(facts, matcher)}

    if not (ends := matching(rule.reach)):
        return
    starts, blockers = matching(rule.after), matching(rule.without)
    suspects = _on_some_path(facts, rule, starts, blockers, ends)
    if not suspects:
        return
    guards = facts.guards
    armed: list[tuple[Event | None, Guard]] = [] if rule.after else [(None, guards.true)]
    for event in facts.trace.events:
        if event in ends and event.instruction in suspects:
            for verdict in _confirm(facts, rule, event, armed):
                if isinstance(verdict, Finding):
                    suspects.discard(event.instruction)
                yield verdict
        if event in blockers or event in starts:
            armed = [(start, left) for start, when in armed if (left := guards.without(when, event.guard)).may]
        if event in starts:
            armed.append((event, event.guard))


def _on_some_path(
    facts: KernelFacts, rule: PathRule, starts: set[Event], blockers: set[Event], ends: set[Event]
) -> set[Instruction]:
    """A forward "may" analysis that ignores branch conditions. Only what it finds is worth a search for inputs."""
    arming, ending = ({event.instruction for event in events} for events in (starts, ends))
    passing = {event.instruction for event in facts.trace.events if event not in blockers}
    blocking = {event.instruction for event in blockers} - passing
    suspects = set()

    def transfer(block: Block, is_armed: bool) -> bool:
        for instruction in (*facts.sites.of_block[block], block.terminator):
            is_armed |= instruction in arming & ending
            if is_armed and instruction in ending:
                suspects.add(instruction)
            is_armed = instruction in arming or (is_armed and instruction not in blocking)
        return is_armed

    cfg = facts.sites.cfg
    solve(cfg.order, lambda block: block.successors, {cfg.entry: not rule.after}, transfer, bool.__or__)
    return suspects


def _confirm(
    facts: KernelFacts, rule: PathRule, end: Event, armed: list[tuple[Event | None, Guard]]
) -> Iterator[Finding | Undecided]:
    for start, when in reversed(armed):
        found = reached(facts, rule.id, guard := facts.guards.both(when, end.guard), end)
        if isinstance(found, Undecided):
            yield found
        elif found:
            thread, witness = found
            yield finding(
                rule.id,
                rule.severity,
                facts.places.of(end.instruction),
                rule.message + given(witness),
                related=(at(facts, start, "the path starts here"),) if start else (),
                path=path_to(facts, end, thread, witness, guard),
                remedy=rule.remedy,
                assumptions=[on_data(witness)] if rule.after or rule.without else [],
            )
            return
