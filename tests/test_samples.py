import hashlib
import json
import re
import subprocess

import llvmlite.binding as llvm
import pytest
from toolbox import ROOT, SAMPLES, require, run_cli

# The rule that each sample shows, and what stands on the lines that it may point to.
DEFECTS = {
    "matmul_race.bc": ("lds-race", "_tile["),
    "pivot.ll": ("noalias-lds", "float broadcast("),
    "prefix_sum.ll": ("noalias-lds", "uint running_total("),
    "reduce.bc": ("noalias-lds", "T block_sum("),
    "reduce_fixed.bc": None,
    "reduce_hipcc.bc": ("noalias-lds", "T block_sum("),
    "transpose_banks.bc": ("bank-conflict", "tile[x][y + pass]"),
}


def assert_shows_its_defect(path):
    done = run_cli("check", "--format", "json", "--fail-on", "note", path, cwd=ROOT)
    report, defect = json.loads(done.stdout), DEFECTS[path.name]
    assert [result["status"] for result in report["inputs"]] == ["ok"]
    assert done.returncode == (1 if defect else 0)
    for finding in report["findings"]:
        line = (ROOT / finding["location"]["file"]).read_text().splitlines()[finding["location"]["line"] - 1]
        assert (finding["rule"], defect[1] in line) == (defect[0], True)


def test_every_sample_is_listed():
    assert sorted(path.name for path in (SAMPLES / "ir").iterdir()) == sorted(DEFECTS)
    assert sorted(re.findall(r"^\| `(.*?)`", (SAMPLES / "README.md").read_text(), re.M)) == sorted(DEFECTS)


@pytest.mark.parametrize("name", DEFECTS)
def test_committed_ir_shows_its_defect(name):
    assert_shows_its_defect(SAMPLES / "ir" / name)


@pytest.mark.parametrize("name", DEFECTS)
def test_committed_ir_is_current_and_holds_no_absolute_path(name):
    data = (SAMPLES / "ir" / name).read_bytes()
    text = data.decode() if name.endswith(".ll") else str(llvm.parse_bitcode(data, llvm.create_context()))
    assert 'DIFile(filename: "samples/' in text
    assert '"/' not in text
    for source, checksum in re.findall(r'filename: "(samples/[^"]*)".*checksum: "(\w+)"', text):
        assert hashlib.md5((ROOT / source).read_bytes()).hexdigest() == checksum, "run scripts/regenerate-samples"


def test_regenerated_ir_shows_the_same(tmp_path):
    for compiler in ("clang-19", "clang-22", "hipcc"):
        require(compiler)
    subprocess.run(["bash", ROOT / "scripts" / "regenerate-samples", tmp_path], check=True, timeout=300)
    for name in DEFECTS:
        if (tmp_path / name).read_bytes() != (SAMPLES / "ir" / name).read_bytes():
            assert_shows_its_defect(tmp_path / name)
