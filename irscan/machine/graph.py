"""A kernel's control flow graph, with long branches resolved and a copy of each subroutine for each call."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from irscan.core.closure import reachable
from irscan.core.errors import UnsupportedError
from irscan.machine.instructions import Instruction
from irscan.machine.jumps import Known, after_run, reads_pc, value_of, worth_keeping
from irscan.machine.listing import Listing, Run
from irscan.machine.registers import SCC
from irscan.program.cfg import reverse_postorder
from irscan.program.solver import explore

# Deeper chains of calls are rare, and copying them multiplies the graph.
_MAX_CALL_DEPTH = 6
# Past so many blocks, further calls are left unfollowed. The largest generated GEMM kernels have a tenth of this.
_MAX_BLOCKS = 100_000
# The same for compiled functions, which begin by waiting for everything. Code built with -O0 has calls without end.
_MAX_COMPILED_BLOCKS = 2000
# A call site picks one of a few dozen routines; more values than this come from a loop that steps through a table.
_MAX_KNOWN_SETS = 256
_DEBUG_TRAP = 3
_INDIRECT = ("set_pc", "swap_pc")
_NOTHING_KNOWN: frozenset[Known] = frozenset([frozenset()])


@dataclass(eq=False, slots=True)
class Block:
    run: Run
    successors: list["Block"] = field(default_factory=list)
    taken: "Block | None" = None
    """Where a conditional branch at its end goes when the condition holds."""
    calls_unknown: bool = False
    """It ends in a call that was not followed."""
    rank: int = 0

    @property
    def last(self) -> Instruction:
        return self.run.instructions[-1]


class _Place(NamedTuple):
    address: int
    returns: tuple[int, ...]
    banks: int


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: set[Block]

    @cached_property
    def only_exit(self) -> Block | None:
        exits = [block for block in self.blocks if not self.blocks.issuperset(block.successors)]
        return exits[0] if len(exits) == 1 else None


class Graph:
    """`order` has each block after those that lead to it, back edges aside, and the blocks of a loop together."""

    def __init__(self, listing: Listing, entry: int) -> None:
        self.entry = _Builder(listing).build(entry)
        self.order = reverse_postorder(self.entry, lambda block: block.successors)
        self._rank()
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in block.successors:
                self.predecessors[successor].append(block)
        self.loops_of: dict[Block, tuple[Loop, ...]] = dict.fromkeys(self.order, ())
        """Outermost first."""
        for header in self.order:
            if latches := [block for block in self.predecessors[header] if block.rank >= header.rank]:
                loop = Loop(header, self._loop_blocks(header, latches))
                for block in loop.blocks:
                    self.loops_of[block] += (loop,)
        self.order.sort(key=lambda block: (*(loop.header.rank for loop in self.loops_of[block]), block.rank))
        self._rank()

    @cached_property
    def instructions(self) -> list[Instruction]:
        """Each once, however many copies of its subroutine there are."""
        return [each for run in dict.fromkeys(block.run for block in self.order) for each in run.instructions]

    def leading_to(self, goals: set[Instruction]) -> set[Block]:
        runs = {run for run in {block.run for block in self.order} if not goals.isdisjoint(run.instructions)}
        return reachable([block for block in self.order if block.run in runs], lambda block: self.predecessors[block])

    def _rank(self) -> None:
        for rank, block in enumerate(self.order):
            block.rank = rank

    def _loop_blocks(self, header: Block, latches: list[Block]) -> set[Block]:
        blocks, pending = {header}, latches
        while pending:
            block = pending.pop()
            if block not in blocks and block.rank > header.rank:
                blocks.add(block)
                pending += self.predecessors[block]
        return blocks


class _Builder:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._blocks: dict[_Place, Block] = {}
        self._unresolved: dict[_Place, bool] = {}
        self._seen: dict[_Place, frozenset[Known]] = {}
        self._reads_pc = cache(reads_pc)
        self._follows_addresses = False

    def build(self, entry: int) -> Block:
        start = _Place(entry, (), 0)
        explore({start: _NOTHING_KNOWN}, lambda place: place.address, self._leave, _join)
        if self._unresolved:
            # Few kernels compute a target, so only these pay for following scalar arithmetic.
            self._blocks, self._unresolved, self._seen, self._follows_addresses = {}, {}, {}, True
            explore({start: _NOTHING_KNOWN}, lambda place: place.address, self._leave, _join)
        for place, is_unresolved in self._unresolved.items():
            if is_unresolved:
                self._give_up(place)
        return self._blocks[start]

    def _give_up(self, place: _Place) -> None:
        if self._blocks[place].last.operation.form.control == "set_pc":
            raise UnsupportedError("the target of a jump is computed at run time")
        self._blocks[place].calls_unknown = True

    def _block(self, place: _Place) -> Block:
        if place not in self._blocks:
            self._blocks[place] = Block(self._listing.run(place.address, place.banks))
        return self._blocks[place]

    def _leave(self, place: _Place, before: frozenset[Known]) -> Iterator[tuple[_Place, frozenset[Known]]]:
        block = self._block(place)
        run, listing = block.run, self._listing
        fresh, self._seen[place] = before - self._seen.get(place, frozenset()), before
        for known in sorted(fresh, key=sorted):
            values, after = dict(known), _NOTHING_KNOWN
            if self._follows_addresses:
                if any((run.reads | run.writes) >> register & 1 for register in values) or self._reads_pc(run):
                    values = after_run(run, known, listing.unresolved)
                after = worth_keeping(values, block.last.operation, listing.jump_registers)
            for address, returns in self._destinations(place, block, values):
                # Compilers let a path that they hold to be impossible run off the end of its function.
                if address is None:
                    continue
                destination = _Place(address, returns, run.banks)
                successor = self._block(destination)
                if successor not in block.successors:
                    block.successors.append(successor)
                if address == run.target:
                    block.taken = successor
                yield destination, after

    def _destinations(
        self, place: _Place, block: Block, values: dict[int, int]
    ) -> list[tuple[int | None, tuple[int, ...]]]:
        run, returns = block.run, place.returns
        address, operation = block.last
        control, target = operation.form.control, run.target
        if control == "exit" or (control == "trap" and operation.operands[0].constant != _DEBUG_TRAP):
            return []
        if control == "unknown":
            raise UnsupportedError("a word of its code does not decode")
        if control in ("branch", "jump") and target is None:
            raise UnsupportedError("a branch goes to a symbol that another file defines")
        if control == "branch":
            # The sign of a long branch's distance may be tested at run time.
            if SCC in values and operation.form.condition in ("scc0", "scc1"):
                is_taken = values[SCC] == (operation.form.condition == "scc1")
                return [(target if is_taken else run.following, returns)]
            return [(run.following, returns), (target, returns)]
        if control == "add_pc":
            distance = operation.operands[0].constant
            if distance is None or run.following is None or address + 4 in self._listing.unresolved:
                raise UnsupportedError("the target of a jump is computed at run time")
            is_short = run.following - address <= 8
            bits = 32 if is_short else 64
            return [(run.following + (distance + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1), returns)]
        if control in _INDIRECT:
            target = value_of(operation.operands[-1], values)
            if control == "set_pc" and returns and target in (None, returns[-1]):
                return [(returns[-1], returns[:-1])]
            # A path on which no address was set is one that the code's own conditions rule out, if another sets it.
            self._unresolved[place] = target is None and self._unresolved.get(place, True)
        if control in ("jump", "set_pc"):
            return [] if target is None else [(target, returns)]
        if control in ("call", "swap_pc") and run.following is not None:
            return self._call(block, target, run.following, returns)
        return [(run.following, returns)]

    def _call(
        self, block: Block, target: int | None, following: int, returns: tuple[int, ...]
    ) -> list[tuple[int | None, tuple[int, ...]]]:
        is_too_deep = following in returns or len(returns) >= _MAX_CALL_DEPTH
        if target is not None and not is_too_deep and (self._was_followed(block) or self._has_room_for(target)):
            if block.calls_unknown:
                block.calls_unknown, block.successors = False, []
            return [(target, (*returns, following))]
        if self._was_followed(block):
            return []
        block.calls_unknown = True
        return [(following, returns)]

    def _was_followed(self, call: Block) -> bool:
        return bool(call.successors) and not call.calls_unknown

    def _has_room_for(self, routine: int) -> bool:
        is_compiled = bool(self._listing.run(routine).instructions[0].operation.drains)
        return len(self._blocks) < (_MAX_COMPILED_BLOCKS if is_compiled else _MAX_BLOCKS)


def _join(first: frozenset[Known], second: frozenset[Known]) -> frozenset[Known]:
    """Once too many sets have arrived, no more are taken."""
    return first if len(first) >= _MAX_KNOWN_SETS else first | second
