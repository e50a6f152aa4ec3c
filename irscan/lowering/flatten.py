"""Inlines a module of skeletons into its kernels and turns stack slots into SSA values.

Barriers are opaque calls here and nothing is noalias, so no pass can move or drop an access across one. What is done
to a function depends on that function, its callees and the `Pipeline`, and never on the rest of the module.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from irscan.core.errors import UnsupportedError
from irscan.ir.scanner import LOCAL, Statement, is_effect_free, without_unused
from irscan.lowering.skeleton import PIN_END, PIN_START, Skeleton

_VERSION: int = llvm.llvm_version_info[0]
# Code that is nested deeper than this may pass its indices around in structs. Composable Kernel has 43 levels, and
# rocPRIM 14.
_MAX_SHALLOW_HEIGHT = 23
# A loop's trip count often shows only in a caller, as with the length of an initializer list.
_MAX_UNROLLING_DISTANCE = 2
# The instruction combiner respells arithmetic and branches, so it is kept to the functions that need it. A
# kernel of Composable Kernel handles structs 400,000 times, and is no smaller if this limit is lower.
_MAX_STRUCT_MOVES = 500
# A function with this many lines of callees for each of its own is a thin wrapper, which adds little to them.
_MAX_CODE_PER_OWN_LINE = 10
# The same for deeply nested templates, which shrink about as many times over.
_MAX_DEEP_CODE_PER_OWN_LINE = 600
_PIN = ' syncscope("irscan") monotonic'
_PINNED_LOAD = re.compile(rf"\n  (\S+) = load atomic .*{re.escape(_PIN)}")
_PINNED_ACCESS = re.compile(rf"atomic (.*){re.escape(_PIN)}")


class Pipeline(Enum):
    """Both keep every access, call and barrier, and so give the same findings."""

    SHALLOW = auto()
    """Only promotes stack slots and deletes dead code."""
    DEEP = auto()
    """Also takes structs apart, with the instruction combiner, and unrolls the short loops of plain helpers."""

    @staticmethod
    def for_kernel(kernel: Skeleton) -> "Pipeline":
        is_deep = kernel.height > _MAX_SHALLOW_HEIGHT and kernel.struct_moves > _MAX_STRUCT_MOVES
        return Pipeline.DEEP if is_deep else Pipeline.SHALLOW


def flatten(text: str, members: Sequence[Skeleton], kernels: Sequence[Skeleton], pipeline: Pipeline) -> str:
    """Inlines the functions level by level, callees first, and returns the module's text.

    Simplifying in between keeps heavily templated code from growing to millions of instructions.
    """
    called = {callee for member in members for callee in member.callees}
    with llvm.create_context() as context, _parsed(_with_pins(text, pipeline), context) as module:
        for kernel in kernels:
            function = module.get_function(kernel.name)
            function.linkage = "external"
            if kernel not in called:
                # The inliner reads through every other function at each level, to see whether it could be inlined.
                function.add_function_attribute("presplitcoroutine")
        for level in _levels(members, pipeline):
            for member, treatment in level:
                function = module.get_function(member.name)
                _simplify(function, member, treatment)
                function.add_function_attribute("alwaysinline")
            _inline(module)
        for kernel in kernels:
            _finish(module.get_function(kernel.name), kernel, pipeline)
        return str(module)


def _levels(members: Sequence[Skeleton], pipeline: Pipeline) -> list[list[tuple[Skeleton, Pipeline]]]:
    """The order of inlining, and how each function is simplified first. Callees come first, but for thin wrappers.

    Those are inlined while they are still small, which spares copying and simplifying what they call once for each.
    """
    levels: list[list[tuple[Skeleton, Pipeline]]] = [[]]
    ratio = _MAX_DEEP_CODE_PER_OWN_LINE if pipeline is Pipeline.DEEP else _MAX_CODE_PER_OWN_LINE
    unsimplified: dict[Skeleton, int] = {}
    levels_needed: dict[Skeleton, int] = {}
    for member in sorted(members, key=lambda each: each.height):
        own = member.size + sum(unsimplified.get(callee, 0) * calls for callee, calls in member.callees.items())
        level = max(map(levels_needed.__getitem__, member.callees), default=0)
        if own * ratio < member.inlined_size:
            unsimplified[member], levels_needed[member] = own, level
            levels[0].append((member, Pipeline.SHALLOW))
        else:
            levels_needed[member] = level + 1
            if level == len(levels):
                levels.append([])
            levels[level].append((member, pipeline))
    return levels


def _with_pins(text: str, pipeline: Pipeline) -> str:
    """The combiner leaves atomic accesses as they are, while stack slots are still promoted."""
    start, end = ("atomic ", _PIN) if pipeline is Pipeline.DEEP else ("", "")
    return text.replace(PIN_START, start).replace(PIN_END, end)


def unpinned(body: str) -> list[str]:
    """The lines of a flat function with its accesses plain again, less the loads that only being atomic kept alive."""
    if _PIN not in body:
        return body.split("\n")
    loads = _PINNED_LOAD.findall(body)
    lines, uses = _PINNED_ACCESS.sub(r"\1", body).split("\n"), Counter(LOCAL.findall(body))
    return without_unused(lines, _has_no_effect) if any(uses[name] == 1 for name in loads) else lines


def _has_no_effect(statement: Statement) -> bool:
    # Only a pure call has an attribute.
    return " #" in statement.operands if statement.opcode == "call" else is_effect_free(statement)


def _parsed(text: str, context: Any) -> Any:
    try:
        # Upgrading debug info means verifying the whole module.
        with _option("disable-auto-upgrade-debug-info", 1, usually=0):
            return llvm.parse_assembly(text, context)
    except RuntimeError as error:
        cause = next((line for line in str(error).splitlines() if "error:" in line), str(error))
        raise UnsupportedError(f"LLVM {_VERSION} cannot inline it: {cause.rpartition('error: ')[2]}") from error


@contextmanager
def _option(name: str, value: int, usually: int) -> Iterator[None]:
    """LLVM's options are global, so they are put back for the IR reader."""
    llvm.set_option("irscan", f"-{name}={value}")
    try:
        yield
    finally:
        llvm.set_option("irscan", f"-{name}={usually}")


