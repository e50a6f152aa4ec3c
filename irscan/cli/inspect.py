"""`irscan inspect`: the kernels of a file, or one kernel's LDS, barriers and IR."""

import argparse
import io
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TextIO

from irscan.cli import common, flags
from irscan.core.errors import IrscanError
from irscan.core.serialization import to_json
from irscan.core.wording import suggestion
from irscan.driver import project
from irscan.driver.inspect import inspect_source
from irscan.driver.inspect_worker import Request
from irscan.report.styled import write_lines
from irscan.views.model import SCHEMA, Inspection
from irscan.views.selection import ACCESS, NoMatchError

_USUAL_VIEWS = ("lds", "timeline", "barriers", "noalias", "findings")
_VIEWS = (*_USUAL_VIEWS, "ir", "memory")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", metavar="FILE", help="IR, an object, archive or bundle, or - for stdin; with -p, a source"
    )
    parser.add_argument("others", nargs="*", metavar="OTHER", help="files with its host code, or with its callees")
    flags.add_build_arguments(parser)
    group = parser.add_argument_group("what to show")
    scope = group.add_mutually_exclusive_group()
    scope.add_argument("-k", "--kernel", metavar="PATTERN", help="a number from the overview, a name, a part or a glob")
    scope.add_argument(
        "--check", action="store_true", default=None, help="fill in the overview's findings, however large the file"
    )
    group.add_argument(
        "--show",
        type=_views,
        action="extend",
        metavar="VIEW,...",
        help=f"of a kernel: {', '.join(_VIEWS)} (default: the first {len(_USUAL_VIEWS)})",
    )
    group.add_argument(
        "--access", type=_access, metavar="A3|[FILE:]LINE[@PHASE]", help="the addresses and banks of one LDS access"
    )
    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=("text", "json", "html", "dot"), default="text", help="default: text")
    group.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here, not to stdout")
    flags.add_config_arguments(parser)
    flags.add_run_arguments(parser)
    parser.set_defaults(fail_on="never", strict=False, allow_incomplete=True, require_cleared=False)


def run(args: argparse.Namespace) -> int:
    wanted = {"--show": args.show, "--access": args.access, "--format dot": args.format == "dot"}
    if args.kernel is None and (flag := next((flag for flag, value in wanted.items() if value), None)):
        raise IrscanError(f"{flag} is about one kernel; pick it with --kernel")
    if os.path.isdir(args.path):  # noqa: PTH112 - unlike Path.is_dir, it never raises.
        raise IrscanError(f"{args.path}: is a directory; inspect takes one file")
    if (target := common.output_file(args)) and os.path.realpath(target) == os.path.realpath(args.path):
        raise IrscanError(f"{target}: is the input, and would be overwritten")
    config = common.configuration(args)
    args.require_cleared = False
    project.check_baseline(config)
    request = Request(args.kernel, args.access, args.check)
    settings = common.run_settings(args, config)
    selection = project.find_sources([args.path, *args.others], args.build_dir, settings, args.extra_arg)
    if not selection.chosen:
        raise IrscanError(f"{args.path}: is not compiled for a device")
    try:
        inspection = inspect_source(selection, settings, config, request)
    except NoMatchError as error:
        raise IrscanError(f"{args.path}: {error}") from None
    if inspection.modules:
        buffer = io.StringIO()
        _write(inspection, args, buffer if target else sys.stdout)
        if target:
            common.write_output(buffer.getvalue(), args)
    sys.stdout.flush()
    # What is shown says itself where it is incomplete.
    args.allow_incomplete = bool(inspection.modules)
    common.tell_problems(inspection.report, args)
    return common.exit_code(inspection.report, args)


def _write(inspection: Inspection, args: argparse.Namespace, stream: TextIO) -> None:
    if args.format == "json":
        document = {"schema": SCHEMA, **asdict(inspection), "report": to_json(inspection.report)}
        stream.write(json.dumps(document, indent=2) + "\n")
    elif args.format == "html":
        from irscan.views.html import write_inspection

        write_inspection(inspection, stream)
    elif inspection.kernel is None:
        from irscan.views.terminal.overview import overview_lines

        write_lines(overview_lines(inspection), stream)
    elif args.format == "dot":
        from irscan.views.dot import dot

        row = inspection.modules[0].kernels[0]
        stream.write(dot(inspection.kernel, row.name + row.instance))
    else:
        from irscan.views.terminal.kernel import kernel_lines

        views = [*(args.show or ()), "access"] if args.access else args.show or _USUAL_VIEWS
        write_lines(kernel_lines(inspection, views), stream)


def _views(text: str) -> list[str]:
    names = text.lower().replace(",", " ").split() or [text]
    if unknown := [name for name in names if name not in _VIEWS]:
        raise argparse.ArgumentTypeError(f"there is no view '{unknown[0]}'; {suggestion(unknown[0], _VIEWS)}")
    return names


def _access(text: str) -> str:
    if not ACCESS.fullmatch(text):
        raise argparse.ArgumentTypeError(f"expected A3, a line such as 14 or tile.hip:14, or A3@PHASE, not {text!r}")
    return text
