"""Carries out `irscan inspect`: stages the file, and has a worker look at each of its modules."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from irscan.core.errors import IrscanError
from irscan.core.findings import Report
from irscan.core.workers import WorkerPool
from irscan.driver.inspect_worker import Inspected, Request, inspect_module
from irscan.driver.outcome import Outcome, build_report, with_views
from irscan.driver.project import without_baselined
from irscan.driver.settings import RunSettings
from irscan.driver.sources import Source, spool
from irscan.driver.tasks import Context, Staged
from irscan.project import apply_policy
from irscan.project.config import Config
from irscan.scan.cache_key import scan_fingerprint
from irscan.views.model import Inspection, ModuleView
from irscan.views.selection import NoMatchError, matching_kernels, others_notice

_Results = dict[int, Inspected | IrscanError]


def inspect_source(source: Source, settings: RunSettings, config: Config, request: Request) -> Inspection:
    """A module that cannot be read is an error in the report. A request that matches nothing raises NoMatchError."""
    with WorkerPool[None](settings.limits) as pool:

        def call(function: Callable[..., Any], *args: Any) -> Any:
            pool.submit(None, function, *args)
            if isinstance(result := next(pool.results())[1], NoMatchError):
                raise result
            return result

        context = Context(settings, pool.scratch, scan_fingerprint(settings.options) if settings.cache else "")
        step = source.steps[0] if source.steps else spool(source, context)
        # Without a cache every module is staged as a file, even one whose findings are known.
        staged = call(step, replace(context, settings=replace(settings, cache=None)))
        staged = Staged(errors=[str(staged)]) if isinstance(staged, IrscanError) else staged
        results = _inspect_all(
            len(staged.modules),
            request,
            lambda index, asked: call(inspect_module, context, staged.modules[index], source.label, asked),
        )
    outcome = Outcome(source, {0: staged})
    for index, each in results.items():
        outcome.scanned[0, index] = each if isinstance(each, IrscanError) else each.result
    seen = [each for each in results.values() if isinstance(each, Inspected)]
    report = without_baselined(apply_policy(build_report([outcome], is_partial=False), config), config, is_partial=True)
    for each in seen:
        if each.module and each.result.report and each.module.findings_from != "none":
            _count_findings(each.module, each.result.report, report)
    report.notices += (notice for each in seen for notice in each.notices)
    return Inspection(
        source.label,
        [each.module for each in seen if each.module],
        next((each.kernel for each in seen if each.kernel), None),
        with_views(report, [outcome]) if settings.pictures else report,
    )


def _count_findings(module: ModuleView, own: Report, shown: Report) -> None:
    """`own` is what the scan of this module found, and `shown` what the project's policy has left of all modules."""
    severities = {finding.site: finding.severity for finding in shown.findings}
    found: dict[str, Counter[str]] = {}
    for finding in own.findings:
        for symbol in finding.kernels if finding.site in severities else ():
            found.setdefault(symbol, Counter())[severities[finding.site]] += 1
    questions = [question for result in own.inputs for question in result.undecided]
    unchecked = {symbol for question in questions if question.rule == "*" for symbol in question.kernels}
    undecided = {symbol for question in questions for symbol in question.kernels}
    for row in module.kernels:
        if row.symbol in found or row.symbol not in unchecked:
            row.findings, row.undecided = dict(found.get(row.symbol, {})), row.symbol in undecided


def _inspect_all(
    modules: int, request: Request, inspect_one: Callable[[int, Request], Inspected | IrscanError]
) -> _Results:
    """Kernels are numbered through all modules. The best match for a pattern is known only once all are listed."""
    is_search = request.kernel is not None and modules > 1
    results: _Results = {}
    number = 1
    for index in range(modules):
        asked = Request(check=False) if is_search else request
        seen = results[index] = inspect_one(index, replace(asked, first_number=number))
        number += seen.module.kernel_count if isinstance(seen, Inspected) and seen.module else 0
    tables = {
        index: each.module.kernels for index, each in results.items() if isinstance(each, Inspected) and each.module
    }
    if not (is_search and tables):
        return results
    matches = matching_kernels(request.kernel or "", [row for rows in tables.values() for row in rows])
    home = next(index for index, rows in tables.items() if matches[0] in rows)
    seen = inspect_one(home, replace(request, kernel=str(matches[0].number), first_number=tables[home][0].number))
    if isinstance(seen, Inspected):
        seen.notices += others_notice(matches)
    return {index: each for index, each in results.items() if isinstance(each, IrscanError)} | {home: seen}
