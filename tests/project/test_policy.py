import hashlib
import os

import pytest
from reports import finding

from irscan.core.findings import Location, Report
from irscan.core.merge import merge_findings
from irscan.project import apply_policy
from irscan.project.config import Config, load_config


def policy_on(project, source, line, rule="noalias-lds"):
    (project / "sum.hip").write_bytes(source.encode())
    return apply_policy(Report([finding(line, rule=rule)]), Config())


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "source, line",
    [
        ("x = a[i]; // irscan: ignore[noalias-lds] one wave only", 1),
        ("\ufeff// irscan: ignore[noalias-lds] one wave only\nx = a[i];", 2),
        ("// irscan: ignore[other, noalias-lds]: one wave\n// and more prose\n\nx = a[i];", 4),
        ("/* IRSCAN:Ignore [NOALIAS-LDS]\n   one wave only */ x = a[i];", 2),
        ("// irscan: ignore[noalias-lds] why\ntemplate <int N>\n__device__ void\nf(int* __restrict__ p) {}", 4),
        ("void f(int n,\n       int* __restrict__ p) // irscan: ignore[noalias-lds] why\n{}", 1),
        ("// irscan: ignore[noalias-lds] why\nx = a[i] +\n    a[j];", 3),
        ("// irscan: ignore[noalias-lds] why\n#pragma unroll\nfor (;;) {}", 3),
        ("// irscan: ignore[noalias-lds] why\nfor (int i = 0;\n     i < a[0];\n     ++i) {}", 3),
        ("// irscan: ignore[noalias-lds] why\nif (t < 4)\n    a[t] = 0;", 3),
        ("int n = 1'000; // irscan: ignore[noalias-lds] it's fine", 1),
        ("a;\nb;\n// irscan: ignore-file[noalias-lds] generated", 1),
    ],
)
def test_comments_that_suppress(project, source, line, newline):
    report = policy_on(project, source.replace("\n", newline), line)
    assert (report.findings, report.notices) == ([], ["comments suppress 1 finding (1 noalias-lds)"])


@pytest.mark.parametrize(
    "source, line",
    [
        ("x = 1; // irscan: ignore[noalias-lds] why\ny = a[i];", 2),
        ("// irscan: ignore[noalias-lds] why\nx = 1;\ny = a[i];", 3),
        ("y = a[i];\n// irscan: ignore[noalias-lds] why\nx = 1;", 1),
        ("y = a[i];\n// irscan: ignore[noalias-lds] why", 1),
        ("// irscan: ignore[noalias-lds] why\nvoid f() {\n    y = a[i];\n}", 3),
        ("each([&] {\n  x = 1; // irscan: ignore[noalias-lds] why\n  y = a[i];\n});", 3),
        ("y = a[i]; // irscan: ignore[restrict-on-lds] another rule", 1),
        ('puts("// irscan: ignore[noalias-lds] in a string");', 1),
        ('s = R"x(\n)" // irscan: ignore[noalias-lds] in a raw string\n)x"; y = a[i];', 3),
    ],
)
def test_comments_that_are_about_something_else(project, source, line):
    report = policy_on(project, source, line)
    assert (len(report.findings), report.notices) == (1, [])


@pytest.mark.parametrize(
    "comment, why",
    [
        ("// irscan: ignore[noalias-lds]", "it gives no reason"),
        ("/* irscan: ignore[noalias-lds] -- */", "it gives no reason"),
        ("// irscan: ignore noalias-lds because", "it names no rule"),
        ("// irscan: ignore[] because", "it names no rule"),
        ("// irscan: ignore[noalias_lds] because", "there is no rule 'noalias_lds'; did you mean 'noalias-lds'?"),
    ],
)
def test_a_faulty_comment_suppresses_nothing_and_says_why(project, comment, why):
    report = policy_on(project, f"\n{comment}\ny = a[i];", 3)
    [notice] = report.notices
    assert len(report.findings) == 1
    assert notice.startswith(f"sum.hip:2: this comment suppresses nothing: {why}")


