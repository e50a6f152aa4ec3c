from irscan.analysis.facts import KernelFacts
from irscan.core.findings import Related
from irscan.core.options import MAX_BLOCK_THREADS
from irscan.execution.launch import Declared, shape_text
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.describe import finding

ID = "launch-bounds"
_TRAITS = Traits(holds_at_any_shape=True)
_EXPLANATION = """
    Host code launches a kernel with a block that the kernel was not compiled for: more threads than its
    `__launch_bounds__`, or than any block can have, or another size than the one that it requires. The runtime refuses
    the launch, and unless the program asks for the error, the output keeps its old contents.

    ```cpp
    __global__ void __launch_bounds__(256) scale(float* data);
    scale<<<blocks, 512>>>(data);       // never runs
    ```

    Where the host picks among several sizes, of which some fit, one that its inputs pick is a warning, and one that
    the device picks is not reported.
"""


@rule(ID, "error", "A launch with a block that the kernel's bound does not allow.", _EXPLANATION, _TRAITS)
def check(facts: KernelFacts) -> Verdicts:
    declared, kernel = facts.declared, facts.places.definition
    fitting = [each for each in declared.launches if declared.admits(each)]
    for host in declared.launches:
        if host in fitting or declared.is_for_larger_blocks:
            continue
        is_by_device = not host.is_certain or host.wave not in (None, facts.launch.wave)
        is_by_inputs = any(each.location == host.location for each in fitting)
        # Callers keep a size that grows with the inputs below what any block can have, but seldom know of a bound.
        if (is_by_device and fitting) or (is_by_inputs and host.fewest_threads > MAX_BLOCK_THREADS):
            continue
        size = shape_text(host.shape) if host.shape else f"at least {host.fewest_threads}"
        yield finding(
            ID,
            "error",
            host.location if host.location.file else kernel,
            f"`{kernel.function}` is launched with {size} threads per block, but {_limit(declared)}",
            subject=kernel.function,
            related=[Related("the kernel is defined here", kernel)],
            remedy="launch a block that fits, or change the kernel's bound",
            assumptions=["the host code can choose this size"] if is_by_device or is_by_inputs else [],
        )


def _limit(declared: Declared) -> str:
    if declared.required:
        return f"it requires {shape_text(declared.required)}"
    return f"it can run with {'exactly' if declared.is_exact else 'at most'} {declared.limit}"
