"""The note on barriers that separate nothing, and what each barrier is shown to separate."""

import random

from scanning import PRELUDE, scan_source
from toolbox import compile_hip

from irscan.analysis.races.separation import separated_pairs
from irscan.core.options import ScanOptions
from irscan.llvm.reader import read_ir
from irscan.scan.unit import Unit

SYNC = "__syncthreads();"
START = "__shared__ int a[256], b[256]; const int t = threadIdx.x; int v = t;"
RULES = "barrier-redundant,lds-race,global-race"


def kernel(name, lines, bound="BLOCK(256)"):
    return [f'extern "C" __global__ void {bound} {name}(int* io, int* out, int n) {{ {START}', *lines, "out[t] = v; }"]


def noted_lines(report):
    return sorted(each.location.line for each in report.findings if each.rule == "barrier-redundant")


def test_only_barriers_that_order_nothing_are_noted(tmp_path):
    noted = SYNC + " // noted"
    lines = [
        *kernel("own_slot", ["a[t] = v;", noted, "v = a[t];"]),
        *kernel("two_in_a_row", ["a[t] = v;", noted, SYNC, "v = a[255 - t];"]),
        *kernel("lanes_of_a_wave", ["a[t] = v;", SYNC, "v = a[t ^ 1];"]),
        *kernel("through_global_memory", ["a[t] = io[t] = v;", SYNC, "v = a[t] + io[255 - t];"]),
        *kernel("before_a_flag", ["a[t] = io[t] = v;", SYNC, "if (t == 0) atomicAdd(out + 999, a[0]);"]),
        *kernel("next_round", ["for (int i = 0; i < n; ++i) {", "a[t] = v;", SYNC, "v = a[t ^ 64];", SYNC, "}"]),
        *kernel("beside_a_race", ["a[t] = v;", SYNC, "b[t] = a[t]; v = b[t ^ 64];"]),
        *kernel("unknown_launch", ["a[t] = v;", SYNC, "v = a[t];"], "__launch_bounds__(256)"),
    ]
    report = scan_source(tmp_path, "\n".join(lines), select=RULES)
    assert noted_lines(report) == [number for number, line in enumerate(lines, 1) if line == noted]


def random_lines(choose):
    def step():
        array, index = choose("ab"), choose(["t", "t", "t", "255 - t", "t ^ 1"])
        return [choose([f"{array}[{index}] = v;", f"v += {array}[{index}];"]), *[SYNC] * choose([1, 1, 1, 2])]

    loop = ["for (int i = 0; i < n; ++i) {", *step(), *step(), "}"]
    conditional = [f"if (n > {choose([0, 5])}) {{", *step(), "}"]
    return [*step(), *choose([loop, conditional]), *step(), *choose([loop, conditional]), *step()]


def test_deleting_all_noted_barriers_leaves_the_kernels_cleared(tmp_path):
    choose = random.Random(0).choice
    lines = [line for number in range(25) for line in kernel(f"k{number}", random_lines(choose))]
    before = scan_source(tmp_path, "\n".join(lines), select=RULES)
    noted = noted_lines(before)
    assert len(noted) == len(before.findings) > 50 and not before.inputs[0].undecided
    kept = [line for number, line in enumerate(lines, 1) if number not in noted]
    assert len(lines) - len(kept) == lines.count(SYNC) - kept.count(SYNC) and SYNC in kept
    after = scan_source(tmp_path, "\n".join(kept), select="lds-race,global-race")
    assert (after.findings, after.inputs[0].undecided) == ([], [])


def test_each_barrier_lists_the_pairs_that_it_alone_separates(tmp_path):
    lines = kernel("k", ["a[t] = v;", SYNC, "b[t] = a[t ^ 64];", SYNC, "v = b[t];", SYNC, "v += b[io[t]];"])
    bitcode = compile_hip(PRELUDE + "\n".join(lines), tmp_path / "k.bc")
    unit = Unit(read_ir(bitcode.read_bytes(), None), ScanOptions())
    ((_, facts),) = unit.facts(unit.module.kernels)
    shown = [
        [[facts.places.of(access.event.instruction).line for access in pair] for pair in separation.pairs]
        for separation in facts.get(separated_pairs).values()
    ]
    assert shown == [[[2, 4]], [], []]
