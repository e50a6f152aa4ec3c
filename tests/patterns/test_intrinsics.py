"""Holds the built-in patterns against the intrinsics that the installed LLVM defines, and against ROCm's library."""

import json
import re
import subprocess
from pathlib import Path

import llvmlite.binding as llvm
import pytest
from toolbox import require, unavailable

from irscan.ir.module import Module
from irscan.patterns.library import load_patterns
from irscan.patterns.model import operands_in
from irscan.patterns.target import Target
from irscan.patterns.vocabulary import LDS_EFFECTS, SYNCHRONIZING, VALUE_EFFECTS
from irscan.program.calls import Calls

TARGETS = {"amdgcn": ("amdgpu", "gfx942"), "nvvm": ("nvptx", "sm_90")}
OVERLOADED = {"iAny": "i32", "fAny": "float", "vAny": "<2 x half>", "pAny": "ptr", "Any": "i32"}
SCALARS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double", "MetadataVT": "metadata", "isVoid": "..."}
OPAQUE = {"unknown", "unlisted"}
TOUCHING = LDS_EFFECTS | OPAQUE | {"access", "atomic", "mbarrier_arrive", "mbarrier_wait"}


def ir_type(records, reference, overloaded):
    record = records[reference["def"]]
    kind = record["VT"]["def"]
    if "LLVMMatchType" in record["!superclasses"]:
        return overloaded[record["Number"]]
    if kind in OVERLOADED:
        overloaded.append(OVERLOADED[kind])
        return overloaded[-1]
    if kind == "iPTR":
        return f"ptr addrspace({record['Sig'][1] if len(record['Sig']) > 1 else 0})"
    if vector := re.fullmatch(r"v(\d+)(.*)", kind):
        return f"<{vector[1]} x {SCALARS.get(vector[2], vector[2])}>"
    return SCALARS.get(kind, kind)


def declaration(records, record):
    overloaded = []
    results, parameters = (
        [ir_type(records, each, overloaded) for each in record[key]] for key in ("RetTypes", "ParamTypes")
    )
    result = "{" + ", ".join(results) + "}" if len(results) > 1 else "".join(results) or "void"
    name = record["LLVMName"] or "llvm." + record["!name"].removeprefix("int_").replace("_", ".")
    return f"declare {result} @{name}({', '.join(parameters)})"


@pytest.fixture(scope="module")
def intrinsics():
    """Each declaration, with the attributes that LLVM itself gives it, and the effects that irscan does."""
    tablegen = Path(require("llvm-tblgen-22")).resolve()
    headers = tablegen.parents[1] / "include"
    if not (headers / "llvm/IR/IntrinsicsAMDGPU.td").exists():
        unavailable("llvm-22-dev is not installed")
    source = "".join(f'include "llvm/IR/Intrinsics{name}.td"\n' for name in ("", "AMDGPU", "NVVM"))
    command = [tablegen, "--dump-json", "-DTEST_INTRINSICS_SUPPRESS_DEFS", f"-I{headers}"]
    records = json.loads(subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout)
    defined = [records[name] for name in records["!instanceof"]["Intrinsic"]]
    patterns, found = load_patterns(), []
    for prefix, target in TARGETS.items():
        text = "\n".join(declaration(records, each) for each in defined if each["TargetPrefix"] == prefix)
        calls = Calls(Target(patterns, *target), patterns)
        found += [(each, calls.effects(each)) for each in Module(str(llvm.parse_assembly(text))).by_number]
    assert len(found) > 3000
    assert all(
        "nounwind" in function.attribute_text
        for function, _ in found
        if "cs.chain" not in function.name and "whole.wave" not in function.name
    )
    return found


def names(effects):
    return {effect.name for effect in effects}


def offenders(intrinsics, applies, holds, exceptions=r"$^"):
    chosen = [(function, effects) for function, effects in intrinsics if applies(function, effects)]
    assert chosen
    return [each.name for each, effects in chosen if not holds(each, effects) and not re.search(exceptions, each.name)]


def touches_memory(function):
    return not re.search(r"memory\((none|inaccessiblemem: \w+)\)", function.attribute_text)


