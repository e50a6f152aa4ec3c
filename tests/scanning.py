"""Compiles a kernel and scans it in this process."""

from toolbox import compile_hip

from irscan.llvm.reader import read_ir
from irscan.options import ScanOptions
from irscan.scan import scan_module

PRELUDE = '#include "gpu.h"\n#line 1\n'


def scan_file(path, **options):
    report = scan_module(read_ir(path.read_bytes(), None), str(path), ScanOptions(**options))
    failures = [each.reason for each in report.inputs[0].undecided if "irscan failed" in each.reason]
    assert not failures
    return report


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
