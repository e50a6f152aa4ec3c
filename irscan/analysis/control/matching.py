"""Tells which events of a trace the matchers of a path rule stand for."""

from collections.abc import Callable, Iterator
from functools import cache

from irscan.analysis.facts import KernelFacts
from irscan.core.errors import UnsupportedError
from irscan.execution import events
from irscan.execution.events import Event, MemoryEvent
from irscan.ir.model import Constant, Instruction, Value, constant_int
from irscan.ir.parser import BINARY, CASTS
from irscan.patterns.model import COMPARISONS, SCOPES, Condition, Matcher, Operand
from irscan.patterns.target import NameMatcher
from irscan.program.sites import pointer_operands

_KINDS: dict[str, type[Event]] = {
    **dict.fromkeys(("access", "load", "store", "atomic"), MemoryEvent),
    **dict.fromkeys(("barrier", "signal", "wait"), events.Barrier),
    "wave_barrier": events.WaveBarrier,
    "fence": events.Fence,
    "drain": events.Drain,
    "divide": events.Divide,
    "call": events.Call,
    "exit": events.Exit,
}
_SPREADS_POISON = BINARY | CASTS | {"getelementptr"}
# LLVM folds poison through longer chains itself; these are the steps from a shift to an address.
_MAX_POISON_DEPTH = 4
# What each ordering guarantees, so that `order >= release` can ask for "at least a release".
_STRENGTHS = {
    "relaxed": frozenset[str](),
    "acquire": frozenset(["acquire"]),
    "release": frozenset(["release"]),
    "acq_rel": frozenset(["acquire", "release"]),
    "seq_cst": frozenset(["acquire", "release", "total"]),
}


@cache
def _name_matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    return cache(NameMatcher(globs))


def _by_type(facts: KernelFacts) -> dict[type[Event], list[Event]]:
    grouped: dict[type[Event], list[Event]] = {}
    for event in facts.trace.events:
        grouped.setdefault(type(event), []).append(event)
    return grouped


def matches(facts: KernelFacts, matcher: Matcher) -> Iterator[Event]:
    has_poison_address = cache(_has_poison_address)
    wants_poison = any(
        each.subject == "address" and not COMPARISONS[each.comparison]("defined", each.value)
        for each in matcher.conditions
    )
    if wants_poison and not any(map(has_poison_address, facts.sites.all)):
        return
    for event in facts.get(_by_type).get(_KINDS[matcher.kind], ()):
        if _is_kind(event, matcher) and all(
            _holds(event, condition, has_poison_address) for condition in matcher.conditions
        ):
            yield event


def _is_kind(event: Event, matcher: Matcher) -> bool:
    if isinstance(event, MemoryEvent):
        return {"load": event.reads, "store": event.writes, "atomic": bool(event.order)}.get(matcher.kind, True)
    if isinstance(event, events.Barrier):
        # A whole barrier is both halves, and a wait completes one.
        return event.kind in ("barrier", "signal" if matcher.kind == "signal" else "wait")
    return not isinstance(event, events.Call) or not matcher.callees or _name_matcher(matcher.callees)(event.symbol)


def _holds(event: Event, condition: Condition, has_poison_address: Callable[[Instruction], bool]) -> bool:
    """A value that is not a constant satisfies no comparison."""
    compare, wanted, subject = COMPARISONS[condition.comparison], condition.value, condition.subject
    if subject == "address":
        actual: object = "poison" if has_poison_address(event.instruction) else "defined"
    elif subject == "space" and isinstance(event, events.Fence):
        actual = wanted if wanted in event.spaces else "other"
    else:
        actual = _property(event, subject)
    if isinstance(wanted, int):
        return isinstance(actual, int) and compare(actual, wanted)
    if subject in ("scope", "order") and isinstance(event, MemoryEvent) and not event.order:
        return False
    if subject == "scope":
        return compare(SCOPES.index(str(actual)), SCOPES.index(wanted))
    if subject == "order":
        return compare(_STRENGTHS[str(actual)], _STRENGTHS[wanted])
    return compare(actual, wanted)


def _property(event: Event, subject: str | Operand) -> object:
    match event, subject:
        case events.Call(), Operand(index):
            return event.operand(index)
        case events.Barrier(), "id":
            return event.number if event.is_counted else event.id
        case events.Divide(), "divisor":
            return event.divisor()
        case ((MemoryEvent() | events.Fence() | events.Drain()), str(name)):
            return getattr(event, name)
    raise UnsupportedError(f"a path rule asks for `{subject}` of an event that has none")


def _has_poison_address(instruction: Instruction) -> bool:
    # LLVM marks unreachable code with `store i1 true, ptr poison`.
    if instruction.opcode == "store" and instruction.operands[0].type.bits == 1:
        return False
    return any(map(_is_poison, pointer_operands(instruction)))


def _is_poison(value: Value, depth: int = _MAX_POISON_DEPTH) -> bool:
    if not isinstance(value, Instruction):
        return isinstance(value, Constant) and value.kind == "poison"
    if not depth or value.opcode not in _SPREADS_POISON:
        return False
    is_overshift = value.opcode in ("shl", "lshr", "ashr") and (constant_int(value.operands[1]) or 0) >= value.type.bits
    return is_overshift or any(_is_poison(operand, depth - 1) for operand in value.operands)
