"""A quick subset of scripts/fuzz, and a run of the benchmark that checks it works, not how fast irscan is."""

import json
import runpy
import sys

import pytest
from artifacts import LAUNCH_API, faulty_source, hip_command, run
from scanning import scan_file
from toolbox import ROOT, SAMPLES, compile_hip, require

import irscan
from irscan.cli.main import main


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


@pytest.mark.parametrize("length", [2**32 - 1, 2**64 - 1])
def test_an_impossibly_long_array_costs_only_its_kernel(tmp_path, length):
    text = compile_hip(faulty_source("huge") + faulty_source().removeprefix(LAUNCH_API), tmp_path / "k.ll").read_text()
    (tmp_path / "k.ll").write_text(text.replace("global [64 x float]", f"global [{length} x float]", 1))
    report = irscan.check(tmp_path / "k.ll", limits=irscan.Limits(memory_bytes=1 << 30))
    assert [finding.function for finding in report.findings] == ["mirror_exchange"]
    assert ["far more than any GPU" in question.reason for question in report.inputs[0].undecided] == [True]


@pytest.fixture
def benchmark(monkeypatch, capsys, tmp_path):
    """Runs the script in this process, and irscan with it, since starting Python would be most of the cost."""
    require("clang-22")
    # The workers then start with all that a scan loads.
    scan_file(SAMPLES / "ir" / "reduce.bc")
    script = runpy.run_path(str(ROOT / "scripts" / "benchmark"))["main"].__globals__
    measure, prefix = script["measure"], script["IRSCAN"]

    def measure_here(command, cwd=None, allowed=(0,)):
        if command[: len(prefix) + 1] != [*prefix, "check"]:
            return measure(command, cwd, allowed)
        report = tmp_path / "report"
        assert main([*map(str, command[len(prefix) :]), "--no-progress", "-o", str(report)]) in allowed
        return script["Usage"](1.0, 1.0, 1.0, report.read_text())

    def labels(*arguments):
        assert script["main"](list(map(str, arguments))) == 0
        return [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()]

    monkeypatch.setitem(script, "measure", measure_here)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return labels


def test_the_benchmark_runs(benchmark):
    assert benchmark("--units", 2, "--repeat", 1, "--size", 1, "--only", "startup", "scale", "growth") == [
        "small file, no cache",
        "small file, result not cached",
        "small file, result cached",
        "2 units, IR files",
        "2 units, -p",
        "ten times the kernels",
        "ten times the instructions, barriers",
        "ten times the instructions, branches",
        "ten times the instructions, accesses between two barriers",
    ]


def test_the_benchmark_takes_a_compile_database(benchmark, tmp_path):
    (tmp_path / "k.hip").write_text(faulty_source())
    entries = [
        {"directory": str(tmp_path), "file": name, "arguments": hip_command(name, "-c", archs=["gfx90a"])}
        for name in ("k.hip", "gone.hip")
    ]
    (tmp_path / "compile_commands.json").write_text(json.dumps(entries))
    told = benchmark(
        "-p", tmp_path, "--only", "cost", "end-to-end", "peer", "--match", "k.*", "--second-arch", "gfx942"
    )
    expected = ["all rules, cold", "then on gfx942", "check -p", "the launcher adds", "clang's analyzer"]
    assert set(expected) <= set(told)
    assert "1 kernels, 0 of them unchecked, peak 1 MiB" in told
    assert "gone.hip" not in "".join(told)
