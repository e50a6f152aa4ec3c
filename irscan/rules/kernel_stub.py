from irscan.analysis.facts import KernelFacts
from irscan.core.names import parameter_types
from irscan.execution.events import Call, Exit, MemoryEvent
from irscan.ir.model import Argument
from irscan.ir.module import Definition
from irscan.ir.types import LDS_SPACE
from irscan.program.sites import written_operands
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import finding

ID = "kernel-stub"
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
    one template in one finding. A kernel that traps instead is not reported.
"""


@rule(ID, "warning", "A kernel with output pointers that writes nothing.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    if not _has_output(facts.kernel.definition):
        return
    events = facts.trace.events
    writes = (
        (isinstance(event, MemoryEvent) and event.space == "global" and event.writes)
        or (isinstance(event, Call) and event.writes_global)
        for event in events
    )
    if any(writes) or not any(isinstance(event, Exit) for event in events):
        return
    # A guessed block may simply lack the thread that writes.
    sites = facts.sites
    stores = (pointer for site in sites.all for pointer in written_operands(site))
    if facts.launch.basis == "guessed" and any("global" in sites.origins.spaces(pointer) for pointer in stores):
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
