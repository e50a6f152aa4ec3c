"""Everything known about one kernel. Each fact is worked out when a rule or a view first asks for it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from irscan.analysis.memory.conflicts import Conflicts
from irscan.analysis.memory.footprint import Footprints
from irscan.analysis.shape_fit import is_refused, shape_mismatches
from irscan.analysis.sync.phases import Phases
from irscan.execution.events import Access, MemoryEvent, MemoryObject
from irscan.execution.launch import Declared, Launch, candidate_launches, power_of_two_launches
from irscan.execution.walk import Trace, run_kernel
from irscan.lowering.flat import FlatKernel
from irscan.patterns.target import Target
from irscan.program.calls import Calls
from irscan.program.places import Places
from irscan.program.sites import Sites
from irscan.symbolic.guards import Guards
from irscan.symbolic.nodes import Guard

_Fact = TypeVar("_Fact")
_SHAPE_SEARCH_WORK = 30_000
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
        """Roughly the lines of IR read and run so far."""
        self._calls = calls
        self._derived: dict[Callable[[KernelFacts], Any], Any] = {}

    def get(self, analysis: Callable[["KernelFacts"], _Fact]) -> _Fact:
        """The result of an analysis, which runs once however many rules want it."""
        if analysis not in self._derived:
            self._derived[analysis] = analysis(self)
        result: _Fact = self._derived[analysis]
        return result

    def scaled(self, cap: int) -> int:
        """A limit on a search, raised or lowered by `--effort`."""
        return max(cap * min(_MAX_EFFORT if self.effort is None else self.effort, _MAX_EFFORT) // 100, 1)

    @cached_property
    def sites(self) -> Sites:
        return Sites(self.kernel, self._calls)

    @cached_property
    def trace(self) -> Trace:
        """The run with the block shape that is stated or, of those that are allowed, fits the LDS arrays best."""
        features = self.kernel.definition.attributes.get("target-features", "")
        wave = next((size for name, size in _WAVE_FEATURES.items() if name in features), self.target.wave_size)
        launches = candidate_launches(self.declared, self.sites, wave)
        tried = []
        for launch in launches:
            trace = self._run(launch)
            mismatches = shape_mismatches(trace) if len(launches) > 1 and self.sites.uses_lds else (0, 0)
            tried.append((mismatches, trace))
            if mismatches == (0, 0) or (not mismatches[0] and self.work > _SHAPE_SEARCH_WORK):
                break
        best = min(tried, key=lambda each: each[0])[1]
        if len(tried) == len(launches) > 1 and all(trace is best or is_refused(trace) for _, trace in tried):
            best = self._first_allowed(best)
        return best

    def _run(self, launch: Launch) -> Trace:
        trace = run_kernel(self.sites, launch)
        self.work += trace.steps
        return trace

    def _first_allowed(self, best: Trace) -> Trace:
        """For a kernel whose assertions refuse the likely shapes, except perhaps that of `best`."""
        trace, unlikely = best, power_of_two_launches(self.declared, self.sites.axes_used, best.launch.wave)
        while is_refused(trace):
            launch = next(unlikely, None)
            if launch is None or self.work > _SHAPE_SEARCH_WORK:
                return best
            trace = self._run(launch)
        trace.launch = replace(trace.launch, basis="asserted")
        return trace

    @property
    def launch(self) -> Launch:
        return self.trace.launch

    @property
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
    def written_buffers(self) -> dict[MemoryObject, list[Access]]:
        """The accesses to each object in global memory that the kernel writes."""
        events = [event for event in self.trace.events if isinstance(event, MemoryEvent) and event.space == "global"]
        buffers: dict[MemoryObject, list[Access]] = {
            access.object: [] for event in events if event.writes for access in event.accesses
        }
        for event in events if buffers else ():
            if event.writes or self.sites.may_be_written(event.instruction):
                for access in event.accesses:
                    buffers.get(access.object, []).append(access)
        return buffers

    @cached_property
    def lds_bytes(self) -> int:
        """The size of the static arrays that the kernel touches."""
        return sum(array.size or 0 for array in self.lds_arrays)
