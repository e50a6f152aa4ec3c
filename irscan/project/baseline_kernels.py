"""The part of a baseline that lists kernels: those that could not be checked, and those left undecided."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from irscan.core.findings import InputResult, Report
from irscan.core.fingerprint import is_same_file, kernel_identity, portable_path
from irscan.core.kernels import open_rules
from irscan.core.sources import Sources
from irscan.project.baseline_file import KernelEntry, KernelState


class _Kernel(NamedTuple):
    name: str
    instance: str
    file: str


class KernelList:
    def __init__(self, entries: Sequence[KernelEntry], root: Path, sources: Sources) -> None:
        self._entries = entries
        self._root = root
        self._sources = sources
        self._by_name: dict[str, list[KernelEntry]] = {}
        for entry in entries:
            self._by_name.setdefault(entry.kernel, []).append(entry)

    def applied(self, result: InputResult, accept_gaps: bool) -> InputResult:
        """With the listed kernels marked as accepted, and no longer a reason for the input to be incomplete."""
        if not self._entries:
            return result
        identify = self._identifier(result)
        listed: set[tuple[str, str, str]] = set()
        unlisted: set[tuple[str, str, str]] = set()
        for symbol, state, rule in _shortfalls(result):
            is_listed = (accept_gaps or state == "undecided") and self._lists(identify(symbol), state, rule)
            (listed if is_listed else unlisted).add((symbol, state, rule))
        gaps = []
        for gap in result.gaps:
            left = tuple(each for each in gap.kernels if not accept_gaps or (each, gap.kind, gap.rule) not in listed)
            if left or not gap.kernels:
                gaps.append(replace(gap, kernels=left))
        accepted = {symbol for symbol, _, _ in listed} - {symbol for symbol, _, _ in unlisted}
        is_settled = result.status == "incomplete" and result.gaps and not gaps and not result.error
        return replace(
            result,
            status="ok" if is_settled else result.status,
            gaps=gaps,
            kernel_results=[replace(each, accepted=each.symbol in accepted) for each in result.kernel_results],
        )

    def renewed(self, report: Report, could_find: Callable[[str], bool]) -> tuple[KernelEntry, ...]:
        """Entries for the kernels of `report`, and the old ones of which it says nothing.

        `could_find` tells whether the run asked a rule's questions wherever an earlier one may have.
        """
        instances: dict[tuple[str, KernelState, str, str], set[str]] = {}
        seen: set[_Kernel] = set()
        for result in report.inputs:
            identify = self._identifier(result)
            seen.update(identify(each.symbol) for each in result.kernel_results)
            for symbol, state, rule in _shortfalls(result):
                kernel = identify(symbol)
                instances.setdefault((kernel.name, state, rule, kernel.file), set()).add(kernel.instance)
        for entry in self._entries:
            judged = {each.instance for each in seen if self._names(entry, each) and could_find(entry.rule)}
            if left := (set(entry.instances) - judged if entry.instances else set() if judged else {""}):
                instances.setdefault((entry.kernel, entry.state, entry.rule, entry.file), set()).update(left)
        return tuple(
            KernelEntry(*key, () if "" in found else tuple(sorted(found))) for key, found in sorted(instances.items())
        )

    def _lists(self, kernel: _Kernel, state: KernelState, rule: str) -> bool:
        entries = self._by_name.get(kernel.name, ())
        return any(each.state == state and each.rule in ("*", rule) and self._names(each, kernel) for each in entries)

    def _names(self, entry: KernelEntry, kernel: _Kernel) -> bool:
        if entry.kernel != kernel.name or (entry.instances and kernel.instance not in entry.instances):
            return False
        return not entry.file or is_same_file(entry.file, kernel.file, self._root)

    def _identifier(self, result: InputResult) -> Callable[[str], _Kernel]:
        places = {each.symbol: each.location for each in result.kernel_results}

        def identify(symbol: str) -> _Kernel:
            where = places.get(symbol)
            file = portable_path(where, result.path, self._root, self._sources) if where else ""
            return _Kernel(*kernel_identity(symbol), file)

        return identify


def _shortfalls(result: InputResult) -> Iterator[tuple[str, KernelState, str]]:
    """Each kernel that is not cleared, with its state and the rule. Optimized IR calls for other flags, not a list."""
    for gap in result.gaps:
        if gap.kind != "optimized":
            yield from ((symbol, gap.kind, gap.rule) for symbol in gap.kernels)
    for symbol, rules in open_rules(result).items():
        yield from ((symbol, "unchecked" if rule == "*" else "undecided", rule) for rule in rules)
