from irscan.analysis.facts import KernelFacts
from irscan.core.findings import Related
from irscan.core.launches import KernelLaunch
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

    A size that the host picks by the device, from a table in which some other size fits, is not reported.
"""


@rule(ID, "error", "A launch with a block that the kernel's bound does not allow.", _EXPLANATION, _TRAITS)
def check(facts: KernelFacts) -> Verdicts:
    declared, kernel = facts.declared, facts.places.definition
    refused = [each for each in declared.launches if _is_refused(declared, each)]
    for host in refused:
        has_alternative = len(refused) < len(declared.launches)
        is_doubtful = not host.is_certain or host.wave not in (None, facts.launch.wave)
        if is_doubtful and has_alternative:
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
            assumptions=["this launch happens on this target"] if is_doubtful else [],
        )


def _is_refused(declared: Declared, host: KernelLaunch) -> bool:
    return not declared.allows(host.shape) if host.shape else host.fewest_threads > declared.limit


def _limit(declared: Declared) -> str:
    if declared.required:
        return f"it requires {shape_text(declared.required)}"
    return f"it can run with {'exactly' if declared.is_exact else 'at most'} {declared.limit}"
