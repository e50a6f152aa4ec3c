"""Finds what keeps a module from counting as checked."""

from collections.abc import Iterator, Sequence

from irscan.core.closure import Closure
from irscan.core.gaps import Gap
from irscan.core.names import short_name
from irscan.core.wording import some
from irscan.ir.module import Definition, Module
from irscan.patterns.vocabulary import SYNCHRONIZING
from irscan.program.triage import Feature
from irscan.rules import Rule
from irscan.scan.kernel import KernelVerdict
from irscan.scan.unit import Unit

_USE_FRONT_END_IR = (
    "compile with `-Xclang -disable-llvm-passes` or `-Xclang -fembed-bitcode=all`, or run `irscan check -p BUILD_DIR`"
)
_LINK = "check the units that are linked together in one run, as `irscan check -p BUILD_DIR` does"
_ACCEPT = "accept the kernel with `--write-baseline`"
_REMOVE_RESTRICT = f"remove `__restrict__` from the parameter that points into LDS, or {_ACCEPT}"
# Atomics alone are mostly sums, and a call without a body is a gap of its own.
_BARRIERS_AND_FENCES = SYNCHRONIZING - {"atomic", "unknown"}
# MLIR's name for its modules. Triton's IR is always optimized, and has no `__restrict__` to lose.
_FROM_MLIR = "LLVMDialectModule"
_OPTIMIZED, _NOT_OPTIMIZED = "the IR is optimized", "clang's inliner has run on this -O0 IR"


class Gaps:
    """Each gap that it yields names one kernel or function."""

    def __init__(self, unit: Unit, rules: Sequence[Rule]) -> None:
        self._unit = unit
        self._must_decide = [rule.id for rule in rules if rule.traits.must_decide]
        self._needs_front_end_ir = any(rule.traits.needs_front_end_ir for rule in rules)
        self._passes_run = Closure(self._own_passes)

    def of_kernel(self, kernel: Definition, verdict: KernelVerdict) -> Iterator[Gap]:
        symbols = (kernel.symbol,)
        missing = self._unit.call_graph.missing(kernel)
        if missing and self._must_decide:
            given_lds = missing & {function for function, _ in self._unit.triage.restrict_into_lds(kernel)}
            is_open = any(question.rule in self._must_decide for question in verdict.undecided)
            if given_lds or is_open:
                names = some(sorted({f"`{short_name(each.symbol)}`" for each in given_lds or missing}))
                yield Gap("unlinked", f"the verdict depends on {names}, which another unit defines", _LINK, symbols)
        for question in verdict.undecided:
            if question.rule == "*":
                yield Gap("unchecked", question.reason, f"simplify that code, or {_ACCEPT}", symbols)
            elif question.rule in self._must_decide and not missing:
                yield Gap("undecided", question.reason, _REMOVE_RESTRICT, symbols, question.rule)
        answered = {finding.rule for finding in verdict.findings} | {question.rule for question in verdict.undecided}
        if (silent := [rule for rule in self._must_decide if rule not in answered]) and self._hides_in_recursion(
            kernel
        ):
            cause = "a recursive call, which is not followed, may pass LDS to a `__restrict__` parameter"
            yield from (Gap("undecided", cause, _REMOVE_RESTRICT, symbols, rule) for rule in silent)
        if self._needs_front_end_ir and (passes := self._passes_run(kernel)) and self._has_barrier_or_fence(kernel):
            cause = f"{max(passes)}, which can hide `__restrict__` across a barrier"
            yield Gap("optimized", cause, _USE_FRONT_END_IR, symbols)

    def of_uncalled(self) -> Iterator[Gap]:
        """With -fgpu-rdc, the kernels that call a function can lie in other units."""
        unit = self._unit
        cause = "no kernel in this module calls the function, which synchronizes and has LDS or `__restrict__`"
        called = unit.module.reachable(unit.module.kernels)
        for function in unit.module.by_number:
            if function not in called and function.is_exported and self._needs_check(function):
                yield from (Gap("uncalled", cause, _LINK, (function.symbol,), rule) for rule in self._must_decide)

    def _hides_in_recursion(self, kernel: Definition) -> bool:
        unit = self._unit
        if not (unit.triage.uses_lds(kernel) and (recursive := unit.call_graph.recursive(kernel))):
            return False
        suspects = {function for function, _ in unit.triage.restrict_into_lds(kernel)}
        return any(map(self._has_barrier_or_fence, suspects & unit.module.reachable(recursive)))

    def _needs_check(self, function: Definition) -> bool:
        is_exposed = not self._unit.triage.features(function).isdisjoint((Feature.RESTRICT, Feature.LDS))
        return is_exposed and self._has_barrier_or_fence(function)

    def _has_barrier_or_fence(self, function: Definition) -> bool:
        return not _BARRIERS_AND_FENCES.isdisjoint(self._unit.call_graph.effects(function))

    def _own_passes(self, function: Definition) -> tuple[list[str], Sequence[Definition]]:
        # The device libraries, whose names are reserved, come optimized even into front-end IR.
        is_library = function.name.startswith("__") and not function.is_kernel
        if not function.is_defined or is_library or function.module.source_file == _FROM_MLIR:
            return [], ()
        if (function.is_exported or function.is_kernel) and function.is_optimized:
            return [_OPTIMIZED], ()
        return [_NOT_OPTIMIZED] if _was_inlined_into(function) else [], function.callees


def _was_inlined_into(function: Definition) -> bool:
    """At -O0 the inliner is the only pass. Where it has left no trace, it has erased no `noalias` either."""
    if "@llvm.experimental.noalias.scope.decl(" in function.body:
        return True
    return function.is_kernel and " optnone " in function.attribute_text and _has_inlined_calls(function.module)


def _has_inlined_calls(module: Module) -> bool:
    is_left = any("alwaysinline" in group for group in module.attribute_groups.values())
    return not is_left and "inlinedAt: " in module.text
