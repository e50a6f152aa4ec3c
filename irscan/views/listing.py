"""A kernel's IR as the analysis sees it, with calls inlined, and with the facts about each instruction."""

import re
from collections.abc import Iterator

from irscan.analysis.noalias.runs import Run
from irscan.core.names import short_name
from irscan.execution.events import Access, Event, MemoryEvent, NoaliasCall
from irscan.ir.model import Instruction, constant_int
from irscan.ir.scanner import NAME
from irscan.lowering.skeleton import ASSUME, DIVISOR, LEAVE, WATCH
from irscan.views.context import ViewContext, synchronization
from irscan.views.model import IrLine
from irscan.views.phrases import bytes_text, ranges_text, runs

_LOCAL = re.compile(rf"%{NAME}")
_BOOKKEEPING = (f"@{ASSUME}(", f"@{DIVISOR}(", f"@{WATCH}(", "@llvm.lifetime.")


def listing(context: ViewContext) -> list[IrLine]:
    facts = context.facts
    events: dict[Instruction, list[Event]] = {}
    for event in facts.trace.events:
        events.setdefault(event.instruction, []).append(event)
    lines, annotate = [], _Annotator(context)
    for block in facts.sites.cfg.order:
        loop = facts.sites.cfg.loop_of[block]
        note = "loop" if loop.header is block and loop.parent else ""
        if block not in facts.trace.frames:
            note = "never runs"
        lines.append(IrLine("label", f"{context.block_names[block.name]}:", note))
        for instruction in block.instructions:
            if not any(marker in instruction.text for marker in _BOOKKEEPING):
                lines.append(annotate(instruction, events.get(instruction, [])))
    return lines


class _Annotator:
    def __init__(self, context: ViewContext) -> None:
        self._context = context
        # Inlining leaves names such as %.sroa.0.12.vec.insert.i.i.i.i, which are not those of the input anyway.
        facts = context.facts
        values = (each.name for block in facts.sites.cfg.order for each in block.instructions if each.name)
        self._names = {name: f"%{number}" for number, name in enumerate(values)}
        self._names |= {each.name: f"%arg{each.index + 1}" for each in facts.kernel.function.arguments}
        self._names |= {f"%{old}": f"%{new}" for old, new in context.block_names.items()}

    def __call__(self, instruction: Instruction, events: list[Event]) -> IrLine:
        context = self._context
        text = _LOCAL.sub(lambda name: self._names.get(name[0], name[0]), " ".join(repr(instruction).split()))
        line = IrLine("other", context.readable(text))
        memory = [event for event in events if isinstance(event, MemoryEvent)]
        if lds := [access for event in memory if event.space == "lds" for access in event.accesses]:
            line.kind, line.note = "lds", "; ".join(self._lds_notes(lds))
        elif described := list(dict.fromkeys(each[1] for event in events if (each := synchronization(event)))):
            phases = ranges_text(runs(map(context.facts.phases.phase_of, events)))
            threads = context.threads(event.guard for event in events)
            line.kind, line.note = "sync", ", ".join(filter(None, (*described, f"phase {phases}", threads)))
        elif kinds := dict.fromkeys(filter(None, map(context.global_kind, events))):
            line.kind, line.note = "global", f"global {' and '.join(kinds)}"
        elif events and isinstance(events[0], NoaliasCall):
            line.kind, line.note = "noalias", f"noalias {self._parameter(events[0])} holds from here"
        elif f"@{LEAVE}(" in instruction.text and instruction.block in context.facts.trace.frames:
            function = context.facts.kernel.module.by_number[constant_int(instruction.operands[0]) or 0]
            line.kind, line.note = "noalias", f"{short_name(function.symbol)} returns, which ends its noalias"
        if line.kind != "other" or (instruction.opcode in ("br", "switch") and len(instruction.labels) > 1):
            line.location = context.place(instruction)
        return line

    def _lds_notes(self, accesses: list[Access]) -> Iterator[str]:
        context = self._context
        for number in dict.fromkeys(context.number[access] for access in accesses):
            listed = context.runs[number]
            phases = runs(context.facts.phases.phase_of(access.event) for access in listed)
            degree = max(map(context.degree, listed))
            noalias_calls = dict.fromkeys(
                self._parameter(noalias_call) for access in listed for noalias_call in access.noalias_calls
            )
            kind, array = listed[0].event.kind, context.names[listed[0].object]
            notes = (
                f"A{number}: {kind} {array} {bytes_text(context.bytes(listed))}",
                f"phase {ranges_text(phases)}",
                context.threads(access.guard for access in listed),
                f"{degree}-way bank conflict" if degree > 1 else "",
                *(f"through noalias {name}" for name in noalias_calls),
            )
            yield ", ".join(filter(None, notes))

    def _parameter(self, noalias_call: NoaliasCall) -> str:
        parameter = self._context.parameter(Run(noalias_call))
        name = f"`{parameter.name}`" if parameter.name else parameter.text
        return f"{name} of {parameter.function.rpartition('::')[2]}"
