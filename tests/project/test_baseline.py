import json
import shutil
from pathlib import Path

import pytest
from reports import SOURCE, finding

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, Report
from irscan.core.fingerprint import bare_name
from irscan.project.baseline import apply_baseline, write_baseline

FROZEN = Path(__file__).parents[1] / "frozen" / "baseline-v1.json"
BASELINE = Path("baseline.json")
OLD = [finding(), finding(1, 0, rule="noalias-lds", subject="0"), finding(file=None, function="ns::scan<4>")]


@pytest.fixture(autouse=True)
def source(project):
    (project / "sum.hip").write_text(SOURCE)
    return project / "sum.hip"


def new_findings(old, current):
    write_baseline(Report(old), BASELINE)
    return apply_baseline(Report(current), BASELINE).findings


def test_version_1_is_still_read_and_written():
    BASELINE.write_bytes(b"\xef\xbb\xbf" + FROZEN.read_bytes().replace(b"\n", b"\r\n"))
    report = apply_baseline(Report(OLD), BASELINE)
    assert report.findings == []
    assert report.notices == ["the baseline baseline.json accepts 3 findings (2 lds-race, 1 noalias-lds)"]
    write_baseline(Report(OLD[::-1]), BASELINE)
    assert BASELINE.read_bytes() == FROZEN.read_bytes()


def test_lines_columns_wording_and_instances_may_change():
    moved = finding(40, 3, message="other words", function="ns::sum<double, 64>", input="z.o", kernels=("k2",))
    assert new_findings([finding(function="ns::sum<float, 256>")], [moved]) == []


@pytest.mark.parametrize("change", [{"rule": "other"}, {"subject": "tile"}, {"function": "scan"}, {"file": "b.hip"}])
def test_another_defect_is_new(change):
    assert new_findings([finding()], [finding(**change)]) == [finding(**change)]


def test_of_two_alike_the_one_on_the_new_line_is_reported(source):
    write_baseline(Report([finding(5)]), BASELINE)
    source.write_text("added = part[0];\n" + SOURCE.replace("        return", "\treturn") + "added = part[1];\n")
    current = [finding(1), finding(6), finding(8)]
    assert apply_baseline(Report(current), BASELINE).findings == [finding(1), finding(8)]


def test_in_doubt_the_gravest_finding_stays():
    assert new_findings([finding(5)], [finding(2), finding(3, severity="warning")]) == [finding(2)]


@pytest.mark.parametrize("place", ["baseline.json", "ci/gates/baseline.json"])
def test_another_checkout_and_working_folder(project, tmp_path, monkeypatch, place):
    write_baseline(Report([finding(file=str(project / "sum.hip")), finding(file="/opt/rocm/a.h")]), Path(place))
    assert str(project) not in Path(place).read_text()
    moved = shutil.copytree(project, tmp_path / "deep" / "er" / "café 2")
    monkeypatch.chdir(tmp_path)
    current = Report([finding(file=str(moved / "sum.hip")), finding(file="/opt/rocm/a.h")])
    assert apply_baseline(current, moved / place).findings == []


def test_stale_entries_are_listed_when_the_run_could_have_found_them():
    write_baseline(Report(OLD), BASELINE)

    def stale(report, **options):
        return [n for n in apply_baseline(report, BASELINE, **options).notices if n.startswith("stale")]

    assert stale(Report(OLD[1:])) == ["stale: lds-race on part in sum (sum.hip)"]
    assert stale(Report(OLD[1:]), partial=True) == []
    assert stale(Report(OLD[1:2]), rules={"noalias-lds"}) == []
    assert stale(Report(OLD[1:], [InputResult("a.bc", "error")])) == []


@pytest.mark.parametrize(
    "content, message",
    [
        (None, "no such baseline"),
        ("<<<<<<< HEAD", "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ('{"schema": 1, "findings": []}', "not a baseline"),
        ('{"version": 2}', "has version 2, but this irscan reads up to 1"),
        (json.dumps({"version": 1, "entries": [{"file": 3}]}), 'entry 1 needs a string for "file"'),
        (json.dumps({"version": 1, "entries": [None]}), "entry 1 needs"),
    ],
)
def test_faults_name_the_file_and_the_cause(content, message):
    if content is not None:
        BASELINE.write_text(content)
    with pytest.raises(IrscanError, match=rf"baseline\.json: {message}"):
        apply_baseline(Report(), BASELINE)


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
