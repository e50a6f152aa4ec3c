"""`irscan diff`: compares two builds of the same source."""

import argparse
from pathlib import Path

from irscan.cli import common, comparing, flags

INTERMIXED = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, metavar="BEFORE", help="front-end IR, or a build that is known to be good")
    parser.add_argument("after", type=Path, metavar="AFTER", help="optimized IR of the same source")
    flags.add_toolchain_argument(parser)
    common.add_output_arguments(parser)
    comparing.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from irscan.miscompile.diff import diff_files

    comparing.refuse_to_overwrite([common.output_file(args)], [args.before, args.after])
    config = comparing.configuration(args)
    with comparing.session(args, config) as session:
        report = diff_files(session, args.before, args.after)
    return comparing.finish(comparing.with_policy(report, config), args)
