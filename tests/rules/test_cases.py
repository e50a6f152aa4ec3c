"""Every labelled kernel gives the rules on its `expect` line, and no other error or warning."""

import re

import pytest
from scanning import scan_file
from toolbox import CASES, compile_hip

ALL = sorted(CASES.glob("*.hip"))
RESTRICT_RULES = frozenset(["noalias-lds", "restrict-on-lds"])


def header(case, key):
    return re.search(rf"^// {key}: (.*)$", case.read_text(), re.M)[1]


def expected(case):
    return set(header(case, "expect").split(", ")) - {"none"}


def reported(case, report):
    assert report.inputs[0].status == "ok"
    advice = expected(case) | ({"bank-conflict"} if case.name.startswith("bank_") else set())
    return {finding.rule for finding in report.findings if finding.severity != "note" or finding.rule in advice}


def build(case, tmp_path, **compiling):
    return compile_hip(case, tmp_path / "unit.bc", arch=header(case, "arch"), **compiling)


@pytest.mark.parametrize("clang", ["clang-22", "clang-23"])
@pytest.mark.parametrize("case", ALL, ids=lambda case: case.stem)
def test_front_end_ir(case, clang, tmp_path):
    bitcode = build(case, tmp_path, clang=clang)
    report = scan_file(bitcode)
    assert reported(case, report) == expected(case)
    if clang == "clang-22":
        # Alone, these rules look only at the kernels that the triage lets through.
        alone = scan_file(bitcode, select=RESTRICT_RULES).findings
        assert alone == [finding for finding in report.findings if finding.rule in RESTRICT_RULES]


@pytest.mark.parametrize("case", [case for case in ALL if not expected(case)], ids=lambda case: case.stem)
def test_optimized_ir_of_correct_kernels(case, tmp_path):
    assert reported(case, scan_file(build(case, tmp_path, stage="optimized"))) == set()


@pytest.mark.parametrize(
    "compiling", [{"stage": "O0"}, {"debug": None}, {"debug": "-g"}, {"clang": "clang-19"}], ids=str
)
@pytest.mark.parametrize("name", ["restrict_buffer_view", "race_loop_refill", "unfenced_raw_barrier"])
def test_other_ways_to_compile(name, compiling, tmp_path):
    for case in (CASES / f"{name}.bad.hip", CASES / f"{name}.ok.hip"):
        assert reported(case, scan_file(build(case, tmp_path, **compiling))) == expected(case)
