"""How the barriers of a trace cut it into phases, and on which inputs they do."""

from bisect import bisect_left, bisect_right
from functools import cached_property

from irscan.execution.events import (
    CLUSTER,
    WORKGROUP,
    Barrier,
    CompilerBarrier,
    Event,
    Fence,
    WaveBarrier,
    event_position,
)
from irscan.execution.walk import Trace
from irscan.ir.model import Instruction
from irscan.symbolic.arithmetic import ones
from irscan.symbolic.nodes import VARYING, Guard
from irscan.symbolic.witness import Witness


class Phases:
    """A phase ends at each barrier or wait of the whole workgroup, whether or not every input gets there."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._guards = trace.terms.guards
        self.all_barriers = [event for event in trace.events if isinstance(event, Barrier)]
        self.barriers = [event for event in self.all_barriers if event.id == WORKGROUP]
        self.ends = [event for event in self.barriers if event.kind != "signal"]
        self.partial = [event for event in self.all_barriers if event.id not in (WORKGROUP, CLUSTER)]
        """Named barriers and those with a thread count, at which only some threads meet."""
        self._end_indices = [event.index for event in self.ends]

    def phase_of(self, event: Event) -> int:
        return bisect_left(self._end_indices, event.index)

    def is_beside_barrier(self, event: Event) -> bool:
        """As the fences of `__syncthreads` are."""
        neighbours = self._trace.events[max(event.index - 1, 0) : event.index + 2]
        return any(each.instruction in self._barrier_calls for each in neighbours)

    @cached_property
    def _barrier_calls(self) -> set[Instruction]:
        return {each.instruction for each in self.all_barriers}

    @cached_property
    def has_divergent_barrier(self) -> bool:
        return any(event.guard.flags & VARYING for event in self.barriers)

    @cached_property
    def wave_syncs(self) -> list[Event]:
        """What orders the lanes of one wave."""
        # The lanes of an AMD wave run in step, so it is enough to keep the compiler from moving accesses.
        is_lockstep = "amd" in self._trace.values.sites.kernel.module.triple
        kinds = (Barrier, WaveBarrier, Fence, CompilerBarrier) if is_lockstep else (Barrier, WaveBarrier)
        return [event for event in self._trace.events if isinstance(event, kinds)]

    def wave_syncs_between(self, first: Event, second: Event) -> bool:
        """Whether any lies between them in the trace, whatever its guard."""
        start = bisect_right(self.wave_syncs, first.index, key=event_position)
        return start < bisect_left(self.wave_syncs, second.index, key=event_position)

    def wave_of(self, thread: int) -> int:
        """The threads of its wave, one bit each."""
        wave = self._trace.launch.wave
        return ones(wave) << thread // wave * wave

    def reach(self, index: int, guard: Guard, step: int) -> list[tuple[range, Guard]]:
        """The stretches of the trace before (`step` -1) or after (1) an index that no barrier need part from it.

        Each comes with the threads and inputs for which none does.
        """
        guards, position = self._guards, bisect_right(self._end_indices, index)
        unparted, stretches = guards.someone(guard), []
        ahead = self.ends[position:] if step > 0 else reversed(self.ends[:position])
        for end in ahead:
            stretches.append((range(min(index, end.index) + 1, max(index, end.index)), unparted))
            index, unparted = end.index, guards.without(unparted, end.guard)
            if not guards.both(unparted, guard).may:
                return stretches
        return [*stretches, (range(index + 1, len(self._trace.events)) if step > 0 else range(index), unparted)]

    def passed(self, before: int, thread: int, witness: Witness) -> int:
        """How many phases `thread` has ended before the event at index `before`."""
        model = witness.model(self._trace.launch.threads, thread)
        return sum(witness.holds(end.guard, thread, model) for end in self.ends if end.index < before)
