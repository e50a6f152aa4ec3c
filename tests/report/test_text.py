import io
import re
import subprocess
import sys

import pytest
from reports import SOURCE, finding, full_report, rendered

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, Location, Report
from irscan.views.render import FORMATS, render


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def source(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    (project / "sum.hip").write_text(SOURCE)
    return project / "sum.hip"


def test_whole_report():
    assert rendered(full_report(), show_all=True) == (
        """\
sum.hip:2:5: note: 32 lanes share a bank [bank-conflict]
      2 |     part[t] = v;
        |     ^
  function: sum
  seen in: 1 kernel in a.bc

sum.hip:5:16: warning: threads 0 and 64 race [lds-race]
      5 |         return part[t + 1];
        |                ^
  sum.hip:2:13: the other access
      2 |     part[t] = v;
        |             ^
  path: from the kernel's entry
    1. sum.hip:4:9: this branch is taken
      4 |     if (t < 64)
  function: sum
  assumes: blocks have 256 threads
  remedy: add a barrier
  seen in: 2 kernels in 2 inputs (a.bc, b.bc)

b.bc: error: part is restrict [noalias-lds]
     IR | %7 = load float, ptr %6
  function: sum
  seen in: 1 kernel in b.bc

not checked: it calls through a pointer (1 kernel)
undecided: lds-race: the address depends on loaded data (2 cases in 1 kernel), first at sum.hip:2:5
notice: the baseline accepts 1 finding
b.bc: error: 1 of 3 kernels not checked
c.bc: error: truncated bitcode
irscan: 1 error, 1 warning, 1 note; checked 4 of 5 kernels in 2 inputs; 1 input could not be checked
"""
    )


def test_findings_that_one_change_removes_share_their_details():
    report = Report([finding(subject=name, message=f"race on {name}", remedy="add a barrier") for name in "ab"])
    quiet, full = rendered(report), rendered(report, show_all=True)
    assert "sum.hip:5:16: error: race on b [lds-race]" in quiet
    assert (quiet.count("add a barrier"), full.count("add a barrier")) == (1, 2)


def test_a_terminal_gets_the_same_text_in_colour():
    report = full_report()
    report.findings.append(finding(message="[bold red]x[/] :smile: " + "long " * 50))
    terminal = Terminal()
    render(report, "text", terminal)
    assert "\x1b[1;31merror" in terminal.getvalue()
    assert re.sub(r"\x1b\[[0-9;]*m", "", terminal.getvalue()) == rendered(report)


def test_piped_output_does_not_import_rich():
    program = (
        "import sys, irscan.project, irscan.views.render as r, irscan.core.findings as f;"
        "r.render(f.Report([f.Finding('r', 'error', 'f', 'm', f.Location('sum.hip', 1, 1))]), 'text', sys.stdout);"
        "sys.exit('rich' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "__device__ float sum" in done.stdout


@pytest.mark.parametrize("format", FORMATS)
def test_control_characters_and_odd_names_are_escaped_for_any_encoding(format, source):
    source.write_bytes(b"\n" * 4 + b"\x1b[2J caf\xe9\x00\n")
    odd = "\x1b]0;x\x07 \u00e9 \udcff \u202e"
    report = Report(
        [finding(message=odd, function=odd), finding(file=odd)], [InputResult(odd, "error", error=odd)], [odd]
    )
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    render(report, format, stream)
    stream.flush()
    assert re.fullmatch(rb"[ -~\n]+", stream.buffer.getvalue())


@pytest.mark.parametrize("prefix, newline", [(b"", b"\r\n"), (b"", b"\r"), (b"\xef\xbb\xbf", b"\n")])
def test_line_ends_and_bom_do_not_change_excerpts(source, prefix, newline):
    clean = rendered(Report([finding(), finding(1, 18)]))
    source.write_bytes(prefix + SOURCE.encode().replace(b"\n", newline))
    column = 18 + len(prefix)
    assert rendered(Report([finding(), finding(1, column)])).replace(f":1:{column}:", ":1:18:") == clean


@pytest.mark.parametrize("before, cells", [("\t", 4), ("a\t", 4), ("/*é*/", 5), ("/*日本*/", 8), ("\f", 4)])
def test_the_caret_counts_screen_cells_where_the_compiler_counts_bytes(source, before, cells):
    source.write_text(f"{before}x = 1;", encoding="utf-8")
    caret = rendered(Report([finding(1, len(before.encode()) + 1)])).splitlines()[2]
    assert caret == "        | " + " " * cells + "^"


def test_a_long_line_is_cut_around_the_caret(source):
    source.write_text("a" * 5000 + "X" + "b" * 5000)
    _, text, caret, *_ = rendered(Report([finding(1, 5001)])).splitlines()
    assert len(text) < 160
    assert text[caret.index("^")] == "X"


@pytest.mark.parametrize(
    "where", [{"file": "gone.hip"}, {"file": "."}, {"file": "x" * 5000}, {"line": 99}, {"line": 0}]
)
def test_ir_stands_in_for_a_missing_source_line(where):
    assert rendered(Report([finding(**where)])).splitlines()[1] == "     IR | %7 = load float, ptr %6"


def test_a_changed_source_is_not_quoted():
    text = rendered(Report([finding(location=Location("sum.hip", 5, 16, checksum="0" * 32))]))
    assert "has changed since it was compiled" in text
    assert "return part" not in text


def test_a_relative_source_is_found_from_the_input(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = rendered(Report([finding(input="project/out/a.bc")]))
    assert text.startswith("project/sum.hip:5:16: error")
    assert "return part[t + 1];" in text


def test_unknown_format():
    with pytest.raises(IrscanError, match="unknown format 'xml'; choose from text"):
        rendered(Report(), "xml")
