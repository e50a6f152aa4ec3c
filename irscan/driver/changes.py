"""`--changed-since`: checks the units that a change reaches, and sets aside the findings that they had before it.

For that, the units with findings are compiled once more, with clang shown the old files in place of the new.
"""

import json
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import Finding, Location, Report
from irscan.core.names import bare_name, short_name
from irscan.core.sources import Sources
from irscan.core.wording import count, some
from irscan.driver import tasks
from irscan.driver.build import frontend
from irscan.driver.checker import Checker
from irscan.driver.outcome import Outcome
from irscan.driver.pipeline import Run, checking
from irscan.driver.settings import RunSettings
from irscan.driver.sources import Selection
from irscan.driver.staging import StagedModule
from irscan.inputs.history import Change, changes_since
from irscan.inputs.jobs import FrontEndJob
from irscan.project.policy import by_rule

_CONCERNS_ALL_UNITS = re.compile(
    r"CMakeLists\.txt|CMakePresets\.json|(GNU)?[Mm]akefile|meson\.build|irscan\.toml|.*\.(cmake|mk|in|irp)"
)
_DID_NOT_EXIST = b"#error this file did not exist yet\n"

_real = cache(os.path.realpath)


@dataclass
class ChangedUnits:
    reference: str
    settings: RunSettings
    changes: list[Change] = field(default_factory=list)
    _spellings: dict[str, Change] = field(default_factory=dict)
    """The changed files, by each path under which a unit reads them."""
    _unknown_past: set[str] = field(default_factory=set)
    """The units that read a changed submodule, whose old files are not at hand."""

    def narrow(self, selection: Selection) -> Selection:
        """To the units that read a changed file, and those whose kernels such a unit launches or serves."""
        self.changes = changes_since(self.reference, Path.cwd())
        outcomes = [Outcome(source) for source in (*selection.chosen, *selection.others)]
        with checking(self.settings) as checker:
            reached = checker.scheduler.run(self._reached(checker, outcomes)) if self.changes else set()
        chosen = [source for source in selection.chosen if source.label in reached]
        notices = [f"The changes since {self.reference} reach {count(len(chosen), 'unit')}; no other was checked."]
        paths = (change.new_path for change in self.changes if change.new_path and change.old_path)
        if build_files := sorted({path.name for path in paths if _CONCERNS_ALL_UNITS.fullmatch(path.name)}):
            notices.append(f"What the changes to {some(build_files)} do to other units shows only in a full run.")
        return replace(selection.narrowed(chosen), may_be_empty=True, notices=[*selection.notices, *notices])

    def only_new(self, report: Report, find_sources: Callable[[Sequence[str]], Selection]) -> Report:
        """`find_sources` gives the whole build, with flags added to its commands."""
        added = {str(change.new_path) for change in self.changes if not change.old_path}
        labels = {label for finding in report.findings for label in finding.inputs if _real(label) not in added}
        labels -= self._unknown_past
        if not labels:
            return report
        with tempfile.TemporaryDirectory(prefix="irscan-") as folder:
            build = find_sources(["-ivfsoverlay", str(self._write_overlay(Path(folder)))])
            existed = [source for source in (*build.chosen, *build.others) if _real(source.label) not in added]
            selection = Selection(existed).narrowed([source for source in existed if source.label in labels])
            before = Run(selection, replace(self.settings, pictures=False)).carry_out()
        known: dict[object, set[str]] = {}
        for finding in before.findings:
            known.setdefault(self._identity(finding, is_old=True), set()).update(map(short_name, finding.kernels))
        # A further kernel that reaches an old defect brings it anew.
        old = [
            finding
            for finding in report.findings
            if (kernels := known.get(self._identity(finding, is_old=False))) is not None
            and kernels.issuperset(map(short_name, finding.kernels))
        ]
        notices = [f"{by_rule(old)} not shown, being older than the changes since {self.reference}"] if old else []
        if failed := [result.path for result in before.inputs if result.status == "error"]:
            notices.append(f"All findings count as new in {some(failed)}, whose old code does not compile here.")
        findings = [finding for finding in report.findings if finding not in old]
        return replace(report, findings=findings, notices=[*report.notices, *notices])

    async def _reached(self, checker: Checker, outcomes: Sequence[Outcome]) -> set[str]:
        gather = checker.scheduler.gather
        await gather(checker.stage(outcome) for outcome in outcomes)
        verdicts = await gather(self._reads_a_change(checker, outcome) for outcome in outcomes)
        direct = list(compress(outcomes, verdicts))
        rest = [outcome for outcome in outcomes if outcome not in direct]
        if not rest:
            return {outcome.source.label for outcome in direct}
        launched = await gather(_foreign_kernels(checker, host) for each in direct for host in each.staged.hosts)
        kernels, is_linked = set[str]().union(*launched), any(map(_is_linkable, direct))
        served = await gather(_is_served(checker, outcome, kernels, is_linked) for outcome in rest)
        return {outcome.source.label for outcome in (*direct, *compress(rest, served))}

    async def _reads_a_change(self, checker: Checker, outcome: Outcome) -> bool:
        """A unit of which this cannot be told counts as reached, so that its fault is reported."""
        staged = outcome.staged
        jobs = _jobs([*staged.modules, *staged.hosts])
        try:
            lists = [await each for each in [checker.scheduler.call(frontend.dependencies, job) for job in jobs]]
        except IrscanError:
            return True
        by_path = {str(change.new_path): change for change in self.changes if change.new_path}
        read = {os.path.normpath(path): _real(path) for paths in lists for path in paths}
        changed = {spelling: by_path[real] for spelling, real in read.items() if real in by_path}
        self._spellings |= changed
        # Git names only the folder of a submodule; and a deleted header may have shadowed one that is read now.
        folders = tuple(f"{path}/" for path in by_path if Path(path).is_dir())
        gone = {
            change.old_path.name for change in self.changes if change.old_path and change.old_path != change.new_path
        }
        is_touched = any(real.rpartition("/")[2] in gone for real in read.values())
        if any(real.startswith(folders) for real in read.values()):
            self._unknown_past.add(outcome.source.label)
            return True
        is_assembly = bool(staged.code)
        return bool(changed or is_touched or staged.errors or staged.gaps or is_assembly)

    def _write_overlay(self, folder: Path) -> Path:
        """clang's description of a file system in which the changed files are as they were."""
        gone = {str(each.old_path): each for each in self.changes if each.old_path and each.old_path != each.new_path}
        roots = []
        for number, (spelling, change) in enumerate((gone | self._spellings).items()):
            (copy := folder / str(number)).write_bytes(change.old_contents if change.old_path else _DID_NOT_EXIST)
            roots.append({"name": spelling, "type": "file", "external-contents": str(copy)})
        overlay = folder / "overlay.json"
        overlay.write_text(json.dumps({"version": 0, "use-external-names": False, "roots": roots}, ensure_ascii=False))
        return overlay

    def _identity(self, finding: Finding, *, is_old: bool) -> object:
        places = (self._place(each, finding, is_old) for each in (finding.location, finding.counterpart) if each)
        return (finding.rule, finding.severity, finding.site.function, finding.subject, *places)

    def _place(self, location: Location, finding: Finding, is_old: bool) -> tuple[Path, int | None]:
        """In today's terms."""
        path = Path(_real(Sources().path(location.file or finding.input, finding.input)))
        change = next((each for each in self.changes if path in (each.old_path, each.new_path)), None)
        if is_old and change:
            return change.new_path or path, change.kept_lines.get(location.line)
        return path, location.line


def _jobs(modules: Sequence[StagedModule]) -> list[FrontEndJob]:
    return [module.origin for module in modules if isinstance(module.origin, FrontEndJob)]


def _is_linkable(outcome: Outcome) -> bool:
    return any(job.is_relocatable for job in _jobs(outcome.staged.modules))


async def _foreign_kernels(checker: Checker, host: StagedModule) -> set[str]:
    """The identifiers of the kernels that a unit launches and does not define."""
    try:
        survey = await checker.scheduler.call(tasks.survey_host, checker.context, host)
    except IrscanError:
        return set()
    if not survey:
        return set()
    return {bare_name(symbol) for symbol in {each.symbol for each in survey.launches} - set(survey.symbols.kernels)}


async def _is_served(checker: Checker, outcome: Outcome, kernels: set[str], is_linked: bool) -> bool:
    if is_linked and _is_linkable(outcome):
        return True
    jobs = _jobs(outcome.staged.modules)
    return bool(kernels and jobs) and await checker.scheduler.call(frontend.spells_any, jobs[0], kernels)
