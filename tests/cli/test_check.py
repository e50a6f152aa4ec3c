"""`irscan check` as users run it: inputs, exit codes, limits, the cache, shards and interruption."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys

import pytest
from artifacts import ABORTS_LLVM, EMBED, build, faulty_source, hip_command, is_running, script, wait_until
from commands import ONE_ARCH, statuses, write_database, write_files
from toolbox import SAMPLES, compile_hip, run_cli

FAULTY, CLEAN = SAMPLES / "ir" / "reduce_hipcc.bc", SAMPLES / "ir" / "reduce_fixed.bc"
HOST_IR = 'target triple = "x86_64-unknown-linux-gnu"\ndefine void @f() {\n  ret void\n}\n'
RULE = ("--select", "noalias-lds")


@pytest.fixture
def check(irscan):
    """The exit code and the JSON report."""

    def run(*arguments):
        code, out, err = irscan("check", "--format", "json", *RULE, *arguments)
        assert out, err
        return code, json.loads(out)

    return run


def cached_results(folder):
    return sorted(path for path in (folder / ".cache").rglob("*.entry") if b'"report"' in path.read_bytes())


def test_exit_codes_and_the_path_as_given(check, tmp_path):
    shutil.copy(FAULTY, tmp_path / "déjà vu.BC")
    code, report = check("./déjà vu.BC", CLEAN)
    assert code == 1
    assert [(f["rule"], f["input"]) for f in report["findings"]] == [("noalias-lds", "./déjà vu.BC")]
    assert statuses(report) == [("./déjà vu.BC", "ok"), (str(CLEAN), "ok")]
    assert check(CLEAN)[0] == 0
    assert check(FAULTY, "--fail-on", "never")[0] == 0


def test_fail_on_from_the_configuration_and_the_flag(check, tmp_path):
    (tmp_path / "irscan.toml").write_text('fail-on = "warning"\n[severities]\nnoalias-lds = "warning"\n')
    assert check(FAULTY)[0] == 1
    assert check(FAULTY, "--fail-on", "error")[0] == 0
    assert check(FAULTY, "--no-config")[1]["findings"][0]["severity"] == "error"


def test_broken_inputs_hide_no_finding(irscan, tmp_path):
    (tmp_path / "abort.ll").write_bytes(ABORTS_LLVM)
    (tmp_path / "cut.bc").write_bytes(FAULTY.read_bytes()[:3000])
    (tmp_path / "empty.bc").touch()
    (tmp_path / "big.bc").write_bytes(bytes(2 << 20))
    (tmp_path / "k.hip").write_text(faulty_source())
    causes = {
        "abort.ll": "crashed",
        "cut.bc": "truncated",
        "empty.bc": "empty",
        "big.bc": "--max-input-size",
        "k.hip": "source code",
        "gone.bc": "No such file",
    }
    code, out, err = irscan(
        "check", *causes, "--format=json", FAULTY, *RULE, "-j1", "--no-progress", "--max-input-size", "1M"
    )
    report = json.loads(out)
    assert (code, len(report["findings"])) == (2, 1)
    assert statuses(report) == [*((name, "error") for name in causes), (str(FAULTY), "ok")]
    for (name, cause), line in zip(causes.items(), err.splitlines(), strict=True):
        assert line.startswith(f"irscan: error: {name}: ")
        assert cause in line


def test_host_code_fails_only_when_there_is_nothing_else(check, irscan, tmp_path):
    (tmp_path / "host.ll").write_text(HOST_IR)
    code, report = check("host.ll")
    assert code == 2
    assert "no device code" in report["inputs"][0]["error"]
    code, report = check("host.ll", CLEAN)
    assert code == 0
    assert any("host.ll" in notice for notice in report["notices"])
    code, _, err = irscan("check", tmp_path)
    assert code == 2
    assert "no device code" in err


def test_an_empty_device_module_is_no_device_code(check, tmp_path):
    compile_hip("int on_the_host() { return 1; }", tmp_path / "empty.bc")
    for _ in ("cold", "cached"):
        code, report = check("empty.bc")
        assert (code, report["inputs"][0]["error"]) == (2, "no device code, only host code")
    assert check("empty.bc", CLEAN)[0] == 0


@pytest.mark.parametrize(("clang", "flags"), [("clang-22", ()), ("clang-23", ("-fgpu-rdc",))])
def test_an_object_with_two_architectures_is_one_input_with_one_finding(check, tmp_path, clang, flags):
    build(tmp_path / "unit.o", "-c", "-gline-tables-only", *EMBED, *flags, clang=clang)
    code, report = check("unit.o")
    (result,) = report["inputs"]
    assert (code, len(report["findings"]), result["kernels"], result["optimized"]) == (1, 1, 2, False)
    assert check("unit.o", "--arch", "gfx11*")[1]["inputs"][0]["targets"] == ["gfx1100"]
    code, report = check("unit.o", "--arch", "gfx950")
    assert code == 2
    assert "only for gfx1100, gfx90a" in report["inputs"][0]["error"]


def test_arch_applies_to_plain_modules_whether_cached_or_not(check):
    assert [check(FAULTY, "--arch", arch)[0] for arch in ("gfx1100", "gfx90a", "gfx1100")] == [2, 1, 2]


def test_standard_input():
    done = run_cli("check", "-", "--format", "json", *RULE, input=FAULTY.read_bytes(), text=False)
    assert (done.returncode, json.loads(done.stdout)["findings"][0]["input"]) == (1, "-")
    done = run_cli("check", "-", "--max-input-size", "1K", input=FAULTY.read_bytes(), text=False)
    assert done.returncode == 2
    assert b"--max-input-size" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--select", "noalias-lsd"], "did you mean 'noalias-lds'"),
        ([*RULE, "--ignore", "noalias-lds"], "nothing would be checked"),
        (["--block-size", "16x"], "16x16"),
        (["--block-size", "k*=64x64"], "1024 threads"),
        (["--effort", "most"], "'full'"),
        (["--shard", "0/2"], "I/N"),
        (["--timeout", "nan"], "seconds"),
        (["--toolchain", "no-such-clang"], "no-such-clang"),
        (["--baseline", "gone.json"], "gone.json"),
        (["--patterns", "gone.irp"], "gone.irp"),
        (["-o", "unit.bc"], "would be overwritten"),
        (["-o", "unit.bc/report"], "cannot write"),
    ],
)
def test_mistakes_in_flags(irscan, tmp_path, arguments, message):
    shutil.copy(CLEAN, tmp_path / "unit.bc")
    code, _, err = irscan("check", "unit.bc", *arguments)
    assert code == 2
    assert message in err


def test_flags_and_configuration_become_the_options_of_the_scan(irscan, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr("irscan.driver.pipeline.scan_fingerprint", lambda options: seen.append(options) or "")
    (tmp_path / "irscan.toml").write_text('ignore = ["noalias-lds"]\n[block-sizes]\n"*" = 32\n"scan*" = 64\n')
    irscan("check", CLEAN, *RULE, "--block-size", "256", "--block-size", "a<b=c>*=16X4x2", "--effort", "full")
    (options,) = seen
    assert (options.select, options.ignore, options.effort) == ({"noalias-lds"}, set(), None)
    expected = [("a<b=c>*", (16, 4, 2)), ("scan*", (64, 1, 1)), ("*", (256, 1, 1)), ("*", (32, 1, 1))]
    assert list(options.block_sizes) == expected


def test_output_file(irscan, tmp_path):
    assert irscan("check", FAULTY, *RULE, "--format", "sarif", "-o", "out/report.sarif") == (1, "", "")
    assert len(json.loads((tmp_path / "out/report.sarif").read_text())["runs"][0]["results"]) == 1


def test_the_cache_is_keyed_on_content_options_and_patterns(check, tmp_path):
    def entries():
        return cached_results(tmp_path)

    shutil.copy(FAULTY, "a.bc")
    shutil.copy(FAULTY, "b.bc")
    cold = check("a.bc")
    assert check("a.bc") == cold
    assert check("b.bc")[1]["findings"][0]["inputs"] == ["b.bc"]
    assert len(entries()) == 1
    entries()[0].write_bytes(entries()[0].read_bytes().replace(b'"error"', b'"note"'))
    assert check("a.bc") == cold
    (tmp_path / "own.irp").write_text("irscan-patterns 1\n")
    check("a.bc", "--patterns", "own.irp")
    (tmp_path / "own.irp").write_text("irscan-patterns 1\n\n")
    check("a.bc", "--patterns", "own.irp")
    check("a.bc", "--block-size", "256")
    check("a.bc", "--effort", "5", "--no-cache")
    assert len(entries()) == 4
    shutil.copy(CLEAN, "a.bc")
    assert check("a.bc")[0] == 0
    assert check("b.bc", "--cache-dir", "a.bc")[0] == 1


def test_only_workers_load_llvm_and_the_analyses(tmp_path):
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    cold, cached = (run_cli("check", FAULTY, "--cache-dir", tmp_path, env=environment) for _ in range(2))
    assert cold.stdout == cached.stdout
    assert "irscan.driver.pipeline" in cached.stderr
    assert not [name for name in ("llvmlite", "numpy", "irscan.scan.module") if name in cold.stderr + cached.stderr]


def test_old_cache_entries_are_removed(check, tmp_path):
    check(FAULTY)
    for path in (tmp_path / ".cache").rglob("*"):
        os.utime(path, (0, 0))
    (old,) = cached_results(tmp_path)
    check(CLEAN)
    (new,) = cached_results(tmp_path)
    assert new != old


@pytest.fixture(scope="module")
def units(tmp_path_factory):
    """Five units, of which four include one faulty header."""
    folder = tmp_path_factory.mktemp("units")
    (folder / "common.h").write_text(faulty_source())
    for number in range(5):
        source = '#include "common.h"\n' if number else faulty_source("own")
        compile_hip(source, folder / f"unit{number}.bc")
    return folder


def test_a_headers_defect_is_one_finding_whatever_the_jobs(check, units):
    one, many = (check(units, f"-j{jobs}", "--no-cache") for jobs in (1, 4))
    assert one == many
    assert [len(finding["inputs"]) for finding in one[1]["findings"]] == [4, 1]


def test_idle_workers_share_a_large_module_and_give_the_same_report(check, tmp_path, monkeypatch):
    first = faulty_source("one")
    compile_hip(first + faulty_source("two")[first.index("__device__") :], tmp_path / "k.bc")
    alone = check("k.bc", "-j1", "--no-cache")
    monkeypatch.setattr("irscan.scan.shares.share_count", lambda size, idle: idle)
    monkeypatch.setattr("irscan.scan.module.scan_module", None)
    assert check("k.bc", "-j2", "--no-cache") == alone
    assert len(alone[1]["findings"]) == 2


def test_merged_shards_equal_the_whole_run(check, irscan, units):
    for index in range(1, 7):
        code, *_ = irscan("check", units, *RULE, "--shard", f"{index}/6", "--format=json", "-o", f"parts/{index}.json")
        assert code == (index < 6)
    code, out, _ = irscan("merge", "parts", "parts/1.json", "--format", "json")
    assert (code, json.loads(out)) == check(units)


def test_a_missing_or_damaged_shard_fails_the_merge(irscan, units, tmp_path):
    irscan("check", units, *RULE, "--shard", "1/3", "--format=json", "-o", "parts/1.json")
    (tmp_path / "parts/2.json").write_text('{"schema": 1, "findi')
    code, out, _ = irscan("merge", "parts")
    assert code == 2
    assert all(text in out for text in ("shard 2/3, 3/3", "2.json", "not valid JSON", "[noalias-lds]"))


def test_only_the_merge_knows_which_baseline_entries_are_stale(irscan, check, units, tmp_path):
    compile_hip(faulty_source("mended"), tmp_path / "mended.bc")
    assert check(units, "mended.bc", "--write-baseline", "baseline.json")[0] == 0
    compile_hip(faulty_source("mended", restrict=""), tmp_path / "mended.bc")
    for index in (1, 2):
        code, report = check(units, "mended.bc", "--baseline", "baseline.json", "--shard", f"{index}/2")
        assert (code, report["findings"]) == (0, [])
        assert "stale" not in str(report["notices"])
        (tmp_path / f"{index}.json").write_text(json.dumps(report))
    code, out, _ = irscan("merge", ".", "--baseline", "baseline.json")
    assert code == 0
    assert "1 stale entry" in out


def test_no_baseline_is_written_from_a_run_with_errors(check, tmp_path):
    assert check(FAULTY, "gone.bc", "--write-baseline", "baseline.json")[0] == 2
    assert not (tmp_path / "baseline.json").exists()


def test_a_progress_bar_shows_on_a_terminal(units):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "irscan", "check", units, *RULE]
    environment = {**os.environ, "TERM": "xterm"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, env=environment, text=True, timeout=120)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        assert b"1/5" in terminal.read(1 << 16)
    assert "Checking" not in done.stdout


def test_elsewhere_a_line_tells_of_each_finished_unit(irscan, units):
    _, _, err = irscan("check", units, *RULE, "-j1")
    lines = [re.fullmatch(r"irscan: \[(\d)/5\] .*/unit(\d)\.bc \(\d+\.\d s\)", line) for line in err.splitlines()]
    assert [line[1] for line in lines] == list("12345")
    assert sorted(line[2] for line in lines) == list("01234")


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams_do_not_change_the_exit_code(closed):
    command = f'"$0" -m irscan check "$@" {closed}'
    done = subprocess.run(["sh", "-c", command, sys.executable, CLEAN, *RULE], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def slow_build(folder):
    compiler = script(folder / "hipcc", f"echo $$ $PPID > {folder}/p; mv {folder}/p {folder}/pids; exec sleep 60")
    write_files(folder, {"done.hip": faulty_source(), "k.hip": ""})
    write_database(
        folder, {"done.hip": hip_command("done.hip", "-c", **ONE_ARCH), "k.hip": [str(compiler), "-c", "k.hip"]}
    )


def test_a_time_out_marks_the_unit(check, tmp_path):
    slow_build(tmp_path)
    code, report = check("-p", tmp_path, "k.hip", "--timeout", "0.5")
    assert code == 2
    assert "--timeout" in report["inputs"][0]["error"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_reports_what_finished_and_leaves_nothing_behind(tmp_path, number):
    slow_build(tmp_path)
    (scratch := tmp_path / "tmp").mkdir()
    outputs = ["--format=json", "-o", tmp_path / "report.json", "--write-baseline", tmp_path / "baseline.json"]
    with subprocess.Popen(
        [sys.executable, "-m", "irscan", "check", "-p", tmp_path, *RULE, "-j1", *outputs],
        env={**os.environ, "TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        # A shell starts background jobs, such as a test run, with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until((tmp_path / "pids").exists)
        process.send_signal(number)
        assert process.wait(30) == 128 + number
        assert b"stopped the run before 1 of 2 inputs had finished" in process.stderr.read()
    wait_until(lambda: not any(map(is_running, (tmp_path / "pids").read_text().split())))
    assert list(scratch.iterdir()) == []
    assert not (tmp_path / "baseline.json").exists()
    report = json.loads((tmp_path / "report.json").read_text())
    assert (len(report["findings"]), statuses(report)[1]) == (1, ("partial report", "error"))
