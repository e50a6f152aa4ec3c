"""Random small kernels are compiled and scanned, and the verdicts compared with a run of one thread at a time.

Where no input matters the verdicts must be exactly right. Elsewhere they may be undecided, but never wrong.
"""

import random
from collections import defaultdict
from dataclasses import dataclass

import pytest
from oracle import language
from oracle.comparison import NOT_FOUND, RULES, Disagreement, compare, observed_defects, reduced
from oracle.generator import random_kernel as kernel_with_inputs
from scanning import scan_source

THREADS, WAVE, WORDS, KERNELS = 128, 64, 256, 30
# Each is valid C and valid Python once `//` is respelled; `i` is the loop counter.
INDICES = [
    "t",
    "t",
    "t + 128",
    "127 - t",
    "t ^ {a}",
    "(t + {a}) % 128",
    "t * 2",
    "t * 2 + 1",
    "t // 2",
    "t + {a} * 2",
    "t % 16 * 8 + t // 16",
    "t ^ (t >> 3 & 7)",
    "i % 2 * 128 + t",
    "(i + 1) % 2 * 128 + (127 - t)",
    "t + i * 48",
    "{a}",
]
GUARDS = ["1", "1", "1", "t < {a}", "t >= 64", "t % 4 == 0", "t == {a}", "t < 64 >> i"]


@dataclass
class Step:
    kind: str
    index: str = ""
    guard: str = ""
    words: int = 1


def random_kernel(rng):
    """A list of (trip count, steps)."""

    def step():
        kind = rng.choice(["read", "read", "write", "write", "barrier", "barrier", "barrier"])
        index, guard = (rng.choice(forms).format(a=rng.randrange(1, 100)) for forms in (INDICES, GUARDS))
        return Step(kind, index, guard, rng.choice([1, 1, 1, 2]))

    filling = [(1, [Step("write", "t", "1"), Step("write", "t + 128", "1"), Step("barrier")])] * rng.randrange(2)
    return filling + [(rng.choice([1, 1, 2, 3]), [step() for _ in range(rng.randrange(1, 4))]) for _ in range(2)]


def source_of(name, kernel):
    lines, number = [], 0
    for trips, steps in kernel:
        lines.append(f"for (int i = 0; i < {trips}; ++i) {{")
        for step in steps:
            number += 1
            index, guard = step.index.replace("//", "/"), step.guard
            slot = f"out + ({number} * 4 + i) * 512 + t * 2"
            if step.kind == "barrier":
                lines.append("__syncthreads();")
            elif step.kind == "read":
                loads = " + ".join(f"cell[({index}) + {word}]" for word in range(step.words))
                lines.append(f"if ({guard}) *({slot}) = {loads};")
            else:
                lines.append(f"if ({guard}) __builtin_memcpy(cell + ({index}), {slot}, {4 * step.words});")
        lines.append("}")
    head = f'extern "C" __global__ void BLOCK({THREADS}) {name}(int* out) {{'
    return "\n".join([head, f"__shared__ int cell[{WORDS}]; const int t = threadIdx.x;", *lines, "}"])


def brute_force(kernel):
    """The faults that a thread-by-thread run shows."""
    faults, phases = set(), [defaultdict(set)]
    for trips, steps in kernel:
        for i, step in ((i, step) for i in range(trips) for step in steps):
            if step.kind == "barrier":
                phases.append(defaultdict(set))
                continue
            for t in (t for t in range(THREADS) if eval(step.guard, {"t": t, "i": i})):
                start = eval(step.index, {"t": t, "i": i})
                for word in range(start, start + step.words):
                    is_first = (t, "write") not in phases[-1][word]
                    phases[-1][word] |= {(t, step.kind)} | (
                        {(t, "first read")} if step.kind == "read" and is_first else set()
                    )
    written = set()
    for phase in phases:
        for word, touches in phase.items():
            writers = {t for t, kind in touches if kind == "write"}
            # Another thread's store in the same phase makes it a race instead.
            is_early = any(kind == "first read" and not writers - {t} for t, kind in touches) and word not in written
            written |= {word} if writers else set()
            threads = {t for t, _ in touches}
            faults |= {"lds-race"} if writers and len(threads) > 1 else set()
            faults |= {"lds-bounds"} if word >= WORDS else {"lds-uninit"} if is_early else set()
    return faults


