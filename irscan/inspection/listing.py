"""A kernel's IR as the analysis sees it, with calls inlined, and with the facts about each instruction."""

import re
from collections.abc import Iterator

from irscan.analysis.execution.events import Access, Event, MemoryEvent, Promise
from irscan.analysis.noalias.promises import Run
from irscan.inspection.model import IrLine
from irscan.inspection.phrases import bytes_text, ranges_text, runs
from irscan.inspection.survey import Survey, synchronization
from irscan.ir.model import Instruction, constant_int
from irscan.ir.parser import NAME
from irscan.ir.skeleton import ASSUME, DIVISOR, LEAVE, WATCH
from irscan.names import short_name

_LOCAL = re.compile(rf"%{NAME}")
_BOOKKEEPING = (f"@{ASSUME}(", f"@{DIVISOR}(", f"@{WATCH}(", "@llvm.lifetime.")


def listing(survey: Survey) -> list[IrLine]:
    facts = survey.facts
    events: dict[Instruction, list[Event]] = {}
    for event in facts.trace.events:
        events.setdefault(event.instruction, []).append(event)
    lines, annotate = [], _Annotator(survey)
    for block in facts.sites.cfg.order:
        loop = facts.sites.cfg.loop_of[block]
        note = (
            "never runs" if block not in facts.trace.frames else "loop" * (loop.header is block and bool(loop.parent))
        )
        lines.append(IrLine("label", f"{survey.block_names[block.name]}:", note))
        for instruction in block.instructions:
            if not any(marker in instruction.text for marker in _BOOKKEEPING):
                lines.append(annotate(instruction, events.get(instruction, [])))
    return lines


class _Annotator:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        # Inlining leaves names such as %.sroa.0.12.vec.insert.i.i.i.i, which are not those of the input anyway.
        facts = survey.facts
        values = (each.name for block in facts.sites.cfg.order for each in block.instructions if each.name)
        self._names = {name: f"%{number}" for number, name in enumerate(values)}
        self._names |= {each.name: f"%arg{each.index + 1}" for each in facts.kernel.function.arguments}
        self._names |= {f"%{old}": f"%{new}" for old, new in survey.block_names.items()}

    def __call__(self, instruction: Instruction, events: list[Event]) -> IrLine:
        survey = self._survey
        text = _LOCAL.sub(lambda name: self._names.get(name[0], name[0]), " ".join(repr(instruction).split()))
        line = IrLine("other", survey.readable(text))
        memory = [event for event in events if isinstance(event, MemoryEvent)]
        if lds := [access for event in memory if event.space == "lds" for access in event.accesses]:
            line.kind, line.note = "lds", "; ".join(self._lds_notes(lds))
        elif described := list(dict.fromkeys(each[1] for event in events if (each := synchronization(event)))):
            phases = ranges_text(runs(map(survey.facts.phases.phase_of, events)))
            threads = survey.threads(event.guard for event in events)
            line.kind, line.note = "sync", ", ".join(filter(None, (*described, f"phase {phases}", threads)))
        elif kinds := dict.fromkeys(filter(None, map(survey.global_kind, events))):
            line.kind, line.note = "global", f"global {' and '.join(kinds)}"
        elif events and isinstance(events[0], Promise):
            line.kind, line.note = "noalias", f"noalias {self._parameter(events[0])} holds from here"
        elif f"@{LEAVE}(" in instruction.text and instruction.block in survey.facts.trace.frames:
            function = survey.facts.kernel.module.by_number[constant_int(instruction.operands[0]) or 0]
            line.kind, line.note = "noalias", f"{short_name(function.symbol)} returns, which ends its noalias"
        if line.kind != "other" or (instruction.opcode in ("br", "switch") and len(instruction.labels) > 1):
            line.location = survey.place(instruction)
        return line

    def _lds_notes(self, accesses: list[Access]) -> Iterator[str]:
        survey = self._survey
        for number in dict.fromkeys(survey.number[access] for access in accesses):
            listed = survey.runs[number]
            phases = runs(survey.facts.phases.phase_of(access.event) for access in listed)
            degree = max(map(survey.degree, listed))
            promises = dict.fromkeys(self._parameter(promise) for access in listed for promise in access.promises)
            kind, array = listed[0].event.kind, survey.names[listed[0].object]
            notes = (
                f"A{number}: {kind} {array} {bytes_text(survey.bytes(listed))}",
                f"phase {ranges_text(phases)}",
                survey.threads(access.guard for access in listed),
                f"{degree}-way bank conflict" * (degree > 1),
                *(f"through noalias {name}" for name in promises),
            )
            yield ", ".join(filter(None, notes))

    def _parameter(self, promise: Promise) -> str:
        parameter = self._survey.parameter(Run(promise))
        name = parameter.name if " " in parameter.name else f"`{parameter.name}`"
        return f"{name} of {parameter.function.rpartition('::')[2]}"
