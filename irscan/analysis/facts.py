"""Everything known about one kernel. Each fact is worked out when a rule or a view first asks for it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from irscan.analysis.launch_sets import LaunchSet, LaunchSets
from irscan.analysis.memory.conflicts import Conflicts
from irscan.analysis.memory.footprint import Footprints
from irscan.analysis.shape_fit import Fit, is_refused, measure_fit
from irscan.analysis.sync.phases import Phases
from irscan.execution.events import Access, MemoryEvent, MemoryObject
from irscan.execution.launch import Declared, Launch
from irscan.execution.objects import is_dynamic
from irscan.execution.walk import Trace, run_kernel
from irscan.lowering.flat import FlatKernel
from irscan.patterns.target import Target
from irscan.program.calls import Calls
from irscan.program.places import Places
from irscan.program.sites import Sites
from irscan.symbolic.guards import Guards
from irscan.symbolic.nodes import Guard

_Fact = TypeVar("_Fact")
# Shapes tried in search of one that fits before any rule has found fault with the kernel.
_MAX_FIRST_SHAPES = 7
# Basic blocks run in that search, unless each shape so far overruns an array: a tenth of a second or so.
_MAX_FIRST_SHAPE_WORK = 30_000
# The hardest search, in percent of the default. It has a limit so that every scan ends.
_MAX_EFFORT = 10_000
_WAVE_FEATURES = {"+wavefrontsize64": 64, "+wavefrontsize32": 32}


class KernelFacts:
    def __init__(self, kernel: FlatKernel, calls: Calls, declared: Declared, effort: int | None = 100) -> None:
        self.kernel = kernel
        self.target: Target = calls.target
        self.declared = declared
        self.effort = effort
        self.places = Places(kernel)
        self.work = kernel.size
        """Roughly the lines of IR read and run so far, under all launches."""
        self._calls = calls
        self._root = self
        self._launch: Launch | None = None
        self._siblings: dict[Launch, KernelFacts] = {}
        self._derived: dict[Callable[[KernelFacts], Any], Any] = {}

    def get(self, analysis: Callable[["KernelFacts"], _Fact]) -> _Fact:
        """The result of an analysis, which runs once however many rules want it."""
        if self._root is self:
            return self.under(self.launch).get(analysis)
        if analysis not in self._derived:
            self._derived[analysis] = analysis(self)
        result: _Fact = self._derived[analysis]
        return result

    def release(self) -> None:
        """Frees what was worked out under all launches. No fact can be asked for afterwards."""
        self.kernel.release()
        for facts in (*self._siblings.values(), self):
            if facts is not self and "trace" in vars(facts):
                facts.trace.release()
            vars(facts).clear()

    def scaled(self, cap: int) -> int:
        """A limit on a search, raised or lowered by `--effort`."""
        return max(cap * min(_MAX_EFFORT if self.effort is None else self.effort, _MAX_EFFORT) // 100, 1)

    @cached_property
    def sites(self) -> Sites:
        return Sites(self.kernel, self._calls) if self._root is self else self._root.sites

    @cached_property
    def launch_sets(self) -> LaunchSets:
        features = self.kernel.definition.attributes.get("target-features", "")
        wave = next((size for name, size in _WAVE_FEATURES.items() if name in features), self.target.wave_size)
        return LaunchSets(self.declared, self.sites, wave)

    def under(self, launch: Launch) -> "KernelFacts":
        """The facts of the same kernel under a given launch."""
        root = self._root
        if launch not in root._siblings:
            sibling = root._siblings[launch] = KernelFacts(self.kernel, self._calls, self.declared, self.effort)
            sibling._root, sibling._launch, sibling.places = root, launch, self.places
        return root._siblings[launch]

    def likeliest(self, launch_set: LaunchSet) -> Launch:
        """The first launch of the set that suits the kernel, or else the best of the few that are tried."""
        launches = launch_set.launches
        if len(launches) == 1:
            return launches[0]
        tried: list[KernelFacts] = []
        for launch in self.launch_sets.in_turn(launch_set):
            if tried and self._has_searched_enough(tried):
                break
            tried.append(facts := self.under(launch))
            is_bound = launch.shape[0] == self.declared.threads and not facts.fit.overrun
            if not facts.fit.is_refused and (facts.fit.is_sound or is_bound):
                break
        return min(tried, key=_misfit).launch

    def _has_searched_enough(self, tried: Sequence["KernelFacts"]) -> bool:
        has_few = len(tried) < _MAX_FIRST_SHAPES
        is_cheap = self.work <= self.scaled(_MAX_FIRST_SHAPE_WORK)
        if all(each.fit.is_refused for each in tried):
            return not (has_few or is_cheap)
        return not has_few or not (is_cheap or all(each.fit.is_refused or each.fit.overrun for each in tried))

    @property
    def launch(self) -> Launch:
        """The launch that these facts hold under. Unless `under` gave one, it is the kernel's likeliest."""
        if self._launch is None:
            self._launch = self.likeliest(self.launch_sets.all[0])
        return self._launch

    @cached_property
    def trace(self) -> Trace:
        if self._root is self:
            return self.under(self.launch).trace
        trace = run_kernel(self.sites, self.launch)
        self._root.work += trace.steps
        return trace

    @cached_property
    def fit(self) -> Fit:
        if not self.sites.uses_lds:
            return Fit(is_refused(self.trace))
        return measure_fit(self.trace, self.footprints, self.phases)

    @cached_property
    def guards(self) -> Guards:
        return self.trace.terms.guards

    @cached_property
    def footprints(self) -> Footprints:
        return Footprints(self.trace.terms)

    @cached_property
    def conflicts(self) -> Conflicts:
        return Conflicts(self.trace, self.footprints)

    @cached_property
    def phases(self) -> Phases:
        return Phases(self.trace)

    @cached_property
    def lds_accesses(self) -> list[Access]:
        """In the order of the trace."""
        return self.trace.lds_accesses() if self.sites.uses_lds else []

    def first_guard(self, event: MemoryEvent) -> Guard:
        """When an LDS instruction runs at all, as opposed to in the iteration of this event."""
        return next(each.event.guard for each in self.lds_accesses if each.event.instruction is event.instruction)

    @cached_property
    def lds_arrays(self) -> dict[MemoryObject, list[Access]]:
        arrays: dict[MemoryObject, list[Access]] = {}
        for access in self.lds_accesses:
            arrays.setdefault(access.object, []).append(access)
        return arrays

    @cached_property
    def only_atomics_share_buffers(self) -> bool:
        """If so, no rule needs `written_buffers`, whose addresses can run into thousands."""
        events = (each for each in self.trace.events if isinstance(each, MemoryEvent) and each.space == "global")
        plain = {(each.instruction, each.kind) for each in events if not each.order}
        return not any(kind != "read" or self.sites.may_be_written(instruction) for instruction, kind in plain)

    @cached_property
    def written_buffers(self) -> dict[MemoryObject, list[Access]]:
        """The accesses to each object in global memory that the kernel writes."""
        events = [event for event in self.trace.events if isinstance(event, MemoryEvent) and event.space == "global"]
        buffers: dict[MemoryObject, list[Access]] = {
            access.object: [] for event in events if event.writes for access in event.accesses
        }
        if not buffers:
            return buffers
        for event in events:
            if event.writes or self.sites.may_be_written(event.instruction):
                for access in event.accesses:
                    buffers.get(access.object, []).append(access)
        return buffers

    @cached_property
    def lds_bytes(self) -> int:
        """The size of the static arrays that the kernel touches."""
        return sum(array.size or 0 for array in self.lds_arrays if not is_dynamic(array))


def _misfit(facts: KernelFacts) -> tuple[bool, bool, bool, int]:
    """A block of one wave hides every race, so it goes before larger ones only where the arrays are made for it."""
    fit = facts.fit
    is_excuse = not facts.launch.has_several_waves and not fit.fills_array
    return fit.is_refused, fit.overrun > 0, is_excuse, fit.misplaced
