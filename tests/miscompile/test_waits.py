"""`verify`, bisection and `reduce` on a wait that the code generator loses."""

import pytest
from miscompiled import command
from toolbox import CASES, MISCOMPILES

from irscan.inputs.command import CompileCommand
from irscan.miscompile.bisect import judge
from irscan.miscompile.passes import blame
from irscan.miscompile.reduce import reduce
from irscan.miscompile.session import Settings, open_session
from irscan.miscompile.verify import verify

LOST, EXPLICIT = (MISCOMPILES / "backend" / f"{name}_wait.hip" for name in ("lost", "explicit"))


@pytest.fixture(scope="module")
def session():
    with open_session(Settings()) as opened:
        yield opened


def compiling(source, version=22, arch="gfx942", *flags):
    words = command(version, source, "--no-offload-arch=all", f"--offload-arch={arch}", *flags)
    return CompileCommand.parse(words, source.parent)


def outcome(report):
    assert report.inputs[0].status == "ok"
    return [(finding.rule, finding.severity, finding.location.line) for finding in report.findings]


@pytest.mark.parametrize(
    ("version", "arch", "is_lost"),
    [
        (19, "gfx90a", True),
        (19, "gfx1100", False),
        (19, "gfx1200", False),
        (22, "gfx908", False),
        (22, "gfx942", True),
        (22, "gfx1100", True),
        (23, "gfx950", True),
        (23, "gfx1250", True),
    ],
)
def test_verify_fails_where_the_wait_is_lost(session, version, arch, is_lost):
    expected = [("wait-dropped", "error", 11)] if is_lost else []
    assert outcome(verify(session, compiling(LOST, version, arch))) == expected


def test_the_compiler_is_at_fault_whatever_the_launch(session):
    assert outcome(verify(session, compiling(LOST, 22, "gfx942", "-DBLOCK(N)="))) == [("wait-dropped", "error", 11)]


def test_an_explicit_wait_survives(session):
    assert outcome(verify(session, compiling(EXPLICIT))) == []


def test_a_wait_that_the_source_lacks_is_not_held_against_the_compiler(session):
    unfenced = compiling(CASES / "unfenced_raw_barrier.bad.hip")
    assert [each[:2] for each in outcome(verify(session, unfenced))] == [("barrier-unfenced", "note")]
    assert judge(session, unfenced, lambda report: report).verdict == "good"
    assert judge(session, compiling(LOST), lambda report: report).verdict == "bad"


@pytest.mark.parametrize(("version", "arch"), [(19, "gfx90a"), (22, "gfx1200"), (23, "gfx942")])
def test_bisection_names_the_machine_pass(session, version, arch):
    _, culprit = blame(session, compiling(LOST, version, arch), lambda report: report)
    assert culprit.name == "si-insert-waitcnts"
    assert any(line.startswith("-") and "S_WAIT" in line for line in culprit.change)


def test_a_reduced_module_keeps_its_fences_and_drops_its_debug_info(session):
    _, culprit = blame(session, compiling(LOST), lambda report: report)
    text = reduce(session, culprit, "bug.ll")
    assert text.startswith("; wait-dropped in rotate")
    assert (text.count(" fence "), "DILocation" in text) == (culprit.input.count(" fence "), False)
