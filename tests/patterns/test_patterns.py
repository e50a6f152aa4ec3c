import random
import re

import pytest
from scanning import alarms, only, scan_source
from toolbox import ROOT

from irscan.core.errors import PatternError
from irscan.patterns.library import load_patterns
from irscan.patterns.model import evaluate
from irscan.patterns.parser import parse_patterns
from irscan.patterns.target import Target
from irscan.rules import catalog

FROZEN = ROOT / "tests" / "frozen" / "patterns-v1.irp"
EXAMPLES = re.findall(r"```irp\n(.*?)```", (ROOT / "docs" / "patterns.md").read_text(encoding="utf-8"), re.S)


def pattern_file(tmp_path, text):
    path = tmp_path / "mine.irp"
    path.write_text(f"irscan-patterns 1\n{text}")
    return (path,)


def test_a_file_of_format_1_still_means_the_same():
    target = Target(load_patterns([FROZEN]), "amdgpu", "gfx942")
    assert [effect.name for effect in target.effects_of("_ZN4team4meetEv")] == ["fence", "barrier", "fence"]
    assert [effect.number("leave", None) for effect in target.effects_of_assembly("my_wait 19", 0)] == [3]
    assert (target.lds_capacity, target.lanes["read", 4].groups[0][16], target.lanes["read", 4].verified) == (
        2048,
        32,
        False,
    )
    rule = catalog([FROZEN])["priority-left-high"]
    assert (rule.severity, rule.explanation) == ("warning", "Other waves starve.")


def test_a_projects_own_barrier(tmp_path):
    source = """
    namespace team { __device__ void meet(); }
    __device__ int swap(int* __restrict__ cell) { cell[threadIdx.x] = threadIdx.x; team::meet(); return cell[0]; }
    __global__ void BLOCK(128) kernel(int* out) { __shared__ int cell[128]; out[threadIdx.x] = swap(cell); }"""
    unaided = scan_source(tmp_path, source)
    assert alarms(unaided) == []
    assert {"noalias-lds", "lds-race"} <= {question.rule for question in unaided.inputs[0].undecided}
    assert only(alarms(scan_source(tmp_path, source, patterns=(FROZEN,)))).rule == "noalias-lds"


@pytest.mark.parametrize(("lowered_if", "found"), [("n > 0", False), ("n > 1", True), ("true", False), ("false", True)])
def test_a_path_rule_follows_conditions_and_calls(lowered_if, found, tmp_path):
    source = f"""
    __device__ NOINLINE void hurry() {{ __builtin_amdgcn_s_setprio(3); }}
    __global__ void BLOCK(128) kernel(int* out, int n) {{
        if (n > 0) hurry();
        out[threadIdx.x] = 1;
        if ({lowered_if}) __builtin_amdgcn_s_setprio(0);
        __syncthreads();
        __builtin_amdgcn_s_setprio(0);
    }}"""
    findings = scan_source(tmp_path, source, patterns=(FROZEN,)).findings
    assert [(each.rule, each.location.line, each.related[0].location.line) for each in findings] == [
        ("priority-left-high", 6, 1)
    ] * found
    assert all(each.path[0].location.line == 3 for each in findings)


@pytest.mark.parametrize(
    ("matcher", "lines"),
    [
        ("store(space == lds)", [3]),
        ("load(space == global, size >= 8)", [3]),
        ("atomic(scope >= agent)", [5]),
        ("atomic(scope == system)", []),
        ("fence(scope < agent, order == seq_cst)", [4]),
        ("drain(counter == vm, leave == 2)", [6]),
        ('call "helper" ($0 == 7)', [7]),
    ],
)
def test_conditions(matcher, lines, tmp_path):
    source = """
    __device__ void helper(int) {} __global__ void BLOCK(64) kernel(double* in, int* count) {
        __shared__ double cell[64];
        cell[threadIdx.x] = in[threadIdx.x];
        __threadfence_block();
        atomicAdd(count, cell[0]);
        __builtin_amdgcn_s_waitcnt(VMCNT(2));
        helper(7);
        helper(8);
    }"""
    patterns = pattern_file(tmp_path, f'rule mine {{ severity note message "here" reach {matcher} }}')
    assert [
        each.location.line for each in scan_source(tmp_path, source, patterns=patterns, select="mine").findings
    ] == lines


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('call "f" => barier()', ":2:13: unknown effect 'barier'"),
        ('call "f" => drain()', ":2:13: drain needs 'counter'"),
        ("asm /a(/ => barrier()", ":2:5: bad regular expression"),
        ("asm /a/ => signal(id = $1)", ":2:24: the expression has no group 1"),
        ('rule r { severity note message "m" }', ":2:6: rule r needs 'reach'"),
        ('rule lds-race { severity note message "m" reach exit }', ":2:6: there is already a rule `lds-race`"),
        ('call "f" barrier()', ":2:10: unexpected 'barrier'"),
    ],
)
def test_a_mistake_gets_its_line_and_column(text, complaint, tmp_path):
    with pytest.raises(PatternError, match=re.escape(f"mine.irp{complaint}")):
        catalog(pattern_file(tmp_path, text))


def test_a_later_format_is_refused_by_name():
    with pytest.raises(PatternError, match="pattern format 2; this irscan reads format 1"):
        parse_patterns("irscan-patterns 2\nanything at all", "new.irp")


@pytest.mark.parametrize("seed", range(20))
def test_expressions_have_the_precedence_of_c(seed):
    rng = random.Random(seed)
    text = "$0" + "".join(f" {rng.choice(['|', '&', '>>', '+', '*'])} {rng.randrange(1, 4)}" for _ in range(5))
    effect = parse_patterns(f'irscan-patterns 1\ncall "f" => signal(id = {text})', "x").meanings[0].effects[0]
    assert evaluate(effect.arguments["id"], lambda _: 1234) == eval(text.replace("$0", "1234"))


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_manuals_examples_are_valid(example):
    patterns = parse_patterns(example if example.startswith("irscan-") else f"irscan-patterns 1\n{example}", "manual")
    assert patterns.meanings or patterns.targets or patterns.rules
