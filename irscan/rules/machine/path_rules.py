"""Runs a pattern file's path rule on instructions."""

from irscan.machine.kernel import KernelCode
from irscan.machine.paths import Doubt
from irscan.machine.sequences import is_visible, matching, sequences
from irscan.patterns.model import PathRule
from irscan.rules.base import Verdicts
from irscan.rules.describe import finding
from irscan.rules.machine import describe
from irscan.rules.machine.describe import at, undecided


def check(rule: PathRule, code: KernelCode) -> Verdicts:
    if not is_visible(rule):
        yield undecided(code, rule.id, "the rule names instructions together with events that only IR shows")
        return
    after = matching(code, rule.after) if rule.after else None
    result = sequences(code, after, matching(code, rule.without), matching(code, rule.reach))
    for each in result.found:
        if each.witness.doubt == Doubt.UNPROVEN:
            yield undecided(code, rule.id, describe.UNPROVEN_PATH, each.end)
            continue
        yield finding(
            rule.id,
            rule.severity,
            describe.place(code, each.end),
            rule.message,
            related=[at(code, each.start, "the path starts here")] if each.start else [],
            path=describe.path(code, each.witness),
            remedy=rule.remedy,
            assumptions=[describe.on_path(each.witness.doubt), describe.on_waves(code, each.witness)],
        )
    if not result.is_complete:
        yield undecided(code, rule.id, describe.TOO_MANY_PATHS)
    if code.unknown_calls:
        yield undecided(code, rule.id, describe.UNKNOWN_CALL, code.unknown_calls[0])
