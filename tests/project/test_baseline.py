"""Baselines on the findings of real scans."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from scanning import alarms, scan_file
from toolbox import compile_hip

from irscan.core.findings import Report
from irscan.core.merge import merge_findings
from irscan.core.serialization import from_json, to_json
from irscan.project import apply_policy
from irscan.project.baseline import apply_baseline, write_baseline
from irscan.project.config import Config

pytestmark = pytest.mark.usefixtures("project")
FROZEN = Path(__file__).parents[1] / "frozen" / "baselines"
BASELINE = Path("baseline.json")
HEAD = """\
#include "gpu.h"
#define T threadIdx.x
#define KERNEL(name) __global__ void BLOCK(256) name(float* o)
#define BODY { s[T] = v; __syncthreads(); return s[255 - T]; }
__device__ float get(const float* p, int i) { return p[i]; }
"""
RACE = "KERNEL(k) {\n __shared__ float t[256];\n t[T] = o[T];\n o[T] = t[255 - T];\n}\n"
GLOBAL_RACE = "KERNEL(k) {\n o[T] = T;\n o[256 + T] = o[255 - T];\n}\n"
TWINS = """KERNEL(k) {
    __shared__ float t[256];
    t[T] = o[T];
    /*1*/
    o[T] = t[255 - T];
    __syncthreads();
    t[T] = o[T];
    /*2*/
    o[T] = t[255 - T];
}
"""
BARRIER = "__syncthreads();"


def run(name, parameters=""):
    return f"""struct {name} {{
        static __device__ float run(float* __restrict__ s, float v{parameters}) BODY
    }};
    KERNEL(k{name}) {{ __shared__ float t[256]; o[T] = {name}::run(t, o[T]); }}
    """


def overload(kind):
    return f"""__global__ void BLOCK(256) k({kind}* o) {{
        __shared__ float t[256];
        t[T] = o[T];
        o[T] = t[255 - T];
    }}
    """


def scan(source, name="k", **compiling):
    return scan_file(compile_hip(HEAD + source, Path(f"{name}.bc").absolute(), **compiling))


def new_findings(report, **options):
    return alarms(apply_baseline(report, BASELINE, **options))


def stale(report, **options):
    return [notice for notice in apply_baseline(report, BASELINE, **options).notices if notice.startswith("stale")]


def joined(*reports):
    findings = merge_findings(finding for report in reports for finding in report.findings)
    return Report(findings, [result for report in reports for result in report.inputs])


def functions():
    return [entry["function"] for entry in json.loads(BASELINE.read_text())["entries"]]


ANOTHER_DEFECT = {
    "another caller of an accessor": (
        "KERNEL(a) { __shared__ float t[256]; t[T] = o[T]; o[T] = get(t, 255 - T); }\n",
        "{old}KERNEL(b) { __shared__ float t[256]; t[T] = o[T]; o[T] = get(t, 255 - T); }\n",
        "b",
    ),
    "a namesake in another class": (run("A"), run("B") + "{old}", "B::run"),
    "another function on the line": (
        "#define F(f) __device__ float f(float* __restrict__ s, float v) BODY\nF(a) F(b)\n"
        "KERNEL(ka) { __shared__ float t[256]; o[T] = a(t, o[T]); }\n",
        "{old}KERNEL(kb) { __shared__ float t[256]; o[T] = b(t, o[T]); }\n",
        "b",
    ),
    "an overload": (overload("float"), overload("int") + "{old}", "k"),
    "a race in place of one that was fixed": (RACE, RACE.replace("255 - T", "T ^ 128"), "k"),
    "the same read against another write": (RACE, RACE.replace("t[T] = o[T]", "t[T ^ 1] = o[T]"), "k"),
    "the same statement further down": (TWINS.replace("/*2*/", BARRIER), TWINS.replace("/*1*/", BARRIER), "k"),
    "the same statement once more": (TWINS.replace("/*1*/", BARRIER), TWINS, "k"),
}


@pytest.mark.parametrize("name", ANOTHER_DEFECT)
def test_an_entry_accepts_no_other_defect(name):
    old, new, function = ANOTHER_DEFECT[name]
    write_baseline(scan(old), BASELINE)
    assert [finding.function for finding in new_findings(scan(new.replace("{old}", old)))] == [function]


SAME_DEFECT = {
    "layout and comments": (RACE, "\n\n" + RACE.replace(" = t[255 - T];", "=\r\n\tt[ 255-T ]; // why\n"), {}),
    "new statements and parameters": (RACE, overload("float").replace("* o) {", "* o, int n) {\no[n] = 1;"), {}),
    "a new parameter of a helper": (run("A"), run("A", ", int n = 0"), {}),
    "twins that move": (TWINS, "\n" + TWINS.replace("/*1*/", "o[T + 256] = 1;\n"), {"clang": "clang-23"}),
    "full debug info": (RACE + run("A"), RACE + run("A"), {"clang": "clang-19", "debug": "-g", "arch": "gfx90a"}),
    "names of arguments": (GLOBAL_RACE, GLOBAL_RACE, {"extra": ["-fno-discard-value-names"]}),
    "the next release of a library": (
        f"inline namespace v30100 {{ {RACE} }}",
        f"inline namespace v30200 {{ {RACE} }}",
        {},
    ),
}


@pytest.mark.parametrize("name", SAME_DEFECT)
def test_an_entry_outlasts(name):
    old, new, compiling = SAME_DEFECT[name]
    write_baseline(scan(old), BASELINE)
    report = scan(new, **compiling)
    assert (bool(alarms(report)), new_findings(report), stale(report)) == (True, [], [])


def test_whole_sharded_and_merged_without_sources_agree():
    Path("ops.h").write_text(run("A").partition("KERNEL")[0] + run("B").partition("KERNEL")[0])
    a, b = (scan(f'#include "ops.h"\nKERNEL{run(name).partition("KERNEL")[2]}', name) for name in "AB")
    write_baseline(a, BASELINE)
    shards = [apply_policy(report, Config()) for report in (a, b)]
    assert [len(new_findings(shard, partial=True)) for shard in shards] == [0, 1]
    whole = apply_baseline(joined(a, b), BASELINE)
    assert [finding.function for finding in alarms(apply_baseline(whole, BASELINE))] == ["B::run"]
    Path("ops.h").write_text("\n")
    merged = joined(*(from_json(json.loads(json.dumps(to_json(shard)))) for shard in shards))
    assert [finding.function for finding in new_findings(merged)] == ["B::run"]


def test_without_the_source_a_position_in_the_function_stands_in():
    write_baseline(scan(TWINS.replace("/*2*/", BARRIER)), BASELINE)
    report = scan("\n\n" + TWINS)
    Path("k.hip").unlink()
    assert [finding.location.line - finding.location.function_line for finding in new_findings(report)] == [8]


def test_ir_that_was_compiled_in_another_checkout(project, tmp_path, monkeypatch):
    report = scan(RACE)
    write_baseline(report, Path("ci/baseline.json"))
    assert str(project) not in Path("ci/baseline.json").read_text()
    monkeypatch.chdir(shutil.move(project, tmp_path / "café 2"))
    assert apply_baseline(report, Path("ci/baseline.json")).findings == []


def test_merging_where_there_is_only_the_baseline(project, tmp_path, monkeypatch):
    part = apply_policy(scan(RACE), Config())
    write_baseline(part, tmp_path / "project" / BASELINE)
    monkeypatch.chdir(shutil.move(project, tmp_path / "elsewhere"))
    Path("k.hip").unlink()
    assert new_findings(part) == []


def test_writing_keeps_what_the_run_could_not_have_found_and_drops_what_is_fixed():
    race, restrict = scan(RACE, "race"), scan(run("A"), "restrict")
    write_baseline(joined(race, restrict), BASELINE)
    before = BASELINE.read_bytes()
    without_findings = replace(restrict, findings=[])
    for report, options in [
        (race, {}),
        (without_findings, {"rules": {"lds-race"}}),
        (without_findings, {"partial": True}),
    ]:
        write_baseline(report, BASELINE, **options)
        assert (BASELINE.read_bytes(), stale(report, **options)) == (before, [])
    fixed = RACE.replace("o[T] = t", f"{BARRIER} o[T] = t")
    assert stale(scan(fixed, "race", arch="gfx90a")) == []
    fixed_report = scan(fixed, "race")
    assert stale(fixed_report) == ["stale: lds-race on t in k (race.hip)"]
    write_baseline(fixed_report, BASELINE)
    assert functions() == ["A::run"]


@pytest.mark.parametrize("edit", ["", RACE.replace("(k)", "(renamed)")])
def test_an_entry_goes_with_its_kernel(edit):
    write_baseline(scan(RACE), BASELINE)
    write_baseline(scan(edit + "KERNEL(other) {}"), BASELINE)
    assert "k" not in functions()


@pytest.fixture
def frozen_scan(project):
    shutil.copytree(FROZEN, project, dirs_exist_ok=True)
    return scan_file(compile_hip(project / "kernels.hip", project / "kernels.bc"))


@pytest.mark.parametrize("name", ["format-1.json", "format-2.json"])
def test_a_stored_baseline_accepts_what_it_was_written_for(frozen_scan, name):
    assert {"mirror", "swap_halves", "share_twice", "overrun"} <= {finding.function for finding in frozen_scan.findings}
    BASELINE.write_bytes(b"\xef\xbb\xbf" + Path(name).read_bytes().replace(b"\n", b"\r\n"))
    assert (new_findings(frozen_scan), stale(frozen_scan)) == ([], [])


def test_format_1_is_converted_only_as_far_as_the_run_has_looked(frozen_scan):
    shutil.copy("format-1.json", BASELINE)
    write_baseline(scan(RACE), BASELINE)
    assert new_findings(frozen_scan) == []
    write_baseline(frozen_scan, BASELINE)
    assert "format_1_entries" not in json.loads(BASELINE.read_text())
    assert (new_findings(frozen_scan), new_findings(scan(RACE))) == ([], [])
