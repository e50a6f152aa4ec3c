"""The findings that a project has accepted for now, so that only new ones fail the gate.

Each finding is judged by itself, so the verdict is the same however a run is split. Only format 1 counts.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from irscan.core.findings import Finding, Location, Report
from irscan.core.fingerprint import bare_name, is_same_file, kernel_identity, portable_path, stable_name
from irscan.core.kernels import distinct_kernels, processor
from irscan.core.sources import Sources, absolute, relative_name
from irscan.core.wording import count
from irscan.project.anchors import with_anchors
from irscan.project.baseline_file import VERSION, Baseline, Entry, Format1Entry, read_baseline, save_baseline
from irscan.project.baseline_format1 import match_format_1
from irscan.project.baseline_kernels import KernelList
from irscan.project.outline import Outline
from irscan.project.policy import by_rule

# More than these would push the findings off the screen.
_MAX_STALE_LISTED = 5


def write_baseline(report: Report, path: Path, *, rules: Collection[str] | None = None, partial: bool = False) -> None:
    """Accept every finding and open kernel of `report`, and keep the entries that this run could not have found.

    `rules` and `partial` are as for `apply_baseline`. Entries are sorted, so the file diffs quietly.
    """
    old = read_baseline(path) if path.is_file() and path.stat().st_size else Baseline(VERSION, ())
    run = _Run(report, path, rules, partial)
    _, unused = run.match(old.entries)
    _, unconverted = match_format_1(run.findings, old.format_1_entries, run.root, run.sources)
    entries = [*map(run.entry, run.findings), *(entry for entry in unused if not run.refutes(entry))]
    # In part of a project, an entry of format 1 may have matched only one of the callers that it stands for.
    kept = old.format_1_entries if partial else [entry for entry in unconverted if not run.has_seen(entry)]
    kernels = KernelList(old.kernels, run.root, run.sources).renewed(report, run.could_find)
    save_baseline(Baseline(VERSION, tuple(sorted(set(entries))), kernels, tuple(sorted(kept))), path)


def apply_baseline(
    report: Report,
    path: Path,
    *,
    rules: Collection[str] | None = None,
    partial: bool = False,
    accept_kernels: bool = True,
) -> Report:
    """A copy of `report` without the accepted findings, and with notices of those and of stale entries.

    An entry is stale only if this run could have found it: give the `rules` that ran, if not all did, and set `partial`
    for a run over part of the project, such as a shard. Without `accept_kernels`, an incomplete input stays so.
    """
    baseline, name = read_baseline(path), relative_name(absolute(path))
    run = _Run(report, path, rules, partial)
    accepted, unused = run.match(baseline.entries)
    accepted_of_old, unused_of_old = match_format_1(run.findings, baseline.format_1_entries, run.root, run.sources)
    accepted |= accepted_of_old
    kernels = KernelList(baseline.kernels, run.root, run.sources)
    inputs = [kernels.applied(result, accept_kernels) for result in report.inputs]

    notices = list(report.notices)
    if accepted:
        notices.append(f"the baseline {name} accepts {by_rule([report.findings[index] for index in accepted])}")
    if listed := sum(each.accepted for result in inputs for each in distinct_kernels(result.kernel_results)):
        notices.append(f"the baseline {name} accepts {count(listed, 'kernel')} as undecided or not checked")
    if accepted_of_old and not partial:
        notices.append(f"{name} has entries of format 1, which can hide new defects; renew it with --write-baseline")
    stale: list[Entry | Format1Entry] = [*filter(run.refutes, unused), *filter(run.could_match, unused_of_old)]
    findings = [finding for index, finding in enumerate(report.findings) if index not in accepted]
    return replace(report, findings=findings, inputs=inputs, notices=[*notices, *_stale_notices(stale, name)])


class _Run:
    """A report, as seen from the folder of a baseline."""

    def __init__(self, report: Report, path: Path, rules: Collection[str] | None, is_partial: bool) -> None:
        self.root, self.sources = absolute(path).parent, Sources()
        self.findings = with_anchors(report.findings, self.sources)
        self._inputs = report.inputs
        self._rules = rules
        self._is_partial = is_partial
        self._texts: dict[str, str | None] = {}

    def entry(self, finding: Finding) -> Entry:
        where, anchor, other = finding.location, finding.anchor, finding.counterpart
        function, caller = stable_name(finding.function), stable_name(other.function) if other else ""
        # One instance of each kernel is enough to tell whether a later run has looked.
        kernels = dict(sorted(map(kernel_identity, finding.kernels), reverse=True))
        return Entry(
            portable_path(where, finding.input, self.root, self.sources),
            function,
            finding.rule,
            finding.subject,
            code=anchor.code if anchor else "",
            other=anchor.other if anchor else "",
            caller="" if caller == function else caller,
            context=anchor.context if anchor else "",
            offset=where.line - where.function_line,
            is_note=finding.severity == "note",
            kernels=tuple(sorted(map(_kernel_label, kernels.items()))),
            targets=tuple(sorted(set(map(processor, finding.targets)))),
        )

    def match(self, entries: Sequence[Entry]) -> tuple[set[int], list[Entry]]:
        """The indices of the findings that `entries` accept, and the entries that accept none."""
        by_place: dict[tuple[str, ...], list[Entry]] = {}
        for entry in entries:
            by_place.setdefault(_place(entry), []).append(entry)
        accepted, used = set(), set()
        for index, finding in enumerate(self.findings):
            current, is_unique = self.entry(finding), bool(finding.anchor and finding.anchor.is_unique)
            for entry in by_place.get(_place(current), ()):
                is_same = is_same_file(entry.file, current.file, self.root) and _is_same_code(entry, current, is_unique)
                if is_same and (current.is_note or not entry.is_note):
                    accepted.add(index)
                    used.add(entry)
        return accepted, [entry for entry in entries if entry not in used]

    def could_find(self, rule: str) -> bool:
        return not self._is_partial and (self._rules is None or rule == "*" or rule in self._rules)

    def refutes(self, entry: Entry) -> bool:
        """Whether the run shows that the defect of an entry which matched nothing is gone."""
        if not self.could_find(entry.rule):
            return False
        if self._has_lost_code(entry):
            return True
        return all(self._has_judged(kernel, entry) or self._is_gone(kernel, entry) for kernel in entry.kernels)

    def could_match(self, entry: Format1Entry) -> bool:
        return self.could_find(entry.rule) and all(result.status == "ok" for result in self._inputs)

    def has_seen(self, entry: Format1Entry) -> bool:
        """Format 1 names no kernel, so this goes by the files that the run's kernels and findings stand in."""
        if not self.could_match(entry):
            return False
        if not entry.file:
            return any(bare_name(kernel) == entry.function for kernel in self._judged)
        return entry.file in self._files or entry.function not in (self._text_of(entry.file) or "")

    def _has_judged(self, kernel: str, entry: Entry) -> bool:
        targets = {target for target, missing in self._judged.get(kernel, ()) if missing.isdisjoint(("*", entry.rule))}
        return bool(targets) and targets.issuperset(entry.targets)

    def _is_gone(self, kernel: str, entry: Entry) -> bool:
        """Whether the entry stands in a kernel that its file, which the run has compiled, no longer names."""
        name = kernel.partition("#")[0]
        if name != entry.function or name in {label.partition("#")[0] for label in self._judged}:
            return False
        return entry.file in self._files and bare_name(name) not in (self._text_of(entry.file) or name)

    def _has_lost_code(self, entry: Entry) -> bool:
        if not entry.context:
            return False
        text = self._text_of(entry.file)
        if text is None:
            has_sources = any(map(self._text_of, self._files))
            return has_sources and not Path(entry.file).is_absolute()
        return entry.code.partition("... ")[0] not in text

    def _text_of(self, file: str) -> str | None:
        if file not in self._texts:
            source = self.sources.read(Location(str(self.root / file)))
            self._texts[file] = "".join(each.text for each in Outline(source.data).statements) if source else None
        return self._texts[file]

    @cached_property
    def _judged(self) -> dict[str, list[tuple[str, set[str]]]]:
        """For each kernel its targets, with the rules that could not check it there."""
        found: dict[str, list[tuple[str, set[str]]]] = {}
        for result in self._inputs:
            missing: dict[str, set[str]] = {}
            for gap in result.gaps:
                for symbol in gap.kernels:
                    missing.setdefault(symbol, set()).add(gap.rule)
            for each in result.kernel_results:
                label = _kernel_label(kernel_identity(each.symbol))
                rules = {"*"} if each.verdict == "unchecked" else missing.get(each.symbol, set())
                found.setdefault(label, []).append((processor(each.target), rules))
        return found

    @cached_property
    def _files(self) -> set[str]:
        places = {(each.location, result.path) for result in self._inputs for each in result.kernel_results}
        places |= {(finding.access or finding.location, finding.input) for finding in self.findings}
        return {portable_path(where, path, self.root, self.sources) for where, path in places if where and where.file}


def _place(entry: Entry) -> tuple[str, ...]:
    return entry.function, entry.rule, entry.subject, entry.caller


def _is_same_code(old: Entry, new: Entry, is_unique: bool) -> bool:
    if not old.context or not new.context:
        return old.offset == new.offset
    return (old.code, old.other) == (new.code, new.other) and (is_unique or old.context == new.context)


def _kernel_label(identity: Iterable[str]) -> str:
    return "#".join(filter(None, identity))


def _stale_notices(stale: Sequence[Entry | Format1Entry], name: str) -> list[str]:
    if not stale:
        return []
    notices = [
        f"the baseline {name} has {count(len(stale), 'stale entry', 'stale entries')} that this run did not find; "
        "refresh the file with --write-baseline"
    ]
    for entry in stale[:_MAX_STALE_LISTED]:
        subject = f" on {entry.subject}" if entry.subject else ""
        file = f" ({entry.file})" if entry.file else ""
        notices.append(f"stale: {entry.rule}{subject} in {entry.function}{file}")
    if rest := stale[_MAX_STALE_LISTED:]:
        notices.append(f"stale: {len(rest):,} more")
    return notices
