"""Objects and bundles from real compilers, for the tests of how irscan gets at IR."""

import os
import subprocess
import time
from pathlib import Path

from toolbox import CASES, require

EMBED = ("-Xclang", "-fembed-bitcode=all")
ARCHS = ("gfx90a:xnack+", "gfx1100")
HIPCC_ENVIRONMENT = {"HIP_PLATFORM": "amd"}

# What the host side of a kernel needs from the HIP headers.
LAUNCH_API = """
#include "gpu.h"
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, size_t, void*);
"""


def faulty_source(kernel="exchange", restrict="__restrict__"):
    """A kernel that passes values between threads through a restrict pointer into LDS."""
    return f"""{LAUNCH_API}
__device__ inline float mirror_{kernel}(float* {restrict} slots, float value) {{
    slots[threadIdx.x] = value;
    __syncthreads();
    return slots[63 - threadIdx.x];
}}
extern "C" __global__ void BLOCK(64) {kernel}(float* data) {{
    __shared__ float slots[64];
    data[threadIdx.x] = mirror_{kernel}(slots, data[threadIdx.x]);
}}
"""


def hip_command(source, *flags, clang="clang-22", archs=ARCHS):
    """A whole HIP compile, host side included, that needs no ROCm."""
    basics = ["-x", "hip", "-nogpulib", "-nogpuinc", f"-I{CASES}", "-O2"]
    if clang == "clang-23":  # conda-forge's comes without the tools that package device code.
        basics.append(f"-B{Path(require('clang-22')).resolve().parent}")
    return [require(clang), *basics, *(f"--offload-arch={arch}" for arch in archs), str(source), *map(str, flags)]


def build(out, *flags, kernel="exchange", **options):
    """Compile `faulty_source` to `out`."""
    source = out.with_name(f"{kernel}.hip")
    source.write_text(faulty_source(kernel))
    run(*hip_command(source, *flags, "-o", out, **options), cwd=out.parent)
    return out


def run(*command, cwd=None):
    environment = {**os.environ, **HIPCC_ENVIRONMENT}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def script(path, body):
    """An executable shell script."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


# LLVM verifies a module with debug info while parsing it, and aborts if it is broken.
ABORTS_LLVM = b"""target triple = "amdgcn-amd-amdhsa"
define i32 @f() {
  %a = add i32 %b, 1
  %b = add i32 1, 1
  ret i32 %a
}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
"""


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
