"""Every labelled kernel gives the rules on its `expect` line, and no other error or warning."""

import pytest
from cases import ALL_CASES, Case
from scanning import scan_file
from toolbox import CASES

RESTRICT_RULES = frozenset(["noalias-lds", "restrict-on-lds"])


def reported(case, report):
    advice = case.rules | ({"bank-conflict"} if case.path.name.startswith("bank_") else set())
    loud = ("error",) if case.header("accept") and not case.rules else ("error", "warning")
    found = {finding.rule for finding in report.findings if finding.severity in loud or finding.rule in advice}
    if case.header("accept") == ["undecided"]:
        found |= {question.rule for question in report.inputs[0].undecided} & case.rules
    return found


@pytest.mark.parametrize("clang", ["clang-22", "clang-23"])
@pytest.mark.parametrize("case", ALL_CASES, ids=str)
def test_front_end_ir(case, clang, tmp_path):
    bitcode = case.build(tmp_path / "unit.bc", clang=clang)
    report = scan_file(bitcode, block_sizes=case.block_sizes)
    assert reported(case, report) == case.rules
    assert report.inputs[0].status == ("incomplete" if "noalias-lds" in case.header("open") else "ok")
    if clang == "clang-22":
        # Alone, these rules look only at the kernels that the triage lets through.
        alone = scan_file(bitcode, select=RESTRICT_RULES, block_sizes=case.block_sizes).findings
        assert alone == [finding for finding in report.findings if finding.rule in RESTRICT_RULES]


@pytest.mark.parametrize("case", [case for case in ALL_CASES if not case.rules], ids=str)
def test_optimized_ir_of_correct_kernels(case, tmp_path):
    assert (
        reported(case, scan_file(case.build(tmp_path / "unit.bc", stage="optimized"), block_sizes=case.block_sizes))
        == set()
    )


@pytest.mark.parametrize(
    "compiling", [{"stage": "O0"}, {"debug": None}, {"debug": "-g"}, {"clang": "clang-19"}], ids=str
)
@pytest.mark.parametrize("name", ["restrict_buffer_view", "race_loop_refill", "unfenced_raw_barrier"])
def test_other_ways_to_compile(name, compiling, tmp_path):
    for case in (Case(CASES / f"{name}.bad.hip"), Case(CASES / f"{name}.ok.hip")):
        assert reported(case, scan_file(case.build(tmp_path / "unit.bc", **compiling))) == case.rules
