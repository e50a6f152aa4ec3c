"""Findings and reports made by hand, for the tests of what comes after a scan."""

import io
from dataclasses import replace

from irscan.core.findings import Finding, InputResult, Location, Related, Report, Undecided
from irscan.report.presentation import Presentation
from irscan.views.render import render

SOURCE = """\
__device__ float sum(float* __restrict__ part) {
    part[t] = v;
    __syncthreads();
    if (t < 64)
        return part[t + 1];
}
"""


def finding(line=5, column=16, file="sum.hip", **changes):
    base = Finding(
        rule="lds-race",
        severity="error",
        function="sum",
        message="threads 0 and 64 race",
        location=Location(file, line, column, "sum", "%7 = load float, ptr %6"),
        subject="part",
        kernels=("_Z1kv",),
        input="a.bc",
        inputs=("a.bc",),
    )
    return replace(base, **changes)


def full_report():
    """Every field of schema 1, as it was first released, is set somewhere in this."""
    rich = finding(
        severity="warning",
        related=(Related("the other access", Location("sum.hip", 2, 13, "sum", "store float %1, ptr %2")),),
        path=(Related("this branch is taken", Location("sum.hip", 4, 9, "sum", "br i1 %3")),),
        remedy="add a barrier",
        assumptions=("blocks have 256 threads",),
        kernels=("_Z1jv", "_Z1kv"),
        details={"threads": [0, 64], "block": {"x": 256}},
        inputs=("a.bc", "b.bc"),
    )
    bare = finding(file=None, line=0, column=0, rule="noalias-lds", message="part is restrict", input="b.bc", inputs=())
    open_questions = [
        Undecided("lds-race", "the address depends on loaded data", 2, ("_Z1kv",), Location("sum.hip", 2, 5, "sum")),
        Undecided("*", "it calls through a pointer", 1, ("_Z1mv",)),
    ]
    return Report(
        findings=[rich, bare, finding(2, 5, rule="bank-conflict", severity="note", message="32 lanes share a bank")],
        inputs=[
            InputResult("a.bc", "ok", 2, 0, "", "clang 22", ("gfx942",), False, 299, 299),
            InputResult("b.bc", "incomplete", 3, 1, "", "clang 15", ("gfx90a",), True, 1, 0, open_questions),
            InputResult("c.bc", "error", error="c.bc: truncated bitcode"),
        ],
        notices=["the baseline accepts 1 finding"],
    )


def rendered(report, format="text", **presentation):
    stream = io.StringIO()
    render(report, format, stream, Presentation(**presentation))
    return stream.getvalue()
