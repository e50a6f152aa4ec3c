"""Runs the rules on one kernel. The verdict depends on that kernel, its launches, its target and the options alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from irscan.analysis.facts import KernelFacts
from irscan.analysis.launch_sets import Examples, KnownLaunch, LaunchSet
from irscan.analysis.memory.coverage import decided_accesses
from irscan.core.errors import UnsupportedError
from irscan.core.findings import SEVERITIES, Finding, Related, Site, Undecided
from irscan.core.launches import PassedValue
from irscan.core.names import short_name
from irscan.execution.launch import Launch, shape_text
from irscan.rules import Rule
from irscan.scan.shape_policy import Judgement, assuming
from irscan.symbolic.nodes import Grid, GridValue

# Distinct launches of one kernel that are judged. Every power of two up to 1024 threads, and one more.
_MAX_LAUNCHES = 12


@dataclass
class KernelVerdict:
    """Plain data. An undecided question with the rule `*` means that no rule saw the kernel."""

    findings: list[Finding] = field(default_factory=list)
    undecided: list[Undecided] = field(default_factory=list)
    lds_accesses: int = 0
    lds_accesses_decided: int = 0
    shape_source: str = ""
    """`guess` if any of its launches had to be guessed."""
    shapes: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    """For `Report.notices`."""


def unchecked(reason: str) -> KernelVerdict:
    return KernelVerdict(undecided=[Undecided("*", reason)])


def judge_kernel(facts: KernelFacts, rules: Sequence[Rule]) -> KernelVerdict:
    try:
        return _judge(facts, rules)
    except UnsupportedError as error:
        return unchecked(str(error))


def _judge(facts: KernelFacts, rules: Sequence[Rule]) -> KernelVerdict:
    verdict = KernelVerdict()
    findings: dict[Site, Finding] = {}
    questions: dict[Undecided, None] = {}
    launches: list[Launch] = []
    launch_sets, most = facts.launch_sets.all, facts.scaled(_MAX_LAUNCHES)
    for launch_set in _sample(launch_sets, most):
        # Advice for one launch is enough.
        judgement = Judgement(facts, launch_set, [rule for rule in rules if rule.severity != "note" or not launches])
        for finding in judgement.answers.findings:
            is_shape_free = any(rule.id == finding.rule and rule.traits.holds_at_any_shape for rule in rules)
            placed = finding if is_shape_free else _with_host(finding, launch_set, judgement)
            findings[placed.site] = min(findings.get(placed.site, placed), placed, key=_mildness)
        questions |= dict.fromkeys(judgement.answers.undecided)
        launches += judgement.judged
        accesses, decided = judgement.main.facts.get(decided_accesses)
        if (accesses, -decided) > (verdict.lds_accesses, -verdict.lds_accesses_decided):
            verdict.lds_accesses, verdict.lds_accesses_decided = accesses, decided
    if launch_sets[most:]:
        reason = "the kernel has too many distinct launches to check them all; raise --effort"
        questions |= dict.fromkeys(Undecided(rule.id, reason) for rule in rules if not rule.traits.holds_at_any_shape)
    verdict.findings, verdict.undecided = list(findings.values()), list(questions)
    verdict.shapes = tuple(dict.fromkeys(launch.text for launch in launches))
    verdict.shape_source = "guess" if any(each.source == "guess" for each in launches) else launches[0].source
    verdict.notices = tuple(_notices(facts, verdict.shape_source))
    return verdict


def _sample(launch_sets: Sequence[LaunchSet], most: int) -> Sequence[LaunchSet]:
    """Of too many: those of run-time sizes, and constant ones spread from the largest block to the smallest."""
    if len(launch_sets) <= most:
        return launch_sets
    chosen = [each for each in launch_sets if not isinstance(each, KnownLaunch)][: (most + 1) // 2]
    rest = sorted((each for each in launch_sets if each not in chosen), key=lambda each: -each.launches[0].threads)
    room = most - len(chosen)
    return [*chosen, *(rest[number * (len(rest) - 1) // max(room - 1, 1)] for number in range(room))]


def _mildness(finding: Finding) -> int:
    return SEVERITIES.index(finding.severity)


def _with_host(finding: Finding, launch_set: LaunchSet, judgement: Judgement) -> Finding:
    """Shows the launch's line, and what the finding assumes of the code around it."""
    host, launch = launch_set.host, judgement.main.launch
    if host is None or finding.severity == "note":
        return finding
    needed = _needed_arguments(finding, launch.arguments)
    if any(each.is_tied for each in needed) and not isinstance(launch_set, Examples):
        shown = judgement.under_example(finding)
        finding = shown or assuming(finding, "the host's tests let these arguments go with this block")
    if host.wave not in (None, launch.wave):
        finding = assuming(finding, f"this launch, which seems meant for waves of {host.wave}, happens on this target")
    counts = {GridValue(Grid.BLOCK_COUNT, axis).label for each in needed for axis in each.grid_axes}
    if not counts.isdisjoint(finding.details.get("inputs", ())):
        finding = assuming(finding, "the host can compute this grid from these arguments")
    if not host.location.function:
        return finding
    message = f"launched here with {launch.text} threads per block"
    if not isinstance(launch_set, KnownLaunch):
        message = "launched here"
    elif launch.lds_bytes:
        message += f" and {launch.lds_bytes:,} bytes of dynamic LDS"
    return replace(finding, related=(*finding.related, Related(message, host.location)))


def _needed_arguments(finding: Finding, passed: Sequence[PassedValue]) -> Sequence[PassedValue]:
    """Those that its witness sets; all of them if it does not say which."""
    if "witness" not in finding.details:
        return () if finding.details.get("inputs") == {} else passed
    witness = finding.details["witness"]
    used = {*witness["arguments"], *(f"{each['argument']}+{each['offset']}" for each in witness["memory"])}
    return [each for each in passed if f"{each.index}+{each.offset}" in used or str(each.index) in used]


def _notices(facts: KernelFacts, shape_source: str) -> Iterator[str]:
    declared = facts.declared
    if declared.unusable_default and shape_source == "guess":
        shape = shape_text(declared.unusable_default)
        yield f"--block-size {shape} is not used for kernels whose launch bounds do not allow it"
    if declared.unusable is None:
        return
    if declared.required:
        need = f"requires blocks of {shape_text(declared.required)}"
    else:
        need = f"runs with {'exactly' if declared.is_exact else 'at most'} {declared.limit} threads"
    name = short_name(facts.kernel.definition.symbol)
    yield f"--block-size {shape_text(declared.unusable)} is not used for `{name}`, which {need}"
