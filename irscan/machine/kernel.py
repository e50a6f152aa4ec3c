"""One kernel's machine code, with the facts that several rules share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from irscan.core.launches import KernelLaunch
from irscan.core.options import ScanOptions
from irscan.machine.code_object import Kernel
from irscan.machine.counters import Suspects, find_suspects
from irscan.machine.graph import Graph
from irscan.machine.instructions import Instruction
from irscan.machine.places import Places
from irscan.machine.search import Watch, search
from irscan.machine.workgroup import Workgroup, axes_in_use, choose_workgroup

State = TypeVar("State", bound=Hashable)


@dataclass
class KernelCode:
    kernel: Kernel
    arch: str
    graph: Graph
    places: Places
    options: ScanOptions
    launches: Sequence[KernelLaunch] = ()
    used_workgroup: bool = False
    """Whether an analysis has needed the block shape."""

    @cached_property
    def workgroup(self) -> Workgroup:
        axes = axes_in_use(self.kernel, self.arch, self.graph)
        return choose_workgroup(self.kernel, axes, self.options.block_sizes, self.launches)

    @cached_property
    def suspects(self) -> Suspects:
        return find_suspects(self.graph)

    @cached_property
    def special(self) -> list[Instruction]:
        """The instructions that do more than compute a value."""
        return [each for each in self.graph.instructions if not each.operation.is_plain or each.operation.form.cache]

    @cached_property
    def barriers(self) -> list[Instruction]:
        return [each for each in self.special if each.operation.form.barrier]

    @cached_property
    def unknown_calls(self) -> list[Instruction]:
        return [block.last for block in self.graph.order if block.calls_unknown]

    def follow(self, watch: Watch[State]) -> bool:
        """Runs an analysis along the feasible paths. False if they were too many to follow them all."""
        self.used_workgroup = True
        return search(self.graph, self.workgroup, self.arch, watch, self.options.effort)
