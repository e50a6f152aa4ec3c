"""The phrases and the building blocks that findings on machine code share."""

from collections.abc import Iterator

from irscan.core.findings import Location, Related, Undecided
from irscan.machine.instructions import CLUSTER, WORKGROUP, Instruction
from irscan.machine.kernel import KernelCode
from irscan.machine.paths import Doubt
from irscan.machine.search import Witness

TOO_MANY_PATHS = "the kernel has too many paths to follow them all"
UNPROVEN_PATH = "no inputs were found that take the suspect path"
UNKNOWN_CALL = "a call goes to code that could not be followed"
ON_DATA = "the data can send the waves this way"
TOGETHER = "the branches on the path can go these ways together"
# The branches just before a fault explain it; a generated kernel takes hundreds on the way there.
_MAX_TURNS = 8


def place(code: KernelCode, instruction: Instruction) -> Location:
    return code.places.of(code.kernel.symbol, instruction)


def at(code: KernelCode, instruction: Instruction, message: str) -> Related:
    return Related(message, place(code, instruction))


def undecided(code: KernelCode, rule: str, reason: str, instruction: Instruction | None = None) -> Undecided:
    return Undecided(rule, reason, location=place(code, instruction or code.graph.entry.run.instructions[0]))


def path(code: KernelCode, witness: Witness) -> Iterator[Related]:
    for branch, is_taken in witness.turns[-_MAX_TURNS:]:
        yield at(code, branch, f"`{branch.operation.form.name}` is {'taken' if is_taken else 'not taken'}")


def on_path(doubt: Doubt) -> str:
    """What a finding assumes of its path."""
    return {Doubt.NONE: "", Doubt.DATA: ON_DATA}.get(doubt, TOGETHER)


def on_shape(code: KernelCode) -> str:
    workgroup = code.workgroup
    return f"the block is {workgroup.text} threads; --block-size gives it" if workgroup.is_guessed else ""


def on_waves(code: KernelCode, witness: Witness) -> str:
    """The first wave exists in any block, so only a path of others assumes its size."""
    return "" if witness.waves & 1 else on_shape(code)


def barrier_name(barrier: int) -> str:
    return {WORKGROUP: "the workgroup barrier", CLUSTER: "the cluster barrier"}.get(barrier, f"barrier {barrier}")
