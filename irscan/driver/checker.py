"""Takes one input through the workers: stage it, survey each module, fetch its launches, and scan it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from irscan.core.cache import digest
from irscan.core.errors import IrscanError
from irscan.core.findings import Report
from irscan.core.kernels import processor
from irscan.core.serialization import from_json, to_json
from irscan.driver import tasks
from irscan.driver.outcome import CodeOutcome, ModuleOutcome, Outcome
from irscan.driver.scheduler import Future, Scheduler
from irscan.driver.sources import spool
from irscan.driver.staging import Context, Staged, StagedModule, Stored
from irscan.driver.tasks import HostSurvey, ModuleResult
from irscan.inputs.targets import is_chosen


class Checker:
    """Lives in the parent process. What goes wrong is kept in the outcome that it concerns."""

    def __init__(self, context: Context, scheduler: Scheduler) -> None:
        self.context = context
        self.scheduler = scheduler
        self.host_surveys: dict[StagedModule, Future[HostSurvey | None]] = {}
        self._scans: dict[str, Future[ModuleResult]] = {}

    async def check(self, outcome: Outcome) -> None:
        await self.stage(outcome)
        started = time.monotonic()
        await self.scheduler.gather(self._check_module(outcome, each) for each in outcome.modules)
        await self.scheduler.gather(self._check_code(outcome, each) for each in outcome.code)
        await self._excuse_missing_ir(outcome.staged)
        outcome.seconds = time.monotonic() - started

    async def stage(self, outcome: Outcome) -> None:
        step = outcome.source.step or spool(outcome.source, self.context)
        try:
            outcome.staged = await self.scheduler.call_when_idle(partial(step, self.context))
        except IrscanError as error:
            outcome.staged = Staged(errors=[str(error)])
        outcome.code = [CodeOutcome(code) for code in outcome.staged.code]
        if not self.context.settings.machine_code_only:
            outcome.modules = [ModuleOutcome(module) for module in outcome.staged.modules]
        elif outcome.staged.modules and not outcome.code:
            outcome.staged.gaps.append("holds IR but no machine code; check it without --machine-code-only")

    async def survey(self, outcome: Outcome, module: ModuleOutcome) -> bool:
        """Returns whether the module has anything to scan."""
        try:
            survey, module.readable = await self.scheduler.call(tasks.survey_device, self.context, module.staged)
        except IrscanError as error:
            module.error = error
            return False
        if not is_chosen(survey.arch, self.context.settings.archs):
            outcome.staged.other_archs.add(survey.arch)
            return False
        module.survey = survey
        # The device side of a unit that has only host code is an empty module, which must not count as checked.
        return survey.symbols.has_functions

    async def fetch_launches(self, outcome: Outcome, module: ModuleOutcome) -> None:
        """Those of the module's own unit."""
        assert module.survey
        module.launches = module.staged.launches
        if not module.survey.wants_launches:
            return
        hosts = [host for host in outcome.staged.hosts if host.member == module.staged.member]
        for host in hosts:
            if host not in self.host_surveys:
                self.host_surveys[host] = self.scheduler.call(tasks.survey_host, self.context, host)
        try:
            surveys = [survey for host in hosts if (survey := await self.host_surveys[host])]
        except IrscanError as error:
            outcome.staged.gaps.append(f"its host code, which says how kernels are launched, cannot be read: {error}")
            return
        # A linked file holds the modules of many units side by side.
        own = [survey for survey in surveys if survey.symbols.source == module.survey.symbols.source]
        module.hosts = own or surveys
        module.launches += tuple(launch for survey in module.hosts for launch in survey.launches)

    async def scan(self, label: str, module: ModuleOutcome) -> None:
        """In each way in which it can be linked."""
        scans = []
        for libraries in module.links or [[]]:
            # Many units of a build may hold the same module.
            if (key := self.result_key(module, libraries)) not in self._scans:
                self._scans[key] = self.scheduler.start(self._scan(label, module, libraries))
            scans.append(self._scans[key])
        try:
            module.results = [await scan for scan in scans]
        except IrscanError as error:
            module.error = error
        self.release(module)

    def result_key(self, module: ModuleOutcome, libraries: Sequence[ModuleOutcome] = ()) -> str:
        modules = [each.readable.digest for each in (module, *libraries) if each.readable]
        return digest("result", self.context.fingerprint, modules, sorted(map(repr, module.launches)))

    def recall(self, key: str) -> ModuleResult | None:
        cache = self.context.settings.cache
        if cache and (entry := cache.get(key)):
            with suppress(IrscanError):
                return ModuleResult(from_json(entry["report"]), entry["views"], frozenset(entry["linked"]))
        return None

    def remember(self, key: str, result: ModuleResult) -> None:
        if cache := self.context.settings.cache:
            cache.put(key, {"report": to_json(result.report), "views": result.views, "linked": sorted(result.linked)})

    async def text_of(self, module: ModuleOutcome, libraries: Sequence[ModuleOutcome]) -> tuple[Path, frozenset[str]]:
        """The file to analyse, and after a link the functions that it defines. Raises IrscanError."""
        assert module.readable
        if libraries:
            # A library's text may be released at any moment, by its own scan.
            others = [replace(each.readable, text=None) for each in libraries if each.readable]
            return await self.scheduler.call(tasks.link, self.context, module.readable, others)
        if not module.readable.text:
            module.readable = await self.scheduler.call(tasks.prepare_text, self.context, module.readable)
        assert module.readable.text
        return module.readable.text, frozenset()

    def release(self, module: ModuleOutcome) -> None:
        """Frees the disk of what can be made again, in the rare case that another unit calls for a second scan."""
        if not (readable := module.readable):
            return
        if readable.text:
            readable.text.unlink(missing_ok=True)
        is_made_here = not isinstance(module.staged.origin, Stored)
        if is_made_here and module.staged.is_whole:
            tasks.discard(readable.module)
            readable = replace(readable, module=module.staged)
        module.readable = replace(readable, text=None)

    async def _check_module(self, outcome: Outcome, module: ModuleOutcome) -> None:
        if await self.survey(outcome, module):
            await self.fetch_launches(outcome, module)
            await self.scan(outcome.source.label, module)
        self.release(module)

    async def _check_code(self, outcome: Outcome, code: CodeOutcome) -> None:
        staged, label = code.staged, outcome.source.label
        launches = [
            launch
            for module in outcome.modules
            if module.survey and module.staged.member == staged.member
            if processor(module.survey.arch) == processor(staged.arch)
            for launch in module.launches
        ]
        # Assembly may include other files, so its own bytes do not decide its result.
        key = ""
        if isinstance(staged.origin, Stored):
            is_alone = self.context.settings.machine_code_only or not staged.has_ir
            key = digest("code", self.context.fingerprint, staged.origin.digest, is_alone, sorted(map(repr, launches)))
        try:
            if key and (known := self.recall(key)):
                code.report = known.report
            else:
                code.report = await self.scheduler.call(tasks.scan_code, self.context, staged, label, launches)
                # What stayed unchecked may be for want of a newer tool.
                if key and all(result.status == "ok" for result in code.report.inputs):
                    self.remember(key, ModuleResult(code.report))
        except IrscanError as error:
            code.error = error
        if isinstance(staged.origin, Stored):
            staged.origin.path.unlink()

    async def _excuse_missing_ir(self, staged: Staged) -> None:
        """It is not missed where the user has asked only for rules that read machine code."""
        settings = self.context.settings
        if not staged.without_ir or staged.has_opaque_code:
            return
        if settings.machine_code_only or (
            settings.options.select is not None and not await self.scheduler.call(tasks.wants_ir, self.context)
        ):
            staged.without_ir = []

    async def _scan(self, label: str, module: ModuleOutcome, libraries: Sequence[ModuleOutcome]) -> ModuleResult:
        known = self.recall(self.result_key(module, libraries))
        if known and not self._lacks_pictures(known, module):
            return known
        text, linked = await self.text_of(module, libraries)
        result = known or ModuleResult(await self._judge(label, text, module), linked=linked)
        if self.context.settings.pictures and result.report.findings:
            views = await self.scheduler.call(tasks.draw, self.context, text, label, module.launches, result.report)
            result = replace(result, views=views)
        if libraries:
            text.unlink()
        # If the source was edited meanwhile, the module that was scanned is no longer the one that was surveyed.
        self.remember(self.result_key(module, libraries), result)
        return result

    def _lacks_pictures(self, result: ModuleResult, module: ModuleOutcome) -> bool:
        """They are not worth running a compiler again."""
        if not self.context.settings.pictures or result.views is not None:
            return False
        is_at_hand = module.readable is not None and isinstance(module.readable.module.origin, Stored)
        return is_at_hand and bool(result.report.findings)

    async def _judge(self, label: str, text: Path, module: ModuleOutcome) -> Report:
        from irscan.scan.shares import join_shares, share_count

        assert module.survey
        context, call = self.context, self.scheduler.call
        count = min(share_count(module.survey.size, self.scheduler.spare_workers), len(module.survey.symbols.kernels))
        if count <= 1:
            return await call(tasks.scan_text, context, text, label, module.launches)
        shares = [call(tasks.scan_share, context, text, module.launches, index, count) for index in range(count)]
        return join_shares([await share for share in shares], label)
