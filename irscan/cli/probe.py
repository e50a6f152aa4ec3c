"""`irscan probe`: shows which forms of barrier each compiler optimizes through."""

import argparse
import shlex

from irscan.cli import common, comparing, flags
from irscan.core.workers import available_cores
from irscan.inputs.command import split_command
from irscan.miscompile.session import Settings

INTERMIXED = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("compilers", nargs="+", metavar="COMPILER", help="a clang or hipcc")
    parser.add_argument("--arch", default="gfx90a", help="such as gfx1200 or sm_80 (default: %(default)s)")
    parser.add_argument("--flags", default="", help=f"further flags, as in --flags={shlex.quote('-O2 -fgpu-rdc')}")
    common.add_output_arguments(parser)
    flags.add_limit_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from irscan.miscompile.diff import join
    from irscan.miscompile.probe import probe, table

    flags, results = split_command(args.flags), []
    with comparing.running(Settings(limits=common.limits(args), jobs=available_cores())) as session:
        for compiler in dict.fromkeys(args.compilers):
            results.append(probe(session, compiler, args.arch, flags))
    report = join([each.report for each in results])
    if args.format != "text":
        return common.finish(report, args)
    common.write_output("".join(f"{line}\n" for line in table(results, args.arch)), args)
    common.tell_problems(report, args)
    return common.exit_code(report, args)
