"""`irscan check`: scans files, directories and builds."""

import argparse

from irscan.adoption import apply_policy
from irscan.cli import common, gate
from irscan.errors import IrscanError
from irscan.runner.pipeline import scan_sources
from irscan.runner.sources import file_sources

INTERMIXED = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="IR, an object, archive or bundle, a directory, or - for stdin"
    )
    common.add_config_arguments(parser)
    common.add_output_arguments(parser)
    gate.add_arguments(parser)
    common.add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if not args.paths:
        raise IrscanError("nothing to check: name files or directories, - for stdin, or -p BUILD_DIR")
    config = gate.configuration(args)
    settings = common.run_settings(args, config)
    sources = file_sources(args.paths)
    with common.progress(len(sources)) as advance:
        report = scan_sources(sources, settings, on_done=advance)
    return gate.conclude(apply_policy(report, config), args, config, is_partial=False)
