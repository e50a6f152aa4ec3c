from dataclasses import replace

from irscan.analysis.facts import KernelFacts
from irscan.analysis.unrun import unrun_sites
from irscan.core.names import parameter_types
from irscan.execution.events import Call, Exit, MemoryEvent
from irscan.ir.model import Argument, Instruction
from irscan.ir.module import Definition
from irscan.ir.types import LDS_SPACE
from irscan.program.sites import written_operands
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.describe import finding

ID = "kernel-stub"
_TRAITS = Traits(holds_at_any_shape=True)
_EXPLANATION = """
    The kernel takes pointers that it could write through, and no path writes anything. The launch succeeds and the
    output keeps its old contents. This happens when an `#if` or `if constexpr` leaves out the body for one target or
    configuration, or when a trip count rounds down to zero.

    ```cpp
    template <int Registers> __global__ void gemm(const float* in, float* out) {
        if constexpr (Registers <= 100) run(in, out);   // any larger instance returns at once
    }
    ```

    Libraries stub out the instances meant for other targets on purpose, so this is a warning, with all instances of
    one template in one finding. A kernel that traps instead is not reported. On machine code it is reported when a
    kernel has a pointer argument that is not read-only, and no path holds a store, an atomic or a call.
"""


@rule(ID, "warning", "A kernel with output pointers that writes nothing.", _EXPLANATION, _TRAITS)
def check(facts: KernelFacts) -> Verdicts:
    if not _has_output(facts.kernel.definition) or not _writes_nothing(facts):
        return
    # Constant arguments can leave a kernel nothing to do, as a count of zero does.
    facts = facts.under(replace(facts.launch, arguments=()))
    sites = facts.sites

    def writes_global(site: Instruction) -> bool:
        return any("global" in sites.origins.spaces(pointer) for pointer in written_operands(site))

    # A kernel whose stores are there, for other threads than this block has, is no stub.
    if not _writes_nothing(facts) or unrun_sites(sites, facts.trace, writes_global):
        return
    location = facts.places.definition
    yield finding(
        ID,
        "warning",
        location,
        f"kernel `{location.function}` has output pointers but writes nothing on {facts.target.name}",
        remedy="fail the build with a static_assert, or trap, where an instance cannot do its work",
        assumptions=["this instance is launched on this target"],
    )


def _writes_nothing(facts: KernelFacts) -> bool:
    events = facts.trace.events
    writes = (
        (isinstance(event, MemoryEvent) and event.space == "global" and event.writes)
        or (isinstance(event, Call) and event.writes_global)
        for event in events
    )
    return not any(writes) and any(isinstance(event, Exit) for event in events)


def _has_output(kernel: Definition) -> bool:
    declared = parameter_types(kernel.symbol)
    if declared is None or len(declared) != len(kernel.arguments):
        qualifiers = kernel.module.metadata.items(kernel.attached("kernel_arg_type_qual"))
        declared = [f"{each}*" for each in qualifiers] or [""] * len(kernel.arguments)
    return any(_is_output(argument, text) for argument, text in zip(kernel.arguments, declared, strict=False))


def _is_output(argument: Argument, declared: str) -> bool:
    if argument.type.kind != "ptr" or argument.pointee:
        return (argument.pointee or argument.type).holds_pointer
    return argument.type.space != LDS_SPACE and "const" not in declared.rpartition(">")[2].rpartition("*")[0]