def test_severities_change_and_the_original_report_does_not(project):
    report = Report([finding(), finding(rule="other")], notices=["earlier"])
    result = apply_policy(report, Config(severities={"lds-race": "note"}))
    assert [f.severity for f in result.findings] == ["note", "error"]
    assert (report.findings[0].severity, result.notices) == ("error", ["earlier"])


@pytest.mark.parametrize(
    "pattern, file, hidden",
    [
        ("third_party", "third_party/ck/a.h", True),
        ("./third_party/", "third_party/ck/a.h", True),
        ("third_party/**", "src/../third_party/a.h", True),
        ("*.gen.h", "src/x.gen.h", True),
        ("/opt/rocm/", "/opt/rocm/include/a.h", True),
        ("third_party", "src/third_party_shim.h", False),
        ("/src", "lib/src/a.h", False),
        ("project", "src/a.h", False),
        ("build/", "src/a.h", False),
    ],
)
def test_excluded_paths(project, monkeypatch, pattern, file, hidden):
    (project / "irscan.toml").write_text(f'exclude = ["{pattern}"]')
    (project / "build").mkdir()
    monkeypatch.chdir(project / "build")
    report = apply_policy(Report([finding(file=str(project / file))]), load_config(None, project / "build"))
    assert len(report.findings) == (0 if hidden else 1)
    assert report.notices == (["excluded paths hide 1 finding (1 lds-race)"] if hidden else [])


def test_without_debug_info_every_input_must_be_excluded(project):
    findings = [finding(file=None, inputs=("vendor/a.bc",)), finding(file=None, inputs=("vendor/a.bc", "own.bc"))]
    assert apply_policy(Report(findings), Config(exclude=("vendor/",))).findings == findings[1:]


def test_a_comment_suppresses_only_in_the_source_that_was_compiled(project):
    source = project / "sum.hip"
    source.write_text("x = a[i]; // irscan: ignore[lds-race] one wave only")
    compiled = finding(location=Location("sum.hip", 1, 5, checksum=hashlib.md5(source.read_bytes()).hexdigest()))
    assert apply_policy(Report([compiled]), Config()).findings == []
    source.write_text("y = 1; // irscan: ignore[lds-race] about other code\nx = a[i];")
    (project / "a.bc").touch()
    os.utime("a.bc", (0, 0))
    for stale in (compiled, finding(1, 5)):
        report = apply_policy(Report([stale]), Config())
        assert (report.findings, "the source has changed" in report.notices[0]) == ([stale], True)


@pytest.mark.parametrize("has_checksums", [True, False])
def test_files_that_share_a_relative_name_do_not_share_comments(project, has_checksums):
    findings = []
    for folder, comment in ((".", "// irscan: ignore[lds-race] one wave only"), ("b", "")):
        (project / folder).mkdir(exist_ok=True)
        (project / folder / "k.hip").write_text(text := f"x = a[i]; {comment}")
        where = Location("k.hip", 1, 5, checksum=hashlib.md5(text.encode()).hexdigest() if has_checksums else "")
        findings.append(finding(location=where, input=f"{folder}/k.hip", inputs=()))
    assert [f.input for f in apply_policy(Report(merge_findings(findings)), Config()).findings] == ["b/k.hip"]


def test_a_comment_in_an_accessor_hides_no_caller_and_says_where_it_belongs(project):
    (project / "get.h").write_text("return p[i]; // irscan: ignore[lds-race] one wave only")
    report = apply_policy(Report([finding(access=Location("get.h", 1, 8))]), Config())
    assert (len(report.findings), report.notices) == (1, ["get.h:1: this comment belongs at the call, sum.hip:5:16"])


def test_an_excluded_helper_does_not_hide_the_defect_of_its_caller(project):
    findings = [finding(file="vendor/a.h", counterpart=Location(file, 3)) for file in ("own.hip", "vendor/b.h")]
    assert apply_policy(Report(findings), Config(exclude=("vendor/",))).findings == findings[:1]
