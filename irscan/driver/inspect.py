"""Carries out `irscan inspect`: stages the input, and has a worker look at each of its modules."""

from collections import Counter
from dataclasses import replace

from irscan.core.errors import IrscanError
from irscan.core.findings import Report
from irscan.driver.checker import Checker
from irscan.driver.inspect_worker import Inspected, Request, Subject, inspect_module
from irscan.driver.neighbours import connect
from irscan.driver.outcome import KEEP_IR, ModuleOutcome, Outcome, build_report, with_views
from irscan.driver.pipeline import checking
from irscan.driver.project import without_baselined
from irscan.driver.settings import RunSettings
from irscan.driver.sources import Selection
from irscan.project import apply_policy
from irscan.project.config import Config
from irscan.views.model import Inspection, ModuleView
from irscan.views.selection import NoMatchError, matching_kernels, others_notice


def inspect_source(selection: Selection, settings: RunSettings, config: Config, request: Request) -> Inspection:
    """Of the first chosen input; the rest may launch its kernels or define their callees.

    A module that cannot be read is an error in the report. A request that matches nothing raises NoMatchError.
    """
    outcome, *others = (Outcome(source) for source in (*selection.chosen, *selection.others))
    with checking(settings) as checker:
        seen = checker.scheduler.run(_inspect(checker, outcome, others, request))
    report = without_baselined(apply_policy(build_report([outcome], is_partial=False), config), config, is_partial=True)
    for each in seen:
        if each.module.findings_from != "none":
            _count_findings(each.module, each.result.report, report)
    report.notices += (notice for each in seen for notice in each.notices)
    return Inspection(
        outcome.source.label,
        [each.module for each in seen],
        next((each.kernel for each in seen if each.kernel), None),
        with_views(report, [outcome]) if settings.pictures else report,
    )


def _count_findings(module: ModuleView, own: Report, shown: Report) -> None:
    """`own` is what the scan of this module found, and `shown` what the project's policy has left of all modules."""
    severities = {finding.site: finding.severity for finding in shown.findings}
    found: dict[str, Counter[str]] = {}
    for finding in own.findings:
        if finding.site in severities:
            for symbol in finding.kernels:
                found.setdefault(symbol, Counter())[severities[finding.site]] += 1
    questions = [question for result in own.inputs for question in result.undecided]
    unchecked = {symbol for question in questions if question.rule == "*" for symbol in question.kernels}
    undecided = {symbol for question in questions for symbol in question.kernels}
    for row in module.kernels:
        if row.symbol in found or row.symbol not in unchecked:
            row.findings, row.undecided = dict(found.get(row.symbol, {})), row.symbol in undecided


async def _inspect(checker: Checker, outcome: Outcome, others: list[Outcome], request: Request) -> list[Inspected]:
    """Kernels are numbered through all modules. The best match for a pattern is known only once all are listed."""
    await checker.stage(outcome)
    if outcome.code and not outcome.modules:
        outcome.staged.errors.append(f"holds machine code but no IR, which is what inspect shows; {KEEP_IR}")
        outcome.staged.without_ir = []
    modules = [module for module in outcome.modules if await checker.survey(outcome, module)]
    for module in modules:
        await checker.fetch_launches(outcome, module)
    await connect(checker, [outcome], others)
    is_search = request.kernel is not None and len(modules) > 1
    seen: dict[ModuleOutcome, Inspected] = {}
    for module in modules:
        number = 1 + sum(each.module.kernel_count for each in seen.values())
        asked = replace(Request(check=False) if is_search else request, first_number=number)
        if inspected := await _inspect_one(checker, outcome, module, asked):
            seen[module] = inspected
    if not (is_search and seen):
        return list(seen.values())
    matches = matching_kernels(request.kernel or "", [row for each in seen.values() for row in each.module.kernels])
    home = next(module for module, each in seen.items() if matches[0] in each.module.kernels)
    for module in seen:
        module.results = []
    asked = replace(request, kernel=str(matches[0].number), first_number=seen[home].module.kernels[0].number)
    if not (inspected := await _inspect_one(checker, outcome, home, asked)):
        return []
    inspected.notices += others_notice(matches)
    return [inspected]


async def _inspect_one(checker: Checker, outcome: Outcome, module: ModuleOutcome, request: Request) -> Inspected | None:
    libraries = module.links[0] if module.links else []
    try:
        text, linked = await checker.text_of(module, libraries)
        key = checker.result_key(module, libraries)
        subject = Subject(text, module.staged.name, outcome.source.label, module.launches, checker.recall(key))
        inspected = await checker.scheduler.call(inspect_module, checker.context, subject, request)
    except NoMatchError:
        raise
    except IrscanError as error:
        module.error = error
        return None
    if inspected.module.findings_from == "scan":
        checker.remember(key, replace(inspected.result, views=None, linked=linked))
    module.results = [inspected.result]
    return inspected
