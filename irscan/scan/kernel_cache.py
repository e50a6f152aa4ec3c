"""Remembers the verdict on each kernel, so that an edit costs only the kernels that it reaches.

The key holds the kernel's code. What else the rules looked at is recorded while they run, and is compared, or for
positions brought up to date, when the verdict is taken out again.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from irscan.analysis.facts import KernelFacts
from irscan.core.cache import Cache
from irscan.core.errors import IrscanError
from irscan.core.findings import Location
from irscan.core.serialization import decode, encode
from irscan.ir.module import Definition
from irscan.ir.source import Place
from irscan.patterns.model import LaneGroups
from irscan.scan.debug_reads import DebugReads, debug_reads
from irscan.scan.kernel import KernelVerdict
from irscan.scan.kernel_key import KernelKeys
from irscan.scan.relocation import Relocation, StaleError
from irscan.scan.unit import Unit

_Transfer = tuple[str, int]


@dataclass(frozen=True)
class _Entry:
    verdict: dict[str, Any]
    target: str
    lanes: list[tuple[_Transfer, str]]
    """The lane groups that the rules asked for."""
    debug: DebugReads
    excerpts: dict[str, list[tuple[str, int]]]
    """For each piece of IR that the verdict quotes, the functions and lines that it may be from."""
    launches: list[Location]


class _WatchedLanes(dict[_Transfer, LaneGroups]):
    def __init__(self, lanes: dict[_Transfer, LaneGroups]) -> None:
        super().__init__(lanes)
        self.asked: set[_Transfer] = set()

    def __getitem__(self, transfer: _Transfer) -> LaneGroups:
        self.asked.add(transfer)
        return super().__getitem__(transfer)


class KernelCache:
    def __init__(self, unit: Unit, cache: Cache) -> None:
        self._unit = unit
        self._cache = cache
        self._keys = KernelKeys(unit)
        self._key_of: dict[Definition, str] = {}
        self._lanes = unit.target.lanes = _WatchedLanes(unit.target.lanes)

    def verdict(self, kernel: Definition) -> KernelVerdict | None:
        """What judging the kernel would give, if that is known."""
        for stored in self._cache.get(self._key(kernel)) or ():
            with suppress(StaleError, IrscanError):
                return self._brought_up_to_date(decode(_Entry, stored), kernel)
        return None

    def judged(self, facts: KernelFacts, judge: Callable[[KernelFacts], KernelVerdict]) -> KernelVerdict:
        """Judges the kernel, and stores the verdict."""
        kernel = facts.kernel.definition
        self._lanes.asked.clear()
        with self._unit.module.metadata.watched() as asked:
            Place(kernel, 0).frames  # noqa: B018 - the facts read this when they were made
            verdict = judge(facts)
        members = self._keys.members(kernel)
        places = facts.kernel.places_asked_for()
        with_restrict = (each for each in members if isinstance(each, Definition) and each.restrict_arguments)
        headers = dict.fromkeys([kernel, *(place.function for place in places), *with_restrict])
        places = list(dict.fromkeys([*places, *(Place(function, 0) for function in headers)]))
        if debug := debug_reads(asked, places, members):
            data, lanes = encode(verdict), self._lane_models(sorted(self._lanes.asked))
            launches = self._launch_places(kernel)
            self._store(kernel, _Entry(data, self._unit.target.name, lanes, debug, _quoted(data, places), launches))
        return verdict

    def _key(self, kernel: Definition) -> str:
        if kernel not in self._key_of:
            self._key_of[kernel] = self._keys.key(kernel)
        return self._key_of[kernel]

    def _store(self, kernel: Definition, entry: _Entry) -> None:
        """Targets with other lane groups keep entries of their own under the same key."""
        others = [each for each in self._cache.get(self._key(kernel)) or () if each["target"] != entry.target]
        self._cache.put(self._key(kernel), [encode(entry), *others])

    def _lane_models(self, transfers: list[_Transfer]) -> list[tuple[_Transfer, str]]:
        return [(transfer, repr(self._lanes[transfer].groups)) for transfer in transfers]

    def _launch_places(self, kernel: Definition) -> list[Location]:
        return [launch.location for launch in self._unit.declared(kernel).launches]

    def _brought_up_to_date(self, entry: _Entry, kernel: Definition) -> KernelVerdict:
        module = self._unit.module
        lanes = self._lane_models([transfer for transfer, _ in entry.lanes])
        if lanes != entry.lanes or (moves := entry.debug.moves_in(module)) is None:
            raise StaleError
        excerpts = {}
        for old, places in entry.excerpts.items():
            excerpts[old], *others = {Place(module.functions[name], line).frames[0].ir for name, line in places}
            if others:
                raise StaleError
        launches = dict(zip(entry.launches, self._launch_places(kernel), strict=True))
        relocation = Relocation(moves, excerpts, launches, (entry.target, self._unit.target.name))
        return decode(KernelVerdict, relocation.applied(entry.verdict))


def _quoted(verdict: dict[str, Any], places: list[Place]) -> dict[str, list[tuple[str, int]]]:
    wanted, found = set(_excerpts_in(verdict)), dict[str, list[tuple[str, int]]]()
    if wanted:
        for place in places:
            if (excerpt := place.frames[0].ir) in wanted:
                found.setdefault(excerpt, []).append((place.function.name, place.line))
    return found


def _excerpts_in(data: object) -> Iterator[str]:
    if isinstance(data, dict):
        if isinstance(excerpt := data.get("ir"), str):
            yield excerpt
        data = list(data.values())
    if isinstance(data, list | tuple):
        for each in data:
            yield from _excerpts_in(each)
