"""What a trace is made of. Each event's guard says which threads perform it, and on which inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from irscan.execution.atomics import AtomicOperation
from irscan.execution.frames import Frame
from irscan.ir.model import Block, Instruction
from irscan.ir.module import Definition, Variable
from irscan.patterns.model import SCOPES
from irscan.symbolic.nodes import Guard, Number

WORKGROUP, CLUSTER = -1, -3
AccessKind = Literal["read", "write", "update"]


@dataclass(eq=False)
class MemoryObject:
    """An LDS array, a buffer or a stack slot. `size` is None when only the launch knows it."""

    space: str
    name: str
    size: int | None = None
    variable: Variable | None = None
    layout: dict[str, int] = field(default_factory=dict)
    """For the launch's own data, the offsets of its fields."""


class Address:
    """One place that a pointer may point at. `noalias_calls` are the noalias parameters that it is based on."""

    __slots__ = ("noalias_calls", "object", "offset", "when")

    def __init__(
        self, when: Guard, target: MemoryObject, offset: Number, noalias_calls: tuple["NoaliasCall", ...] = ()
    ) -> None:
        self.when = when
        self.object = target
        self.offset = offset
        self.noalias_calls = noalias_calls

    def at(self, offset: Number, when: Guard | None = None) -> "Address":
        """Another place in the same object, and if `when` is given, under another condition."""
        return Address(when or self.when, self.object, offset, self.noalias_calls)

    def is_same_as(self, other: "Address") -> bool:
        is_same_place = self.object is other.object and self.offset == other.offset
        return is_same_place and self.when is other.when and self.noalias_calls == other.noalias_calls


class Pointer:
    __slots__ = ("addresses", "moves")

    def __init__(self, addresses: tuple[Address, ...]) -> None:
        self.addresses = addresses
        self.moves: dict[Number, Pointer] | None = None
        """The pointers that were made from it, by their distance. Each round of a loop asks for the same."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pointer) or len(self.addresses) != len(other.addresses):
            return False
        return all(ours.is_same_as(theirs) for ours, theirs in zip(self.addresses, other.addresses, strict=True))


@dataclass(eq=False, slots=True)
class Event:
    instruction: Instruction
    guard: Guard
    index: int = field(default=0, init=False)
    """The position in the trace."""
    is_beyond: bool = field(default=False, init=False)
    """Whether it stands for all the iterations of a loop after those that were run one by one."""

    @property
    def is_assembly(self) -> bool:
        return "asm" in self.instruction.keywords


class Details(Protocol):
    """Works out the address and the values of a memory event, which few analyses need."""

    def accesses(self, event: "MemoryEvent") -> list["Access"]: ...

    def stored(self, frame: Frame) -> Number | None: ...

    def result(self, frame: Frame) -> Number | None: ...


@dataclass(eq=False, slots=True)
class MemoryEvent(Event):
    """A load, store, atomic or copy on LDS or global memory. Its address is worked out on first use."""

    frame: Frame
    kind: AccessKind
    space: str
    size: int | None
    details: Details
    order: str = ""
    """The atomic ordering; "" for a plain access."""
    scope: str = "system"
    operation: AtomicOperation = ""
    is_volatile: bool = False
    counter: str = ""
    """For a copy that runs in the background, the counter that tells when it is done."""
    is_per_wave: bool = False
    """Whether the lanes of a wave must land next to each other, as in a direct-to-LDS load."""
    is_joined: bool = False
    """Whether it is a further address of the instruction before it, and so counts as no operation of its own."""
    is_transposed: bool = False
    """Whether the hardware deals the bytes out among the lanes, so that the bank model does not apply."""
    _accesses: "list[Access] | None" = field(default=None, init=False)

    @property
    def accesses(self) -> list["Access"]:
        if self._accesses is None:
            self._accesses = self.details.accesses(self)
        return self._accesses

    def forget_accesses(self) -> None:
        self._accesses = None

    def stored(self) -> Number | None:
        """None if it stores nothing that can be told. For a copy, the address of its source."""
        return self.details.stored(self.frame)

    def result(self) -> Number | None:
        return self.details.result(self.frame)

    @property
    def writes(self) -> bool:
        return self.kind != "read"

    @property
    def reads(self) -> bool:
        return self.kind != "write"


class Access:
    """A memory event at one of its possible addresses: each thread in `guard` touches `size` bytes at `offset`."""

    __slots__ = ("event", "guard", "noalias_calls", "object", "offset", "size")

    def __init__(
        self,
        event: MemoryEvent,
        guard: Guard,
        target: MemoryObject,
        offset: Number,
        size: int,
        noalias_calls: tuple["NoaliasCall", ...] = (),
    ) -> None:
        self.event = event
        self.guard = guard
        self.object = target
        self.offset = offset
        self.size = size
        self.noalias_calls = noalias_calls

    def with_place(self, guard: Guard, offset: Number) -> "Access":
        """The same event with other threads or another address."""
        return Access(self.event, guard, self.object, offset, self.size, self.noalias_calls)

    def under(self, guard: Guard) -> "Access":
        return self if guard is self.guard else self.with_place(guard, self.offset)


def event_position(event: Event) -> int:
    return event.index


def access_position(access: Access) -> int:
    return access.event.index


@dataclass(eq=False, slots=True)
class Barrier(Event):
    """A whole barrier or one half. `id` is a number, a named barrier's name, or None when it is not a constant."""

    kind: Literal["barrier", "signal", "wait"]
    id: int | str | None
    threads: int | None = None
    """How many threads take part, when not all do; 0 if that is not a constant."""
    is_elected: bool = False
    """Whether the hardware itself picks the one wave that signals."""
    number: int | None = None
    """Which of PTX's barriers the whole block meets at. Threads that wait at different ones hang."""
    is_counted: bool = False
    """Whether it is the workgroup's only because its count is the block's size."""
    is_in_memory: bool = False
    """Whether it is an mbarrier, whose arrivals and phases are not followed."""


