"""What the page's scripts are given. Places, source lines and kernel names are stored once and named by number."""

import json
import re
from dataclasses import asdict
from typing import Any

from irscan.core.findings import SEVERITIES, Finding, InputResult, Location, Related, Report
from irscan.core.kernels import kernel_counts
from irscan.core.names import short_name
from irscan.core.sources import Sources
from irscan.core.wording import printable, reach, some
from irscan.report import summary
from irscan.report.presentation import Presentation
from irscan.report.problems import uncleared_problems
from irscan.version import __version__
from irscan.views.labels import labels
from irscan.views.model import IllustratedReport, Inspection, ModuleView
from irscan.views.phrases import SHAPE_SOURCES

# Pictures beyond this are left out, those of the least severe findings first, so that a browser opens the file.
_MAX_VIEW_BYTES = 16 << 20
_CONTEXT_LINES = 2
# Twice what a panel shows without scrolling.
_MAX_LINE_LENGTH = 300
# Leaves room on a line of IR for the call's arguments.
_MAX_SYMBOL_LENGTH = 80
_MANGLED = re.compile(r"(?<=@)_Z[\w.$]+")
_View = dict[str, Any]


def page_data(report: Report, presentation: Presentation, inspection: Inspection | None = None) -> dict[str, Any]:
    views = list(report.views) if isinstance(report, IllustratedReport) else []
    if inspection and inspection.kernel:
        views.append((inspection.path, asdict(inspection.kernel)))
    rows = [row for module in inspection.modules for row in module.kernels] if inspection else []
    names = labels([*(symbol for finding in report.findings for symbol in finding.kernels), *(r.symbol for r in rows)])
    names |= {row.symbol: (row.name, row.instance) for row in rows}
    page = _Page(views, {symbol: number for number, symbol in enumerate(names)})
    findings = [page.finding(each) for each in sorted(report.findings, key=lambda f: SEVERITIES.index(f.severity))]
    modules = [_module(inspection, module, page) for module in inspection.modules] if inspection else []
    is_unchecked = bool(modules) and all(module["findings_from"] == "none" for module in modules)
    data: dict[str, Any] = _printable(
        {
            "version": __version__,
            "title": inspection.path if inspection else summary.tally(report),
            "headline": "the rules were not run; --check runs them" if is_unchecked else summary.headline(report),
            "findings": findings,
            "names": [name + instance for name, instance in names.values()],
            "modules": modules,
            "shape_sources": SHAPE_SOURCES,
            "opens_kernel": bool(inspection and inspection.kernel),
            "inputs": list(map(_input, report.inputs)),
            "remarks": [
                *(each.text for each in uncleared_problems(report, presentation)),
                *summary.full_remarks(report),
            ],
            "views": page.views,
            "places": page.places,
            "sources": page.source_lines,
        }
    )
    return data


def _module(inspection: Inspection, module: ModuleView, page: "_Page") -> dict[str, Any]:
    shapes = {
        symbol: f"{some(result.shapes)} ({result.shape_source})"
        for symbol, result in inspection.results(module).items()
        if result.shape_source
    }
    rows = [
        asdict(row) | page.link(row.symbol, module.target) | {"checked_as": shapes.get(row.symbol, "")}
        for row in module.kernels
    ]
    return asdict(module) | {"kernels": rows}


def _input(result: InputResult) -> dict[str, Any]:
    facts = {key: getattr(result, key) for key in ("path", "status", "targets", "optimized", "kernels", "producer")}
    counts = kernel_counts([result])
    return {
        **facts,
        "problem": summary.input_problem(result),
        "verdicts": counts["kernels"],
        "shapes": counts["block_shapes"],
    }


