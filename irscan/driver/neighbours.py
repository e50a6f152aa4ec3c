"""Gives modules what other units hold for them: launches of their kernels, and with `-fgpu-rdc` their callees.

Most modules get nothing, so each is first scanned by itself, and only those that gain something are scanned again.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from irscan.core.errors import IrscanError
from irscan.core.kernels import processor
from irscan.driver import tasks
from irscan.driver.checker import Checker
from irscan.driver.outcome import ModuleOutcome, Outcome
from irscan.driver.staging import StagedModule
from irscan.driver.tasks import HostSurvey, Survey

# Several programs of one build may each define a function. A caller is checked with this many of the nearest.
_MAX_ALTERNATIVES = 4


@dataclass(eq=False)
class _Member:
    outcome: Outcome
    module: ModuleOutcome
    survey: Survey
    has_gained: bool = False


async def settle(checker: Checker, chosen: Sequence[Outcome], others: Sequence[Outcome]) -> None:
    """`others` are the inputs that this run does not report on, such as other shards. They are read only if need be."""
    members = await connect(checker, chosen, others)
    gained = (member for member in members if member.has_gained)
    await checker.scheduler.gather(checker.scan(member.outcome.source.label, member.module) for member in gained)
    for member in members:
        for link, result in zip(member.module.links, member.module.results, strict=False):
            for library in link:
                library.called_elsewhere |= result.linked
    # What another shard calls is that shard's to check.
    needed = {symbol for member in _members(others) for symbol in member.survey.symbols.needs}
    for member in members:
        if not needed.isdisjoint(member.survey.symbols.exports):
            member.module.called_elsewhere.update(member.survey.symbols.exports)


async def connect(checker: Checker, chosen: Sequence[Outcome], others: Sequence[Outcome]) -> list[_Member]:
    """Fills in the launches and links of the chosen, and scans nothing."""
    members = _members(chosen)
    launchable = _launchable(members)
    is_open = any(_is_linkable(member) and _has_loose_ends(member) for member in members)
    gather = checker.scheduler.gather
    if launchable or is_open:
        await gather(checker.stage(outcome) for outcome in others)
    if is_open:
        await gather(_survey_linkable(checker, each, module) for each in others for module in each.modules)
        _plan_links(members, _members(others))
    if launchable:
        hosts = [(outcome, host) for outcome in (*chosen, *others) for host in outcome.staged.hosts]
        surveys = await gather(_survey_host(checker, outcome, host, launchable) for outcome, host in hosts)
        for (outcome, _), survey in zip(hosts, surveys, strict=True):
            if survey:
                _hand_out(survey, outcome, launchable)
    return members


def _members(outcomes: Iterable[Outcome]) -> list[_Member]:
    return [
        _Member(outcome, module, module.survey)
        for outcome in outcomes
        for module in outcome.modules
        if module.survey and not module.error
    ]


def _launchable(members: Iterable[_Member]) -> dict[str, list[_Member]]:
    """The kernels that other units may launch, each with the modules that define it."""
    found: dict[str, list[_Member]] = {}
    for member in members:
        if member.survey.wants_launches and not member.module.staged.launches:
            exported = {kernel for host in member.module.hosts for kernel in host.symbols.exported_kernels}
            for kernel in member.survey.symbols.kernels:
                if kernel in exported or not member.module.hosts:
                    found.setdefault(kernel, []).append(member)
    return found


async def _survey_host(
    checker: Checker, outcome: Outcome, host: StagedModule, launchable: dict[str, list[_Member]]
) -> HostSurvey | None:
    # A unit's launches of the kernels that it defines itself are nobody else's.
    beside = (each.survey for each in outcome.modules if each.survey and each.staged.member == host.member)
    is_alone = sum(each.member == host.member for each in outcome.staged.hosts) == 1
    own = {kernel for survey in beside for kernel in survey.symbols.kernels} if is_alone else set()
    kernels = sorted(launchable.keys() - own)
    try:
        if host in checker.host_surveys:
            return await checker.host_surveys[host]
        return await checker.scheduler.call(tasks.survey_host, checker.context, host, kernels) if kernels else None
    except IrscanError as error:
        if host not in checker.host_surveys:
            outcome.staged.gaps.append(f"its host code, which may launch other units' kernels, cannot be read: {error}")
        return None


def _hand_out(host: HostSurvey, outcome: Outcome, launchable: dict[str, list[_Member]]) -> None:
    defined = set(host.symbols.kernels)
    for launch in host.launches:
        candidates = [each for each in launchable.get(launch.symbol, ()) if host not in each.module.hosts]
        if launch.symbol in defined or launch.is_local:
            # Then it is the host half of the kernel's own unit, given as a file by itself.
            orphans = [each for each in candidates if not each.module.hosts and not outcome.modules]
            candidates = [each for each in orphans if each.survey.symbols.source == host.symbols.source] or orphans
        for member in _nearest(outcome, candidates):
            member.module.launches += (launch,)
            member.has_gained = outcome.has_served = True


def _nearest(outcome: Outcome, candidates: Sequence[_Member]) -> list[_Member]:
    """Nothing says which units make one program. Where several define a symbol, the folders are the best sign."""
    own = PurePath(os.path.abspath(outcome.source.label)).parts  # noqa: PTH100

    def shared(member: _Member) -> int:
        theirs = PurePath(os.path.abspath(member.outcome.source.label)).parts  # noqa: PTH100
        return len(os.path.commonprefix([own, theirs]))  # noqa: RUF071 - these are tuples of whole parts.

    best = max(map(shared, candidates), default=0)
    return [member for member in candidates if shared(member) == best]


def _is_linkable(member: _Member) -> bool:
    return not member.module.staged.is_whole


def _has_loose_ends(member: _Member) -> bool:
    parts = (part for result in member.module.results for part in result.report.inputs)
    return bool(member.survey.symbols.needs) or any(gap.needs_link for part in parts for gap in part.gaps)


async def _survey_linkable(checker: Checker, outcome: Outcome, module: ModuleOutcome) -> None:
    if not module.staged.is_whole:
        await checker.survey(outcome, module)
        checker.release(module)


def _plan_links(members: Sequence[_Member], others: Sequence[_Member]) -> None:
    providers: dict[tuple[str, str], list[_Member]] = {}
    for member in filter(_is_linkable, (*members, *others)):
        for symbol in member.survey.symbols.exports:
            providers.setdefault((processor(member.survey.arch), symbol), []).append(member)
    for member in filter(_is_linkable, members):
        if member.survey.symbols.kernels:
            ways = (_libraries(member, providers, choice) for choice in range(_MAX_ALTERNATIVES + 1))
            distinct = {tuple(_digest(library) for library in way): way for way in ways if way}
            member.module.links = [[each.module for each in way] for way in distinct.values()][:_MAX_ALTERNATIVES]
            member.has_gained = bool(distinct)
            if len(distinct) > _MAX_ALTERNATIVES:
                member.outcome.staged.gaps.append(
                    f"more than {_MAX_ALTERNATIVES} units define a device function that it calls; "
                    "check the objects of each program by themselves, or its link command with `irscan cc`"
                )


def _libraries(main: _Member, providers: dict[tuple[str, str], list[_Member]], choice: int) -> list[_Member]:
    """The modules that `main` reaches. Of several that define a symbol, `choice` picks one."""
    found, supplied = [main], set(main.survey.symbols.exports)
    for member in found:
        for symbol in member.survey.symbols.needs:
            candidates = _nearest(main.outcome, providers.get((processor(main.survey.arch), symbol), ()))
            # An object and the archive that holds it give the same module.
            if symbol not in supplied and (distinct := list({_digest(each): each for each in candidates}.values())):
                found.append(library := distinct[choice % len(distinct)])
                supplied.update(library.survey.symbols.exports)
    return found[1:]


def _digest(member: _Member) -> str:
    assert member.module.readable
    return member.module.readable.digest