@pytest.mark.parametrize("seed", range(3))
def test_verdicts_match_a_thread_by_thread_run(seed, tmp_path):
    rng = random.Random(seed)
    kernels = {f"k{number}": random_kernel(rng) for number in range(KERNELS)}
    source = "\n".join(source_of(name, kernel) for name, kernel in kernels.items())
    report = scan_source(tmp_path, source, select="lds-race,lds-bounds,lds-uninit")
    found = {name: {each.rule for each in report.findings if name in each.kernels} for name in kernels}
    truth = {name: brute_force(kernel) for name, kernel in kernels.items()}
    assert found == truth
    assert len({frozenset(faults) for faults in truth.values()}) >= 4
    assert report.inputs[0].undecided == []


@pytest.mark.parametrize(("first", "clang"), [(0, "clang-22"), (100, "clang-23")])
def test_no_defect_is_cleared_and_every_error_happens(first, clang, tmp_path):
    disagreements, counts = compare([kernel_with_inputs(first + each) for each in range(100)], tmp_path, clang)
    disagreements = [each for each in disagreements if each.kind != NOT_FOUND]
    assert not disagreements, "\n\n".join(map(str, disagreements))
    # A scan that decided nothing would pass the above.
    for rule in ("lds-race", "lds-uninit"):
        assert counts[rule, "seen, error"] and counts[rule, "witness reproduced"]
    assert all(counts[rule, "not seen, cleared"] >= 30 for rule in RULES)


def test_rare_kinds_of_kernel_are_neither_cleared_nor_given_a_false_witness(tmp_path):
    idioms, lanes_without_load, two_reads_of_a_word = [10_969, 14_186], [12_260, 14_748], [13_408]
    last_round, test_in_late_round, renamed_data = [20_626, 20_725], [23_259, 25_657], [23_591]
    seeds = [*idioms, *lanes_without_load, *two_reads_of_a_word, *last_round, *test_in_late_round, *renamed_data]
    barrier_of_some, unwritten_in_a_race = [32_855, 36_517], [31_989, 37_853]
    seeds += [*barrier_of_some, *unwritten_in_a_race]
    disagreements, counts = compare(list(map(kernel_with_inputs, seeds)), tmp_path)
    disagreements = [each for each in disagreements if each.kind != NOT_FOUND]
    assert not disagreements, "\n\n".join(map(str, disagreements))
    assert counts["global-race", "seen, undecided"] >= 2 and counts["lds-race", "seen, undecided"] >= 2


FILL = [language.store("cell", "t", "t"), language.barrier()]
LAST_ROUND = language.loop("i", "0", "i < m", "i + 1", [language.barrier(), language.load("v", "cell", "63 - t")])


@pytest.mark.parametrize(
    ("statements", "defects"),
    [
        ([*FILL, language.load("v", "cell", "63 - t")], set()),
        ([*FILL, LAST_ROUND, language.store("cell", "t", "7")], {"lds-race"}),
        ([language.store("word", "0", "1"), language.atomic_add("v", "work", "0")], set()),
        ([*FILL, language.load("v", "cell", "t + 1")], {"lds-uninit"}),
        ([language.load("v", "cell", "t"), *FILL], {"lds-uninit"}),
        ([language.when("t < n", [language.barrier()])], {"barrier-divergent"}),
        ([language.vote("t == 3"), language.when("f", [language.barrier()])], {"barrier-divergent"}),
        ([language.assign("v", "t"), language.shuffle("5"), language.store("word", "t / 32", "v")], set()),
        ([language.assign("v", "t"), language.shuffle("5"), language.store("word", "0", "v")], {"lds-race"}),
        ([language.store("work", "t", "g")], {"global-race"}),
    ],
)
def test_the_interpreter_sees_what_is_there(statements, defects):
    assert set(observed_defects(tuple(statements))) == defects


def test_a_disagreement_that_no_smaller_kernel_shows_stays_as_it_is(tmp_path):
    disagreement = Disagreement("cleared", "lds-race", tuple(FILL), "")
    assert reduced(disagreement, tmp_path) is disagreement
