"""Every labelled kernel gives the findings that its lines want, and no other error or warning.

A correct kernel must be cleared, but for the rules on its `open` line.
"""

import pytest
from cases import ALL_CASES, Case
from scanning import alarms, scan_file
from toolbox import CASES

RESTRICT_RULES = frozenset(["noalias-lds", "restrict-on-lds"])


def reported(case, report):
    """Notes count for the rules that the case is about."""
    advice = case.rules | ({"bank-conflict"} if case.path.name.startswith("bank_") else set())
    findings = (each for each in report.findings if each.severity != "note" or each.rule in advice)
    return {(each.location.line, each.severity, each.rule) for each in findings}


def scanned(case, bitcode, **options):
    return scan_file(bitcode, block_sizes=case.block_sizes, **options)


@pytest.mark.parametrize("clang", ["clang-22", "clang-23"])
@pytest.mark.parametrize("case", ALL_CASES, ids=str)
def test_front_end_ir(case, clang, tmp_path):
    bitcode = case.build(tmp_path / "unit.bc", clang=clang)
    report = scanned(case, bitcode)
    (result,), left_open = report.inputs, set(case.header("open"))
    undecided = {question.rule for question in result.undecided}
    assert reported(case, report) == case.wanted
    assert result.status == ("incomplete" if "noalias-lds" in left_open else "ok")
    if case.rules:
        assert {rule for _, _, rule in case.wanted} | (left_open & undecided) == case.rules
    else:
        assert undecided == left_open
    if clang == "clang-22":
        # Alone, these rules look only at the kernels that the triage lets through.
        alone = scanned(case, bitcode, select=RESTRICT_RULES).findings
        assert alone == [finding for finding in report.findings if finding.rule in RESTRICT_RULES]


@pytest.mark.parametrize("case", [case for case in ALL_CASES if not case.rules], ids=str)
def test_optimized_ir_of_correct_kernels(case, tmp_path):
    report = scanned(case, case.build(tmp_path / "unit.bc", stage="optimized"))
    tolerated = case.header("accept")
    assert {each for each in reported(case, report) if each[1] not in tolerated} == set()


@pytest.mark.parametrize(
    "compiling", [{"stage": "O0"}, {"debug": None}, {"debug": "-g"}, {"clang": "clang-19"}], ids=str
)
@pytest.mark.parametrize("name", ["restrict_buffer_view", "race_loop_refill", "unfenced_raw_barrier"])
def test_other_ways_to_compile(name, compiling, tmp_path):
    for case in (Case(CASES / f"{name}.bad.hip"), Case(CASES / f"{name}.ok.hip")):
        report = scanned(case, case.build(tmp_path / "unit.bc", **compiling))
        assert {finding.rule for finding in alarms(report)} == case.rules
