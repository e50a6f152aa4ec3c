"""Values in LDS, and votes on them, that the kernel's own stores settle. No witness may pick others."""

from contextlib import suppress

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.benign import stored_by
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.races.pair import Pair
from irscan.execution.events import Access
from irscan.execution.loads import Loaded, Observed
from irscan.symbolic.arithmetic import Concrete, signed
from irscan.symbolic.model import CautiousModel, NotDecided
from irscan.symbolic.nodes import Guard, Number, Term, is_concrete

# Values that are followed back to their stores in one kernel. Each costs a pass over the stores of its array.
_MAX_LOOKUPS = 500


class _Settled:
    """Raises NotDecided for whatever depends on an input, or is not followed."""

    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._models: dict[int, _ThreadModel] = {}
        self._lookups_left = facts.scaled(_MAX_LOOKUPS)

    def model(self, thread: int) -> "_ThreadModel":
        if thread not in self._models:
            self._models[thread] = _ThreadModel(self, self._facts.launch.threads, thread)
        return self._models[thread]

    def _among(self, threads: list[int], guard: Guard) -> list[int]:
        return [each for each in threads if guard.may >> each & 1 and self.model(each).holds(guard)]

    def contents(self, place: Loaded, start: int, size: int) -> int:
        self._lookups_left -= 1
        earlier = self._facts.lds_arrays.get(place.object, []) if self._lookups_left >= 0 else []
        for access in reversed(earlier):
            if not access.event.writes or _first_time(access) > place.since:
                continue
            if not is_concrete(access.offset) or access.event.size is None:
                break
            starts = self._facts.footprints(access).starts
            overlapping = ((starts < start + size) & (start < starts + access.size)).nonzero()[0].tolist()
            if access.event.is_beyond and any(access.guard.may >> each & 1 for each in overlapping):
                break
            if not (writers := self._among(overlapping, access.guard)):
                continue
            stored = stored_by(access.event)
            if stored is None or access.size != size or (starts[writers] != start).any():
                break
            if len(values := {int(self.model(each).value(stored)) for each in writers}) == 1:
                return values.pop()
            break
        raise NotDecided

    def ballot(self, observed: Observed, bits: int, thread: int) -> Number:
        values, guards, call = self._facts.trace.values, self._facts.guards, observed.instruction
        effects = values.sites.effects(call) if call.opcode == "call" else ()
        if len(effects) != 1 or effects[0].name != "cross_lane" or "vote" not in effects[0].arguments:
            raise NotDecided
        vote = values.algebra.condition(values.builtins.value(effects[0].arguments["vote"], call, observed.frame, 1))
        wave = guards.of_threads(self._facts.phases.wave_of(thread) & guards.everyone)
        voters = self._among(list(range(self._facts.launch.threads)), guards.both(wave, observed.frame.guard(call)))
        voting = guards.of_threads(sum(1 << each for each in self._among(voters, vote)))
        ballot = values.builtins.lanes.ballot(voting, guards.true, bits)
        if ballot is None:
            raise NotDecided
        return ballot


class _ThreadModel(CautiousModel):
    def __init__(self, settled: _Settled, threads: int, thread: int) -> None:
        super().__init__(threads, {}, thread)
        self._settled = settled
        self._own = thread

    def _leaf(self, term: Term) -> Concrete:
        identity = term.identity
        if isinstance(identity, Loaded) and identity.object.space == "lds" and term.bits >= 8:
            return self._settled.contents(identity, signed(self.value(term.args[0]), 64), term.bits // 8)
        if isinstance(identity, Observed):
            return int(self.value(self._settled.ballot(identity, term.bits, self._own)))
        raise NotDecided


def _first_time(access: Access) -> int:
    """When it may first have run. In a summary round that is before the round itself."""
    event = access.event
    starts = [frame.summary.rounds.times.start for frame in event.frame.outwards() if frame.summary]
    return min([event.frame.time(event.instruction), *starts])


def is_ruled_out(pair: Pair, conflict: Conflict) -> bool:
    """Whether one of its threads never comes to its access, or their addresses lie apart."""
    settled, starts = pair.facts.get(_Settled), list[int]()
    for access, thread in ((pair.first, conflict.first_thread), (pair.second, conflict.second_thread)):
        model = settled.model(thread)
        for guard in (access.guard, pair.unparted):
            with suppress(NotDecided):
                if not model.holds(guard):
                    return True
        with suppress(NotDecided):
            starts.append(signed(model.value(access.offset), 64))
    return len(starts) == 2 and not -pair.second.size < starts[1] - starts[0] < pair.first.size
