"""What `check` and `merge` do with their findings: baseline, fixes, report and exit code."""

import argparse
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from irscan.cli import common
from irscan.core.errors import IrscanError
from irscan.core.findings import Report
from irscan.core.wording import count
from irscan.driver import project
from irscan.driver.outcome import NO_DEVICE_CODE, has_device_code, without_gaps
from irscan.driver.parts import Part, Shard, dump_part
from irscan.project.baseline import write_baseline
from irscan.project.config import Config


@dataclass(frozen=True)
class Scope:
    """How much of the project a report covers."""

    shard: Shard | None = None
    is_subset: bool = False
    """The user asked for only some units or architectures."""
    is_change: bool = False
    """It covers what a change reaches, which may be nothing."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("acting on findings").add_mutually_exclusive_group()
    group.add_argument("--fix", action="store_true", help="remove the offending __restrict__ from the source")
    group.add_argument("--diff", action="store_true", help="print what --fix would change, in place of the report")
    group.add_argument("--write-baseline", type=Path, metavar="FILE", help="accept all of today's findings")


def configuration(args: argparse.Namespace) -> Config:
    config = common.configuration(args)
    if args.write_baseline:
        return replace(config, baseline=args.write_baseline)
    project.check_baseline(config)
    return config


def conclude(report: Report, args: argparse.Namespace, config: Config, scope: Scope) -> int:
    """`report` has had the policy applied, but not yet the baseline."""
    shard, is_subset = scope.shard, scope.is_subset
    is_empty = not (shard or scope.is_change or has_device_code(report))
    part = Part(report, shard, project.rules_run(config), is_subset=is_subset, is_change=scope.is_change)
    if args.write_baseline:
        if is_empty or not _is_fit_for_baseline(report, args):
            common.tell(f"error: {args.write_baseline} was not written, because not everything could be checked")
            config = replace(config, baseline=None)
        else:
            write_baseline(report, args.write_baseline, rules=part.rules, partial=is_subset)
    report = project.without_baselined(report, config, is_partial=is_subset or bool(shard), is_strict=args.strict)
    if args.diff and not common.output_file(args):
        common.tell_problems(report, args)
        code = common.exit_code(report, args)
    elif args.format == "json" and (shard or config.baseline or scope.is_change):
        common.write_output(dump_part(report, part), args)
        common.tell_problems(report, args)
        code = common.exit_code(report, args)
    else:
        code = common.finish(report, args)
    if args.fix or args.diff:
        _fix(report, write=args.fix)
    if is_empty and code != common.NOT_CHECKED:
        raise IrscanError(f"{NO_DEVICE_CODE} was found to check")
    return code


def report_partial(report: Report, args: argparse.Namespace, config: Config) -> None:
    """After a signal. Nothing is written but the report: no baseline and no fix."""
    config = replace(config, baseline=None) if args.write_baseline else config
    common.finish(project.without_baselined(report, config, is_partial=True, is_strict=args.strict), args)


def _is_fit_for_baseline(report: Report, args: argparse.Namespace) -> bool:
    """A baseline lists the kernels that were not checked, but cannot stand for what was never read."""
    inputs = [without_gaps(result, lambda gap: gap.kind != "optimized" and not args.strict) for result in report.inputs]
    return common.exit_code(Report(inputs=inputs), args) != common.NOT_CHECKED


def _fix(report: Report, write: bool) -> None:
    from irscan.project.fix import apply_fixes, plan_fixes, unified_diff

    plan = plan_fixes(report.findings, report.inputs)
    sys.stdout.flush()
    for refusal in plan.refusals:
        common.tell(str(refusal))
    if not write:
        sys.stdout.buffer.write(unified_diff(plan).encode(errors="surrogateescape"))
        return
    apply_fixes(plan)
    for edit in plan.edits:
        common.tell(f"removed {edit}")
    if plan.edits:
        common.tell(f"changed {count(len(plan.originals), 'file')}; compile and check again to confirm")
