from functools import partial

from irscan.analysis.facts import KernelFacts
from irscan.analysis.launch_sets import KnownLaunch
from irscan.analysis.races.separation import redundant_barriers
from irscan.execution.events import Barrier
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import finding

ID = "barrier-redundant"
_EXPLANATION = """
    No two threads touch the same bytes of LDS or global memory on the two sides of this barrier, unless another barrier
    lies between them too. It only makes the waves wait.

    ```cpp
    tile[t] = in[t];
    __syncthreads();        // each thread reads back only its own element
    out[t] = tile[t];
    ```

    The note is given only if the kernel has one known launch and no race or open question, and synchronizes in no other
    way. All the barriers that it names in one kernel can go together. It speaks for that kernel alone: another instance
    of the template, or another caller of the helper, may need the barrier, and one may be there to keep waves close
    together for the cache's sake. `irscan inspect` shows what each barrier separates.
"""


@rule(ID, "note", "A barrier separates no accesses of different threads.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    if not facts.sites.has_barrier or not facts.sites.uses_lds or not _has_one_launch(facts):
        return
    for barrier in redundant_barriers(facts, partial(_statement, facts)):
        yield finding(
            ID,
            "note",
            facts.places.of(barrier.instruction),
            "this barrier separates no accesses of different threads",
            remedy="delete it, unless another kernel that shares this code needs it",
        )


def _has_one_launch(facts: KernelFacts) -> bool:
    sets = facts.launch_sets.all
    return len(sets) == 1 and isinstance(sets[0], KnownLaunch)


def _statement(facts: KernelFacts, barrier: Barrier) -> object:
    place = facts.places.of(barrier.instruction)
    return (place.file, place.line, place.column) if place.line else barrier.instruction
