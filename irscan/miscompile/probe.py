"""Tries compilers on the litmus kernels, to learn which forms of barrier each of them sees through."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, Report
from irscan.core.wording import printable
from irscan.inputs.command import CompileCommand
from irscan.miscompile.session import Session
from irscan.miscompile.verify import verify

LITMUS = Path(__file__).with_name("litmus.hip")
_FORMS = {
    "fenced": "__syncthreads (fenced)",
    "split": "fenced signal and wait",
    "bare": "s_waitcnt and s_barrier",
    "assembly": "inline assembly",
    "call": "call that is not inlined",
    "global": "__syncthreads, global memory",
    "loop": "__syncthreads opening a loop",
}
_ACCESSES = dict.fromkeys(_FORMS, ("load", "store")) | {"loop": ("wait",)}
_FAULTS = {"load": "optimizes loads through", "store": "optimizes stores through", "wait": "loses the wait before"}
_LEGEND = (
    "loads: reuses a load across the barrier; stores: drops a store before it. Both need a __restrict__ pointer.",
    "waits: loses the wait for an LDS store before the barrier, in correct code. holds: does none of these.",
)


@dataclass
class Probed:
    compiler: str
    report: Report
    cells: dict[str, str] = field(default_factory=dict)
    """What the compiler does to each form of barrier; empty if it could not be probed."""


def probe(session: Session, compiler: str, arch: str, flags: Sequence[str]) -> Probed:
    language = "cuda" if arch.startswith("sm_") else "hip"
    words = [compiler, "-x", language, f"--offload-arch={arch}", "-nogpulib", "-nogpuinc", "-std=c++17", "-O3", *flags]
    try:
        command = CompileCommand.parse([*words, "-c", str(LITMUS)], Path.cwd())
        if command.is_hipcc:
            # Left to itself, hipcc hands over to nvcc on a machine that has one.
            command = replace(command, environment=("HIP_PLATFORM=amd",))
        report = verify(session, command, notes=False)
    except IrscanError as error:
        session.show_failure(error)
        return Probed(compiler, Report(inputs=[InputResult(compiler, "error", error=str(error))]))
    result = replace(report.inputs[0], path=compiler)
    broken = {kernel: finding for finding in report.findings for kernel in finding.kernels}
    unsure = {kernel for question in result.undecided for kernel in question.kernels}
    probed = Probed(compiler, Report(inputs=[result]))
    if result.status == "error":
        return probed
    for form in _forms(arch):
        kernels = {access: f"{form}_{access}" for access in _ACCESSES[form]}
        lost = [access for access, kernel in kernels.items() if kernel in broken]
        fallback = "holds" if unsure.isdisjoint(kernels.values()) else "undecided"
        probed.cells[form] = ", ".join(f"{access}s" for access in lost) or fallback
        for access in lost:
            finding = broken[kernels[access]]
            probed.report.findings.append(
                replace(
                    finding,
                    severity="note",
                    message=f"{compiler} {_FAULTS[access]} this barrier: {_FORMS[form]}",
                    subject=f"{compiler} {form}",
                    related=(),
                    remedy="",
                    kernels=(kernels[access],),
                    details={"compiler": compiler, "barrier": form, "access": access},
                    input=compiler,
                    inputs=(compiler,),
                )
            )
    return probed


def _forms(arch: str) -> list[str]:
    absent = {"bare", "loop"} if arch.startswith("sm_") else set()
    return [form for form in _FORMS if form not in absent and (form != "split" or arch.startswith("gfx12"))]


def table(results: Sequence[Probed], arch: str) -> Iterator[str]:
    rows = [[f"Barrier on {arch}", *(each.compiler for each in results)]]
    rows += [[_FORMS[form], *(each.cells.get(form, "failed") for each in results)] for form in _forms(arch)]
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
    yield ""
    yield from (printable(f"{each.compiler}: {each.report.inputs[0].producer}") for each in results if each.cells)
    yield from _LEGEND