class _Page:
    def __init__(self, views: list[tuple[str, _View]], kernels: dict[str, int]) -> None:
        self.views: list[_View] = []
        self.places: list[dict[str, Any]] = []
        self.source_lines: dict[str, dict[int, str]] = {}
        self._kernels = kernels
        self._sources = Sources()
        self._place_numbers: dict[object, int] = {}
        self._view_numbers: dict[int, int] = {}
        self._view_bytes = 0
        self._failures = {(path, view["symbol"]): view["error"] for path, view in views if "error" in view}
        drawn = [(path, view) for path, view in views if "error" not in view]
        self._by_kernel = {(view["symbol"], view["target"]): (path, view) for path, view in drawn}
        self._by_site: dict[object, list[tuple[_View, _View]]] = {}
        for path, view in drawn:
            for mark in view["marks"]:
                self._by_site.setdefault((path, *mark["site"], len(mark["rows"])), []).append((view, mark))

    def _picture(self, finding: Finding) -> tuple[_View, _View] | tuple[None, None]:
        """A bundle has a picture for each architecture, and the finding has the witness of one of them."""
        places = 1 + len(finding.related) + len(finding.path)
        found = self._by_site.get((finding.input, *finding.site, places))
        if not found:
            return None, None
        return max(found, key=lambda each: sum(each[1]["details"].get(k) == v for k, v in finding.details.items()))

    def finding(self, finding: Finding) -> dict[str, Any]:
        view, mark = self._picture(finding)
        number = self._view(finding.input, view) if view else None
        steps = [Related("", finding.location), *finding.related, *finding.path]
        failures = (self._failures.get((finding.input, symbol)) for symbol in finding.kernels)
        return {
            **{key: getattr(finding, key) for key in ("rule", "severity", "message", "function", "remedy", "details")},
            "assumptions": finding.assumptions,
            "where": self._sources.place(finding.location, finding.input),
            "reach": reach(finding),
            "inputs": some(finding.inputs or [finding.input], 50),
            "kernels": [self._kernels[symbol] for symbol in finding.kernels],
            "steps": [
                {
                    "message": step.message,
                    "ir": _MANGLED.sub(_demangled, step.location.ir),
                    "place": self._place(step.location, finding.input, _CONTEXT_LINES),
                    "is_path": position > len(finding.related),
                }
                for position, step in enumerate(steps)
            ],
            "view": number,
            "mark": None if number is None else mark,
            "failure": next(filter(None, failures), "") if number is None else "",
        }

    def link(self, symbol: str, target: str) -> dict[str, Any]:
        """The name and the view of a row of the overview."""
        found = self._by_kernel.get((symbol, target))
        return {"symbol": self._kernels[symbol], "view": self._view(*found) if found else None}

    def _view(self, path: str, view: _View) -> int | None:
        if id(view) not in self._view_numbers and self._view_bytes < _MAX_VIEW_BYTES:
            self._view_numbers[id(view)] = len(self.views)
            self.views.append(self._numbered(view | {"marks": [], "symbol": self._kernels[view["symbol"]]}, path))
            self._view_bytes += len(json.dumps(self.views[-1]))
        return self._view_numbers.get(id(view))

    def _numbered(self, value: Any, path: str) -> Any:
        """The same with a number in place of each location."""
        if isinstance(value, dict):
            if "file" in value and "column" in value:
                return self._place(Location(**value), path)
            return {key: self._numbered(item, path) for key, item in value.items()}
        return [self._numbered(item, path) for item in value] if isinstance(value, list | tuple) else value

    def _place(self, location: Location, path: str, context: int = 0) -> int:
        source = self._sources.read(location, path)
        file = self._sources.name(location, path) if location.file else ""
        is_stale = source is not None and source.differs_from(location)
        line = source.line(location.line) if source and not is_stale else None
        if source and line is not None:
            for number in range(location.line - context, location.line + context + 1):
                if (text := source.line(number)) is not None:
                    self.source_lines.setdefault(file, {})[number] = _shown(text)[:_MAX_LINE_LENGTH]
        key = file, location.line, location.column, location.function, is_stale
        if key not in self._place_numbers:
            self._place_numbers[key] = len(self.places)
            # Compilers count columns in bytes, and the page counts them in the characters that it shows.
            caret = len(_shown(line[: location.column - 1])) if line and location.column else None
            self.places.append(
                {"file": file, "line": location.line, "caret": caret, "function": location.function, "stale": is_stale}
            )
        return self._place_numbers[key]


def _demangled(symbol: re.Match[str]) -> str:
    """A finding quotes only the start of a long instruction, so the name may be cut off and stay mangled."""
    name = short_name(symbol[0])
    return name if len(name) <= _MAX_SYMBOL_LENGTH else name[:_MAX_SYMBOL_LENGTH] + "..."


def _shown(line: bytes) -> str:
    return printable(line.decode("utf-8-sig", "replace").expandtabs(4))


def _printable(value: Any) -> Any:
    """Control characters, such as those that reverse the direction of text, are spelled out."""
    if isinstance(value, dict):
        return {_printable(key): _printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value
