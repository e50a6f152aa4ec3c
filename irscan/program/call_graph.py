"""What may happen while a function runs, as the call graph tells it at no cost of flattening."""

from collections.abc import Iterable, Iterator

from irscan.core.closure import Closure
from irscan.ir.module import Definition
from irscan.ir.scanner import call_of, statement_of, unquote
from irscan.patterns.model import Effect
from irscan.patterns.vocabulary import WAITING
from irscan.program.calls import Calls

# Older code builds its flags from volatile accesses.
_SIGNS_OF_ATOMICS = (" atomic ", " volatile ", " atomicrmw ", " cmpxchg ")
_RUNTIME_PREFIXES = ("llvm.", "__", "_Znw", "_Zna", "_Zdl", "_Zda", "cuda", "omp_", "ompx_")
_RUNTIME_FUNCTIONS = frozenset(["printf", "vprintf", "malloc", "free", "abort", "memcpy", "memset"])


class CallGraph:
    """Every answer is a "may": code that never runs counts too."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._effects = Closure(self._own_effects)
        self._missing = Closure(self._own_missing)
        self._recursive = Closure(self._own_recursion)
        self._assembly: dict[str, tuple[Effect, ...]] = {}

    def effects(self, function: Definition) -> frozenset[str]:
        """The names of the effects of its calls, its assembly, and its fence and atomic instructions."""
        return self._effects(function)

    def may_wait(self, function: Definition) -> bool:
        """Whether threads may wait for each other."""
        return not WAITING.isdisjoint(self.effects(function))

    def missing(self, function: Definition) -> frozenset[Definition]:
        """The functions that it reaches and that another unit must define, apart from the runtime's."""
        return self._missing(function)

    def recursive(self, function: Definition) -> frozenset[Definition]:
        """The functions that it reaches and that may call themselves, directly or not."""
        return self._recursive(function)

    def effects_of_assembly(self, quoted: str) -> tuple[Effect, ...]:
        if quoted not in self._assembly:
            self._assembly[quoted] = self._calls.target.effects_of_assembly(unquote(quoted), 0)
        return self._assembly[quoted]

    def _has_body(self, function: Definition) -> bool:
        return function.is_defined and not self._calls.is_described(function)

    def _own_effects(self, function: Definition) -> tuple[Iterable[str], Iterable[Definition]]:
        if self._has_body(function):
            return self._effects_of_instructions(function), function.callees
        return _names(self._calls.effects(function)), ()

    def _effects_of_instructions(self, function: Definition) -> Iterator[str]:
        body = function.body
        if "\n  fence " in body:
            yield "fence"
        if any(sign in body for sign in _SIGNS_OF_ATOMICS):
            yield "atomic"
        if not all(function.indirect_targets.values()):
            yield "unknown"
        if " asm " in body:
            for call in filter(None, (call_of(statement_of(line)) for line in function.lines if " asm " in line)):
                if call.assembly:
                    yield from _names(self.effects_of_assembly(call.assembly))

    def _own_recursion(self, function: Definition) -> tuple[Iterable[Definition], Iterable[Definition]]:
        if not self._has_body(function):
            return (), ()
        is_recursive = function in function.callees or bool(self._effects.cycle_of(function))
        return [function] if is_recursive else [], function.callees

    def _own_missing(self, function: Definition) -> tuple[Iterable[Definition], Iterable[Definition]]:
        if self._has_body(function):
            return (), function.callees
        is_missing = "unknown" in self.effects(function) and not _is_runtime(function)
        return [function] if is_missing else [], ()


def _names(effects: Iterable[Effect]) -> Iterator[str]:
    for effect in effects:
        yield effect.name
        if effect.is_atomic:
            yield "atomic"


def _is_runtime(function: Definition) -> bool:
    """Whether the compiler supplies it. In OpenCL only the built-in functions are overloaded, and so mangled."""
    name = function.name
    is_builtin = name.startswith("_Z") and (function.module.is_opencl or "__spirv_" in name)
    return is_builtin or name.startswith(_RUNTIME_PREFIXES) or name in _RUNTIME_FUNCTIONS
