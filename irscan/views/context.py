"""What the views of one kernel share: numbers for its LDS accesses, their bytes, and words for its events."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.banks import Banks, Transfer
from irscan.analysis.noalias.runs import Run
from irscan.core.findings import Location
from irscan.core.names import short_name
from irscan.core.sources import Sources
from irscan.execution import events
from irscan.execution.events import CLUSTER, WORKGROUP, Access, Event, MemoryObject
from irscan.execution.objects import variable_name
from irscan.ir.model import Argument, Instruction
from irscan.ir.module import Variable
from irscan.ir.scanner import SYMBOL
from irscan.ir.types import CONSTANT_SPACE
from irscan.program.origin import Root
from irscan.program.sites import pointer_operands
from irscan.project.naming import with_parameter_names
from irscan.rules.parameters import Parameter, parameter_of
from irscan.symbolic.arithmetic import from_bitset
from irscan.symbolic.nodes import Guard
from irscan.views.model import AccessRow, Bytes
from irscan.views.phrases import threads_text

# More than a bar of the LDS map has cells.
_MAX_RANGES = 64
_METADATA = re.compile(r",? ![a-zA-Z][\w.]* !\d+| #\d+(?=,|$| )")
_COUNTERS = {"lds": "LDS", "vm": "vector memory", "async": "async copies", "tensor": "tensor copies"}


class ViewContext:
    def __init__(self, facts: KernelFacts, path: str) -> None:
        self.facts = facts
        self._path = path
        self._sources = Sources()
        self._parameters: dict[object, Parameter] = {}
        self.names: dict[MemoryObject, str] = {}
        for array in facts.lds_arrays:
            # Two helpers, or two instances of one, can each declare an array of the same name.
            namesakes = sum(other.name == array.name for other in self.names)
            self.names[array] = array.name.replace("`", "") + (f" ({namesakes + 1})" if namesakes else "")
        grouped: dict[object, list[Access]] = {}
        for access in facts.lds_accesses:
            grouped.setdefault((access.event.instruction, access.event.kind, access.object), []).append(access)
        self.runs = dict(enumerate(grouped.values(), 1))
        """Each time that an access is made, by its number."""
        self.number = {access: number for number, runs in self.runs.items() for access in runs}
        self._transfers: dict[object, Transfer] = {}
        for transfers in facts.get(Banks).arrays.values():
            for transfer in sorted(transfers, key=lambda each: each.degree):
                self._transfers |= dict.fromkeys(map(self._pattern, transfer.merged), transfer)
        self._places: dict[tuple[Instruction, Instruction | None], Location] = {}
        self._threads: dict[int, str] = {}
        self._symbols: dict[str, str] = {}
        self.block_names = {block.name: f"bb{number}" for number, block in enumerate(facts.sites.cfg.order)}
        """In place of the names that inlining has left."""

    def _pattern(self, access: Access) -> object:
        footprint = self.facts.footprints(access)
        return self.number[access], footprint.starts.tobytes(), footprint.threads

    def transfer(self, access: Access) -> Transfer | None:
        """The instruction that the back end is likely to make of an access; None if its banks are unknown."""
        return self._transfers.get(self._pattern(access))

    def degree(self, access: Access) -> int:
        return transfer.degree if (transfer := self.transfer(access)) else 0

    def rows(self) -> list[AccessRow]:
        return [
            AccessRow(
                number,
                runs[0].event.kind,
                self.names[runs[0].object],
                runs[0].event.size,
                self.place(runs[0].event.instruction),
                sorted({self.facts.phases.phase_of(access.event) for access in runs}),
                max(map(self.degree, runs)) or None,
            )
            for number, runs in self.runs.items()
        ]

    def place(self, instruction: Instruction, beside: Instruction | None = None) -> Location:
        """Where it stands; or, with `beside`, the call that leads to it in the innermost function that has both."""
        key = instruction, beside
        if key not in self._places:
            places = self.facts.places
            found = places.parting(instruction, beside)[0] if beside else places.of(instruction)
            self._places[key] = replace(found, ir="")
        return self._places[key]

    def place_in_phase(self, event: Event) -> Location:
        """In a library every access stands in one accessor, so the line that tells is the one next to the barrier."""
        ends = self.facts.phases.ends
        barrier = ends[min(self.facts.phases.phase_of(event), len(ends) - 1)].instruction if ends else None
        return self.place(event.instruction, barrier)

    def bytes(self, accesses: Iterable[Access]) -> Bytes:
        footprints = set(map(self.facts.footprints, accesses))
        known = [each for each in footprints if each.is_known]
        if not known:
            return Bytes(has_unknown=bool(footprints))
        starts = np.concatenate([each.sorted_starts for each in known])
        order = starts.argsort()
        ends = np.maximum.accumulate(np.concatenate([each.sorted_starts + each.size for each in known])[order])
        starts = starts[order]
        gaps = starts[1:] - ends[:-1]
        breaks = np.flatnonzero(gaps > 0)
        total = int(ends[-1] - starts[0] - gaps[breaks].sum())
        if has_gaps := len(breaks) >= _MAX_RANGES:
            # Gaps of one width are closed together, so that a regular stride does not look irregular.
            breaks = np.flatnonzero(gaps > np.sort(gaps)[-_MAX_RANGES])
        firsts, lasts = starts[np.append(0, breaks + 1)], ends[np.append(breaks, -1)] - 1
        ranges = tuple(zip(firsts.tolist(), lasts.tolist(), strict=True))
        return Bytes(ranges, total, has_gaps, len(known) < len(footprints))

    def threads(self, guards: Iterable[Guard]) -> str:
        """Empty if every thread may take part."""
        may = 0
        for guard in guards:
            may |= guard.may
        if may not in self._threads:
            active = np.flatnonzero(from_bitset(may, self.facts.launch.threads)).tolist()
            self._threads[may] = "" if may == self.facts.guards.everyone else threads_text(active)
        return self._threads[may]

    def parameter(self, run: Run) -> Parameter:
        """With its name from the source where the IR has none."""
        key = run.noalias_call.symbol, run.noalias_call.parameter, run.name
        if key not in self._parameters:
            parameter = parameter_of(self.facts, run)
            named = with_parameter_names(
                replace(parameter.finding("", "note", parameter.removal), input=self._path), self._sources
            )
            self._parameters[key] = replace(parameter, name=named.details["parameter"])
        return self._parameters[key]

    def global_kind(self, event: Event) -> str:
        """How an event uses global memory, buffer intrinsics included; empty if it does not, or reads a constant."""
        sites, instruction = self.facts.sites, event.instruction
        if isinstance(event, events.Call) and (event.reads_global or event.writes_global):
            writes = any(effect.name == "global_write" for effect in sites.effects(instruction))
            if writes:
                return "update" if event.reads_global else "write"
            return "read" if event.reads_global else ""
        if not isinstance(event, events.MemoryEvent) or event.space != "global":
            return ""
        if event.writes:
            return event.kind
        roots = sites.origins.roots(pointer_operands(instruction)[-1])
        return "" if roots and all(map(_is_constant, roots)) else event.kind

    def readable(self, ir: str) -> str:
        """A line of IR without its metadata, and with each symbol as the source spells it."""
        return SYMBOL.sub(lambda match: "@" + self._source_name(match[1]), _METADATA.sub("", ir))

    def _source_name(self, symbol: str) -> str:
        if symbol not in self._symbols:
            kernel = self.facts.kernel
            function, variable = kernel.function_named(symbol), kernel.module.variables.get(symbol)
            if function:
                self._symbols[symbol] = short_name(function.symbol)
            else:
                self._symbols[symbol] = variable_name(variable) if variable and symbol[:2] == "_Z" else symbol
        return self._symbols[symbol]


def _is_constant(root: Root) -> bool:
    """A table, or the kernel's own arguments."""
    if isinstance(root, Variable):
        return root.kind == "constant" or root.space == CONSTANT_SPACE
    return isinstance(root, Argument) and root.type.space == CONSTANT_SPACE


def synchronization(event: Event) -> tuple[str, str] | None:
    """The kind and the description of an event that orders threads or memory; None for any other."""
    match event:
        case events.Barrier():
            known: dict[object, str] = {WORKGROUP: "", CLUSTER: "cluster", None: "of unknown id"}
            some = "" if event.threads is None else f"of {event.threads or 'some'} threads"
            half = "" if event.kind == "barrier" else event.kind
            words = ("barrier", half, known.get(event.id, str(event.id)), some)
            return event.kind, " ".join(filter(None, words)).replace("`", "")
        case events.Fence():
            only = (
                "" if len(event.spaces) > 1 else f" ({''.join(event.spaces).replace('lds', 'LDS') or 'no memory'} only)"
            )
            return "fence", f"fence {event.order} {event.scope}{only}"
        case events.Drain():
            left = f" (at most {event.leave} left)" if event.leave else ""
            return "drain", f"wait for {_COUNTERS.get(event.counter, 'copy groups')}{left}"
        case events.Commit():
            return "commit", "close a copy group"
        case events.WaveBarrier():
            return "wave-barrier", "wave barrier"
        case events.Call(is_unknown=True):
            return "call", f"call {short_name(event.symbol) or 'through a pointer'}, which may synchronize"
    return None