@dataclass(eq=False, slots=True)
class WaveBarrier(Event):
    pass


@dataclass(eq=False, slots=True)
class Fence(Event):
    order: str
    scope: str
    spaces: frozenset[str]

    @property
    def releases(self) -> bool:
        return self.order != "acquire"

    @property
    def acquires(self) -> bool:
        return self.order != "release"

    @property
    def is_wide(self) -> bool:
        """Whether it reaches other waves."""
        return SCOPES.index(self.scope) >= SCOPES.index("workgroup")


@dataclass(eq=False, slots=True)
class CompilerBarrier(Event):
    """Volatile assembly, which the optimizer moves no access past."""


@dataclass(eq=False, slots=True)
class Drain(Event):
    """Waits until at most `leave` operations of a counter are in flight; None if that is not a constant."""

    counter: str
    leave: int | None


@dataclass(eq=False, slots=True)
class Commit(Event):
    """Closes a group of background operations."""

    counter: str = "groups"


@dataclass(eq=False, slots=True)
class Call(Event):
    """A call that was not inlined, one that a path rule asks about, or a statement of assembly."""

    symbol: str
    operand: Callable[[int], Number | None]
    reads_global: bool = False
    writes_global: bool = False
    is_unknown: bool = False
    """Whether it may do anything, a barrier included."""
    orders_blocks: bool = False
    """Whether it is part of a barrier among blocks, which orders nothing within one."""
    mnemonic: str = ""

    @property
    def doubt(self) -> str:
        """Why what depends on an unknown call is undecided."""
        if self.orders_blocks and not self.is_unknown:
            return "a barrier of the whole grid may order the blocks"
        if self.is_assembly:
            return f"irscan cannot tell what `{self.mnemonic}` does in this assembly; a pattern can say"
        if self.symbol.startswith("llvm."):
            return f"irscan cannot tell what `{self.symbol}` does; a pattern can say"
        return "a recursive, indirect or external call may hold a barrier"


@dataclass(eq=False, slots=True)
class Divide(Event):
    divisor: Callable[[], Number | None]


@dataclass(eq=False, slots=True)
class Branch(Event):
    """A branch that not all threads, or not all inputs, take the same way."""

    edges: list[tuple[Block, Guard]]


@dataclass(eq=False, slots=True)
class Exit(Event):
    pass


@dataclass(eq=False, slots=True)
class NoaliasCall(Event):
    """One run of a function with a noalias parameter, from this event to the one at `end`."""

    symbol: str
    parameter: int
    """The position among the function's IR parameters."""
    function: Definition | None
    pointer: Callable[[], Pointer] | None
    end: int = -1


@dataclass(eq=False, slots=True)
class ScopeStart(Event):
    """Where the compiler inlined a function with a noalias parameter."""
