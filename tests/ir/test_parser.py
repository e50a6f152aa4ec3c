"""The IR parser and the names, checked against LLVM where it can tell."""

import random
import subprocess

import llvmlite.binding as llvm
import pytest
from toolbox import require

from irscan.core.names import parameter_types, short_name
from irscan.ir.module import Module

LAYOUT = "e-p:64:64-p3:32:32-p5:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-n32:64-S32-A5-G1"
SCALARS = ["i8", "i16", "i32", "i64", "half", "float", "double", "ptr", "ptr addrspace(3)"]


def random_type(rng, depth):
    kind = rng.randrange(5 if depth else 2)
    if kind < 2:
        return f"<{rng.choice([2, 3, 4])} x {rng.choice(SCALARS[1:7])}>" if kind else rng.choice(SCALARS)
    if kind == 2:
        return f"[{rng.randrange(1, 5)} x {random_type(rng, depth - 1)}]"
    members = ", ".join(random_type(rng, depth - 1) for _ in range(rng.randrange(1, 4)))
    return f"{{ {members} }}" if kind == 3 else f"<{{ {members} }}>"


@pytest.mark.parametrize("seed", range(10))
def test_type_sizes_are_llvms(seed):
    rng = random.Random(seed)
    variables = "".join(f"@v{n} = addrspace(3) global {random_type(rng, 3)} undef\n" for n in range(40))
    parsed = llvm.parse_assembly(f'target datalayout = "{LAYOUT}"\n{variables}', llvm.create_context())
    sizes = llvm.create_target_data(LAYOUT)
    expected = {each.name: sizes.get_abi_size(each.global_value_type) for each in parsed.global_variables}
    assert {name: each.type.stride for name, each in Module(str(parsed)).variables.items()} == expected


@pytest.mark.parametrize("seed", range(6))
def test_operands_of_random_programs_are_llvms(seed):
    stress = subprocess.run([require("llvm-stress-22"), f"--seed={seed}", "--size=60"], capture_output=True, check=True)
    parsed = llvm.parse_assembly(stress.stdout.decode(), llvm.create_context())
    module = Module(str(parsed))
    ours = module.bodies.function(module.by_number[0].lines)
    # The jumps between blocks that always run in a row are left out.
    theirs = [each for block in next(iter(parsed.functions)).blocks for each in block.instructions]
    parsed_by_us = [each for block in ours.blocks for each in block.instructions if each.opcode != "br"]
    for mine, real in zip(parsed_by_us, (each for each in theirs if each.opcode != "br"), strict=True):
        named = [f"%{each.name}" for each in real.operands if each.value_kind.name == "instruction"]
        assert mine.opcode == real.opcode
        assert [
            each.name for each in mine.operands if getattr(each, "block", None) and not each.name[1:].isdigit()
        ] == [name for name in named if name != "%"]


@pytest.mark.parametrize(
    ("symbol", "name", "types"),
    [
        ("_ZN2ns4TileILi4EE3sumIfEEvPT_i", "ns::Tile::sum", ["float*", "int"]),
        ("_ZNK4ViewIiEixEj", "View::operator[]", ["unsigned int"]),
        ("_ZN12_GLOBAL__N_14stepERKf", "step", ["float const&"]),
        ("plain_c", "plain_c", None),
        ("_Znot a symbol", "_Znot a symbol", None),
    ],
)
def test_names(symbol, name, types):
    assert (short_name(symbol), parameter_types(symbol)) == (name, types)
