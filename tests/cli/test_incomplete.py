"""A pass means checked: what is only checked in part is exit 2, unless the user has said otherwise."""

import shutil

import pytest
from artifacts import EMBED, build, faulty_source, hip_command, run
from commands import ONE_ARCH, errors, statuses, write_database, write_files
from toolbox import SAMPLES, compile_hip, require

from irscan.views.render import FORMATS

CLEAN = SAMPLES / "ir" / "reduce_fixed.bc"
UNLINKED = """#include "gpu.h"
__device__ void elsewhere(float* __restrict__ slots);
__global__ void fill(float* out) { __shared__ float slots[64]; elsewhere(slots); *out = slots[0]; }
"""
ASSEMBLY_FLAGS = ("--cuda-device-only", "-S", "-o", "k.s")


@pytest.fixture(scope="module")
def unlinked(tmp_path_factory):
    return compile_hip(UNLINKED, tmp_path_factory.mktemp("unlinked") / "k.bc")


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_cause(irscan, unlinked, format):
    code, out, err = irscan("check", unlinked, "--format", format)
    assert (code, "another unit defines" in out) == (2, True)
    assert ("another unit defines" in err) == (format not in ("text", "oneline", "github"))


@pytest.mark.parametrize("through_merge", [False, True])
def test_a_flag_a_setting_or_a_baseline_allows_it_and_strict_overrides_them(irscan, unlinked, tmp_path, through_merge):
    irscan("check", unlinked, "--shard", "1/1", "--format", "json", "-o", "part.json")
    command = ("merge", "part.json") if through_merge else ("check", unlinked)
    assert irscan(*command, "--write-baseline", "refused.json", "--strict")[0] == 2
    assert not (tmp_path / "refused.json").exists()
    assert irscan(*command, "--write-baseline", "accepted.json")[0] == 0
    (tmp_path / "lenient.toml").write_text("allow-incomplete = true\n")
    assert irscan(*command)[0] == 2
    for allowance in (["--allow-incomplete"], ["--config", "lenient.toml"], ["--baseline", "accepted.json"]):
        assert [irscan(*command, *allowance, *strict)[0] for strict in ([], ["--strict"])] == [0, 2]


@pytest.mark.parametrize("stage", ["optimized", "O0"])
def test_ir_that_may_have_lost_a_restrict_does_not_pass(report_of, tmp_path, stage):
    unit = compile_hip(faulty_source().replace("inline", "__forceinline__"), tmp_path / "k.bc", stage=stage)
    code, report = report_of(unit, "--fail-on", "never", "--write-baseline", "baseline.json")
    assert (code, [gap["kind"] for gap in report["inputs"][0]["gaps"]]) == (2, ["optimized"])
    assert not (tmp_path / "baseline.json").exists()
    assert report_of(unit, "--select", "lds-race")[0] == 0


@pytest.mark.parametrize("function", ["irscan.scan.module.scan_module", "irscan.driver.checker.Checker.result_key"])
def test_an_exception_inside_irscan_is_an_error_whatever_is_allowed(report_of, monkeypatch, function):
    monkeypatch.setattr(function, lambda *_: 1 / 0)
    code, report = report_of(CLEAN, "--allow-incomplete")
    assert (code, report["inputs"][0]["status"]) == (2, "error")


def test_machine_code_alone_is_complete_only_for_its_own_rules(irscan, report_of, tmp_path):
    (tmp_path / "out").mkdir()
    build(tmp_path / "out" / "plain.o", "-c")
    shutil.copy(CLEAN, tmp_path / "out")
    code, report = report_of("out")
    assert (code, statuses(report)) == (2, [("out/plain.o", "incomplete"), ("out/reduce_fixed.bc", "ok")])
    assert "-fembed-bitcode=all" in report["inputs"][0]["error"]
    assert {kernel["verdict"] for kernel in report["inputs"][0]["kernel_results"]} == {"undecided"}
    assert irscan("inspect", "out/plain.o")[0] == 2
    assert report_of("out/plain.o", "--select", "wait-missing")[0] == 0
    code, report = report_of("out/plain.o", "--machine-code-only", "--arch", "gfx11*")
    assert (code, report["inputs"][0]["kernels"], report["inputs"][0]["targets"]) == (0, 1, ["gfx1100"])
    assert report_of(CLEAN, "--machine-code-only")[0] == 2


