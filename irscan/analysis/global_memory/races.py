"""Finds accesses to global memory by different threads that touch the same bytes with nothing to order them.

Addresses meet only if they do for every stride and offset (see `generic`), so an index that comes from data meets
nothing but itself.
"""

from irscan.analysis.facts import KernelFacts
from irscan.analysis.global_memory.between_blocks import BetweenBlocks
from irscan.analysis.global_memory.buffers import buffers
from irscan.analysis.global_memory.search import GlobalRaces, Search
from irscan.analysis.global_memory.within_block import WithinBlock
from irscan.analysis.sync.message_passing import flag_watches
from irscan.execution.events import CLUSTER


def _blocks_are_ordered(facts: KernelFacts) -> bool:
    """Whether blocks wait for each other. `fence-scope` judges what they hand over."""
    has_flag = any(event.space == "global" for event, _ in facts.get(flag_watches))
    return has_flag or any(barrier.id == CLUSTER for barrier in facts.phases.all_barriers)


def global_races(facts: KernelFacts) -> GlobalRaces:
    # The smallest come first, so that one large buffer cannot use up the limits of all.
    written = sorted((each for each in buffers(facts) if each.accesses), key=lambda each: len(each.accesses))
    if not written:
        return GlobalRaces()
    search, threads = Search(facts), facts.launch.threads
    grid = facts.launch.grid or (None, None, None)
    axes = [] if _blocks_are_ordered(facts) else [axis for axis in search.axes if grid[axis] != 1]
    for buffer in written:
        for scale in (0, threads) if buffer.lengths else (0,):
            WithinBlock(search, buffer, dict.fromkeys(buffer.lengths if scale else (), scale)).run()
            for axis in axes:
                BetweenBlocks(search, buffer, axis, dict.fromkeys(buffer.lengths if scale else (), 2 * scale)).run()
    return search.result
