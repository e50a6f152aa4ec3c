"""One kernel: its LDS map, timeline, noalias parameters, findings and IR."""

from collections.abc import Collection, Iterator
from itertools import pairwise

from irscan.core.findings import SEVERITIES, Location
from irscan.core.sources import Sources
from irscan.core.wording import count, some
from irscan.report import summary
from irscan.report.styled import SEVERITY_STYLES, Line, Span
from irscan.views.model import ArrayView, Bytes, Inspection, KernelView, Phase, Step
from irscan.views.phrases import SHAPE_SOURCES, bytes_text, ranges_text, runs
from irscan.views.terminal.barriers import barrier_lines
from irscan.views.terminal.lanes import lane_lines
from irscan.views.terminal.layout import (
    KIND_STYLES,
    WIDTH,
    clip,
    clip_start,
    heading,
    paragraph,
    short_place,
    source_text,
)
from irscan.views.terminal.overview import module_heading, notice_lines

_BAR = 40
# A long file name and its line, with room left for what happens there.
_MAX_PLACE = 38
_CELLS = {(False, False): (".", "dim"), (True, False): ("r", "cyan"), (False, True): ("w", "yellow")}
_IR_STYLES = {"label": "bold", "lds": "yellow", "sync": "bold green", "noalias": "magenta", "global": "cyan"}


def kernel_lines(inspection: Inspection, views: Collection[str]) -> Iterator[Line]:
    assert inspection.kernel
    page, kernel = _Page(inspection, inspection.kernel), inspection.kernel
    yield from page.head()
    parts = {
        "lds": page.lds_map,
        "timeline": page.timeline,
        "barriers": page.barriers,
        "noalias": page.noalias,
        "findings": page.findings,
    }
    for name, part in parts.items():
        if name in views:
            yield from part()
    if "ir" in views or "memory" in views:
        yield from page.ir(is_whole="ir" in views)
    if "access" in views:
        yield from lane_lines(kernel, kernel.lanes[0], page.source)
    if notices := list(notice_lines(inspection)):
        yield from [[], *notices]


