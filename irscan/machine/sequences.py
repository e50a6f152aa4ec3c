"""Finds the feasible paths of the form "A, then B, with no C between", and says which instructions match an event."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from irscan.machine.footprints import access_size
from irscan.machine.graph import Block
from irscan.machine.instructions import Instruction, Operation, signed16
from irscan.machine.kernel import KernelCode
from irscan.machine.search import Here, Witness
from irscan.patterns.model import COMPARISONS, SCOPES, Condition, Matcher, Operand, PathRule
from irscan.program.solver import solve

_COUNTERS = {
    "lds": ("lgkmcnt", "dscnt"),
    "vm": ("vmcnt", "loadcnt"),
    "stores": ("vscnt", "storecnt"),
    "async": ("asynccnt",),
    "tensor": ("tensorcnt",),
}
_ORDERS = {"relaxed": set[str](), "acquire": {"acquire"}, "release": {"release"}, "acq_rel": {"acquire", "release"}}
_ORDERS["seq_cst"] = {"acquire", "release", "total"}
_ACCESSES = {
    "access": ("read", "write", "update"),
    "load": ("read", "update"),
    "store": ("write", "update"),
    "atomic": ("update",),
}
_BARRIERS = {"barrier": ("barrier", "wait"), "signal": ("barrier", "signal"), "wait": ("barrier", "wait")}
_PROPERTIES = {
    **dict.fromkeys(_ACCESSES, ("space", "size", "scope")),
    **dict.fromkeys(_BARRIERS, ("id",)),
    "fence": ("scope", "order", "space"),
    "drain": ("counter", "leave"),
    "exit": (),
    "instruction": (),
}
"""The events that machine code shows, with what it shows of each."""


@dataclass(frozen=True)
class Sequence:
    start: Instruction | None
    """None for the kernel's entry."""
    end: Instruction
    witness: Witness


@dataclass
class Sequences:
    found: list[Sequence]
    """One for each end that is reached."""
    is_complete: bool = True


def sequences(
    code: KernelCode,
    after: Collection[Instruction] | None,
    without: Collection[Instruction],
    reach: Collection[Instruction],
) -> Sequences:
    """With `after` None, paths start at the kernel's entry. A call that is not followed ends a path."""
    if not reach or (after is not None and not after):
        return Sequences([])
    watch = _Armed(after, {*without, *code.unknown_calls}, set(reach))
    if not watch.may_reach(code):
        return Sequences([])
    is_complete = code.follow(watch)
    return Sequences(list(watch.found.values()), is_complete)


class _Armed:
    def __init__(
        self, after: Collection[Instruction] | None, without: set[Instruction], reach: set[Instruction]
    ) -> None:
        self.start = self._from_entry = after is None
        self.forgets = after is not None
        self._after, self._without, self._reach = set(after or ()), without, reach
        self.goals: Collection[Instruction] = reach
        self._starts: dict[Instruction, Instruction | None] = {}
        self.found: dict[Instruction, Sequence] = {}

    def may_reach(self, code: KernelCode) -> bool:
        """Ignores branch conditions, and notes for each end a start that leads to it."""

        def transfer(block: Block, armed: tuple[Instruction | None, ...]) -> tuple[Instruction | None, ...]:
            for instruction in block.run.instructions:
                if armed and instruction in self._reach:
                    self._starts.setdefault(instruction, armed[0])
                armed = (instruction,) if instruction in self._after else () if instruction in self._without else armed
            return armed

        graph = code.graph
        entering: tuple[Instruction | None, ...] = (None,) if self._from_entry else ()
        solve(graph.order, lambda block: block.successors, {graph.entry: entering}, transfer, lambda a, b: a or b)
        return bool(self._starts)

    def needs(self, instruction: Instruction) -> int | None:
        return 0 if instruction in self._after or instruction in self._without or instruction in self._reach else None

    def step(self, state: bool, instruction: Instruction, here: Here) -> bool:
        if state and instruction in self._reach:
            known = self.found.get(instruction)
            if known is None or here.paths.doubt < known.witness.doubt:
                self.found[instruction] = Sequence(self._starts[instruction], instruction, here.witness)
        return instruction in self._after or (state and instruction not in self._without)


def is_visible(rule: PathRule) -> bool:
    """Whether machine code still shows all that a path rule speaks of. Calls, for one, are gone."""
    for matcher in (*rule.after, *rule.without, *rule.reach):
        if matcher.kind not in _PROPERTIES:
            return False
        if any(
            isinstance(each.subject, str) and each.subject not in _PROPERTIES[matcher.kind]
            for each in matcher.conditions
        ):
            return False
    return not any(map(_takes_narrow_fences, rule.without))


def _takes_narrow_fences(matcher: Matcher) -> bool:
    """A fence of workgroup scope leaves no instruction, so its absence cannot be shown."""
    scopes = [each for each in matcher.conditions if each.subject == "scope"]
    return matcher.kind == "fence" and all(_compare(each, SCOPES.index("workgroup")) for each in scopes)


def matching(code: KernelCode, matchers: tuple[Matcher, ...]) -> list[Instruction]:
    return select(code, lambda operation: any(_matches(operation, matcher) for matcher in matchers))


def select(code: KernelCode, holds: Callable[[Operation], object]) -> list[Instruction]:
    instructions = code.graph.instructions
    chosen = set(filter(holds, {each.operation for each in instructions}))
    return [each for each in instructions if each.operation in chosen]


def _matches(operation: Operation, matcher: Matcher) -> bool:
    form, kind = operation.form, matcher.kind
    if kind == "drain":
        return any(all(_drains(each, *drain) for each in matcher.conditions) for drain in operation.drains)
    if kind == "instruction":
        is_kind = any(fnmatchcase(form.name, glob) or fnmatchcase(operation.text, glob) for glob in matcher.callees)
    elif kind in _ACCESSES:
        is_kind = form.access in _ACCESSES[kind]
    elif kind in _BARRIERS:
        is_kind = form.barrier in _BARRIERS[kind]
    else:
        is_kind = bool(form.cache) if kind == "fence" else form.control == "exit"
    return is_kind and all(_holds(operation, condition) for condition in matcher.conditions)


def _drains(condition: Condition, counter: str, leave: int) -> bool:
    if condition.subject == "leave":
        return _compare(condition, leave)
    return (counter in _COUNTERS.get(str(condition.value), ())) == (condition.comparison == "==")


def _holds(operation: Operation, condition: Condition) -> bool:
    form, subject = operation.form, condition.subject
    if isinstance(subject, Operand):
        constant = operation.operands[subject.index].constant if subject.index < len(operation.operands) else None
        return _compare(condition, signed16(constant) if form.barrier and constant is not None else constant)
    if subject == "space":
        return bool(
            COMPARISONS[condition.comparison](
                form.space if form.space in ("lds", "private") else "global", condition.value
            )
        )
    if subject == "order":
        return bool(COMPARISONS[condition.comparison](_ORDERS[form.cache], _ORDERS[str(condition.value)]))
    if subject == "size":
        return _compare(condition, access_size(form.name))
    return _compare(condition, form.scope if subject == "scope" else operation.barrier_id)


def _compare(condition: Condition, actual: int | None) -> bool:
    wanted = SCOPES.index(condition.value) if isinstance(condition.value, str) else condition.value
    return actual is not None and bool(COMPARISONS[condition.comparison](actual, wanted))
