"""The labelled miscompiles, and the commands that compile them."""

import json
import re

from toolbox import CASES, MISCOMPILES, require, run_cli

KERNELS = sorted(path.stem for path in MISCOMPILES.glob("*.hip"))
VERSIONS = (19, 22, 23)
FLAGS = ["-x", "hip", "--offload-arch=gfx942", "-nogpulib", "-nogpuinc", f"-I{CASES}", "-O3", "-c"]


def source_of(kernel):
    return MISCOMPILES / f"{kernel}.hip"


def expected_rules(kernel, version):
    labels = dict(re.findall(r"^// ([\w-]+): (.*)$", source_of(kernel).read_text(), re.MULTILINE))
    return {labels["expect"]} if str(version) in labels["miscompiled-by"].split(", ") else set()


def arguments(kernel, *extra):
    """What follows the compiler's name. `kernel` is one of `KERNELS`, or a path."""
    return [*FLAGS, *extra, str(source_of(kernel) if isinstance(kernel, str) else kernel)]


def command(version, kernel, *extra):
    return [require(f"clang-{version}"), *arguments(kernel, *extra)]


def run_json(*words, **options):
    """The exit code and the report. `--format json` goes before any `--`."""
    end = words.index("--") if "--" in words else len(words)
    done = run_cli(*words[:end], "--format", "json", *words[end:], **options)
    assert done.stdout.startswith("{"), done.stderr
    return done.returncode, json.loads(done.stdout)


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path
