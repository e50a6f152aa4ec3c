"""The account of a run, and what the formats for people leave to a count."""

import json
from xml.etree import ElementTree

import pytest
from reports import finding, full_report, rendered

from irscan.core.findings import InputResult, KernelResult, Location, Report, Undecided
from irscan.core.gaps import Gap
from irscan.views.render import FORMATS

pytestmark = pytest.mark.usefixtures("project")
FOR_PEOPLE = ("text", "oneline", "github")


def mixed_input(**changes):
    kernels = [
        KernelResult("clean", "cleared", "gfx90a:xnack+", shape_source="launch"),
        KernelResult("clean", "cleared", "gfx90a:xnack-", shape_source="launch"),
        KernelResult("racy", "cleared", "gfx90a:xnack+", shape_source="guess"),
        KernelResult("racy", "findings", "gfx90a:xnack-", shape_source="guess"),
        KernelResult("hard", "undecided", "gfx90a", shape_source="attribute", location=Location("sum.hip", 7)),
        KernelResult("skipped", "unchecked", "gfx90a"),
    ]
    questions = [
        Undecided("lds-race", "it depends on data", 3, ("hard",)),
        Undecided("*", "too large", 1, ("skipped",)),
    ]
    return InputResult("a.bc", kernels=4, kernels_skipped=1, undecided=questions, kernel_results=kernels, **changes)


@pytest.mark.parametrize("format", ["text", "github", "sarif", "junit", "html"])
def test_kernels_are_counted_by_verdict_and_xnack_variants_as_one(format):
    text = rendered(Report(inputs=[mixed_input()]), format)
    assert "checked 3 of 4 kernels in 1 input: 1 cleared, 1 with findings, 1 undecided, 1 not checked" in text
    assert "block shapes: 1 from launches, 1 from attributes, 1 guessed" in text


def test_json_has_the_counts():
    assert json.loads(rendered(Report(inputs=[mixed_input()]), "json"))["summary"] == {
        "kernels": {"cleared": 1, "findings": 1, "undecided": 1, "unchecked": 1},
        "block_shapes": {"launch": 1, "attribute": 1, "option": 0, "guess": 1},
    }


def test_a_clean_scan_is_one_line():
    report = Report(inputs=[InputResult("a.bc", kernels=1, kernel_results=[KernelResult("k", "cleared")])])
    assert rendered(report) == "irscan: no findings; checked 1 kernel in 1 input: 1 cleared\n"


@pytest.mark.parametrize("format", FORMATS)
def test_notes_and_questions_shrink_to_counts_for_people_only(format):
    quiet, full = rendered(full_report(), format), rendered(full_report(), format, show_all=True)
    for detail in ("32 lanes share a bank", "the address depends on loaded data"):
        assert (detail in quiet, detail in full) == (format not in FOR_PEOPLE, True)
    assert "it calls through a pointer" in quiet
    if format in FOR_PEOPLE:
        assert "notes: 1 bank-conflict; --show-all" in quiet
        assert "undecided: lds-race in 1 kernel; --show-all" in quiet


@pytest.mark.parametrize("format", FOR_PEOPLE)
def test_notes_that_fail_the_gate_are_shown(format):
    assert "32 lanes share a bank" in rendered(full_report(), format, fail_on="note")


def test_a_finding_names_its_targets():
    report = Report([finding(targets=("gfx90a:xnack+", "gfx90a:xnack-", "gfx942"))])
    assert "seen in: 1 kernel for gfx90a, gfx942 in a.bc" in rendered(report)


def test_a_gap_names_its_kernels_and_remedy_once_for_all_inputs_and_clears_nothing():
    gap = Gap("optimized", "the IR is optimized", "compile it otherwise", ("_Z1kv",))
    inputs = [
        InputResult(path, "incomplete", 1, gaps=[gap, gap], kernel_results=[KernelResult("_Z1kv", "cleared")])
        for path in ("a.bc", "b.bc")
    ]
    assert rendered(Report(inputs=inputs)).splitlines() == [
        "a.bc: error: `k`: the IR is optimized; compile it otherwise",
        "  likewise: b.bc",
        "irscan: no findings; checked 2 kernels in 2 inputs: 2 undecided",
    ]
    assert rendered(Report(inputs=inputs), allow_incomplete=True).startswith("a.bc: warning: ")


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"json"}))
def test_kernels_that_must_be_cleared_are_named(format):
    told = "kernel `hard` is not cleared, and no baseline lists it: lds-race: it depends on data"
    assert told in rendered(Report(inputs=[mixed_input()]), format, require_cleared=True)
    assert told not in rendered(Report(inputs=[mixed_input()]), format)


def test_junit_fails_where_the_gate_does():
    report = Report(inputs=[mixed_input(status="incomplete")])
    suite = ElementTree.fromstring(rendered(report, "junit", require_cleared=True))
    assert (suite.get("failures"), suite.get("errors")) == ("2", "1")
