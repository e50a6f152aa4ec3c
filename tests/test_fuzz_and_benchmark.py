"""A quick subset of scripts/fuzz, and a run of the benchmark that checks it works, not how fast irscan is."""

import sys

import pytest
from artifacts import run
from toolbox import ROOT, require


@pytest.mark.parametrize("kinds", ["bundle", "bitcode text patterns config baseline report"])
def test_mutated_files_are_handled(kinds):
    if kinds == "bundle":
        require("clang-22")
    count = 30 if kinds == "bundle" else 48
    told = run(sys.executable, ROOT / "scripts" / "fuzz", "--count", count, "--kinds", *kinds.split())
    assert f"{count} mutations, 0 failed" in told
    assert "refused" in told
    assert "accepted" in told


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
