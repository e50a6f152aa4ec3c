"""`irscan reduce`: writes a small module that still shows a miscompile."""

import argparse
from pathlib import Path

from irscan.cli import common, comparing
from irscan.core.errors import IrscanError
from irscan.core.names import short_name
from irscan.core.wording import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ir", type=Path, default=Path("reduced.ll"), metavar="FILE", help="the module to write (default: %(default)s)"
    )
    common.add_output_arguments(parser)
    comparing.add_arguments(parser)
    comparing.add_command_argument(parser)


def run(args: argparse.Namespace) -> int:
    from irscan.miscompile.passes import blame
    from irscan.miscompile.reduce import reduce

    command, config = comparing.compile_command(args), comparing.configuration(args)
    comparing.refuse_to_overwrite([args.ir], comparing.files_of(command))
    if (output := common.output_file(args)) and (output.suffix == ".ll" or output == args.ir):
        raise IrscanError(f"-o names the file for the report; to write the module there, use --ir {output}")
    with comparing.session(args, config) as session:
        report, culprit = blame(session, command, lambda found: comparing.with_policy(found, config))
        if culprit:
            text = reduce(session, culprit, args.ir.name)
            comparing.save(args.ir, text)
            lines = count(text.count("\n"), "line")
            report.notices.append(f"{args.ir} shows the fault of {short_name(culprit.kernel)} in {lines}.")
        else:
            report.notices.append(f"No miscompile was found, so {args.ir} was not written.")
    return comparing.finish(report, args)
