"""A quick subset of scripts/fuzz, and a run of the benchmark that checks it works, not how fast irscan is."""

import sys

import pytest
from artifacts import run
from toolbox import ROOT, SAMPLES, require

import irscan


@pytest.mark.parametrize("kinds", ["bundle kernel", "bitcode text patterns config baseline report"])
def test_mutated_files_are_handled(kinds):
    if "bundle" in kinds:
        require("clang-22")
    count = 48
    told = run(sys.executable, ROOT / "scripts" / "fuzz", "--count", count, "--kinds", *kinds.split())
    assert f"{count} mutations, 0 failed" in told
    assert "refused" in told
    assert "accepted" in told


@pytest.mark.parametrize("bound", ["many", "128,", "-1"])
def test_a_malformed_launch_bound_counts_as_none(tmp_path, bound):
    text = (SAMPLES / "ir" / "pivot.ll").read_text().replace('"nvvm.maxntid"="128"', f'"nvvm.maxntid"="{bound}"')
    (tmp_path / "k.ll").write_text(text)
    report = irscan.check(tmp_path / "k.ll")
    assert (report.inputs[0].status, [finding.rule for finding in report.findings]) == ("ok", ["noalias-lds"])


def test_the_benchmark_runs():
    require("clang-22")
    told = run(
        sys.executable, ROOT / "scripts" / "benchmark", "--only", "startup", "scale", "--units", 2, "--repeat", 1
    )
    assert [line.partition(":")[0] for line in told.splitlines()] == [
        "small file, no cache",
        "small file, cached",
        "2 units, IR files",
        "2 units, -p",
    ]
