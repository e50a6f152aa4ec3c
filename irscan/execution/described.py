"""Turns the effects that patterns give to a call, or to assembly, into events."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Literal, cast

import numpy as np

from irscan.core.errors import UnsupportedError
from irscan.execution import events
from irscan.execution.accesses import Accesses, OfEffect
from irscan.execution.atomics import atomic_operation
from irscan.execution.descriptors import CHUNK_BYTES, CHUNKS_PER_ROW, Descriptor
from irscan.execution.events import WORKGROUP, AccessKind, Barrier, Event, MemoryEvent, Pointer
from irscan.execution.frames import Frame
from irscan.execution.values import Values
from irscan.ir.model import Instruction
from irscan.ir.types import LDS_SPACE, Type
from irscan.patterns.model import Effect, Expression, Operands
from irscan.patterns.vocabulary import LDS_EFFECTS, VALUE_EFFECTS
from irscan.program.origin import space_of
from irscan.program.sites import Sites, pointer_operands
from irscan.symbolic.arithmetic import ones, signed, to_bitset
from irscan.symbolic.nodes import VARYING, Guard, Number, Term, flags_of

BOTH_SPACES = frozenset(["lds", "global"])
# A value that is not listed, or not a constant, is taken as the strongest.
_OPENCL_ORDERS: dict[int | None, str] = {0: "relaxed", 2: "acquire", 3: "release", 4: "acq_rel"}
_OPENCL_SCOPES: dict[int | None, str] = {0: "singlethread", 1: "workgroup", 2: "agent", 4: "wavefront"}
_POINTER = Type("ptr", 64)
# The walk sees the ends of a path in the CFG, and assembly's own control flow has been applied to its other effects.
_WITHOUT_EVENT = frozenset(VALUE_EFFECTS) | {"nothing", "abort", "exit", "branch", "mask"}
_CALL_EFFECTS = frozenset(["global_read", "global_write", "unknown", "unlisted", "grid_barrier"])
# The widest operand of `wgmma` has this many rows.
_MAX_MATRIX_ROWS = 256


class _Step:
    """One effect, in one run of its call."""

    __slots__ = ("constants", "effect", "frame", "guard", "site")

    def __init__(self, effect: Effect, site: Instruction, frame: Frame, guard: Guard, constants: Operands) -> None:
        self.effect = effect
        self.site = site
        self.frame = frame
        self.guard = guard
        self.constants = constants

    def number(self, name: str, default: int | None = None) -> int | None:
        return self.effect.number(name, self.constants, default)

    def order(self, default: str) -> str:
        if "order" not in self.effect.arguments:
            return default
        return self.effect.word("order") or _OPENCL_ORDERS.get(self.number("order"), "seq_cst")

    @property
    def scope(self) -> str:
        return self.effect.word("scope") or _OPENCL_SCOPES.get(self.number("scope"), "system")


class DescribedCalls:
    def __init__(self, sites: Sites, values: Values, accesses: Accesses, add: Callable[[Event], object]) -> None:
        self._sites = sites
        self._values = values
        self._guards = values.terms.guards
        self._accesses = accesses
        self._add = add
        self._joined: str | None = None

    def record(self, site: Instruction, frame: Frame, guard: Guard) -> None:
        effects, constants = self._sites.effects(site), self._values.builtins.operands(site, frame)
        if "sideeffect" in site.keywords:
            self._add(events.CompilerBarrier(site, guard))
        is_assembly = "asm" in site.keywords
        if not is_assembly:
            self._call(_Step(effects[0], site, frame, guard, constants), self._sites.effect_names(site))
        for effect in effects:
            if effect.name in _WITHOUT_EVENT or (effect.name in _CALL_EFFECTS and not is_assembly):
                continue
            step = _Step(effect, site, frame, guard, constants)
            if effect.when is not None:
                step.guard = self._guards.both(guard, self._values.algebra.condition(self._value(step, effect.when, 1)))
            if step.guard.may:
                self._effect(step)

    def _value(self, step: _Step, expression: Expression, bits: int) -> Number | Guard | Pointer:
        return self._values.builtins.value(expression, step.site, step.frame, bits)

    def _number(self, step: _Step, name: str, bits: int) -> Number:
        return self._values.algebra.number(self._value(step, step.effect.arguments[name], bits), bits)

    def _effect(self, step: _Step) -> None:
        effect, site, guard = step.effect, step.site, step.guard
        if effect.name in ("barrier", "wait", "wave_barrier", "mbarrier_wait"):
            self._values.memory.record_change(step.frame.time(site))
        match effect.name:
            case "barrier" | "signal" | "wait":
                self._barrier(step, effect.name)
            case "mbarrier_arrive":
                self._add(Barrier(site, guard, "signal", None, 0, is_in_memory=True))
            case "mbarrier_wait":
                self._add(Barrier(site, guard, "wait", None, 0, is_in_memory=True))
            case "join":
                self._joined = self._barrier_name(step)
            case "wave_barrier":
                self._add(events.WaveBarrier(site, guard))
            case "commit":
                self._add(events.Commit(site, guard, effect.word("counter", "groups")))
            case "fence":
                spaces = frozenset(space for space in BOTH_SPACES if step.number(space, 1) != 0)
                if (order := step.order("seq_cst")) != "relaxed":
                    self._add(events.Fence(site, guard, order, step.scope, spaces))
            case "drain":
                leave = step.number("leave", 0)
                if leave is None or leave != step.number("never"):
                    self._add(events.Drain(site, guard, effect.word("counter"), leave))
            case "lds":
                self._addressed_access(step, "lds")
            case "lds_unknown":
                self._unknown_lds(step, cast(AccessKind, effect.word("kind")))
            case "lds_matrix":
                self._matrix_read(step)
            case "access" | "atomic":
                self._generic_access(step)
            case name if name in _CALL_EFFECTS:
                self._call(step, frozenset([name]))
            case _:
                raise UnsupportedError(f"the effect `{effect.name}` is not supported")

    def _call(self, step: _Step, names: frozenset[str]) -> None:
        """Records the call itself, with what it may do at addresses that are not described."""
        site, frame, is_opaque = step.site, step.frame, "unknown" in names or "unlisted" in names
        call = events.Call(site, step.guard, self._sites.symbol(site), step.constants)
        call.reads_global, call.writes_global = "global_read" in names, is_opaque or "global_write" in names
        call.is_unknown, call.mnemonic = "unknown" in names, step.effect.mnemonic
        call.orders_blocks = "grid_barrier" in names
        self._add(call)
        if is_opaque or call.orders_blocks:
            self._values.memory.record_change(frame.time(site))
        if "asm" in site.keywords:
            if is_opaque and self._sites.uses_lds:
                self._unknown_lds(step, "update")
        elif is_opaque or call.reads_global:
            for pointer in pointer_operands(site):
                if "lds" in self._sites.origins.spaces(pointer):
                    located = partial(self._values.pointer, pointer, frame)
                    self._accesses.add(self._event(step, "update" if is_opaque else "read", "lds", None, located))

    def _barrier_name(self, step: _Step) -> str | None:
        pointer = self._value(step, step.effect.arguments["object"], 32)
        addresses = pointer.addresses if isinstance(pointer, Pointer) else ()
        if len(addresses) != 1 or not isinstance(addresses[0].offset, int):
            return None
        return addresses[0].object.name + (f"+{addresses[0].offset}" if addresses[0].offset else "")

    def _barrier(self, step: _Step, kind: Literal["barrier", "signal", "wait"]) -> None:
        arguments = step.effect.arguments
        barrier = Barrier(step.site, step.guard, kind, WORKGROUP, is_elected=bool(step.number("elected")))
        if "threads" in arguments:
            barrier.threads = step.number("threads") or 0
        if "object" in arguments:
            self._add(replace(barrier, id=self._barrier_name(step)))
        elif "number" in arguments or ("threads" in arguments and "id" in arguments):
            for guard, value in self._by_value(step, "number" if "number" in arguments else "id"):
                self._add(self._numbered(replace(barrier, guard=guard), value))
        elif (number := step.number("id", WORKGROUP)) != 0:
            # AMDGPU: id 0 does nothing, and a wait on a named barrier is one on the barrier last joined.
            is_joined = kind == "wait" and self._joined and number is not None and number > 0
            self._add(replace(barrier, id=self._joined if is_joined else number))

    def _by_value(self, step: _Step, name: str) -> list[tuple[Guard, Number]]:
        """The threads, grouped by the value that they give to an argument if that is known for each."""
        value, guards = self._number(step, name, 32), self._guards
        if not isinstance(value, Term) or value.op != "lanes":
            return [(step.guard, value)]
        groups = [(guards.of_threads(to_bitset(value.lanes == each)), each) for each in sorted({*value.lanes.tolist()})]
        return [(guard, each) for threads, each in groups if (guard := guards.both(step.guard, threads)).may]

    def _numbered(self, barrier: Barrier, value: Number) -> Barrier:
        """One of PTX's barriers is the workgroup's if all threads take part and none only arrives."""
        threads, is_shared = self._values.terms.threads, not barrier.guard.flags & VARYING
        number = signed(value, 32) if isinstance(value, int) else None
        if number is None and flags_of(value) & VARYING:
            return replace(barrier, id=None, threads=barrier.threads or 0)
        if barrier.threads is None and not is_shared and self._has_counted_arrivals():
            return replace(barrier, id=number, threads=threads)
        if barrier.threads is None or (barrier.threads == threads and is_shared and barrier.kind == "barrier"):
            return replace(barrier, threads=None, number=number, is_counted=barrier.threads is not None)
        return replace(barrier, id=number)

    def _has_counted_arrivals(self) -> bool:
        return any(each.name == "signal" and "threads" in each.arguments for each in self._sites.all_effects)

    def _event(
        self,
        step: _Step,
        kind: AccessKind,
        space: str,
        size: int | None,
        pointer: Callable[[], Pointer],
        stored: Callable[[], Number] | None = None,
        result: Instruction | None = None,
    ) -> MemoryEvent:
        details = OfEffect(self._accesses, pointer, stored, result)
        event = MemoryEvent(step.site, step.guard, step.frame, kind, space, size, details)
        event.counter = step.effect.word("counter")
        return event

    def _pointer(self, step: _Step, space: str) -> Pointer:
        """Assembly takes an address as a plain number."""
        algebra = self._values.algebra
        if "pointer" not in step.effect.arguments:
            return algebra.point_at(algebra.some_lds)
        value = self._value(step, step.effect.arguments["pointer"], 64)
        # A generic pointer that is known to lead elsewhere touches no LDS.
        is_placed = isinstance(value, Pointer) and (step.effect.name not in LDS_EFFECTS or _is_in_lds(value))
        if space == "lds" and not is_placed:
            return algebra.point_at(algebra.some_lds, algebra.unknown(64))
        return algebra.pointer(value, _POINTER)

    def _unknown_lds(self, step: _Step, kind: AccessKind) -> None:
        self._accesses.add(self._event(step, kind, "lds", None, partial(self._pointer, step, "lds")))

    def _generic_access(self, step: _Step) -> None:
        roots = self._sites.roots_of_address(step.site, step.effect)
        spaces = {space_of(root) for root in roots} or {"global"}
        if any(each.type.space == LDS_SPACE for each in pointer_operands(step.site)[:1]) and not roots:
            spaces = {"lds"}
        if "lds" in spaces:
            self._addressed_access(step, "lds")
        # An atomic of unknown size can still be a flag.
        is_placed = self._size(step) or (step.effect.name == "atomic" and "size" not in step.effect.arguments)
        if "global" in spaces and is_placed and pointer_operands(step.site):
            self._addressed_access(step, "global")
        elif "global" in spaces:
            name = "global_read" if step.effect.word("kind") == "read" else "global_write"
            self._add(
                events.Call(step.site, step.guard, "", step.constants, name == "global_read", name != "global_read")
            )

    def _size(self, step: _Step) -> int | None:
        """Unless it is given, that of the value that is stored, or else of the result."""
        stored, operands = step.effect.operand("value"), step.site.operands
        data = operands[stored] if stored is not None and stored < len(operands) else step.site
        size = step.number("size", data.type.size)
        return size if size is not None and size > 0 else None

    def _place_of_lane(self, step: _Step, size: int | None) -> tuple[int | None, Number]:
        """How many bytes each lane touches, and how far from the pointer."""
        terms, lanes = self._values.terms, self._values.builtins.lanes
        offset, rows = step.number("offset", 0), step.number("rows", 0)
        if size is None or offset is None or rows is None:
            return None, 0
        spread: Number = 0
        if step.number("per_lane"):
            # Loads of up to four bytes fill a word per lane, and wider ones sixteen bytes.
            size, spread = max(size, 4), terms.binary("mul", 64, lanes.number(64), 4 if size <= 4 else 16)
        elif rows > 0:
            # Which lane takes which part of a tile is not specified, and does not matter to other waves.
            if lanes.wave % rows or size * rows % lanes.wave or "pitch" not in step.effect.arguments:
                return None, 0
            size, pitch = size * rows // lanes.wave, terms.cast("sext", 32, 64, self._number(step, "pitch", 32))
            row, part = (terms.binary(op, 64, lanes.number(64), rows) for op in ("urem", "udiv"))
            spread = terms.binary("add", 64, terms.binary("mul", 64, row, pitch), terms.binary("mul", 64, part, size))
        return size, terms.binary("add", 64, spread, offset & ones(64))

    def _addressed_access(self, step: _Step, space: str) -> None:
        values, terms, arguments = self._values, self._values.terms, step.effect.arguments
        kind = cast(AccessKind, step.effect.word("kind", "update"))
        is_per_wave, lanes = bool(step.number("per_lane")), values.builtins.lanes
        size, distance = self._place_of_lane(step, self._size(step))
        if (addressing := step.number("lanes")) is not None:
            guard = self._guards.both(step.guard, terms.compare("ult", 64, lanes.number(64), addressing))
            step = _Step(step.effect, step.site, step.frame, guard, step.constants)

        def locate() -> Pointer:
            start = self._pointer(step, space)
            if is_per_wave:
                start = values.algebra.pointer(lanes.first(start, step.guard), _POINTER)
            return values.algebra.moved(start, distance)

        is_stored = "value" in arguments and kind == "write"
        stored = partial(self._number, step, "value", min(8 * (size or 8), 64)) if is_stored else None
        has_result = kind != "write" and step.site.type.kind in ("int", "float", "ptr")
        event = self._event(step, kind, space, size, locate, stored, step.site if has_result else None)
        event.order, event.scope = step.order("relaxed" if kind == "update" else ""), step.scope
        event.is_volatile, event.is_per_wave = bool(step.number("volatile")), is_per_wave
        event.is_joined = bool(step.number("joined"))
        is_sized_by_result = step.effect.name == "lds" and "size" not in arguments
        event.is_transposed = is_sized_by_result or "lanes" in arguments or "rows" in arguments
        if kind == "update":
            event.operation = atomic_operation(step.effect.mnemonic or self._sites.symbol(step.site))
        self._accesses.add(event)

    def _matrix_read(self, step: _Step) -> None:
        """Every wave reads the whole operand, unless groups of `waves` share out its rows."""
        rows, waves, is_transposed = step.number("rows"), step.number("waves", 1), step.number("transposed", 0)
        if rows is None or waves is None or is_transposed is None or not 0 < waves <= rows <= _MAX_MATRIX_ROWS:
            self._unknown_lds(step, "read")
            return
        algebra, wave = self._values.algebra, self._values.builtins.lanes.wave
        descriptor = cache(lambda: Descriptor(algebra, self._number(step, "descriptor", 64), bool(is_transposed)))
        threads, share = np.arange(self._values.terms.threads), rows * CHUNKS_PER_ROW // waves

        def locate(first: int) -> Pointer:
            return descriptor().pointer(threads // wave % waves * share + (first + threads % wave) % share)

        for first in range(0, share, wave):
            event = self._event(step, "read", "lds", CHUNK_BYTES, partial(locate, first))
            event.is_transposed = True
            self._accesses.add(event)


def _is_in_lds(pointer: Pointer) -> bool:
    return any(address.object.space == "lds" for address in pointer.addresses)
