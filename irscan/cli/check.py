"""`irscan check`: scans files, directories and builds."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace

from irscan.cli import common, flags, gate
from irscan.cli.progress import showing_progress
from irscan.core.cache import digest
from irscan.core.errors import IrscanError
from irscan.core.signals import Stopped
from irscan.driver import project
from irscan.driver.parts import MAX_SHARDS, Shard
from irscan.driver.pipeline import Run
from irscan.driver.sources import Selection
from irscan.project import apply_policy

INTERMIXED = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="IR, assembly, a binary, a directory, or - for stdin; with -p, the sources or folders to keep",
    )
    flags.add_build_arguments(parser)
    parser.add_argument(
        "--changed-since",
        metavar="REF",
        help="with -p, check the units that the changes since this git commit reach, for the findings that they bring",
    )
    parser.add_argument(
        "--machine-code-only", action="store_true", help="run just the rules for AMDGPU machine code, and ask for no IR"
    )
    parser.add_argument("--no-progress", action="store_true", help="show no bar, and no line for each finished input")
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="check the Ith of N parts, for `irscan merge`")
    flags.add_config_arguments(parser)
    common.add_output_arguments(parser)
    gate.add_arguments(parser)
    flags.add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    _refuse_contradictions(args)
    config = gate.configuration(args)
    settings = replace(common.run_settings(args, config), machine_code_only=args.machine_code_only)

    def find_sources(flags: Sequence[str] = ()) -> Selection:
        return project.find_sources(args.paths, args.build_dir, settings, [*args.extra_arg, *flags])

    selection, changed = find_sources(), None
    if args.changed_since:
        from irscan.driver.changes import ChangedUnits

        selection = (changed := ChangedUnits(args.changed_since, settings)).narrow(selection)
    is_subset = bool(args.arch or args.machine_code_only or (args.build_dir and args.paths) or changed)
    # Without inputs no shard will find anything, so each may as well say so.
    has_shards = args.shard and (selection.chosen or changed)
    shard = Shard(args.shard[0], args.shard[1], digest(selection.digest, sorted(args.arch))) if has_shards else None
    if shard:
        selection = selection.shard(shard.index, shard.count)
    check = Run(selection, settings)
    try:
        with showing_progress(0 if args.no_progress else len(selection.chosen)) as on_done:
            report = check.carry_out(on_done)
        report = changed.only_new(report, find_sources) if changed else report
    except Stopped as stop:
        gate.report_partial(apply_policy(check.report(stopped_by=stop.signal.name), config), args, config)
        return stop.exit_code
    if not (shard or changed):
        # The project's own sizes are for all of its kernels, which only its whole build has.
        sizes = config.block_sizes if args.build_dir and not is_subset else args.block_size
        report.notices += project.block_size_notices(report, [glob for glob, _ in sizes])
    scope = gate.Scope(shard, is_subset, is_change=changed is not None)
    return gate.conclude(apply_policy(report, config), args, config, scope)


def _refuse_contradictions(args: argparse.Namespace) -> None:
    if not args.paths and not args.build_dir:
        raise IrscanError("nothing to check: name files or directories, - for stdin, or -p BUILD_DIR")
    if args.shard and args.write_baseline:
        raise IrscanError("a shard has only some of the findings; give --write-baseline to `irscan merge`")
    if args.changed_since and not args.build_dir:
        raise IrscanError("--changed-since needs -p BUILD_DIR, to tell which units a change reaches")
    if args.changed_since and args.write_baseline:
        raise IrscanError("--changed-since leaves the older findings out; write the baseline from a full run")
    for target in filter(None, (common.output_file(args), args.write_baseline)):
        if os.path.realpath(target) in map(os.path.realpath, args.paths):
            raise IrscanError(f"{target}: is an input, and would be overwritten")


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count) <= MAX_SHARDS):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, such as 2/8, not {text!r}")
    return int(index), int(count)