def test_what_takes_a_pointer_that_may_lead_into_lds_is_described_as_an_access_or_unknown(intrinsics):
    def may_point_into_lds(function, _):
        return touches_memory(function) and re.search(r"ptr(?! addrspace\([^37])", function.signature[1])

    def is_accounted_for(function, effects):
        # A call that is known only to read is given a read of each LDS pointer that it takes.
        return names(effects) & TOUCHING or names(effects) == {"global_read"}

    # Hints, messages to the compiler, and the pointers that stand for named barriers or transaction counts.
    harmless = r"prefetch|priority|discard|compiler\.|fence\.proxy|amdgcn\.s\.(wakeup\.)?barrier|mbarrier\.\w+\.tx"
    assert offenders(intrinsics, may_point_into_lds, is_accounted_for, harmless) == []


def test_what_reaches_lds_by_a_number_or_a_descriptor_is_described_or_unknown(intrinsics):
    def reaches_lds(function, _):
        return re.search(r"\.ds\.|\.lds\b|\.interp\.(mov|p[12](\.f16)?$)|tcgen05\.(mma|cp)\.", function.name)

    no_allocation = r"permute|swizzle|lds\.kernel\.id|gws\.barrier"
    assert offenders(intrinsics, reaches_lds, lambda _, effects: names(effects) & TOUCHING, no_allocation) == []


def test_what_synchronizes_is_described_or_unknown(intrinsics):
    def synchronizes(function, _):
        return re.search(r"barrier|\bbar\b|membar|fence|wait|commit|\.gws\.|atomic", function.name)

    def is_accounted_for(_, effects):
        return names(effects) & (SYNCHRONIZING | TOUCHING | {"drain", "commit", "join", "global_write"})

    orders_no_shared_data = (
        r"sched\.|barrier\.(init|leave)|wakeup|s\.wait\.(bvh|exp|km|sample|event)|griddepcontrol|pending\.count"
        r"|fence\.(proxy|mbarrier_init)|wgmma\.fence|mbarrier\.\w+\.tx|atomic\.buffer\.load"
    )
    assert offenders(intrinsics, synchronizes, is_accounted_for, orders_no_shared_data) == []


def test_no_glob_makes_a_mere_value_of_what_touches_memory(intrinsics):
    def is_value(_, effects):
        return names(effects) <= VALUE_EFFECTS.keys()

    assert offenders(intrinsics, is_value, lambda function, _: not touches_memory(function)) == []


def test_no_glob_makes_a_read_of_what_only_writes(intrinsics):
    def only_writes(function, _):
        return re.search(r"memory\((argmem: )?write\)", function.attribute_text)

    def writes(_, effects):
        return names(effects) & (OPAQUE | {"global_write"}) or any(each.word("kind") == "write" for each in effects)

    assert offenders(intrinsics, only_writes, writes) == []


def test_what_is_the_same_for_a_whole_block_takes_no_operand_and_reads_no_state(intrinsics):
    def is_fixed(function, _):
        return "memory(none)" in function.attribute_text and not function.signature[1]

    assert offenders(intrinsics, lambda _, effects: "uniform" in names(effects), is_fixed) == []


def test_what_never_returns_ends_its_path(intrinsics):
    def never_returns(function, _):
        return "noreturn" in function.attribute_text

    assert offenders(intrinsics, never_returns, lambda _, effects: names(effects) & {"exit", "unknown"}) == []


def test_effects_name_operands_that_exist_and_have_the_right_type(intrinsics):
    def fits(function, effects):
        parameters = re.sub(r"\([^)]*\)", "", function.signature[1]).split(", ")
        for effect in effects:
            for key, value in effect.arguments.items():
                for index in operands_in(value):
                    wanted = "ptr" if key in ("pointer", "object") else "" if key == "value" else "i"
                    if index >= len(parameters) or not parameters[index].startswith(wanted):
                        return False
        return True

    assert offenders(intrinsics, lambda _, effects: effects, fits, exceptions=r"ds\.bvh\.stack") == []


def test_library_functions_that_return_through_a_pointer_write_there():
    library = next(Path("/usr/lib").glob("*/amdgcn/bitcode/ocml.bc"), None) or unavailable("no rocm-device-libs")
    target = Target(load_patterns(), "amdgpu", "gfx942")
    checked = 0
    for function in llvm.parse_bitcode(library.read_bytes()).functions:
        pointers = [index for index, each in enumerate(function.arguments) if each.type.is_pointer]
        if function.name.startswith("__ocml_") and pointers:
            written = [each.operand("pointer") for each in target.effects_of(function.name) if each.name == "access"]
            assert written == pointers, function.name
            checked += 1
    assert checked > 20
