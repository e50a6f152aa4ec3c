"""Wraps a few instructions in a kernel, and scans assembly in this process."""

from toolbox import require

from irscan.core.options import ScanOptions
from irscan.scan.machine_code import scan_machine_code

KERNEL = """\
{body}
.Lend:
.size sample, .Lend - sample
.rodata
.p2align 6
.amdhsa_kernel sample
    .amdhsa_group_segment_fixed_size 4096
    .amdhsa_next_free_vgpr 16
    .amdhsa_next_free_sgpr 32
    {accumulators}
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {{.name: sample, .symbol: sample.kd, .kernarg_segment_size: 16, .kernarg_segment_align: 8, .sgpr_count: 32,
     .group_segment_fixed_size: 4096, .private_segment_fixed_size: 0, .wavefront_size: {wave}, .vgpr_count: 16,
     .max_flat_workgroup_size: {threads}}}
...
.end_amdgpu_metadata
"""


def write_kernel(path, body, arch="gfx942", threads=128):
    """`;` separates instructions."""
    start = f'.amdgcn_target "amdgcn-amd-amdhsa--{arch}"\n.text\n.p2align 8\n.type sample,@function\nsample:\n'
    accumulators = ".amdhsa_accum_offset 16" if arch.startswith(("gfx90a", "gfx942", "gfx950")) else ""
    wave = 32 if arch.startswith("gfx1") else 64
    path.write_text(
        start + KERNEL.format(body=body.replace(";", "\n"), accumulators=accumulators, wave=wave, threads=threads)
    )
    return path


def scan_code(code, **options):
    require("clang-22")
    require("llvm-objdump-22")
    return scan_machine_code(code, "input", ScanOptions(**options), None)


def scan_body(tmp_path, body, arch="gfx942", threads=128, **options):
    return scan_code(write_kernel(tmp_path / "kernel.s", body, arch, threads), **options)


def outcome(report):
    """Such as `error wait-missing`, or else the verdict on the only kernel."""
    found = sorted({f"{finding.severity} {finding.rule}" for finding in report.findings})
    return ", ".join(found) or report.inputs[0].kernel_results[0].verdict
