from irscan.machine.kernel import KernelCode
from irscan.rules.base import Verdicts
from irscan.rules.describe import finding
from irscan.rules.machine.describe import place

ID = "kernel-stub"


def check(code: KernelCode) -> Verdicts:
    forms = {each.operation.form for each in code.special}
    writes = any(form.is_global and form.access != "read" for form in forms) or code.unknown_calls
    if writes or not code.kernel.has_output or not any(form.control == "exit" for form in forms):
        return
    location = place(code, code.graph.entry.run.instructions[0])
    yield finding(
        ID,
        "warning",
        location,
        f"kernel `{location.function}` has pointer arguments but writes nothing on {code.arch}",
        remedy="fail the build, or trap, where an instance cannot do its work",
        assumptions=["this instance is launched on this target"],
    )
