"""The share of a kernel's LDS accesses for which it is known which thread touches which byte."""

from irscan.analysis.facts import KernelFacts
from irscan.ir.model import Instruction
from irscan.symbolic.nodes import DATA, VARYING


def undecided_instructions(facts: KernelFacts) -> set[Instruction]:
    """Those whose address is unknown in some iteration, other than by an offset that all threads share."""
    return {
        access.event.instruction
        for access in facts.lds_accesses
        if facts.footprints(access).flags & (DATA | VARYING) or access.event.size is None
    }


def decided_accesses(facts: KernelFacts) -> tuple[int, int]:
    """How many instructions touch LDS once calls are inlined, and how many of these are decided."""
    total = len({access.event.instruction for access in facts.lds_accesses})
    return total, total - len(facts.get(undecided_instructions))
