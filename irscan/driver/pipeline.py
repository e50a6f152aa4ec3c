"""Hands a run's inputs to the workers and gathers what comes back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, Report
from irscan.core.wording import count, some
from irscan.core.workers import WorkerPool
from irscan.driver.checker import Checker
from irscan.driver.neighbours import settle
from irscan.driver.outcome import Outcome, build_report, with_views
from irscan.driver.scheduler import Future, Scheduler
from irscan.driver.settings import RunSettings
from irscan.driver.sources import Selection
from irscan.driver.staging import Context
from irscan.patterns.library import keep_parsed_in
from irscan.scan.cache_key import scan_fingerprint

OnDone = Callable[[Outcome], None]


class Run:
    """The check of some inputs. If it is interrupted, `report` still gives those that had finished."""

    def __init__(self, selection: Selection, settings: RunSettings) -> None:
        self._selection = selection
        self._settings = settings
        self.outcomes = [Outcome(source) for source in selection.chosen]
        self._others = [Outcome(source) for source in selection.others]

    def carry_out(self, on_done: OnDone | None = None) -> Report:
        """Scan all inputs, whatever becomes of each. `on_done` is called for each when its own work has finished."""
        with checking(self._settings) as checker:
            checker.scheduler.run(self._check_all(checker, on_done))
        if self._settings.cache:
            self._settings.cache.prune()
        return self.report()

    def report(self, stopped_by: str = "") -> Report:
        """After an interruption it has an input with an error, so that no part of a run can pass for the whole."""
        finished = [outcome for outcome in self.outcomes if outcome.is_finished]
        is_partial = self._selection.may_be_empty or len(finished) < len(self.outcomes)
        report = build_report(finished, is_partial)
        if stopped_by:
            left = len(self.outcomes) - len(finished)
            unfinished = f"{left:,} of {count(len(self.outcomes), 'input')}" if left else "the checks across units"
            error = f"{stopped_by} stopped the run before {unfinished} had finished"
            report.inputs.append(InputResult("partial report", "error", error=error))
        report.notices += self._selection.notices
        if unread := [each.source.label for each in self._others if each.has_failed]:
            report.notices.append(f"Could not read {some(unread)}, which may launch or serve the checked kernels.")
        return with_views(report, finished) if self._settings.pictures else report

    async def _check_all(self, checker: Checker, on_done: OnDone | None) -> None:
        async def check(outcome: Outcome) -> None:
            try:
                await checker.scheduler.start(checker.check(outcome))
            except IrscanError as error:
                outcome.staged.errors.append(str(error))
            outcome.is_finished = True
            if on_done:
                on_done(outcome)

        await checker.scheduler.gather(map(check, self.outcomes))
        await settle(checker, self.outcomes, self._others)


@contextmanager
def checking(settings: RunSettings) -> Iterator[Checker]:
    keep_parsed_in(settings.cache)
    fingerprint = scan_fingerprint(settings.options) if settings.cache else ""
    with WorkerPool[Future[Any]](settings.limits, settings.jobs) as pool:
        yield Checker(Context(settings, pool.scratch, fingerprint), Scheduler(pool))
