"""Inlines a module of skeletons into its kernels and turns stack slots into SSA values.

Barriers are opaque calls here and nothing is noalias, so no pass can move or drop an access across one.
"""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from irscan.core.errors import UnsupportedError

_VERSION: int = llvm.llvm_version_info[0]
# Code nested deeper than this passes its indices around in structs, which only the instruction combiner takes apart.
# Elsewhere it is left out, because it merges instructions and so blurs their source lines.
_DEEP_NESTING = 24


def flatten(text: str, levels: Sequence[Sequence[str]], kernels: Sequence[str], looping: Container[str]) -> str:
    """Inlines the functions of each level in turn, callees first, and returns the module's text.

    Simplifying between levels keeps heavily templated code from growing to millions of instructions.
    `looping` names the functions in which a short loop is worth unrolling; they must hold no barrier.
    """
    with llvm.create_context() as context:
        try:
            module = llvm.parse_assembly(text, context)
        except RuntimeError as error:
            cause = next((line for line in str(error).splitlines() if "error:" in line), str(error))
            raise UnsupportedError(f"LLVM {_VERSION} cannot inline it: {cause.rpartition('error: ')[2]}") from error
        combine = len(levels) > _DEEP_NESTING
        with module, _short_value_names():
            for name in kernels:
                module.get_function(name).linkage = "external"
            for level in levels:
                for name in level:
                    function = module.get_function(name)
                    _simplify(function, combine, name in looping)
                    function.add_function_attribute("alwaysinline")
                _inline(module)
            for name in kernels:
                _simplify(module.get_function(name), combine, False)
            return str(module)


@contextmanager
def _short_value_names() -> Iterator[None]:
    """Each level of inlining lengthens every name. The option is global, so it is put back for the IR reader."""
    llvm.set_option("irscan", "-non-global-value-max-name-size=16")
    try:
        yield
    finally:
        llvm.set_option("irscan", "-non-global-value-max-name-size=1024")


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


def _simplify(function: Any, combine: bool, has_loop: bool) -> None:
    passes = llvm.create_new_function_pass_manager()
    passes.add_sroa_pass()
    if not combine:
        passes.add_dead_code_elimination_pass()
    else:
        passes.add_instruction_combine_pass()
        if has_loop:
            # Index arithmetic loops over small arrays, which become plain values once the loops are unrolled.
            passes.add_simplify_cfg_pass()
            passes.add_loop_unroll_pass()
            passes.add_sroa_pass()
            passes.add_instruction_combine_pass()
            passes.add_simplify_cfg_pass()
    _run(passes, function)


def _inline(module: Any) -> None:
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    _run(passes, module)
