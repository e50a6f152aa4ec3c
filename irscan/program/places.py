"""The source positions of a flattened kernel's instructions, as users would name them."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from irscan.core.findings import Location
from irscan.core.sources import is_system_header
from irscan.ir.model import Instruction
from irscan.ir.module import Definition, Variable
from irscan.ir.source import Place
from irscan.ir.types import LDS_SPACE
from irscan.lowering.flat import FlatKernel
from irscan.program.cfg import Cfg

# Functions that stand for one operation, so that their caller is the place of interest.
_PRIMITIVE = re.compile(r"(?:^|::)(?:__\w+|(?:a|(?:un)?safeA)tomic\w*|operator(?:[-+*/|&^]?=|\[\])|nontemporal_\w+)$")
_SYNCHRONIZER = re.compile(r"(?:sync|barrier|fence|wait|arrive)\w*$", re.IGNORECASE)
_THREAD_OR_BARRIER = re.compile(r"workitem|sreg\.(?:tid|laneid)|mbcnt|get_(?:local|global)_id|barrier|\.bar\.")
_INDEXING = re.compile(r" = getelementptr .*, i\d+ %")
# A barrier with its fences and a test or two, in lines of front-end IR; a longer function does work of its own.
_MAX_WRAPPER_LINES = 40


@dataclass(frozen=True)
class Placement:
    """The code that must change, with what the fields of the same names in `Finding` hold."""

    location: Location
    counterpart: Location | None = None
    access: Location | None = None


@dataclass(frozen=True)
class _Frame:
    location: Location
    place: Place

    @property
    def function(self) -> Definition | None:
        """None for a function that the compiler had already inlined."""
        return self.place.function if self.location is self.place.frames[-1] else None


class Places:
    def __init__(self, kernel: FlatKernel) -> None:
        self._kernel = kernel
        self._own: dict[Instruction, Location] = {}
        self._chains: dict[Instruction, list[_Frame]] = {}
        self.definition = Place(kernel.definition, 0).frames[0]
        """Where the kernel itself is defined."""

    def frames(self, instruction: Instruction) -> list[Location]:
        """Where the instruction stands, then each call that leads there; wrappers such as `__syncthreads` left out."""
        return [frame.location for frame in self._chain(instruction)]

    def of(self, instruction: Instruction) -> Location:
        """Each instruction has an object of its own, by which pictures tell apart those that share a place."""
        if instruction not in self._own:
            self._own[instruction] = replace(self.frames(instruction)[0])
        return self._own[instruction]

    def of_access(self, instruction: Instruction) -> Placement:
        """For a defect of one access: the innermost code that is neither a system header nor a mere accessor."""
        chain = self._chain(instruction)
        own = [frame for frame in chain if not is_system_header(frame.location.file)] or chain
        while len(own) > 1 and _is_accessor(own[0]):
            del own[0]
        # A helper is wrong only for the array that it is given, so each caller that gives it one has its own defect.
        supplier = next((frame for frame in own if _names_lds(frame)), own[-1])
        return self._placement(instruction, own[0].location, None if supplier is own[0] else supplier.location)

    def of_pair(self, first: Instruction, second: Instruction) -> Placement:
        """For two accesses, given in the order in which they run: where the calls that lead to them part."""
        earlier, later = self._parting(first, second)
        if call := self._repeated_call(first, second, later):
            return self._placement(second, call.location, None)
        is_one_place = _position(earlier.location) == _position(later.location)
        if first is second or (is_one_place and later is self._chain(second)[0]):
            return self.of_access(second)
        if _is_accessor(later) and (_touches_one_place(later) or is_system_header(later.location.file)):
            return self.of_access(second)
        return self._placement(second, later.location, None if is_one_place else earlier.location)

    def under_branch(self, branch: Instruction, instruction: Instruction) -> Placement:
        """For what a branch wrongly guards: the call that leads there from the function that has the branch."""
        return self._placement(instruction, self._parting(branch, instruction)[1].location, None)

    def parting(self, first: Instruction, second: Instruction) -> tuple[Location, Location]:
        """The two places in the innermost function that both instructions are called from."""
        earlier, later = self._parting(first, second)
        return earlier.location, later.location

    def _parting(self, first: Instruction, second: Instruction) -> tuple[_Frame, _Frame]:
        ours, theirs = list(self._chain(first)), list(self._chain(second))
        while len(ours) > 1 and len(theirs) > 1 and _is_same_call(ours[-1], theirs[-1]):
            del ours[-1], theirs[-1]
        return ours[-1], theirs[-1]

    def _repeated_call(self, first: Instruction, second: Instruction, parting: _Frame) -> _Frame | None:
        """The call in a caller's loop, if `second` can follow `first` only when that loop calls the helper again."""
        chain = self._chain(second)
        if parting is chain[-1] or not (first.block and second.block) or self._rank(first) <= self._rank(second):
            return None
        loop = self._cfg.loop_of[second.block]
        while loop.parent and first.block not in loop.blocks:
            loop = loop.parent
        if loop.parent is None:
            return None
        ends = [block.terminator for block in loop.blocks if self._has_position(block.terminator)]
        # The outermost function that has a branch of the loop is the one that the loop was written in.
        owner = max((self._parting(end, second)[1] for end in ends), key=chain.index, default=parting)
        return owner if chain.index(owner) > chain.index(parting) else None

    def _has_position(self, instruction: Instruction) -> bool:
        """The optimizer leaves some branches only with the place of their function."""
        where = self.of(instruction)
        is_vague = bool(where.file) and where.column == 0 and where.line == where.function_line
        return bool(self._kernel.stack(instruction)) and not is_vague

    def _rank(self, instruction: Instruction) -> tuple[int, int]:
        assert instruction.block
        return self._cfg.rank[instruction.block], instruction.index

    @cached_property
    def _cfg(self) -> Cfg:
        return Cfg(self._kernel.function)

    def _placement(self, instruction: Instruction, location: Location, counterpart: Location | None) -> Placement:
        itself = self.of(instruction)
        return Placement(itself, counterpart) if location == itself else Placement(location, counterpart, itself)

    def _chain(self, instruction: Instruction) -> list[_Frame]:
        if instruction not in self._chains:
            chain = [_Frame(frame, place) for place in self._kernel.stack(instruction) for frame in place.frames]
            is_sync = instruction.opcode in ("call", "fence")
            while len(chain) > 1 and _is_wrapper(chain[0], is_sync):
                del chain[0]
            self._chains[instruction] = chain or [_Frame(self.definition, Place(self._kernel.definition, 0))]
        return self._chains[instruction]


