"""From a launch as the interpreter saw it to plain data: a record for each kernel and size that it can have."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product

from irscan.core.launches import UNKNOWN, Dimensions, Example, KernelLaunch, PassedValue
from irscan.core.options import MAX_BLOCK_THREADS
from irscan.ir.scanner import unquote
from irscan.ir.source import Place
from irscan.ir.types import Type
from irscan.launches import intervals
from irscan.launches.constraints import Constraints
from irscan.launches.expressions import (
    TRUE,
    UNDEFINED,
    Address,
    Choice,
    Join,
    Node,
    Operation,
    Region,
    Symbol,
    Value,
    part,
    symbols_of,
    widen,
)
from irscan.launches.interpreter import Sighting
from irscan.launches.intervals import Intervals, only
from irscan.launches.memory import Memory, moved, names_in
from irscan.launches.program import HostProgram, is_stub
from irscan.launches.runtime import Arguments, Sides
from irscan.launches.spans import Spans, hull, unwidened

# The kernels times block sizes of one launch statement, beyond which its block is a range.
_MAX_CASES = 64
# The sizes of dynamic LDS for one block, beyond which the size is a range.
_MAX_LDS_CASES = 8
# The arguments of a kernel, and the integer fields of each, that are read.
_MAX_ARGUMENTS = 64
# Examples of a block that is computed from arguments; each may cost a run of the kernel.
_MAX_EXAMPLES = 6
# A higher limit on a computed value only keeps the grid or an index in range, and says nothing of a block's work.
_MAX_TELLING_LIMIT = 1 << 15
# Choices of inputs tried against such limits; four inputs with two values each, or three with three.
_MAX_TRIED_INPUTS = 32
# Deeper expressions are no tests of sizes, and walking them as trees could take exponential time.
_MAX_LIMIT_DEPTH = 10
_EXAMPLE_INPUTS = (128, 256, 64, 32, 16, 8, 512, 1024, 4096, 1 << 16)
# It is odd, so that the last tile is ragged.
_LARGE_INPUT = (1 << 15) - 1
_NO_LIMITS = frozenset(["urem", "srem", "and", "opaque"])
_EVERY_DEVICE_THREADS, _EVERY_DEVICE_BYTES = 256, 1 << 14
_WAVE_SIZES = frozenset([32, 64])


@dataclass(eq=False)
class _Field:
    index: int
    offset: int
    bits: int
    value: Value


@dataclass
class Reading:
    """A launch, and the tests on the way there of values that may be properties of the device."""

    launch: KernelLaunch
    """As yet without its location."""
    place: Place
    device_tests: dict[Node, Intervals] = field(default_factory=dict)


def readings(program: HostProgram, sighting: Sighting) -> Iterator[Reading | None]:
    """None stands for a launch of a kernel that is not known."""
    request, known = sighting.request, sighting.state.constraints
    fields = list(_fields(request.arguments, sighting.state.memory))
    cases = known.cases([request.kernel, *request.block], _MAX_CASES)
    if cases is None:
        cases = known.cases([request.kernel], _MAX_CASES) or [known]
    found: list[tuple[Reading, bool]] = []
    for case in map(Constraints, cases):
        # A size that the path has settled is yet to be filled into the tests that were made of it.
        if (isinstance(request.lds_bytes, Node) and not case.is_consistent()) or not case.sift():
            continue
        names = names_in(case.resolve(request.kernel))
        if not names:
            yield None
        for name in names:
            for sized in case.cases([request.lds_bytes], _MAX_LDS_CASES) or [case]:
                view = _Case(sighting, fields, sized)
                if launch := view.launch(program, name):
                    reading = Reading(launch, _place(program, name, sighting.stack), view.device_tests)
                    found.append((reading, view.follows_from_inputs(known)))
    for reading, follows_from_inputs in found:
        launch = reading.launch
        sizes = {(each.launch.block, each.launch.lds_bytes) for each, _ in found if each.launch.symbol == launch.symbol}
        if len(sizes) > 1 and not follows_from_inputs:
            reading.launch = replace(launch, is_certain=False)
        yield reading


class _Case:
    def __init__(self, sighting: Sighting, fields: Sequence[_Field], known: Constraints) -> None:
        self._sighting = sighting
        self._request = sighting.request
        self._fields = fields
        self._known = known
        self._spans = Spans(known)
        self._passed = symbols_of(*(each.value for each in fields))
        self.device_tests = {
            subject: values
            for subject, values in known.items()
            if isinstance(subject, Node) and subject.symbols and not any(map(self._is_input, subject.symbols))
        }

    def _is_input(self, symbol: Symbol) -> bool:
        """Whether it describes the problem, and not the device."""
        return symbol.is_parameter or symbol in self._passed

    def follows_from_inputs(self, before: Constraints) -> bool:
        """Whether the inputs alone choose this case among the others."""
        tested: list[Node] = []
        for subject, values in self._known.items():
            if before.get(subject) == values:
                continue
            if isinstance(subject, Join):
                # An arm also holds the tests that were made after the paths had parted.
                shared = Counter(each for arm in subject.arms for each in arm if isinstance(each, Node))
                tested += (each for each, arms in shared.items() if arms > 1 and not isinstance(each, Choice))
            elif isinstance(subject, Symbol) and intervals.single(values) is not None:
                tested.append(subject)
        symbols = symbols_of(*tested)
        return bool(symbols) and all(map(self._is_input, symbols))

    def launch(self, program: HostProgram, name: str) -> KernelLaunch | None:
        """None for a block with an empty side: the runtime refuses it, and hosts rely on tests that were not seen."""
        block, lds_bytes = self._dimensions(self._request.block), self._spans.of(self._request.lds_bytes)
        if any(side.high is not None and side.high < 1 for side in block):
            return None
        launch = KernelLaunch(
            program.kernels.get(name) or unquote(name),
            block,
            lds_bytes if (lds_bytes.low or 0) >= 0 else UNKNOWN,
            self._dimensions(self._request.grid),
            self._arguments(),
            is_local=program.is_local(name),
            wave=self._wave(),
        )
        if launch.shape is None:
            return replace(launch, examples=tuple(islice(self._examples(), _MAX_EXAMPLES)))
        is_tied = any(each.is_tied for each in launch.arguments)
        examples = tuple(islice(self._examples_within_limits(), 1)) if is_tied else ()
        return replace(launch, is_certain=not self._is_compared_with_limit(launch), examples=examples)

    def _dimensions(self, sides: Sides) -> Dimensions:
        x, y, z = map(self._spans.of, sides)
        return x, y, z

    def _limits(self) -> dict[Operation, int]:
        """What tests keep small or large of that which is computed from unknowns, each with an input worth trying.

        No range of the unknowns can express such a test.
        """
        computed = [each for each in self._known if isinstance(each, Operation) and each.name not in _NO_LIMITS]
        limits = {}
        for each in computed:
            span = hull(self._known[each], each.bits) if each.bits > 8 else UNKNOWN
            if span.high and 0 < span.high <= _MAX_TELLING_LIMIT:
                limits[each] = span.high
            elif span.low and span.low > 1 and len(each.symbols) == 1:
                limits[each] = _LARGE_INPUT
        return limits

    def _arguments(self) -> tuple[PassedValue, ...]:
        tied = symbols_of(*map(self._spans.resolve, self._request.block))
        limited = self._limits()
        grid = [symbols_of(self._spans.resolve(side)) for side in self._request.grid]
        found: dict[_Field, PassedValue] = {}
        for each in self._fields:
            span, value = self._spans.of(each.value), self._spans.resolve(each.value)
            symbols = symbols_of(value) if span.value is None else frozenset()
            others = [subject for subject in limited if subject is not unwidened(value)] if symbols else []
            is_tied = not symbols.isdisjoint(tied) or any(not symbols.isdisjoint(each.symbols) for each in others)
            axes = tuple([axis for axis, used in enumerate(grid) if not symbols.isdisjoint(used)])
            found[each] = PassedValue(each.index, each.offset, each.bits, span, is_tied, axes)
        for first, later in self._equal_fields():
            found[first] = replace(found[first], is_tied=found[first].is_tied or found[later].is_tied)
            found[later] = replace(found[later], same_as=first.index)
        telling = [x for x in found.values() if x.span != UNKNOWN or x.is_tied or x.grid_axes or x.same_as is not None]
        return tuple(telling)

    def _equal_fields(self) -> Iterator[tuple[_Field, _Field]]:
        """The arguments that are not constant, and that the host passes one value for or has tested to be equal."""
        equal: dict[Value, Value] = {}
        for subject, values in self._known.items():
            if isinstance(subject, Operation) and subject.name == "eq" and values == only(TRUE):
                left, right = map(self._spans.resolve, subject.operands)
                equal[right] = equal.get(left, left)
        firsts: dict[Value, _Field] = {}
        for each in self._fields:
            if not each.offset and isinstance(value := self._spans.resolve(each.value), Node):
                first = firsts.setdefault(equal.get(value, value), each)
                if first is not each:
                    yield first, each

    def _wave(self) -> int | None:
        for subject, values in self.device_tests.items():
            if isinstance(subject, Symbol) and subject.compared_with and subject.compared_with <= _WAVE_SIZES:
                possible = [size for size in sorted(_WAVE_SIZES) if intervals.contains(values, size)]
                if len(possible) == 1:
                    return possible[0]
        return None

    def _is_compared_with_limit(self, launch: KernelLaunch) -> bool:
        """Whether the host first asks if the device has that many threads or bytes."""
        asked = (launch.fewest_threads, _EVERY_DEVICE_THREADS), (launch.lds_bytes.value or 0, _EVERY_DEVICE_BYTES)
        sizes = {size for size, always_there in asked if size > always_there}
        spans = [hull(values, subject.bits) for subject, values in self.device_tests.items()]
        lows = [span.low for span in spans if span.high is None and span.low is not None]
        return any(low in sizes or low - 1 in sizes for low in lows)

    def _examples(self) -> Iterator[Example]:
        block = [self._spans.resolve(each) for each in self._request.block]
        symbols = symbols_of(*block)
        shared = self._passed | symbols_of(self._request.lds_bytes)
        if symbols.isdisjoint(shared) or not all(map(self._is_input, symbols)):
            return
        limits = [hull(self._known[each], each.bits).high for each in symbols if each in self._known]
        seen = set()
        for value in (*_EXAMPLE_INPUTS, *sorted(filter(None, limits))):
            example = self._example(dict.fromkeys(symbols, value))
            if example and example.sides not in seen:
                seen.add(example.sides)
                yield example

    def _examples_within_limits(self) -> Iterator[Example]:
        """Arguments that pass the host's tests of a constant block, the largest first."""
        limits = {each: high for each, high in self._limits().items() if not each.symbols.isdisjoint(self._passed)}
        symbols = list(dict.fromkeys(symbol for each in limits for symbol in _symbols_in_order(each)))
        if not symbols:
            return
        values = sorted({1, *limits.values()}, reverse=True)
        for chosen in islice(product(values, repeat=len(symbols)), _MAX_TRIED_INPUTS):
            if example := self._example(dict(zip(symbols, chosen, strict=True))):
                yield example

    def _example(self, inputs: Mapping[Symbol, int]) -> Example | None:
        pinned = Constraints(self._known)
        if not all(pinned.restrict(each, only(value)) for each, value in inputs.items()) or not pinned.is_consistent():
            return None
        case = _Case(self._sighting, self._fields, pinned)
        sides = tuple(side.value or 0 for side in case._dimensions(self._request.block))
        if min(sides) < 1 or math.prod(sides) > MAX_BLOCK_THREADS:
            return None
        return Example(sides, case._spans.of(self._request.lds_bytes), case._arguments())