class _Page:
    def __init__(self, inspection: Inspection, kernel: KernelView) -> None:
        self._inspection = inspection
        self._kernel = kernel
        self._sources = Sources()
        self._quoted: set[str] = set()
        steps = [step for phase in kernel.phases for step in (*phase.steps, *phase.end)]
        self._place_width = min(max((len(short_place(step.location)) for step in steps), default=0), _MAX_PLACE)

    def source(self, location: Location) -> str:
        return source_text(location, self._sources, self._inspection.path)

    def _place(self, location: Location) -> str:
        return self._sources.place(location, self._inspection.path) if location.file else location.function

    def head(self) -> Iterator[Line]:
        kernel, module = self._kernel, self._inspection.modules[0]
        row = module.kernels[0]
        yield from module_heading(self._inspection.path, module)
        yield []
        yield from paragraph(f"kernel {row.number}: {row.name}{row.instance}", "bold", hanging="  ")
        if kernel.location.file:
            yield [("  " + clip_start(self._place(kernel.location), WIDTH - 2), "")]
        dynamic = " and dynamic LDS" if any(array.size is None for array in kernel.arrays) else ""
        yield from paragraph(
            f"block {kernel.block} ({SHAPE_SOURCES[kernel.shape_source]}); waves of {kernel.wave}; "
            f"{kernel.lds_bytes:,} bytes of LDS{dynamic}; {count(len(kernel.phases), 'phase')}",
            indent="  ",
        )
        if result := self._inspection.results(module).get(kernel.symbol):
            shapes = f"; checked with blocks of {some(result.shapes, 8)}" if len(result.shapes) > 1 else ""
            yield from paragraph(f"verdict: {summary.VERDICTS[result.verdict]}{shapes}", indent="  ")

    def lds_map(self) -> Iterator[Line]:
        arrays = self._kernel.arrays
        yield from heading("LDS map", "bytes: r read, w written, x both, ? not known" if arrays else "no LDS is used")
        for array in arrays:
            size = "size set by the launch" if array.size is None else count(array.size, "byte")
            is_overrun = 0 < (array.size or 0) < array.extent
            overrun = f", but accesses reach byte {array.extent - 1}" if is_overrun else ""
            yield [(f"  {clip(array.name, 44)}", "bold"), (f"  {size}", ""), (overrun, "bold red")]
            uses: dict[tuple[Bytes, Bytes], list[int]] = {}
            for use in array.phases:
                uses.setdefault((use.reads, use.writes), []).append(use.phase)
            for (reads, writes), phases in uses.items():
                sides = [(f"r {bytes_text(reads)}", "cyan"), (f"w {bytes_text(writes)}", "yellow")]
                sides = [side for side in sides if len(side[0]) > 2]
                label = clip(f"phase {_numbers_text(phases)}", 22)
                line: Line = [(f"    {label:22} ", ""), *_bar(array, reads, writes)]
                for text, style in sides:
                    if (length := sum(len(span) for span, _ in line)) > _BAR + 27 and length + len(text) + 2 > WIDTH:
                        yield line
                        line = [(" " * (_BAR + 27), "")]
                    line.append((f"  {text}", style))
                yield line

    def timeline(self) -> Iterator[Line]:
        phases = self._kernel.phases
        yield from heading("Timeline", "phases end at barriers; A1, A2... name accesses for --access")
        position = 0
        while position < len(phases):
            end = position
            while end < len(phases) and phases[end].same_as is not None:
                end += 1
            if end > position:
                originals = sorted({phase.same_as or 0 for phase in phases[position:end]})
                title = f"{'phases' if end - position > 1 else 'phase'} {ranges_text([(position, end - 1)])}"
                yield [(f"  {title}", "bold"), (f"  as phase {ranges_text(runs(originals), 6)}", "dim")]
            else:
                yield from self._phase(phases[position])
            position = max(end, position + 1)

    def _phase(self, phase: Phase) -> Iterator[Line]:
        traffic = [count(n, noun) for n, noun in ((phase.global_reads, "read"), (phase.global_writes, "write")) if n]
        remarks = ["stands for all later iterations"] if phase.is_later_iterations else []
        if traffic:
            remarks.append(f"global memory: {', '.join(traffic)}")
        yield [(f"  phase {phase.number}", "bold"), (f"  {'; '.join(remarks)}", "dim")]
        for step in phase.steps:
            text = f"{step.text} {bytes_text(step.bytes)}" if step.bytes else step.text
            numbers = ranges_text(runs(step.accesses), 2, "A")
            yield from self._step(step, text, KIND_STYLES.get(step.kind, "green"), [step.threads, numbers])
        if barrier := next((step for step in phase.end if step.kind in ("barrier", "wait")), None):
            text = "== " + ", ".join(step.text for step in phase.end)
            conditions = [f"only {barrier.threads}"] if barrier.threads else []
            if barrier.is_conditional:
                conditions.append("on some inputs")
            yield from self._step(barrier, text, "bold green", conditions)

    def _step(self, step: Step, text: str, style: str, remarks: list[str]) -> Iterator[Line]:
        place, remark = short_place(step.location), ", ".join(filter(None, remarks))
        lead = f"    {clip_start(place, _MAX_PLACE):{self._place_width}}  "
        margin = " " * len(lead)
        *full, last = (line[0][0][len(lead) :] for line in paragraph(text, indent=margin, hanging="   "))
        is_apart = len(lead) + len(last) + len(remark) + 2 > WIDTH
        lines: list[Line] = [[(part, style)] for part in (*full, last)]
        if is_apart:
            lines.append([(" ", "")])
        lines[-1].append((f"  {remark}", "dim"))
        if place not in self._quoted and (source := self.source(step.location)):
            self._quoted.add(place)
            lines.append([("| ", "blue"), (clip(source, WIDTH - len(lead) - 2), "dim")])
        for number, line in enumerate(lines):
            yield [(margin if number else lead, ""), *line]

    def barriers(self) -> Iterator[Line]:
        return barrier_lines(self._kernel.barriers)

    def noalias(self) -> Iterator[Line]:
        parameters = self._kernel.noalias
        lost = "none that the optimizer has left" if self._inspection.modules[0].optimized else "none"
        yield from heading("noalias parameters", "" if parameters else lost)
        for each in parameters:
            targets = ", ".join(each.points_to) or "nothing that is known"
            style = "bold yellow" if each.is_lds else ""
            name = f"`{each.parameter}`" if each.parameter.isidentifier() else each.parameter
            yield from paragraph(f"{name} of {each.function} -> {targets}", style, "  ", "    ")
            if not (each.is_lds or each.calls):
                continue
            first, last = each.phases
            uses = f"; {count(each.reads, 'read')} and {count(each.writes, 'write')} go through it"
            across = f", across {count(last - first, 'barrier')}" if last > first else ""
            yield [(f"    holds in phase {ranges_text([each.phases])}{across}{uses if each.is_lds else ''}", "")]
            for depth, call in enumerate([*each.calls, each.location]):
                place = clip_start(short_place(call), 44) if call.file else ""
                lead = "    -> " if depth else "    in "
                yield [(lead + clip_start(call.function, WIDTH - 9 - len(place)), ""), (f"  {place}", "dim")]

    def findings(self) -> Iterator[Line]:
        report = self._inspection.report
        pointer = "; `irscan check --show-all` explains each" if report.findings else ""
        yield from heading("Findings", summary.tally(report) + pointer)
        for finding in sorted(report.findings, key=lambda each: SEVERITIES.index(each.severity)):
            lead = f"  {finding.severity} [{finding.rule}] "
            place = clip_start(self._place(finding.location), WIDTH - len(lead))
            yield [(lead, SEVERITY_STYLES[finding.severity]), (place, "bold")]
            yield from paragraph(finding.message, indent="    ")
        for question in summary.open_questions(report):
            yield from paragraph(f"{question.label}: {question}", "yellow", "  ", "  ")

    def ir(self, is_whole: bool) -> Iterator[Line]:
        what = "with calls inlined" if is_whole else "memory and synchronization only"
        yield from heading("IR", what)
        label: Line = []
        for line in self._kernel.ir:
            if line.kind == "label":
                label = [(line.text, "bold"), (f"  ; {line.note}" if line.note else "", "dim")]
            if not is_whole and line.kind in ("label", "other"):
                continue
            if label:
                yield label
                label = []
            if line.kind == "label":
                continue
            # IR is for searching and copying, so it is neither wrapped nor clipped.
            note = f"{short_place(line.location) if line.location else ''} {line.note}".strip()
            if line.kind in ("other", "global"):
                yield [(f"  {line.text}", _IR_STYLES.get(line.kind, "")), (f"  ; {note}" if note else "", "dim")]
            else:
                yield [(f"  {line.text}", _IR_STYLES[line.kind])]
                yield from paragraph(note, "dim", "      ; ")


def _numbers_text(numbers: list[int]) -> str:
    """Loops visit phases at a fixed distance, which the first two and the last show."""
    found = runs(numbers)
    if len(found) <= 3 or len({second - first for first, second in pairwise(numbers)}) == 1:
        return ranges_text(found).replace(", ", ",")
    return f"{numbers[0]},{numbers[1]} +{len(numbers) - 2} more"


def _bar(array: ArrayView, reads: Bytes, writes: Bytes) -> Iterator[Span]:
    def cells(touched: Bytes) -> set[int]:
        def cell(byte: int) -> int:
            return max(byte, 0) * _BAR // array.extent

        ends = (
            (cell(first), max(cell(first) + 1, -(-(last + 1) * _BAR // array.extent))) for first, last in touched.ranges
        )
        return {index for start, stop in ends for index in range(start, stop)}

    read, written = cells(reads), cells(writes)
    for index in range(_BAR):
        state = index in read, index in written
        is_open = not any(state) and (reads.has_unknown or writes.has_unknown)
        yield ("?", "dim") if is_open else _CELLS.get(state, ("x", "magenta"))
