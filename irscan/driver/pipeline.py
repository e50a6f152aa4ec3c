"""Hands a run's inputs to the workers and gathers what comes back."""

from collections.abc import Callable, Sequence

from irscan.core.errors import IrscanError
from irscan.core.findings import Report
from irscan.core.workers import WorkerPool
from irscan.driver.outcome import Outcome, build_report, with_views
from irscan.driver.settings import RunSettings
from irscan.driver.sources import Source, spool
from irscan.driver.tasks import Context, Staged, scan_staged
from irscan.scan.cache_key import scan_fingerprint

# The input, its step, and the module; None in place of the module for the step itself.
_Tag = tuple[Outcome, int, int | None]


def scan_sources(
    sources: Sequence[Source],
    settings: RunSettings,
    *,
    is_partial: bool = False,
    on_done: Callable[[], None] | None = None,
) -> Report:
    """Scan all of `sources`, whatever becomes of each. `on_done` is called once for each that has finished."""
    outcomes = [Outcome(source) for source in sources]
    fingerprint = scan_fingerprint(settings.options) if settings.cache else ""
    with WorkerPool[_Tag](settings.limits, settings.jobs) as pool:
        context = Context(settings, pool.scratch, fingerprint)
        for outcome in outcomes:
            for number, step in enumerate(outcome.source.steps or [spool(outcome.source, context)]):
                outcome.open_tasks += 1
                pool.submit((outcome, number, None), step, context)
        for (outcome, number, index), result in pool.results():
            if index is None:
                outcome.staged[number] = Staged(errors=[str(result)]) if isinstance(result, IrscanError) else result
                _queue_scans(pool, context, outcome, number)
            else:
                outcome.scanned[number, index] = result
                if copy := outcome.staged[number].modules[index].file:
                    copy.unlink(missing_ok=True)
            outcome.open_tasks -= 1
            if on_done and not outcome.open_tasks:
                on_done()
    if settings.cache:
        settings.cache.prune()
    report = build_report(outcomes, is_partial)
    return with_views(report, outcomes) if settings.pictures else report


def _queue_scans(pool: WorkerPool[_Tag], context: Context, outcome: Outcome, number: int) -> None:
    for index, module in enumerate(outcome.staged[number].modules):
        if module.cached:
            outcome.scanned[number, index] = module.cached
        else:
            # Scanning before staging more keeps only a few modules on disk at a time.
            outcome.open_tasks += 1
            pool.submit((outcome, number, index), scan_staged, context, module, outcome.source.label, first=True)
