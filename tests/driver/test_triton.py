"""Triton's cache, as the real package writes it: see tests/triton/kernels.py."""

import json
import re
import shutil

import pytest
from commands import errors
from toolbox import ROOT

CACHE = ROOT / "tests" / "triton" / "cache"
BARRIER = re.compile(r".*call void @llvm\.(amdgcn\.s\.barrier|nvvm\.barrier[.\w]*)\(.*\n")


def test_a_cache_passes_complete_with_its_targets_and_sizes(report_of):
    code, report = report_of(CACHE, "--strict")
    assert (code, errors(report), len(report["inputs"])) == (0, [], 12)
    for result in report["inputs"]:
        arch = result["path"].split("/")[-2]
        (kernel,) = result["kernel_results"]
        assert (result["targets"], kernel["shapes"]) == ([arch], ["256" if arch.startswith("gfx9") else "128"])


@pytest.mark.parametrize("arch", ["gfx942", "gfx950", "sm_90"])
@pytest.mark.parametrize("kernel", ["gemm", "softmax", "transpose"])
def test_a_deleted_barrier_fails_at_the_python_line(report_of, tmp_path, arch, kernel):
    shutil.copy(CACHE / arch / f"{kernel}.json", tmp_path)
    text = BARRIER.sub("", (CACHE / arch / f"{kernel}.llir").read_text(), count=1)
    (tmp_path / f"{kernel}.llir").write_text(text, newline="\r\n")
    code, report = report_of(f"{kernel}.llir", "--select", "lds-race")
    assert code == 1
    assert {(rule, file[-3:]) for rule, file in errors(report)} == {("lds-race", ".py")}


def test_a_kernel_without_attributes_as_older_versions_write_it(report_of, tmp_path):
    shutil.copy(CACHE / "sm_90/transpose.json", tmp_path)
    text, count = re.subn(r"(?m)^(define .*) #\d+", r"\1", (CACHE / "sm_90/transpose.llir").read_text())
    (tmp_path / "transpose.llir").write_text(text)
    code, report = report_of("transpose.llir")
    assert (count, code, [(k["target"], k["shapes"]) for k in report["inputs"][0]["kernel_results"]]) == (
        1,
        0,
        [("sm_90", ["128"])],
    )


def test_the_size_of_lds_comes_from_the_json(report_of, tmp_path):
    shutil.copy(CACHE / "gfx942/transpose.llir", tmp_path)
    assert report_of("transpose.llir")[0] == 0
    metadata = json.loads((CACHE / "gfx942/transpose.json").read_text())
    (tmp_path / "transpose.json").write_text(json.dumps(metadata | {"shared": metadata["shared"] // 2}))
    code, report = report_of("transpose.llir")
    assert (code, {rule for rule, _ in errors(report)}) == (1, {"lds-bounds"})


@pytest.mark.parametrize(("name", "cause"), [("softmax.llir", "not a whole module"), ("softmax.json", "softmax.json")])
def test_a_truncated_file_is_an_error(report_of, tmp_path, name, cause):
    folder = shutil.copytree(CACHE / "sm_90", tmp_path / "kernels")
    (folder / name).write_text((folder / name).read_text()[:900])
    code, report = report_of("kernels/softmax.llir")
    assert code == 2
    assert cause in report["inputs"][0]["error"]