def _is_same_call(ours: _Frame, theirs: _Frame) -> bool:
    """The calls of one macro share a position, but not their line of the IR."""
    if ours.function and theirs.function and ours.place.frames[0] is ours.location:
        return ours.place == theirs.place
    return _position(ours.location) == _position(theirs.location)


def _position(location: Location) -> tuple[object, ...]:
    return (location.file, location.line, location.column) if location.file else (location.function, location.ir)


def _is_wrapper(frame: _Frame, is_sync: bool) -> bool:
    if _PRIMITIVE.search(frame.location.function):
        return True
    is_small = frame.function is None or frame.function.size <= _MAX_WRAPPER_LINES
    return is_sync and is_small and bool(_SYNCHRONIZER.search(frame.location.function))


def _is_accessor(frame: _Frame) -> bool:
    """Whether the function only touches the place that its arguments name: no loop, barrier or thread index."""
    return frame.function is not None and not _names_lds(frame) and _is_passive(frame.function, set())


def _is_passive(function: Definition, seen: set[Definition]) -> bool:
    if function in seen:
        return True
    seen.add(function)
    if not function.is_defined:
        return not _THREAD_OR_BARRIER.search(function.symbol)
    callees = (each for each in function.references if isinstance(each, Definition))
    return not function.may_loop and all(_is_passive(callee, seen) for callee in callees)


def _touches_one_place(frame: _Frame) -> bool:
    """As `*p += x`, `p[i] += x` and `swap(a, b)` do; not `p[i] = p[j]`, in which the function picks both places."""
    assert frame.function
    callees = [each for each in frame.function.references if isinstance(each, Definition) and each.is_defined]
    indexing = [line for line in frame.function.lines if _INDEXING.search(line)]
    return len(indexing) <= 1 and not any(_INDEXING.search(line) for callee in callees for line in callee.lines)


def _names_lds(frame: _Frame) -> bool:
    references = frame.function.references if frame.function else ()
    return any(isinstance(each, Variable) and each.space == LDS_SPACE for each in references)
