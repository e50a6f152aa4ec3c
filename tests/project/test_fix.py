import hashlib
import os
import random
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from reports import finding
from toolbox import require

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, Location
from irscan.project.fix import apply_fixes, plan_fixes, unified_diff

pytestmark = pytest.mark.usefixtures("project")
PLAIN = "void f(float* __restrict__ p) {}\n"


def blame(source, index=0, count=1, *, name="", function="f", line=1, noalias=(), slot=None, file="k.hip"):
    """Save `source`, and make the finding that blames one of its parameters."""
    data = source if isinstance(source, bytes) else source.encode()
    Path(file).write_bytes(data)
    details = {
        "parameter": name,
        "parameter_index": index,
        "parameter_count": count,
        "ir_parameter": slot,
        "function_name": function,
        "noalias_parameters": list(noalias),
    }
    return finding(
        rule="noalias-lds",
        function=function,
        location=Location(file, line, 0, function, "", line, hashlib.md5(data).hexdigest()),
        details=details,
    )


def refusal(blamed):
    plan = plan_fixes([blamed])
    assert (plan.edits, unified_diff(plan)) == ([], "")
    [refused] = plan.refusals
    return refused.reason


# What must go stands between « and ».
@pytest.mark.parametrize("name", ["p", ""])
@pytest.mark.parametrize(
    "marked, index, count, options",
    [
        ("void f(float* __restrict__ a, float* «__restrict__ »p, float* __restrict__ b) {}", 1, 3, {}),
        ("void f(float *«__restrict »p) {}", 0, 1, {}),
        ("void f(float*«__restrict__\t»p) {}", 0, 1, {}),
        ("void f(float*« __restrict__»\n  p) {}", 0, 1, {}),
        ("void f(float* __restrict__* const «__restrict__ »p) {}", 0, 1, {}),
        ("void f(float (*«__restrict__ »p)[2 * N][4]) {}", 0, 1, {}),
        ("void f(p::T* __restrict__ a, int* «__restrict__ »p, decltype(p) __restrict__ b) {}", 1, 3, {}),
        ("void f(Storage& «__restrict__ »p) {}", 0, 1, {}),
        ("void f(«__restrict__ »Pointer p) {}", 0, 1, {}),
        ("void f(Box<int* __restrict__, V<2, 3>>& a, float* «__restrict__ »p = at(a * 2, 1)) {}", 1, 2, {}),
        (
            "void f(int n /* , __restrict__ p */, // ),\n float* «__restrict__ »p, bool b = 1 < 2, int c = 3 > 2) {}",
            1,
            4,
            {},
        ),
        ("template <> void f<int, (3 > 2)>(int* «__restrict__ »p) noexcept(true) { f(p); }", 0, 1, {}),
        ("S::S(int* «__restrict__ »p) : a(p), b{1} {}", 0, 1, {"function": "S"}),
        ("void operator()(int* «__restrict__ »p) const {}", 0, 1, {"function": "operator()"}),
        ("auto g = [&, x = a[0]](int* «__restrict__ »p) { p[0](1); };", 0, 1, {"function": "operator()"}),
        ("void f(int* __restrict__ p);\n__device__ void\nf(int* «__restrict__ »p)\n{}", 0, 1, {"line": 3}),
        ("void f(Pair split, float* «__restrict__ »p, float* __restrict__ b) {}", 2, 4, {}),
        ("void f(Empty dropped, float* __restrict__ a, float* «__restrict__ »p) {}", 1, 2, {}),
        ("void f(local int* «restrict »p) {}", 0, 1, {"file": "k.cl"}),
        ("void f(local int p[«restrict »4]) {}", 0, 1, {"file": "k.cl"}),
        ("void größe(int* «__restrict__ »p) {}", 0, 1, {"function": "größe"}),
        (
            "void f(Pair s, float* «__restrict__ »p, float* __restrict__ b, Empty e) {}",
            2,
            4,
            {"noalias": [4, 5], "slot": 4},
        ),
    ],
)
def test_exactly_that_qualifier_goes(marked, index, count, options, name):
    before, rest = marked.split("«")
    removed, after = rest.split("»")
    plan = plan_fixes([blame(before + removed + after, index, count, name=name, **options)])
    assert plan.refusals == []
    apply_fixes(plan)
    assert Path(options.get("file", "k.hip")).read_bytes() == (before + after).encode()


