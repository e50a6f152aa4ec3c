import io
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from toolbox import ROOT, run_cli

from irscan.report.rule_pages import manual, write_explanation
from irscan.rules import catalog

pytestmark = pytest.mark.usefixtures("project")


def test_the_manual_is_current():
    page = (ROOT / "docs" / "rules.md").read_text(encoding="utf-8")
    assert page == manual(catalog().values()), "run scripts/generate-rule-docs"


def test_a_rules_headings_move_below_its_own_but_code_is_left_alone():
    rule = SimpleNamespace(id="r", severity="note", summary="a | b", explanation="# Why\n## More\n```\n# define A\n```")
    page = manual([rule])
    assert "| [`r`](#r) | note | a \\| b |" in page
    assert re.findall("^#.*", page, re.M) == ["# Rules", "## r", "### Why", "#### More", "# define A"]


def test_rules_lists_each_rule_as_configured():
    Path("irscan.toml").write_text('ignore = ["restrict-on-lds"]\nseverities = {noalias-lds = "warning"}')
    rows = {line.split()[0]: line.split()[1] for line in run_cli("rules").stdout.splitlines()}
    assert list(rows) == list(catalog())
    assert (rows["noalias-lds"], rows["restrict-on-lds"]) == ("warning", "off")
    listed = json.loads(run_cli("rules", "--format", "json").stdout)["rules"]
    assert [rule["id"] for rule in listed if not rule["enabled"]] == ["restrict-on-lds"]


@pytest.mark.parametrize("name", ["noalias-lds", "[NoAlias-LDS]"])
def test_explain(name):
    done = run_cli("explain", name)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "# noalias-lds")
    assert catalog()["noalias-lds"].explanation.strip().splitlines()[-1] in done.stdout


def test_explain_is_formatted_on_a_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    write_explanation(catalog()["noalias-lds"], terminal)
    assert "\x1b[" in terminal.getvalue()
    assert "`" not in terminal.getvalue()


def test_an_unknown_rule_gets_a_suggestion():
    done = run_cli("explain", "noalias_lds")
    assert (done.returncode, done.stderr) == (
        2,
        "irscan: error: unknown rule 'noalias_lds'; did you mean 'noalias-lds'?\n",
    )


@pytest.mark.parametrize("command", [["rules"], ["explain", "noalias-lds"]])
def test_a_faulty_pattern_file_is_named(command):
    Path("mine.irp").write_text("\n)(")
    done = run_cli(*command, "--patterns", "mine.irp")
    assert done.returncode == 2
    assert "mine.irp:2:1" in done.stderr