def _symbols_in_order(value: Value) -> Iterator[Symbol]:
    """As the expression is written; the order of a set would differ from run to run."""
    if isinstance(value, Symbol) and value is not UNDEFINED:
        yield value
    elif isinstance(value, Operation) and value.depth <= _MAX_LIMIT_DEPTH:
        for operand in value.operands:
            yield from _symbols_in_order(operand)


def _fields(arguments: Arguments, memory: Memory) -> Iterator[_Field]:
    """The integers in the arguments, as far as their types tell."""
    if isinstance(arguments, Address):
        yield from _fields_in_slots(arguments, memory)
    elif isinstance(arguments, list):
        for index, (whole, passed) in enumerate(arguments[:_MAX_ARGUMENTS]):
            for offset, of in islice(_integers(whole, 0, range(whole.size)), _MAX_ARGUMENTS):
                stored = widen("zext", whole.bits, whole.size * 8, passed)
                value = part(stored, whole.size * 8, offset * 8, of.size * 8)
                if value is not UNDEFINED and not isinstance(value, Address):
                    yield _Field(index, offset, of.size * 8, value)


def _fields_in_slots(array: Address, memory: Memory) -> Iterator[_Field]:
    slots: list[Value] = []
    while len(slots) < _MAX_ARGUMENTS and (slot := memory.load(moved(array, len(slots) * 8), 8)) is not UNDEFINED:
        slots.append(slot)
    for index, slot in enumerate(slots):
        if not isinstance(slot, Address) or not isinstance(slot.base, Region) or not slot.base.type or slot.index != 0:
            continue
        # The arguments may lie side by side in one tuple.
        starts = [each.offset for each in slots if isinstance(each, Address) and each.base is slot.base]
        end = min((start for start in starts if start > slot.offset), default=slot.base.type.size)
        for offset, of in islice(_integers(slot.base.type, 0, range(slot.offset, end)), _MAX_ARGUMENTS):
            value = memory.load(Address(slot.base, offset), of.size)
            if value is not UNDEFINED and not isinstance(value, Address):
                yield _Field(index, offset - slot.offset, of.size * 8, value)


def _integers(of: Type, offset: int, wanted: range) -> Iterator[tuple[int, Type]]:
    if of.kind == "int" and of.bits <= 64 and offset in wanted:
        yield offset, of
    for index in range(min(of.count, _MAX_ARGUMENTS)):
        member, start = of.member(index)
        yield from _integers(member, offset + start, wanted)


def _place(program: HostProgram, name: str, stack: Sequence[Place]) -> Place:
    """The innermost call in a function that names the kernel, so that a helper for all launches is passed over."""
    symbol = program.kernels.get(name)
    places = [place for place in reversed(stack) if not is_stub(place.function)] or list(stack)
    return next((each for each in places if symbol in program.kernels_named_by(each.function)), places[0])