@pytest.mark.parametrize(
    "source, index, count, reason",
    [
        ("void f(float* RESTRICT p, float* __restrict__ b) {}", 0, 2, "comes from a macro"),
        ("void f(float* restrict p) {}", 0, 1, "comes from a macro"),
        ("void f(restricted_ptr<float> p) {}", 0, 1, "type alias"),
        ("void f(float* __restrict__* RESTRICT p) {}", 0, 1, "comes from a macro"),
        ("DEFINE(f, float* __restrict__ p)", 0, 1, "a macro may define it"),
        ("void f(\n#if A\nfloat* __restrict__ p\n#else\nint* __restrict__ p\n#endif\n) {}", 0, 1, "preprocessor"),
        ("void f(Pair s, float* __restrict__ a, float* __restrict__ b, Empty e) {}", 2, 4, "compile with -g"),
        ("void f(T* __restrict__... p) {}", 0, 2, "pack"),
        ("void f(BUFFERS(3), float* __restrict__ b, SIZES) {}", 1, 5, "a macro or a struct"),
        ("void f(int* __restrict__ p) {} void f(char* __restrict__ p) {}", 0, 1, "several functions"),
        (PLAIN, 1, 2, "not those that were compiled"),
        (PLAIN, None, None, "does not say which parameter"),
    ],
)
def test_refusals(source, index, count, reason):
    assert reason in refusal(blame(source, index, count))


def test_a_changed_missing_or_unknown_source_is_refused():
    blamed = blame(PLAIN)
    assert "no source lines" in refusal(replace(blamed, location=Location()))
    Path("k.hip").write_text(PLAIN + "// edited\n")
    assert "has changed since it was compiled" in refusal(blamed)
    Path("k.hip").unlink()
    assert "cannot be read" in refusal(blamed)


def test_without_a_checksum_the_input_must_be_newer_than_the_source():
    blamed = blame(PLAIN)
    blamed = replace(blamed, location=replace(blamed.location, checksum=""))
    Path("a.bc").touch()
    assert len(plan_fixes([blamed]).edits) == 1
    os.utime("a.bc", (0, 0))
    assert "has changed since a.bc was written" in refusal(blamed)


def test_a_harmless_restrict_stays_unless_its_rule_was_raised():
    blamed = blame(PLAIN)
    kinds = [
        ("restrict-on-lds", "note"),
        ("lds-race", "error"),
        ("restrict-on-lds", "error"),
        ("noalias-sync", "warning"),
    ]
    assert [len(plan_fixes([replace(blamed, rule=r, severity=s)]).edits) for r, s in kinds] == [0, 0, 1, 1]


@pytest.mark.parametrize("tool", [None, ("git", "apply"), ("patch", "--binary", "-p1")])
def test_every_other_byte_is_kept_by_the_fix_and_by_the_patch(project, tool):
    (project / ".git").rmdir()
    template = b"\xef\xbb\xbf// caf\xe9 \x0c \r\nvoid f(int* %sa,\r\n\tint* %sb) {}  \r\n// no final newline"
    source, name = template % (b"__restrict__ ", b"__restrict "), "my größe.hip"
    findings = [blame(source, index, 2, line=2, file=name) for index in (1, 0, 1)]
    plan = plan_fixes(findings)
    patch = unified_diff(plan).encode(errors="surrogateescape")
    assert Path(name).read_bytes() == source
    if tool:
        subprocess.run([require(tool[0]), *tool[1:]], input=patch, check=True, capture_output=True)
    else:
        apply_fixes(plan)
    assert Path(name).read_bytes() == template % (b"", b"")


