"""`probe`, the three bisections, `reduce`, and the script that drives git."""

import itertools
import shlex
import signal
import subprocess
import sys

import pytest
from miscompiled import arguments, command, run_json, script
from toolbox import ROOT, require, run_cli

from irscan.miscompile.bisect import search


def test_probe_goes_by_behaviour(project):
    # A compiler that calls itself 23 and behaves like 22, as a vendor's does after a revert.
    script(project / "clang-23", f'exec {require("clang-22")} "$@"')
    done = run_cli("probe", "./clang-23", require("clang-23"), "absent-clang")
    rows = {
        cells[0]: cells[1:]
        for line in done.stdout.splitlines()
        if (cells := [c.strip() for c in line.split("  ") if c])
    }
    assert (
        rows["__syncthreads (fenced)"] == rows["__syncthreads, global memory"] == ["holds", "loads, stores", "failed"]
    )
    assert rows["inline assembly"] == rows["s_waitcnt and s_barrier"] == ["loads, stores", "loads, stores", "failed"]
    assert done.returncode == 2 and "absent-clang, was not found" in done.stderr


def test_probe_as_json():
    code, report = run_json("probe", "--arch", "gfx1200", require("clang-22"))
    assert code == 0
    assert {each["details"]["barrier"] for each in report["findings"]} == {"bare", "assembly", "call", "loop"}


def test_step_speaks_gits_language(project):
    crashing = script(project / "clang", "kill -SEGV $$")
    (project / "open.hip").write_text("""
        #include "gpu.h"
        __device__ __forceinline__ int twice(int* __restrict__ s, int* io) {
            const int at = atomicAdd(io, 1) & 63, before = s[at];
            __syncthreads();
            s[threadIdx.x] = before;
            __syncthreads();
            return s[at] + io[threadIdx.x];
        }
        __global__ BLOCK(64) void k(int* io, int n) { __shared__ int s[72]; io[threadIdx.x] = twice(s + n, io); }""")
    for words, code in (
        (["--", *command(22, "stale_broadcast")], 0),
        (["--", *command(23, "stale_broadcast")], 1),
        (["--", "./not-built", *arguments("stale_broadcast")], 125),
        (["--", crashing, *arguments("stale_broadcast")], 125),
        (["--", *command(23, project / "open.hip")], 125),
        (["--no-such-flag", "--", "clang"], 128),
        ([], 128),
    ):
        done = run_cli("bisect", "step", *words)
        assert done.returncode == code, done.stderr


def test_search_finds_the_first_bad_whatever_is_skipped():
    for count in range(1, 7):
        for first, skipped in itertools.product(range(count + 1), itertools.product([False, True], repeat=count)):
            truth = ["unknown" if skip else "bad" if n >= first else "good" for n, skip in enumerate(skipped)]
            seen = search(count, truth.__getitem__, each=False)
            assert min((n for n in seen if seen[n] == "bad"), default=None) == (
                truth.index("bad") if "bad" in truth else None
            )
    assert len(search(1000, lambda n: "bad" if n >= 700 else "good", each=False)) <= 12
    assert search(3, ["good", "bad", "good"].__getitem__, each=False)[1] == "bad"
    assert search(5, ["good", "bad", "good", "good", "bad"].__getitem__, each=True) == {0: "good", 1: "bad"}


def test_bisect_compilers():
    old, good, bad = (require(f"clang-{version}") for version in (19, 22, 23))
    code, report = run_json("bisect", "compilers", old, good, "absent", bad, "--", *arguments("hoisted_poll"))
    details = report["findings"][0]["details"]
    assert (code, details["first_bad"], details["last_good"], details["not_judged"]) == (1, bad, good, ["absent"])
    assert run_cli("bisect", "compilers", good, "--", *arguments("hoisted_poll")).returncode == 0
    assert run_cli("bisect", "compilers", "absent", "--", *arguments("hoisted_poll")).returncode == 2


@pytest.mark.parametrize(
    ("version", "kernel", "guilty"),
    [(23, "stale_broadcast", "gvn"), (23, "lost_scan_steps", "dse")],
)
def test_bisect_passes(project, version, kernel, guilty):
    code, report = run_json("bisect", "passes", "--ir-dir", "ir", "--", *command(version, kernel))
    assert (code, report["findings"][0]["details"]["pass"].lower()) == (1, guilty)
    assert run_cli("diff", "ir/before.ll", "ir/after.ll").returncode == 1


