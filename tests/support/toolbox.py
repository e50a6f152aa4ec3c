"""What tests share: the compilers, the labelled kernels and the command line."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests" / "cases"
MISCOMPILES = ROOT / "tests" / "miscompiles"
SAMPLES = ROOT / "samples"

DEVICE_FLAGS = ["-x", "hip", "--cuda-device-only", "-nogpulib", "-nogpuinc", "-w", "-emit-llvm"]
STAGES = {"frontend": ["-O3", "-Xclang", "-disable-llvm-passes"], "optimized": ["-O3"], "O0": ["-O0"]}


def in_ci():
    return os.environ.get("CI", "").lower() == "true"


def unavailable(reason):
    """Skip the test, except in CI, where everything is installed and a skip would hide a fault."""
    if in_ci():
        pytest.fail(f"{reason}, and no test may skip when CI=true", pytrace=False)
    pytest.skip(reason)


def require(program):
    """The path of a program that the test cannot do without."""
    return shutil.which(program) or unavailable(f"{program} is not installed (see scripts/install-compilers)")


def compile_hip(
    source, out, *, clang="clang-22", arch="gfx942", stage="frontend", debug="-gline-tables-only", extra=()
):
    """Compile a HIP file, or source text, to device IR: text if `out` ends in .ll, otherwise bitcode.

    Source text is saved beside `out`, with the suffix .hip. `gpu.h` is on the include path.
    """
    compiler = require(clang)
    out = Path(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(source, str):
        text, source = source, out.with_suffix(".hip")
        source.write_bytes(text.encode())
    command = [compiler, *DEVICE_FLAGS, *STAGES[stage], f"--offload-arch={arch}", f"-I{CASES}"]
    command += ["-S" if out.suffix == ".ll" else "-c", *([debug] if debug else []), *extra, source, "-o", out]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)
    assert done.returncode == 0, f"{clang} could not compile {source}:\n{done.stderr}"
    return out


def run_cli(*args, **options):
    """Run `python -m irscan` and capture its text. `options` (cwd, env, input...) go to `subprocess.run`."""
    options = {"capture_output": True, "text": True, "timeout": 300, **options}
    return subprocess.run([sys.executable, "-m", "irscan", *map(str, args)], **options)
