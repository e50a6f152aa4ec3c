"""The file itself: its faults, its list of kernels, and format 1's way of counting."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from reports import SOURCE, finding

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, KernelResult, Location, Report, Undecided
from irscan.core.fingerprint import bare_name, kernel_identity, stable_name
from irscan.core.gaps import Gap
from irscan.project.baseline import apply_baseline, write_baseline
from irscan.project.policy import uncleared

FROZEN = Path(__file__).parents[1] / "frozen" / "baseline-v1.json"
BASELINE = Path("baseline.json")
OLD = [finding(), finding(1, 0, rule="noalias-lds", subject="0"), finding(file=None, function="ns::scan<4>")]
SMALL, LARGE = "_Z4gemmILi64EEvPf", "_Z4gemmILi256EEvPf"


@pytest.fixture(autouse=True)
def source(project):
    (project / "sum.hip").write_text(SOURCE)
    return project / "sum.hip"


def kernels(file="sum.hip", **verdicts):
    """A report of kernels that are `cleared`, `unchecked`, or left undecided by the named rule."""
    result = InputResult("a.bc", kernels=len(verdicts))
    for symbol, verdict in verdicts.items():
        if verdict == "unchecked":
            result.status = "incomplete"
            result.gaps.append(Gap("unchecked", "it is too large", "split it", (symbol,)))
            result.undecided.append(Undecided("*", "it is too large", 1, (symbol,)))
        elif verdict != "cleared":
            result.undecided.append(Undecided(verdict, "it depends on data", 1, (symbol,)))
            verdict = "undecided"
        result.kernel_results.append(KernelResult(symbol, verdict, location=Location(file, 1)))
    return Report(inputs=[result])


def status(report, **options):
    return apply_baseline(report, BASELINE, **options).inputs[0].status


def test_format_1_still_opens():
    BASELINE.write_bytes(FROZEN.read_bytes())
    report = apply_baseline(Report(OLD), BASELINE)
    assert report.findings == []
    assert report.notices[0] == "the baseline baseline.json accepts 3 findings (2 lds-race, 1 noalias-lds)"
    assert "renew it with --write-baseline" in report.notices[1]
    assert "stale: lds-race on part in sum (sum.hip)" in apply_baseline(Report(OLD[1:]), BASELINE).notices


def test_an_entry_of_format_1_accepts_one_finding_and_prefers_its_own_line():
    BASELINE.write_bytes(FROZEN.read_bytes())
    assert apply_baseline(Report([finding(2), finding(5)]), BASELINE).findings == [finding(2)]
    assert apply_baseline(Report([finding(2), finding(3, severity="warning")]), BASELINE).findings == [finding(2)]


def test_format_1_may_name_an_argument():
    entry = {"file": "sum.hip", "function": "sum", "rule": "lds-race", "subject": "release of out", "code": ""}
    BASELINE.write_text(json.dumps({"version": 1, "entries": [entry]}))
    findings = [finding(subject=f"{kind} of an argument") for kind in ("acquire", "release")]
    assert apply_baseline(Report(findings), BASELINE).findings == findings[:1]


def test_the_entry_of_a_note_accepts_no_error_but_that_of_a_warning_does():
    for severity, left in (("note", [finding()]), ("warning", [])):
        BASELINE.unlink(missing_ok=True)
        write_baseline(Report([finding(severity=severity)]), BASELINE)
        assert apply_baseline(Report([finding()]), BASELINE).findings == left


def test_an_unchecked_kernel_is_accepted_by_name_instance_and_file():
    write_baseline(kernels(**{SMALL: "unchecked", LARGE: "cleared"}), BASELINE)
    assert status(kernels(**{SMALL: "unchecked"})) == "ok"
    assert status(kernels(**{SMALL: "unchecked"}), accept_kernels=False) == "incomplete"
    assert status(kernels("other.hip", **{SMALL: "unchecked"})) == "incomplete"
    [result] = apply_baseline(kernels(**{SMALL: "unchecked", LARGE: "unchecked"}), BASELINE).inputs
    assert (result.status, [gap.kernels for gap in result.gaps]) == ("incomplete", [(LARGE,)])


def test_an_entry_that_gives_only_a_name_stands_for_every_instance():
    BASELINE.write_text('{"version": 2, "entries": [], "kernels": [{"kernel": "gemm", "state": "unchecked"}]}')
    assert status(kernels(**{SMALL: "unchecked", LARGE: "unchecked"})) == "ok"
    write_baseline(kernels(other="cleared"), BASELINE)
    assert status(kernels(**{LARGE: "unchecked"})) == "ok"


def test_other_reasons_for_being_incomplete_stay():
    [result] = kernels(k="unchecked").inputs
    optimized = replace(result, gaps=[*result.gaps, Gap("optimized", "optimized", "recompile", ("k",))])
    for other in (optimized, replace(result, error="holds machine code but no IR")):
        write_baseline(Report(inputs=[other]), BASELINE)
        assert status(Report(inputs=[other])) == "incomplete"


def test_the_list_of_undecided_kernels_is_a_ratchet():
    def failing(report):
        return [kernel.symbol for kernel in uncleared(apply_baseline(report, BASELINE))]

    write_baseline(kernels(a="lds-race", b="lds-race", c="cleared"), BASELINE)
    assert failing(kernels(a="lds-race", b="lds-bounds", c="lds-race", d="cleared")) == ["b", "c"]
    write_baseline(kernels(a="cleared"), BASELINE, partial=True)
    assert failing(kernels(a="lds-race")) == []
    write_baseline(kernels(a="cleared"), BASELINE)
    assert failing(kernels(a="lds-race", b="lds-race")) == ["a"]


@pytest.mark.parametrize(
    "content, message",
    [
        (None, "no such baseline"),
        ("<<<<<<< HEAD", "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ('{"schema": 1, "findings": []}', "not a baseline"),
        ('{"version": 3}', "has version 3, but this irscan reads up to 2"),
        (json.dumps({"version": 1, "entries": [{"file": 3}]}), r"Expected `str`.*entries\[0\].file"),
        (json.dumps({"version": 2, "entries": [None]}), r"Expected `object`.*entries\[0\]"),
        (
            json.dumps({"version": 2, "entries": [], "kernels": [{"kernel": "k", "rules": "a"}]}),
            ".*unknown field `rules`",
        ),
    ],
)
def test_faults_name_the_file_and_the_cause(content, message):
    if content is not None:
        BASELINE.write_text(content)
    with pytest.raises(IrscanError, match=rf"baseline\.json: {message}"):
        apply_baseline(Report(), BASELINE)


def test_a_file_that_is_no_baseline_is_not_overwritten(source):
    with pytest.raises(IrscanError, match="not valid JSON"):
        write_baseline(Report(), source)
    assert source.read_text() == SOURCE


@pytest.mark.parametrize(
    "function, name",
    [
        ("sum", "sum"),
        ("void ns::Tile<4, pair<int, (bool)1>>::sum<float>(float* restrict, int (*)[4]) const", "sum"),
        ("(anonymous namespace)::sum<...>", "sum"),
        ("ns::Less<int>::operator<", "operator"),
        ("kernel(float*)::'lambda'(int)::operator()(int) const", "operator"),
        ("größe[abi:cxx11]", "größe"),
    ],
)
def test_bare_names(function, name):
    assert bare_name(function) == name


def test_stable_names():
    assert stable_name("k::$_3::operator()") == stable_name("k::'lambda0'::operator()") == "k::lambda::operator()"
    assert stable_name("rocprim::ROCPRIM_400001_NS::detail::gfx942::v2::scan") == "rocprim::detail::gfx942::v2::scan"
    assert kernel_identity(SMALL) == kernel_identity(SMALL + "i") != kernel_identity(LARGE)
