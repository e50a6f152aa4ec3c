"""Which unknowns a caller of the kernel is free to set, what it must respect in doing so, and a witness's values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.races.pair import Race
from irscan.execution.events import MemoryObject, Pointer
from irscan.execution.loads import Loaded
from irscan.ir.model import Argument
from irscan.symbolic.arithmetic import ones, signed
from irscan.symbolic.model import inputs_of, terms_in
from irscan.symbolic.nodes import CROSS, DATA, VARYING, Guard, Number, Term
from irscan.symbolic.rounds import ChosenRound
from irscan.symbolic.subterms import Subterms
from irscan.symbolic.witness import Witness, find_witness


def leaves_of(*roots: Number | Guard) -> list[Term]:
    """The unknowns that the values are computed from, without those that only say which unknown it is."""
    return [term for term in terms_in(roots, is_leaf) if term.op == "leaf"]


def is_leaf(term: Term) -> bool:
    return term.op == "leaf"


def argument_of(leaf: Term) -> tuple[Argument, tuple[int, ...]] | None:
    identity = leaf.identity
    return identity if isinstance(identity, tuple) and isinstance(identity[0], Argument) else None


@dataclass
class Setting:
    """The values that a witness gives to what a launch can set."""

    arguments: dict[tuple[int, int], int] = field(default_factory=dict)
    """By position and byte offset."""
    grid: dict[Term, int] = field(default_factory=dict)
    memory: dict[tuple[MemoryObject, int, int], int] = field(default_factory=dict)
    """By buffer, offset and size."""
    is_consistent: bool = True
    """False if it puts two values in one place."""


class Inputs:
    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._leaves = Subterms(is_leaf, is_leaf)

    def is_free(self, leaf: Term) -> bool:
        """An argument, a place in the grid, or data that the kernel reads before anything of its own is there."""
        identity = leaf.identity
        if not isinstance(identity, Loaded):
            return bool(leaf.grid or isinstance(identity, ChosenRound) or argument_of(leaf))
        buffer = identity.object
        if buffer.space not in ("global", "arguments") or leaf.own_flags & CROSS:
            return False
        if buffer.variable and buffer.variable.initializer:
            return False
        if identity.since < 0:
            return True
        events = (each.event for each in self._facts.written_buffers.get(buffer, ()))
        return not any(event.writes and event.frame.time(event.instruction) <= identity.since for event in events)

    def position_of(self, buffer: MemoryObject) -> int | None:
        """Which of the kernel's arguments points to it, if one does."""
        objects = self._facts.trace.values.objects
        for argument in self._facts.kernel.function.arguments:
            pointer = objects.argument(argument, ()) if argument.type.kind == "ptr" else None
            if isinstance(pointer, Pointer) and pointer.addresses[0].object is buffer:
                return argument.index
        return None

    def are_free(self, *roots: Number | Guard) -> bool:
        return all(map(self.is_free, leaves_of(*roots)))

    def demands_on(self, *roots: Number | Guard) -> tuple[Guard, ...]:
        """The assertions and assumptions that bear on the values, also by way of each other."""
        demands = {each: self._leaves.bitset(each) for each in self._facts.guards.demands}
        leaves = self._leaves.bitset(*roots) if demands else 0
        found: dict[Guard, None] = {}
        while further := [each for each, own in demands.items() if each not in found and own & leaves]:
            found |= dict.fromkeys(further)
            leaves |= self._leaves.bitset(*further)
        return tuple(found)

    def setting(self, witness: Witness, threads: Iterable[int]) -> Setting:
        result = Setting()
        for thread in threads:
            model = witness.model(self._facts.launch.threads, thread)
            own = {leaf: value for (leaf, owner), value in witness.data.items() if owner == thread}
            for leaf, bits in {**witness.inputs, **own}.items():
                value = signed(bits & ones(leaf.bits), max(leaf.bits, 2))
                if leaf.grid:
                    result.grid[leaf] = value
                elif found := argument_of(leaf):
                    result.arguments[found[0].index, found[0].type.at(found[1])[1]] = value
                elif isinstance(leaf.identity, Loaded) and self.is_free(leaf):
                    place = leaf.identity.object, signed(model.value(leaf.args[0]), 64), (leaf.bits + 7) // 8
                    result.is_consistent &= result.memory.setdefault(place, value) == value
        return result

    def is_consistent(self, inputs: Mapping[Term, int]) -> bool:
        return self.setting(Witness(inputs), [0]).is_consistent

    def whole_setting(self, conflict: Conflict) -> Setting:
        """With values also for the inputs that only assertions speak of."""
        guards, witness = self._facts.guards, conflict.witness
        for demand in guards.demands:
            if not demand.flags & (VARYING | DATA) and not witness.inputs.keys() >= set(inputs_of(demand)):
                found = find_witness(guards, [(demand, 0)], fixed=witness.inputs)
                if isinstance(found, Witness):
                    witness = Witness(found.inputs, witness.assumed, data=witness.data)
        return self.setting(witness, (conflict.first_thread, conflict.second_thread))


def replayable(facts: KernelFacts, race: Race) -> dict[str, Any]:
    """A witness as plain data. Arguments that are not listed may be 0, and memory may hold anything."""
    inputs = facts.get(Inputs)
    setting = inputs.whole_setting(race.conflict)
    index, count = [0, 0, 0], [1, 1, 1]
    for leaf, value in setting.grid.items():
        if leaf.grid and not leaf.is_cluster_rank:
            (index if leaf.is_block_index else count)[leaf.grid.axis] = value
    return {
        "arguments": {
            f"{position}+{offset}" if offset else str(position): value
            for (position, offset), value in sorted(setting.arguments.items())
        },
        "block_index": index,
        "block_count": [max(blocks, place + 1) for blocks, place in zip(count, index, strict=True)],
        "memory": [
            {
                "argument": inputs.position_of(buffer),
                "name": buffer.name.replace("`", ""),
                "offset": offset,
                "size": size,
                "value": value,
            }
            for (buffer, offset, size), value in setting.memory.items()
        ],
        "complete": race.is_complete,
    }
