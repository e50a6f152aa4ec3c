"""`irscan merge`: joins the reports of shards or of the launcher, and gates on the whole."""

import argparse
from dataclasses import replace

from irscan.cli import common, flags, gate
from irscan.core.errors import IrscanError
from irscan.driver import project
from irscan.driver.parts import join, read_parts
from irscan.project import apply_policy

INTERMIXED = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a JSON report, or a folder of them")
    flags.add_config_arguments(parser, scanning=False)
    common.add_output_arguments(parser)
    gate.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    config = gate.configuration(args)
    parts = read_parts(args.paths, skip=[path for path in (common.output_file(args), config.baseline) if path])
    if not parts:
        raise IrscanError(f"{', '.join(args.paths)}: no JSON report is there")
    report = join(parts)
    report.findings = [
        finding
        for finding in report.findings
        if finding.rule not in config.ignore and (config.select is None or finding.rule in config.select)
    ]
    # A baseline entry is stale only if its rule ran in every part.
    for rules in {part.rules for part in parts if part.rules is not None}:
        config = replace(
            config, select=frozenset(rules).intersection(rules if config.select is None else config.select)
        )
    scope = gate.Scope(None, any(part.is_subset for part in parts), any(part.is_change for part in parts))
    if scope.is_change and args.write_baseline:
        raise IrscanError(
            "--changed-since left the older findings out of these reports; write the baseline from a full run"
        )
    if not scope.is_subset:
        report.notices += project.block_size_notices(report, [glob for glob, _ in config.block_sizes])
    return gate.conclude(apply_policy(report, config), args, config, scope)
