"""Compiles random kernels, scans them, and compares each verdict with what the interpreter sees."""

import random
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from toolbox import compile_hip

from irscan.core.options import ScanOptions
from irscan.llvm.reader import read_ir
from irscan.scan.module import scan_module
from oracle.interpreter import Inputs, Interpreter, TooLong
from oracle.language import ARCH, ARGUMENTS, HIP_PRELUDE, as_hip, hip_body, simplifications

RULES = frozenset(["lds-race", "lds-uninit", "barrier-divergent", "global-race"])
NOT_FOUND = "incomplete, not found"
"""An error that says it needs certain code to run, which no data that was tried made it do."""
_LARGEST_COUNT = 1 << 20
_REPLAY_ITERATIONS = 300_000
_GARBAGE_TRIED = (555, 1000, 0, 555, 1000, 64)


@dataclass(frozen=True)
class Disagreement:
    """`kind` is "cleared" for a defect that the rule passed, and "unconfirmed" or `NOT_FOUND` for an error."""

    kind: str
    rule: str
    kernel: tuple
    detail: str

    def __str__(self):
        return "\n".join([f"{self.rule} {self.kind}: {self.detail}", *hip_body(self.kernel)])


def _uses_work(kernel):
    return "work[" in as_hip("", kernel)


def observed_defects(kernel):
    """For each rule, inputs on which the kernel has its defect: empty, short, ragged and full blocks."""
    interpreter, found, choose = Interpreter(kernel), {}, random.Random(as_hip("", kernel)).randrange
    sizes = [(choose(2), choose(2)), (2 + choose(3), 1 + choose(3)), (5 + choose(4), 4 + choose(5))]
    sizes += [(33 + choose(31), 2 + choose(40)), (65 + choose(70), 1 + choose(8))]
    for seed, (n, m) in enumerate(sizes):
        inputs = Inputs(n, m, (0, 1) if _uses_work(kernel) and n > 64 else (0,), seed)
        with suppress(TooLong):
            for rule in interpreter.run(inputs).defects & RULES:
                found.setdefault(rule, inputs)
    return found


def witness_inputs(finding):
    details = finding.details
    if "witness" in details:
        witness = details["witness"]
        named = {ARGUMENTS[int(index)]: value for index, value in witness["arguments"].items()}
        memory = {
            (ARGUMENTS[each["argument"]], each["offset"] // 4): each["value"] % (1 << 32) for each in witness["memory"]
        }
        blocks = [index[0] for index in details.get("blocks", [witness["block_index"]])]
        return Inputs(named.get("n", 0), named.get("m", 0), tuple(sorted(set(blocks))), None, memory)
    given = details["inputs"]
    memory = {("in", int(name.split()[1]) // 4): given[name] % (1 << 32) for name in given if name.startswith("byte")}
    if (anywhere := given.get("a value in argument 1")) is not None:
        memory = {("in", index): anywhere % (1 << 32) for index in range(_REPLAY_ITERATIONS)} | memory
    blocks = tuple(sorted(each[0] for each in details.get("blocks", [[given.get("blockIdx.x", 0)]])))
    return Inputs(given.get("argument 4", 0), given.get("argument 5", 0), blocks, None, memory)


def _happens(finding, run):
    threads = finding.details["threads"]
    if finding.rule == "barrier-divergent":
        return any(waiting.get(threads[0]) != waiting.get(threads[1]) for waiting in run.splits)
    if finding.rule == "lds-uninit":
        return run.reads_before_any_write(finding.details["array"], threads[0])
    return run.conflict(_array(finding), threads)


def replay(kernel, finding):
    """Runs the witness of a finding: "reproduced", "unconfirmed", or "out of range" for the interpreter.

    An incomplete witness leaves values that the kernel computes to chance, so it is tried on several sets of data.
    """
    inputs, interpreter = witness_inputs(finding), Interpreter(kernel)
    if not all(0 <= each <= _LARGEST_COUNT for each in (inputs.n, inputs.m, *inputs.blocks)):
        return "out of range"
    try:
        if _happens(finding, run := interpreter.run(inputs, _REPLAY_ITERATIONS)):
            return "reproduced"
        # The lanes of a real wave take a barrier together, which a run of one thread at a time cannot follow.
        if run.has_stray_threads and finding.rule != "barrier-divergent":
            return "out of range"
        if finding.details.get("witness", finding.details).get("complete", True):
            return "unconfirmed"
        trials = (replace(inputs, seed=seed, garbage=garbage) for seed, garbage in enumerate(_GARBAGE_TRIED))
        runs = (interpreter.run(each, _REPLAY_ITERATIONS) for each in trials)
        is_met = any(
            run.splits if finding.rule == "barrier-divergent" else run.conflict(_array(finding)) for run in runs
        )
        return "incomplete, found" if is_met else NOT_FOUND
    except TooLong:
        return "out of range"


def _array(finding):
    return "work" if finding.rule == "global-race" else finding.details["array"]


def scan_kernels(kernels, folder, clang="clang-22", rules=RULES):
    """For each kernel, its findings and the rules that left a question open. All are compiled as one unit."""
    source = HIP_PRELUDE + "".join(as_hip(f"k{number}", kernel) for number, kernel in enumerate(kernels))
    bitcode = compile_hip(source, folder / "unit.bc", clang=clang, arch=ARCH)
    report = scan_module(read_ir(bitcode.read_bytes(), None), "unit", ScanOptions(select=rules))
    findings, open_rules = defaultdict(list), defaultdict(set)
    for finding in report.findings:
        for symbol in finding.kernels:
            findings[symbol].append(finding)
    for question in report.inputs[0].undecided:
        for symbol in question.kernels:
            open_rules[symbol] |= rules if question.rule == "*" else {question.rule}
    return [(findings[f"k{number}"], open_rules[f"k{number}"]) for number in range(len(kernels))]


def compare(kernels, folder, clang="clang-22", rules=RULES):
    """The disagreements, and a count by rule and outcome."""
    disagreements, counts = [], Counter()
    for kernel, (findings, open_rules) in zip(kernels, scan_kernels(kernels, folder, clang, rules), strict=True):
        seen = observed_defects(kernel)
        for rule in sorted(rules):
            severities = {each.severity for each in findings if each.rule == rule}
            outcome = next((each for each in ("error", "warning", "note") if each in severities), None)
            outcome = outcome or ("undecided" if rule in open_rules else "cleared")
            counts[rule, f"{'seen' if rule in seen else 'not seen'}, {outcome}"] += 1
            if rule in seen and outcome == "cleared":
                disagreements.append(Disagreement("cleared", rule, kernel, str(seen[rule])))
        for finding in findings:
            if finding.severity == "error":
                counts[finding.rule, f"witness {(outcome := replay(kernel, finding))}"] += 1
                if outcome in ("unconfirmed", NOT_FOUND):
                    disagreements.append(Disagreement(outcome, finding.rule, kernel, finding.message))
    return disagreements, counts


def reduced(disagreement, folder, clang="clang-22"):
    """The same kind of disagreement, on a kernel from which no further statement can go."""
    skipped = 0
    while True:
        candidates = list(simplifications(disagreement.kernel))
        candidates = iter(candidates[skipped:] + candidates[:skipped])
        for batch in iter(lambda each=candidates: list(islice(each, 6)), []):
            found, _ = compare(batch, folder, clang, frozenset([disagreement.rule]))
            if same := next((each for each in found if each.kind == disagreement.kind), None):
                disagreement = same
                break
            skipped += len(batch)
        else:
            return disagreement
