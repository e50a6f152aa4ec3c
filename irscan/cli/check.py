"""`irscan check`: scans files, directories and builds."""

import argparse
import os
from pathlib import Path

from irscan.cli import common, gate
from irscan.core.errors import IrscanError
from irscan.driver import project
from irscan.driver.parts import MAX_SHARDS, Part, Shard
from irscan.driver.pipeline import scan_sources
from irscan.driver.sources import shard
from irscan.project import apply_policy

INTERMIXED = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="IR, an object, archive or bundle, a directory, or - for stdin; with -p, the sources or folders to keep",
    )
    parser.add_argument(
        "-p", "--build-dir", type=Path, metavar="BUILD_DIR", help="check the units of its compile_commands.json"
    )
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="check the Ith of N parts, for `irscan merge`")
    common.add_config_arguments(parser)
    common.add_output_arguments(parser)
    gate.add_arguments(parser)
    common.add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if not args.paths and not args.build_dir:
        raise IrscanError("nothing to check: name files or directories, - for stdin, or -p BUILD_DIR")
    if args.shard and args.write_baseline:
        raise IrscanError("a shard has only some of the findings; give --write-baseline to `irscan merge`")
    for target in filter(None, (common.output_file(args), args.write_baseline)):
        if os.path.realpath(target) in map(os.path.realpath, args.paths):
            raise IrscanError(f"{target}: is an input, and would be overwritten")
    config = gate.configuration(args)
    settings = common.run_settings(args, config)
    sources = project.find_sources(args.paths, args.build_dir, settings)
    if args.shard and sources:
        sources = shard(sources, *args.shard)
    elif args.shard:
        args.shard = None  # No shard will find anything, so each may as well say so.
    with common.progress(len(sources)) as advance:
        report = scan_sources(sources, settings, is_partial=bool(args.shard), on_done=advance)
    report = apply_policy(report, config)
    part = Part(report, args.shard, project.rules_run(config)) if args.shard else None
    is_subset = bool(args.arch or (args.build_dir and args.paths))
    return gate.conclude(report, args, config, part=part, is_subset=is_subset)


def _shard(text: str) -> Shard:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count) <= MAX_SHARDS):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, such as 2/8, not {text!r}")
    return int(index), int(count)
