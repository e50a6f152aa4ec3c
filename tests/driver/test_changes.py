"""`--changed-since`, and the pre-commit hook that uses it."""

import re
from pathlib import Path

import pytest
from artifacts import faulty_source, run
from commands import LAUNCHING, errors, write_build, write_files
from toolbox import ROOT, require

OLD, SOUND = faulty_source("old"), faulty_source("fresh", restrict="")
FILES = {"old.hip": '#include "old.h"\n', "old.h": OLD, "fresh.hip": '#include "fresh.h"\n', "fresh.h": SOUND}


def git(*arguments):
    run(require("git"), "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments)


def commit(folder, files):
    write_build(folder, files)
    (folder / ".gitignore").write_text(".cache\n")
    git("init", "-q", "-b", "main")
    git("add", "-A")
    git("commit", "-qm", "Start")


@pytest.fixture
def since(report_of):
    """The exit code, the errors and the units that were checked."""

    def check(rule="noalias-lds"):
        code, report = report_of("-p", ".", "--changed-since", "main", "--select", rule)
        return code, errors(report), [Path(result["path"]).name for result in report["inputs"]]

    return check


def test_only_reached_units_are_checked_and_only_new_findings_shown(since, tmp_path):
    commit(tmp_path, FILES)
    assert since() == (0, [], [])
    git("switch", "-qc", "topic")
    write_files(tmp_path, {"old.h": f"// All lines move.\n\n{OLD}"})
    git("commit", "-qam", "Move")
    assert since() == (0, [], ["old.hip"])
    write_files(tmp_path, {"fresh.h": faulty_source("fresh")})
    assert since() == (1, [("noalias-lds", "fresh.h")], ["fresh.hip", "old.hip"])


def test_a_new_kernel_that_reaches_an_old_defect_brings_it(since, tmp_path):
    commit(tmp_path, FILES)
    again = OLD[OLD.index('extern "C" __global__') :].replace(" old(", " again(")
    write_files(tmp_path, {"old.hip": FILES["old.hip"] + again})
    assert since() == (1, [("noalias-lds", "old.h")], ["old.hip"])


def test_a_moved_header_brings_nothing_and_an_untracked_unit_brings_all(since, tmp_path):
    commit(tmp_path, FILES)
    git("mv", "old.h", "moved.h")
    write_build(tmp_path, {"old.hip": '#include "moved.h"\n', "new.hip": faulty_source("added")})
    assert since() == (1, [("noalias-lds", "new.hip")], ["new.hip", "old.hip"])


def test_a_header_that_is_reached_through_a_link_is_compared_with_its_old_self(since, tmp_path):
    (tmp_path / "link").symlink_to("real")
    commit(tmp_path, {"k.hip": '#include "link/k.h"\n', "real/k.h": SOUND})
    write_files(tmp_path, {"real/k.h": faulty_source("fresh")})
    assert since() == (1, [("noalias-lds", "k.h")], ["k.hip"])


def test_a_changed_launch_reaches_the_unit_of_its_kernel(since, tmp_path):
    body = "{ __shared__ float s[64]; s[threadIdx.x] = 1; __syncthreads(); *out = s[0]; }"
    launch = LAUNCHING + "__global__ void k(float*);\nvoid go() { k<<<dim3{1, 1, 1}, dim3{64, 1, 1}>>>(0); }"
    commit(
        tmp_path, {"k.hip": f"{LAUNCHING}__global__ void k(float* out) {body}", "main.hip": launch, "other.hip": SOUND}
    )
    write_files(tmp_path, {"main.hip": launch.replace("64", "128")})
    assert since("lds-bounds") == (1, [("lds-bounds", "k.hip")], ["k.hip"])


def test_a_reference_that_git_does_not_know_is_an_error(irscan, tmp_path):
    commit(tmp_path, FILES)
    code, _, err = irscan("check", "-p", ".", "--changed-since=--nowhere")
    assert (code, "fetch-depth" in err) == (2, True)


def test_the_hooks_fail_a_commit_that_brings_a_defect(irscan, tmp_path):
    commit(tmp_path, {"k.hip": SOUND})
    (tmp_path / "build").mkdir()
    (tmp_path / "compile_commands.json").rename(tmp_path / "build/compile_commands.json")
    hooks = re.findall(r"entry: irscan (.*)\n  args: \[(.*)\]", (ROOT / ".pre-commit-hooks.yaml").read_text())
    commands = [[*entry.split(), *arguments.split(", ")] for entry, arguments in hooks]
    assert [irscan(*command)[0] for command in commands] == [0, 0]
    write_files(tmp_path, {"k.hip": faulty_source("fresh")})
    git("add", "k.hip")
    assert [irscan(*command)[0] for command in commands] == [1, 1]