def test_assembly_is_checked_whole_when_named_found_built_or_launched(irscan, report_of, tmp_path):
    write_files(tmp_path, {"k.hip": faulty_source(restrict=""), "host.s": "ret\n"})
    run(*hip_command("k.hip", *ASSEMBLY_FLAGS, **ONE_ARCH))
    assemble = [require("clang-22"), "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx942", "-c", "k.s", "-o", "k.co"]
    write_database(tmp_path, {"k.s": assemble})
    assert statuses(report_of(".")[1]) == [("./k.s", "ok")]
    lines = (tmp_path / "k.s").read_text().splitlines(keepends=True)
    (tmp_path / "bare.s").write_text("".join(line for line in lines if ".amdgcn_target" not in line))
    assert [report_of("bare.s", *arch)[0] for arch in ([], ["--arch", "gfx942"])] == [2, 0]
    (tmp_path / "k.s").write_text("".join(line for line in lines if "vmcnt" not in line))
    for inputs in (["k.s"], ["-p", "."]):
        code, report = report_of(*inputs)
        assert (code, errors(report)) == (1, [("wait-missing", "k.s")])
    assert (irscan("cc", *assemble)[0], (tmp_path / "k.co").exists()) == (1, False)


@pytest.mark.parametrize("name", ["unit.lo", "program", ".libs/unit.o"])
def test_a_folder_is_searched_by_contents(report_of, tmp_path, name):
    (tmp_path / "out/.libs").mkdir(parents=True)
    build(tmp_path / "out" / name, "-c", *EMBED, **ONE_ARCH)
    assert report_of("out", "--select", "noalias-lds")[0] == 1


def test_a_folder_that_is_not_searched_is_named(report_of, tmp_path):
    for folder in ("out/.hidden", "out/.git", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "out/link").symlink_to("../elsewhere")
    shutil.copy(CLEAN, "out")
    (notice,) = report_of("out")[1]["notices"]
    assert "out/.hidden, out/link." in notice


@pytest.mark.parametrize(("flags", "code"), [((), 2), (EMBED, 1)])
def test_old_temporaries_stand_only_for_the_object_that_was_made_of_them(report_of, tmp_path, flags, code):
    write_files(tmp_path, {"k.hip": faulty_source(restrict="")})
    run(*hip_command("k.hip", "-c", "-save-temps", **ONE_ARCH))
    assert report_of(".")[0] == 0
    write_files(tmp_path, {"k.hip": faulty_source()})
    run(*hip_command("k.hip", "-c", *flags, **ONE_ARCH))
    assert report_of(".")[0] == code


def test_shards_that_saw_different_lists_do_not_merge_to_a_pass(irscan, tmp_path):
    for name in ("a.bc", "b.bc", "c.bc"):
        shutil.copy(CLEAN, name)
    irscan("check", "a.bc", "b.bc", "c.bc", "--shard", "1/2", "--format=json", "-o", "parts/1.json")
    irscan("check", "b.bc", "c.bc", "--shard", "2/2", "--format=json", "-o", "parts/2.json")
    code, out, _ = irscan("merge", "parts")
    assert (code, "another list of inputs" in out) == (2, True)
    elsewhere = [tmp_path / name for name in ("a.bc", "b.bc", "c.bc")]
    irscan("check", *elsewhere, "--shard", "2/2", "--format=json", "-o", "parts/2.json")
    assert irscan("merge", "parts")[0] == 0


def test_a_block_size_that_matches_no_kernel_is_reported(report_of):
    (notice,) = report_of(CLEAN, "--block-size", "normalize*=256", "--block-size", "normalise*=256")[1]["notices"]
    assert "'normalize*' matches no kernel" in notice
