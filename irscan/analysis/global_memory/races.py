"""Finds accesses to global memory by different threads that touch the same bytes with nothing to order them.

Addresses meet only if they do for every stride and offset (see `generic`), so an index that comes from data meets
nothing but itself.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from irscan.analysis.facts import KernelFacts
from irscan.analysis.global_memory.between_blocks import BetweenBlocks
from irscan.analysis.global_memory.buffers import Buffer, buffers
from irscan.analysis.global_memory.crossing import first_crossing
from irscan.analysis.global_memory.search import GlobalRaces, Search
from irscan.analysis.global_memory.within_block import WithinBlock
from irscan.analysis.sync.message_passing import flag_watches
from irscan.execution.events import CLUSTER, Call, Event, MemoryEvent
from irscan.symbolic.nodes import Term

_UNFOLLOWED = "global memory is written at addresses that are not followed"
_MAY_BE_ORDERED = "a flag or a cluster barrier may order the accesses of two blocks"


class _Lengths(NamedTuple):
    """Run-time lengths that fill the block, or the two blocks, that are compared."""

    of_one: dict[Term, int]
    of_two: dict[Term, int]


def _blocks_may_be_ordered(facts: KernelFacts) -> bool:
    """Whether blocks seem to wait for each other. `fence-scope` judges what they hand over."""
    has_flag = any(event.space == "global" for event, _ in facts.get(flag_watches))
    return has_flag or any(barrier.id == CLUSTER for barrier in facts.phases.all_barriers)


def _is_unfollowed(facts: KernelFacts, event: Event) -> bool:
    """A store through a buffer resource, by an unknown call, or of a run-time length."""
    if isinstance(event, MemoryEvent):
        return event.space == "global" and event.writes and event.size is None
    if not isinstance(event, Call) or not event.writes_global or event.instruction.block in facts.sites.cfg.dead_ends:
        return False
    # Library functions that patterns describe, such as printf, write only the runtime's own buffers.
    is_instruction = "asm" in event.instruction.keywords or event.symbol.startswith("llvm.")
    effects = {each.name for each in facts.sites.effects(event.instruction)}
    return event.is_unknown or (is_instruction and "global_write" in effects)


def global_races(facts: KernelFacts) -> GlobalRaces:
    # The smallest come first, so that one large buffer cannot use up the limits of all.
    written = sorted((each for each in buffers(facts) if each.accesses), key=lambda each: len(each.accesses))
    unfollowed = next(filter(partial(_is_unfollowed, facts), facts.trace.events), None)
    open_ones = {unfollowed.instruction: _UNFOLLOWED} if unfollowed else {}
    if not written:
        return GlobalRaces(open=open_ones)
    search, threads = Search(facts), facts.launch.threads
    grid = facts.launch.grid or (None, None, None)
    axes, may_be_ordered = [axis for axis in search.axes if grid[axis] != 1], _blocks_may_be_ordered(facts)
    # Which accesses a flag orders is not followed, so none that meet are then races, and none are cleared.
    across = Search(facts) if may_be_ordered else search
    for buffer in written:
        for lengths in _lengths(buffer, threads):
            WithinBlock(search, buffer, lengths.of_one).run()
            for axis in axes:
                BetweenBlocks(across, buffer, axis, lengths.of_two).run()
        if threads > 1 and (access := first_crossing(search, buffer)):
            search.leave_open(access, "run-time indices decide whether two accesses to a buffer meet")
    if may_be_ordered:
        open_ones |= across.result.open
        open_ones |= {race.second.event.instruction: _MAY_BE_ORDERED for race in across.result.found}
    return GlobalRaces(search.result.found, open_ones | search.result.open)


def _lengths(buffer: Buffer, threads: int) -> Iterator[_Lengths]:
    yield _Lengths({}, {})
    if buffer.lengths:
        yield _Lengths(dict.fromkeys(buffer.lengths, threads), dict.fromkeys(buffer.lengths, 2 * threads))