def test_links_and_permissions_are_kept(project):
    Path("k.hip").symlink_to("real.hip")
    blamed = blame(PLAIN)
    Path("real.hip").chmod(0o640)
    apply_fixes(plan_fixes([blamed]))
    assert Path("k.hip").is_symlink()
    assert Path("real.hip").stat().st_mode & 0o777 == 0o640
    assert Path("real.hip").read_text() == "void f(float* p) {}\n"
    assert sorted(path.name for path in project.iterdir()) == [".git", "k.hip", "real.hip"]


def test_hard_links_and_the_owner_are_kept():
    blamed = blame(PLAIN)
    owner = (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for has_link in (False, True):
        Path("k.hip").write_text(PLAIN)
        os.chown("k.hip", *owner)
        if has_link:
            os.link("k.hip", "hard.hip")
        apply_fixes(plan_fixes([blamed]))
        assert (Path("k.hip").stat().st_uid, Path("k.hip").stat().st_gid) == owner
    assert Path("hard.hip").read_text() == Path("k.hip").read_text() == "void f(float* p) {}\n"


def test_files_outside_the_project_are_left_alone_also_behind_a_link(project):
    assert "outside the project" in refusal(blame(PLAIN, file=str(project.parent / "sdk.h")))
    Path("link.h").symlink_to(project.parent / "sdk.h")
    assert "outside the project" in refusal(blame(PLAIN, file="link.h"))


def test_the_checkout_of_the_input_is_part_of_the_project(project):
    other = project.parent / "other"
    (other / ".git").mkdir(parents=True)
    blamed = replace(blame(PLAIN, file=str(other / "k.hip")), input=str(other / "build" / "k.bc"))
    assert len(plan_fixes([blamed]).edits) == 1


def test_system_headers_inside_the_project_are_left_alone(project):
    for folder in ("deps", "venv/site-packages"):
        (project / folder).mkdir(parents=True)
    assert "system header" in refusal(blame(PLAIN, file="venv/site-packages/k.h"))
    plan = plan_fixes([blame(PLAIN, file="deps/k.h")], [InputResult("a.bc", system_folders=(str(project / "deps"),))])
    assert (plan.edits, "system header" in plan.refusals[0].reason) == ([], True)


def test_without_a_checksum_a_header_may_be_newer_than_a_unit_that_was_just_compiled():
    blamed = blame(PLAIN, file="k.h")
    Path("unit.cu").touch()
    os.utime("unit.cu", (0, 0))
    assert plan_fixes([replace(blamed, location=replace(blamed.location, checksum=""), input="unit.cu")]).edits


def test_files_that_cannot_be_edited_do_not_hold_up_the_others():
    plan = plan_fixes([blame(PLAIN, file=name) for name in ("edited.hip", "locked.hip", "fine.hip")])
    Path("edited.hip").write_text("newer")
    Path("locked.hip").chmod(0o444)
    with pytest.raises(IrscanError, match=r"edited\.hip: not fixed: it changed.*locked\.hip: .*read-only"):
        apply_fixes(plan)
    assert [Path(f"{name}.hip").read_text() for name in ("edited", "locked")] == ["newer", PLAIN]
    assert "restrict" not in Path("fine.hip").read_text()


def test_any_text_is_refused_or_loses_only_the_keyword():
    chance, edited = random.Random(4), 0
    pieces = [
        "f",
        "(",
        ")",
        "<",
        ">",
        "[",
        "]",
        "{",
        "}",
        ",",
        "*",
        "=",
        '"',
        "'",
        "/*",
        "//",
        "#",
        "\n",
        "operator",
        "p",
    ]
    for _ in range(500):
        words = "void f ( int n , V < 2 > * __restrict__ p ) { }".split(" ")  # noqa: SIM905
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(words))
            words[at : at + chance.randint(0, 1)] = [chance.choice(pieces)]
        source = " ".join(words)
        plan = plan_fixes([blame(source, 1, 2, function=chance.choice(["f", "f", "operator()"]))])
        assert len(plan.edits) + len(plan.refusals) == 1
        apply_fixes(plan)
        assert Path("k.hip").read_text() == (source.replace("__restrict__ ", "") if plan.edits else source)
        edited += len(plan.edits)
    assert edited > 20
