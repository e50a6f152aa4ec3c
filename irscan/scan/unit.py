"""One device module made ready for analysis: the way from IR text to the facts of its kernels."""

import gc
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property

from irscan.analysis.facts import KernelFacts
from irscan.core.errors import IrscanError, UnsupportedError
from irscan.core.launches import KernelLaunch
from irscan.core.options import ScanOptions
from irscan.core.python_runtime import collect_if_due, without_collection
from irscan.execution.launch import Declared, declared_size
from irscan.inputs.targets import module_arch
from irscan.ir.module import Definition, Module
from irscan.lowering.builder import Skeletons
from irscan.lowering.flat import flatten_kernels
from irscan.patterns.library import load_patterns
from irscan.patterns.target import Target
from irscan.program.call_graph import CallGraph
from irscan.program.calls import Calls
from irscan.program.triage import Triage

# Values are computed on demand, so the recursion is as deep as the longest chain of instructions.
_MAX_RECURSION = 200_000
# Lines of flat kernels that are done with, before their text is freed. With its metadata it takes about 50 MB.
_MAX_STALE_LINES = 200_000


class Unit:
    def __init__(self, text: str, options: ScanOptions, launches: Iterable[KernelLaunch] = ()) -> None:
        self.module = module = Module(text)
        self.options = options
        if not (family := re.match(r"amdgcn|amdgpu|nvptx", module.triple)):
            raise IrscanError(f"this is IR for {module.triple or 'no stated target'}, not for AMDGPU or NVPTX")
        self.patterns = load_patterns(options.patterns)
        self.target = Target(self.patterns, "nvptx" if family[0] == "nvptx" else "amdgpu", module_arch(text))
        self.calls = Calls(self.target, self.patterns)
        self.call_graph = CallGraph(self.calls)
        self.triage = Triage(module)
        self.skeletons = Skeletons(module, self.calls)
        self._stale_lines = 0
        self._launches: dict[str, list[KernelLaunch]] = {}
        for launch in dict.fromkeys(launches):
            self._launches.setdefault(launch.symbol, []).append(launch)

    @cached_property
    def is_optimized(self) -> bool:
        return any(kernel.is_optimized for kernel in self.module.kernels)

    def declared(self, kernel: Definition) -> Declared:
        return declared_size(kernel, self.options.block_sizes, self._launches.get(kernel.symbol, ()))

    def may_pass_lds_as_noalias(self, kernel: Definition) -> bool:
        """In optimized IR, any alias scope may be what is left of such a parameter."""
        has_scopes = self.module.has_alias_scopes and self.triage.uses_lds(kernel)
        return has_scopes or bool(self.triage.restrict_into_lds(kernel))

    def facts(self, kernels: Sequence[Definition]) -> Iterator[tuple[Definition, KernelFacts | UnsupportedError]]:
        """Flattens the kernels together; one that cannot be flattened does not stop the others."""
        # The flat text of earlier batches outlives the collections between their kernels.
        if self._stale_lines > _MAX_STALE_LINES:
            self._stale_lines = 0
            gc.collect(1)
        try:
            flattened = flatten_kernels(kernels, self.skeletons)
        except UnsupportedError as error:
            if len(kernels) == 1:
                yield kernels[0], error
            else:
                yield from self.facts(kernels[: len(kernels) // 2])
                yield from self.facts(kernels[len(kernels) // 2 :])
            return
        self._stale_lines += sum(each.size for each in flattened)
        while flattened:
            # A kernel's IR and facts are full of cycles. Callers that have let go of them make this collection cheap.
            collect_if_due()
            definition = flattened[0].definition
            yield definition, KernelFacts(flattened.pop(0), self.calls, self.declared(definition), self.options.effort)


def analysing() -> AbstractContextManager[None]:
    """Sets the interpreter up for analysis: deep recursion, and garbage collection only between kernels."""
    return without_collection(_MAX_RECURSION)
