"""The public Python API."""

import json
import re
import subprocess
import sys

import pytest
from toolbox import ROOT, SAMPLES, run_cli

import irscan

FAULTY, CLEAN = SAMPLES / "ir" / "reduce.bc", SAMPLES / "ir" / "reduce_fixed.bc"


def test_check_gives_what_the_command_does():
    report = irscan.check(FAULTY, str(CLEAN), select="noalias-lds", block_sizes={"*": 256, "normalise*": (16, 16)})
    assert [(finding.rule, finding.input) for finding in report.findings] == [("noalias-lds", str(FAULTY))]
    sizes = ("--block-size", "256", "--block-size", "normalise*=16x16")
    done = run_cli("check", FAULTY, CLEAN, "--select", "noalias-lds", *sizes, "--format", "json")
    assert json.loads(irscan.format_report(report, "json")) == json.loads(done.stdout)


def test_a_bad_input_is_a_result_and_a_bad_argument_is_an_exception(tmp_path):
    (result,) = irscan.check(FAULTY, limits=irscan.Limits(input_bytes=100)).inputs
    assert result.status == "error"
    for arguments in (
        {"select": ["no-such-rule"]},
        {"jobs": 0},
        {"block_sizes": {"*": ()}},
        {"config": tmp_path / "x"},
    ):
        with pytest.raises(irscan.IrscanError):
            irscan.check(FAULTY, **arguments)
    with pytest.raises(irscan.IrscanError, match="no device code"):
        irscan.check(tmp_path)


def test_configuration_and_cache_are_used_only_when_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IRSCAN_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "irscan.toml").write_text('[severities]\nnoalias-lds = "note"\n')
    assert irscan.check(FAULTY, select=["noalias-lds"]).findings[0].severity == "error"
    assert not (tmp_path / "cache").exists()
    report = irscan.check(FAULTY, select=["noalias-lds"], config="irscan.toml", cache_dir="cache")
    assert report.findings[0].severity == "note"
    assert (tmp_path / "cache").exists()


def test_the_page_names_the_whole_api_and_its_example_runs(monkeypatch, capsys):
    page = (ROOT / "docs" / "python-api.md").read_text()
    assert [name for name in irscan.__all__ if f"`{name}" not in page] == []
    monkeypatch.chdir(ROOT)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert "reduce.hip" in capsys.readouterr().out


def test_another_system_is_refused_before_anything_of_linux_is_needed():
    program = (
        "import signal, sys; del signal.SIGHUP; sys.modules['resource'] = None\n"
        "from irscan.cli.main import main; sys.platform = 'win32'; sys.exit(main(['check', 'k.bc']))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "irscan: error: irscan runs on Linux only; this is win32\n")


def test_the_api_refuses_another_system_too(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(irscan.IrscanError, match="Linux only; this is darwin"):
        irscan.check(CLEAN)
