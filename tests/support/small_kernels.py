"""Kernels written directly in IR, for tests of one analysis."""

from irscan.core.options import ScanOptions
from irscan.llvm.reader import read_ir
from irscan.scan.module import scan_module
from irscan.scan.unit import Unit

THREADS = 128
_AMDGPU = "amdgcn-amd-amdhsa", "amdgpu_kernel", "llvm.amdgcn.workitem.id.x", "e-p3:32:32-p5:32:32-i64:64-A5-G1"
_NVPTX = "nvptx64-nvidia-cuda", "ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x", "e-p3:32:32-i64:64"
_OPTIONS = {"block_sizes": (("*", (THREADS, 1, 1)),)}


def kernel_text(body, arch):
    """The body may use `@lds`, `%out`, `%n`, the thread's number `%t`, and its own and its opposite's slot."""
    triple, convention, thread_id, layout = _NVPTX if arch.startswith("sm_") else _AMDGPU
    source = f"""
    target datalayout = "{layout}"
    target triple = "{triple}"
    @lds = addrspace(3) global [4096 x i32] undef, align 1024
    define {convention} void @kernel(ptr addrspace(1) %out, i32 %n) "target-cpu"="{arch}" {{
    entry:
      %t = call i32 @{thread_id}()
      %mirror = sub i32 {THREADS - 1}, %t
      %own = getelementptr i32, ptr addrspace(3) @lds, i32 %t
      %opposite = getelementptr i32, ptr addrspace(3) @lds, i32 %mirror
      {body}
    }}"""
    return read_ir(source.encode(), None)


def facts_of(body, arch="gfx942"):
    unit = Unit(kernel_text(body, arch), ScanOptions(**_OPTIONS))
    return next(unit.facts(unit.module.kernels))[1]


def verdicts(body, rule, arch="gfx942", **options):
    """The severities of a rule's findings, and the reasons for what it leaves undecided."""
    chosen = ScanOptions(select=frozenset([rule]), **_OPTIONS, **options)
    report = scan_module(kernel_text(body, arch), "kernel.ll", chosen)
    return [each.severity for each in report.findings], [each.reason for each in report.inputs[0].undecided]


def assembly(text, constraints="", operands="", result="void"):
    escaped = text.replace("\n", r"\0A").replace("\t", r"\09")
    return f'call {result} asm sideeffect "{escaped}", "{constraints}"({operands})\n'
