"""Compiles a kernel and scans it in this process."""

import subprocess

from toolbox import CASES, compile_hip, require

from irscan.core.options import ScanOptions
from irscan.llvm.reader import read_ir
from irscan.scan.module import scan_module

PRELUDE = '#include "gpu.h"\n#line 1\n'


def scan_file(path, **options):
    return scan_module(read_ir(path.read_bytes(), None), str(path), ScanOptions(**options))


def scan_source(tmp_path, source, *, select=None, block_sizes=(), patterns=(), effort=100, **compiling):
    """Line numbers count from the first line of `source` that is not empty."""
    bitcode = compile_hip(PRELUDE + source.lstrip("\n"), tmp_path / "kernel.bc", **compiling)
    chosen = select and frozenset(select.split(","))
    return scan_file(bitcode, select=chosen, block_sizes=block_sizes, patterns=patterns, effort=effort)


def alarms(report):
    return [finding for finding in report.findings if finding.severity != "note"]


def only(findings):
    assert len(findings) == 1, [finding.message for finding in findings]
    return findings[0]


def scan_case(tmp_path, name, **compiling):
    return scan_file(compile_hip(CASES / f"{name}.bad.hip", tmp_path / "case.bc", **compiling))


def scan_other_language(tmp_path, name, text, *flags, **options):
    (tmp_path / name).write_text(text)
    command = [require("clang-22"), *flags, "-w", "-O3", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"]
    subprocess.run([*command, name, "-o", "unit.bc"], cwd=tmp_path, check=True)
    return {finding.rule for finding in alarms(scan_file(tmp_path / "unit.bc", **options))}
