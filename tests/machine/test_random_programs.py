"""Random scalar programs, run on every input: an error must be one that a run shows, and a cleared kernel has none."""

import operator
import random
from itertools import pairwise, product

import pytest
from assembly import scan_code

from irscan.machine import intervals

WORD = 0xFFFFFFFF
INPUTS = (*range(14), 16, 17, 33, 64, 0x7FFFFFFF, 0x80000000, *range(WORD - 5, WORD + 1))
TESTS = {"eq": operator.eq, "lg": operator.ne, "lt": operator.lt, "ge": operator.ge}
STEPS = {"s_add_co_u32": operator.add, "s_lshr_b32": operator.rshift, "s_and_b32": operator.and_}
EVENTS = {
    "wait-missing": ["global_load_b32 v2, v1, s[4:5]", "s_wait_loadcnt 0", "v_mov_b32 v3, v2"],
    "barrier-unbalanced": ["s_barrier_signal -1", "s_barrier_wait -1"],
}


def random_test(chance):
    return chance.choice(list(TESTS)), chance.choice("ui"), chance.choice((6, 6, 7, 8)), chance.randrange(3)


def random_program(chance, events):
    """The events in their proper order, under conditions that often repeat, with arithmetic between."""
    tests, program = [random_test(chance) for _ in range(2)], [("step", "s_add_co_u32", 8, 6, 0)]
    for event in events * chance.choice((1, 1, 2)):
        if chance.random() < 0.3:
            step = ("step", chance.choice(list(STEPS)), 8, chance.choice((6, 7, 8)), chance.randrange(1, 3))
            program.append(("if", random_test(chance), [step]) if chance.random() < 0.5 else step)
        statement = ("event", event)
        for _ in range(chance.choice((0, 1, 1, 1, 2))):
            statement = ("if", chance.choice([tests[0], *tests]), [statement])
        program.append(statement)
    return program


def text(program, label):
    for number, (kind, *rest) in enumerate(program):
        if kind == "if":
            (relation, sign, register, constant), body = rest
            yield f"s_cmp_{relation}_{sign}32 s{register}, {constant}\ns_cbranch_scc0 {label}_{number}"
            yield from text(body, f"{label}_{number}")
            yield f"{label}_{number}:"
        else:
            yield rest[0] if kind == "event" else "{} s{}, s{}, {}".format(*rest)


def trace(program, registers):
    for kind, *rest in program:
        if kind == "event":
            yield rest[0]
        elif kind == "step":
            name, result, source, constant = rest
            registers[result] = STEPS[name](registers[source], constant) & WORD
        else:
            (relation, sign, register, constant), body = rest
            value = registers[register]
            if TESTS[relation](value - (value >> 31 << 32) if sign == "i" else value, constant):
                yield from trace(body, registers)


def is_faulty(rule, events):
    first, second = EVENTS[rule][:2]
    if rule == "barrier-unbalanced":
        return events != [first, second] * (len(events) // 2)
    return (first, EVENTS[rule][2]) in pairwise(events)


@pytest.mark.parametrize("rule", EVENTS)
def test_verdicts_agree_with_every_run(tmp_path, rule):
    chance = random.Random(1)
    programs = {f"k{number}": random_program(chance, EVENTS[rule]) for number in range(120)}
    lines = ['.amdgcn_target "amdgcn-amd-amdhsa--gfx1200"']
    for name, program in programs.items():
        lines += [".text", ".p2align 8", f"{name}:", *text(program, f".L{name}"), "s_endpgm", ".rodata", ".p2align 6"]
        lines += [
            f".amdhsa_kernel {name}",
            ".amdhsa_next_free_vgpr 8",
            ".amdhsa_next_free_sgpr 16",
            ".end_amdhsa_kernel",
        ]
    (tmp_path / "random.s").write_text("\n".join(lines) + "\n")
    report = scan_code(tmp_path / "random.s", select=frozenset([rule]))
    errors = {kernel for finding in report.findings if finding.severity == "error" for kernel in finding.kernels}
    cleared = {each.symbol for each in report.inputs[0].kernel_results if each.verdict == "cleared"}
    faulty = {
        name
        for name, program in programs.items()
        if any(is_faulty(rule, list(trace(program, {6: a, 7: b}))) for a, b in product(INPUTS, INPUTS))
    }
    assert errors <= faulty
    assert not cleared & faulty
    assert len(errors) + len(cleared) >= 0.9 * len(programs)
    assert min(len(errors), len(cleared)) > 10


def test_intervals_behave_as_sets():
    chance = random.Random(2)
    probes = [*range(24), *range(WORD - 23, WORD + 1)]

    def members(numbers):
        return {each for each in probes if any(low <= each <= high for low, high in numbers)}

    for _ in range(300):
        first, second = (intervals.normalized(chance.sample(probes, 2) for _ in range(3)) for _ in range(2))
        assert members(intervals.union(first, second)) == members(first) | members(second)
        assert members(intervals.intersection(first, second)) == members(first) & members(second)
        assert members(intervals.complement(first)) == set(probes) - members(first)
        assert intervals.shifted(intervals.shifted(first, 7), -7) == first
        assert members(intervals.before_right_shift(first, 1)) >= {
            each for each in range(24) if each >> 1 in members(first)
        }
