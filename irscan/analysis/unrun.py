"""The code that a run leaves out because of its block shape, and that another shape may run."""

from collections.abc import Callable, Iterable
from enum import IntEnum

from irscan.execution.walk import Trace
from irscan.ir.model import Block, Instruction, Value
from irscan.program.sites import Sites

_THREAD_VALUES = frozenset(["thread_id", "global_id", "thread_number", "wave_id"])
_SIZE_VALUES = frozenset(["block_size", "launch_data"])


class Cause(IntEnum):
    """What the test reads that keeps threads away."""

    NOTHING = 0
    THREAD_ID = 1
    BLOCK_SIZE = 2


def unrun_sites(
    sites: Sites, trace: Trace, matters: Callable[[Instruction], bool], sizes: Iterable[Value] = ()
) -> dict[Instruction, Cause]:
    """The sites that matter and that lie behind a test of a thread id or the block size which no thread passed.

    `sizes` are the arguments that change with the block.
    """
    ran = trace.frames
    wanted = {site for block in sites.cfg.order if block not in ran for site in sites.of_block[block] if matters(site)}
    if not wanted:
        return {}
    causes: dict[Block, Cause] = {}
    known = dict.fromkeys(sizes, Cause.BLOCK_SIZE)
    for block in sites.cfg.order:
        skipped = [each for each in block.successors if each not in ran and each not in sites.cfg.dead_ends]
        if not skipped:
            continue
        tests = block.terminator.operands[:1]
        own = max((_cause(sites, test, known) for test in tests), default=Cause.NOTHING)
        cause = own if block in ran else causes.get(block, Cause.NOTHING)
        causes.update((each, max(causes.get(each, cause), cause)) for each in skipped)
    return {site: cause for block, cause in causes.items() if cause for site in sites.of_block[block] if site in wanted}


def _cause(sites: Sites, value: Value, known: dict[Value, Cause]) -> Cause:
    if not isinstance(value, Instruction):
        return known.get(value, Cause.NOTHING)
    if value not in known:
        known[value] = Cause.NOTHING
        effects = {each.name for each in sites.effects(value)} if value.opcode == "call" else set()
        own = Cause.BLOCK_SIZE if effects & _SIZE_VALUES else Cause(bool(effects & _THREAD_VALUES))
        known[value] = max([own, *(_cause(sites, each, known) for each in value.operands)])
    return known[value]
