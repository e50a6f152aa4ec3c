"""Lists the checks of machine code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from irscan.machine.kernel import KernelCode
from irscan.machine.sequences import is_visible
from irscan.patterns.model import PathRule
from irscan.rules.base import Verdicts
from irscan.rules.machine import (
    barrier_unbalanced,
    barrier_unfenced,
    fence_scope,
    kernel_stub,
    path_rules,
    wait_missing,
)


@dataclass(frozen=True)
class MachineCheck:
    id: str
    check: Callable[[KernelCode], Verdicts]
    adds_to_ir: bool = True
    """Whether it can find what the same rule cannot find in the unit's IR."""


BUILT_IN = (
    MachineCheck(barrier_unbalanced.ID, barrier_unbalanced.check),
    MachineCheck(barrier_unfenced.ID, barrier_unfenced.check),
    MachineCheck(wait_missing.ID, wait_missing.check),
    MachineCheck(fence_scope.ID, fence_scope.check, adds_to_ir=False),
    MachineCheck(kernel_stub.ID, kernel_stub.check, adds_to_ir=False),
)


def machine_checks(rules: Sequence[PathRule]) -> list[MachineCheck]:
    """The built-in checks, then the path rules whose events machine code shows."""
    chosen = (rule for rule in rules if rule.names_instructions or is_visible(rule))
    return [
        *BUILT_IN,
        *(MachineCheck(rule.id, partial(path_rules.check, rule), rule.names_instructions) for rule in chosen),
    ]
