"""Compares two builds of one kernel on as many scenarios as it takes to reach every access that matters."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from irscan.analysis.facts import KernelFacts
from irscan.core.errors import UnsupportedError
from irscan.core.findings import Finding, Undecided
from irscan.execution.events import MemoryEvent
from irscan.ir.model import Instruction
from irscan.miscompile.compare import LOAD_FORWARDED, STORE_DROPPED, Comparison
from irscan.miscompile.describe import describe
from irscan.miscompile.replay.machine import TOO_LONG, ReplaySites
from irscan.miscompile.replay.scenario import Scenario, drawn_scenario, standard_scenarios
from irscan.miscompile.sharing import accesses_to, exchanging, shared_memory
from irscan.symbolic.arithmetic import signed
from irscan.symbolic.witness import NoWitness, find_thread

NOT_REACHED = "no input was found that leads to the access"
# Scenarios made from witnesses. One reaches most of what lies behind its branch, so a few cover a kernel's cases.
_MAX_AIMED_SCENARIOS = 6
# Scenarios with random arguments, for conditions on data that no witness can aim at.
_MAX_DRAWN_SCENARIOS = 12
# Searches for those witnesses; most that fail do so for one reason.
_MAX_WITNESS_SEARCHES = 16
# Scenarios replayed to the kernel's end, at seconds each: as many as there are standard ones.
_MAX_THOROUGH_SCENARIOS = 4
# Events replayed, after which no further scenario is tried just to reach more accesses.
_EVENT_BUDGETS = {"lds": 60_000, "global": 8_000}


@dataclass
class KernelDiff:
    findings: list[Finding] = field(default_factory=list)
    undecided: list[Undecided] = field(default_factory=list)
    lds_accesses: int = 0
    lds_accesses_decided: int = 0
    obstacle: str = ""
    """Why nothing at all could be compared."""

    @property
    def is_open(self) -> bool:
        """Whether a miscompile of LDS accesses was neither shown nor ruled out."""
        return not self.findings and self.lds_accesses_decided < self.lds_accesses


def diff_kernel(before: KernelFacts, after: KernelFacts, only: Collection[str] | None = None) -> KernelDiff:
    """`only` narrows the comparison to some of the memory that `irscan.miscompile.sharing` names."""
    old = ReplaySites(before.kernel, before.sites.calls)
    memory = shared_memory(old, only)
    accesses = accesses_to(old, memory) if old.has_barrier else []
    if not (shared := exchanging(old, accesses)):
        return KernelDiff()
    new = ReplaySites(after.kernel, after.sites.calls)
    wanted = {*accesses, *accesses_to(new, memory, loosely=True)}
    search, doubts, obstacle = _Search(before, shared), dict[Instruction, str](), ""
    findings: dict[tuple[object, ...], Finding] = {}
    for scenario, is_thorough in search.scenarios():
        try:
            comparison = Comparison(old, new, before.launch, scenario, wanted, is_thorough).run()
        except UnsupportedError as error:
            # Other inputs may take a simpler path, but each such failure is costly.
            obstacle, search.events = obstacle or str(error), search.events + max(_EVENT_BUDGETS.values())
            continue
        for site in comparison.compared:
            # One scenario that decides an access outweighs others that do not.
            if site not in comparison.open:
                doubts.pop(site, None)
            elif site in search.unreached:
                doubts[site] = comparison.open[site]
        search.unreached -= comparison.compared
        search.events += len(comparison.first.events) + len(comparison.second.events)
        obstacle = obstacle or comparison.obstacle
        if comparison.obstacle == TOO_LONG and not is_thorough:
            search.cut_short.append(scenario)
        for fault in comparison.faults:
            finding = describe(fault, comparison, before, after)
            findings.setdefault(finding.site, finding)
    missed = search.missed()
    doubts |= {site: obstacle or NOT_REACHED for site in shared if site in missed}
    lds = [site for site in shared if "lds" in old.spaces(site)]
    return KernelDiff(
        list(findings.values()),
        _undecided(before, {site: doubts[site] for site in shared if site in doubts}),
        len(lds),
        sum(site not in doubts for site in lds),
        (obstacle or NOT_REACHED) if missed and len(search.unreached) == len(shared) else "",
    )


class _Search:
    """Supplies scenarios until every access has been reached. The caller keeps the public fields up to date."""

    def __init__(self, facts: KernelFacts, accesses: Collection[Instruction]) -> None:
        self._facts = facts
        self._events = [event for event in facts.trace.events if isinstance(event, MemoryEvent)]
        self._possible = {event.instruction for event in self._events}
        self.unreached = set(accesses)
        self.events = 0
        self.cut_short: list[Scenario] = []

    def missed(self) -> set[Instruction]:
        """An access that the symbolic run never meets is dead code, and needs no verdict."""
        return self.unreached & self._possible

    def scenarios(self) -> Iterator[tuple[Scenario, bool]]:
        """Each with whether it is to be replayed to the kernel's end."""
        for standard in standard_scenarios(self._facts.launch.threads):
            yield standard, False
        for more in (self._aimed(), map(drawn_scenario, range(_MAX_DRAWN_SCENARIOS))):
            while self.events < self._budget() and (scenario := next(more, None)):
                yield scenario, False
        if self.missed():
            for scenario in self.cut_short[:_MAX_THOROUGH_SCENARIOS]:
                yield scenario, True

    def _budget(self) -> int:
        spaces = {space for site in self.missed() for space in self._facts.sites.spaces(site)}
        return max((_EVENT_BUDGETS.get(space, 0) for space in spaces), default=0)

    def _aimed(self) -> Iterator[Scenario]:
        searched, tried = set[Instruction](), list[dict[str, int]]()
        for event in self._events:
            if event.instruction not in self.unreached or event.instruction in searched or event.is_beyond:
                continue
            if len(tried) == _MAX_AIMED_SCENARIOS or len(searched) == _MAX_WITNESS_SEARCHES:
                return
            searched.add(event.instruction)
            if isinstance(found := find_thread(self._facts.guards, event.guard, default=3), NoWitness):
                continue
            chosen = {term.label: signed(value, term.bits) for term, value in found[1].inputs.items() if term.label}
            if chosen not in tried:
                tried.append(chosen)
                yield Scenario(3, "equal" if len(tried) % 2 else "rising", chosen)


def _undecided(facts: KernelFacts, doubts: dict[Instruction, str]) -> list[Undecided]:
    questions = {
        site: (LOAD_FORWARDED if site.opcode == "load" else STORE_DROPPED, why) for site, why in doubts.items()
    }
    examples = {question: site for site, question in reversed(questions.items())}
    kernels = (facts.kernel.definition.symbol,)
    return [
        Undecided(*question, count, kernels, facts.places.of(examples[question]))
        for question, count in Counter(questions.values()).items()
    ]