@cache
def _machine() -> Any:
    # The pass builder insists on a target; these passes take the data layout from the module instead.
    llvm.initialize_native_target()
    for option in ("-unroll-runtime=false", "-unroll-allow-partial=false", "-unroll-allow-peeling=false"):
        llvm.set_option("irscan", option)
    return llvm.Target.from_default_triple().create_target_machine()


def _run(passes: Any, unit: Any) -> None:
    # A builder keeps pointers into each run's analyses, so it cannot serve a second run.
    with passes, llvm.create_pass_builder(_machine(), llvm.create_pipeline_tuning_options(0)) as builder:
        passes.run(unit, builder)


def _simplify(function: Any, skeleton: Skeleton, pipeline: Pipeline) -> None:
    passes = llvm.create_new_function_pass_manager()
    passes.add_sroa_pass()
    distance = skeleton.loop_distance
    if pipeline is Pipeline.DEEP and skeleton.is_plain and distance is not None and distance <= _MAX_UNROLLING_DISTANCE:
        # Index arithmetic loops over small arrays, which become plain values once the loops are unrolled.
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_loop_unroll_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
    else:
        _add_clean_up(passes, skeleton, pipeline)
    _run(passes, function)


def _finish(function: Any, kernel: Skeleton, pipeline: Pipeline) -> None:
    passes = llvm.create_new_function_pass_manager()
    if kernel.has_choice:
        # Where the object or the pointer is known, this leaves only the function that is really called.
        passes.add_sroa_pass()
        passes.add_sccp_pass()
    # A thin kernel has not been simplified yet, and taking structs apart frees further stack slots.
    for _ in range(2 if pipeline is Pipeline.DEEP else 1):
        passes.add_sroa_pass()
        _add_clean_up(passes, kernel, pipeline)
    _run(passes, function)


def _add_clean_up(passes: Any, skeleton: Skeleton, pipeline: Pipeline) -> None:
    if pipeline is Pipeline.DEEP and skeleton.struct_moves > _MAX_STRUCT_MOVES:
        passes.add_instruction_combine_pass()
    else:
        passes.add_dead_code_elimination_pass()


def _inline(module: Any) -> None:
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    _run(passes, module)
