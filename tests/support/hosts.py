"""Compiles the host side of a source, and scans the device side with the launches that it holds."""

import subprocess

from toolbox import CASES, STAGES, compile_hip, require

from irscan.core.options import ScanOptions
from irscan.launches import read_launches
from irscan.llvm.reader import read_ir
from irscan.scan.module import scan_module

PRELUDE = '#include "launch.h"\n#line 1\n'
HIP_FLAGS = ("-x", "hip", "-nogpulib", "-nogpuinc")


def host_launches(source, *, clang="clang-22", stage="frontend", flags=HIP_FLAGS, cache=None):
    command = [require(clang), *flags, "--cuda-host-only", "-w", "-std=c++17", "-gline-tables-only", f"-I{CASES}"]
    command += [*STAGES[stage], "-emit-llvm", "-c", source, "-o", "-"]
    done = subprocess.run(command, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()
    return read_launches(read_ir(done.stdout), cache)


def saved(tmp_path, text, name="unit.hip", prelude=PRELUDE):
    """Line numbers count from the first line of `text` that is not empty."""
    (tmp_path / name).write_text(prelude + text.lstrip("\n"))
    return tmp_path / name


def scan_launched(tmp_path, text, *, arch="gfx942", **options):
    source = saved(tmp_path, text)
    device = read_ir(compile_hip(source, tmp_path / "unit.bc", arch=arch).read_bytes())
    return scan_module(device, str(source), ScanOptions(**options), host_launches(source))