def test_nothing_is_written_without_a_miscompile(project):
    for words in (["bisect", "passes"], ["reduce"]):
        done = run_cli(*words, "--", *command(22, "stale_broadcast"))
        assert done.returncode == 0 and "No miscompile was found" in done.stdout
    assert [path.name for path in project.iterdir()] == [".git"]


def test_a_reduced_module_shows_the_fault_by_its_own_instructions(project):
    assert run_cli("reduce", "--ir", "bug report.ll", "--", *command(23, "stale_broadcast", "-g")).returncode == 1
    text = (project / "bug report.ll").read_text()
    assert text.count("\ndefine ") == 1 and text.count("\n") < 100 and "!dbg" not in text
    compile_it, compare = (shlex.split(line[1:]) for line in text.splitlines() if line.startswith(";   "))
    subprocess.run(compile_it, check=True, timeout=60)
    code, report = run_json(*compare[1:])
    assert (code, [each["rule"] for each in report["findings"]]) == (1, ["load-forwarded"])


class Checkout:
    """A history in which each commit's build links one of the installed compilers, or fails."""

    def __init__(self, root, builds):
        self.root = root
        root.mkdir()
        self.git("init", "-q", "-b", "trunk")
        (root / "stamp").write_text("")
        for number, build in enumerate(builds):
            link = f"ln -sf {require(f'clang-{build}')} clang" if isinstance(build, int) else build
            script(root / "build", f"echo {number} > stamp\n{link}")
            self.git("add", "build", "stamp")
            self.git("commit", "-qm", f"change {number}")

    def git(self, *words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        words = [require("git"), *identity, *words]
        return subprocess.run(words, cwd=self.root, check=True, capture_output=True, text=True).stdout.strip()

    def driver(self, *flags):
        first = self.git("rev-list", "--max-parents=0", "trunk")
        words = ["--checkout", self.root, "--good", first, "--bad", "trunk", "--build", "./build", *flags]
        return [
            sys.executable,
            ROOT / "scripts/bisect-compiler",
            *words,
            "--",
            self.root / "clang",
            *arguments("stale_broadcast"),
        ]

    def bisect(self, *flags):
        return subprocess.run(self.driver(*flags), capture_output=True, text=True, timeout=300)

    def assert_restored(self):
        assert self.git("symbolic-ref", "--short", "HEAD") == "trunk"
        assert not self.git("status", "--porcelain", "--untracked-files=no")
        assert not (self.root / ".git/BISECT_START").exists()


def test_the_script_finds_the_commit_past_one_that_does_not_build(tmp_path):
    checkout = Checkout(tmp_path / "llvm project", [22, 22, "exit 1", "exit 1", 22, 23, 23])
    done = checkout.bisect()
    assert done.returncode == 0, done.stderr
    assert done.stdout == f"The first bad commit is {checkout.git('rev-parse', 'trunk~1')} change 5\n"
    assert "skipping this commit" in done.stderr
    checkout.assert_restored()


def test_the_script_gives_a_range_when_the_guilty_commit_cannot_be_told(tmp_path):
    checkout = Checkout(tmp_path / "llvm", [22, "sleep 60", 23])
    done = checkout.bisect("--no-check-ends", "--build-timeout", "0.5")
    assert (done.returncode, [line.split(" ", 1)[1] for line in done.stdout.splitlines()[1:]]) == (
        1,
        ["change 1", "change 2"],
    )
    checkout.assert_restored()


def test_the_script_checks_its_premises(tmp_path):
    checkout = Checkout(tmp_path / "llvm", [22, 22])
    done = checkout.bisect()
    assert done.returncode == 2 and "the --bad commit is good" in done.stderr
    checkout.assert_restored()
    (checkout.root / "stamp").write_text("work in progress")
    assert "uncommitted changes" in checkout.bisect().stderr
    assert (checkout.root / "stamp").read_text() == "work in progress"


def test_the_script_restores_the_checkout_when_it_is_stopped(tmp_path):
    checkout = Checkout(tmp_path / "llvm", [22, "echo under way; sleep 60", 23])
    with subprocess.Popen(checkout.driver("--no-check-ends"), stderr=subprocess.PIPE, text=True) as process:
        assert "under way\n" in process.stderr
        process.terminate()
        process.communicate(timeout=30)
    assert process.returncode == 128 + signal.SIGTERM
    checkout.assert_restored()
