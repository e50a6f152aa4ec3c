"""`irscan cc`: a compiler launcher that compiles as usual and checks on the way."""

import argparse
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from irscan.cli import flags
from irscan.core.errors import IrscanError
from irscan.inputs.command import CompileCommand
from irscan.inputs.jobs import Plan, ask_driver


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--collect", type=Path, metavar="DIR", help="never fail the build; leave a report there for `irscan merge`"
    )
    parser.add_argument("--keep-ir", action="store_true", help="leave the IR in the object, for a later `irscan check`")
    parser.add_argument("--format", choices=("text", "oneline", "github"), default="text", help="default: text")
    flags.add_show_all_argument(parser)
    flags.add_config_arguments(parser)
    flags.add_gate_arguments(parser)
    flags.add_run_arguments(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMPILER ARGUMENT...")
    # The build already runs a compile on each core.
    parser.set_defaults(jobs=1)


def run(args: argparse.Namespace) -> int:
    arguments = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not arguments:
        raise IrscanError("no compiler is named; use it as `irscan cc hipcc -c kernel.hip`")
    command = CompileCommand.parse(arguments, Path.cwd())
    if _is_cmake_probe(command):
        _become(arguments)
    try:
        plan: Plan | IrscanError = ask_driver(command)
    except IrscanError as error:
        plan = error
    if _is_for_host(command, plan):
        _become(arguments)

    from irscan.cli.unit_check import check_command

    code = check_command(arguments, command, plan, args)
    return _become(arguments) if code is None else code


def _is_for_host(command: CompileCommand, plan: Plan | IrscanError) -> bool:
    if isinstance(plan, Plan):
        return not (plan.device_jobs or plan.assembles_device_code or plan.links_device_code)
    return not (command.hints_at_device or any(map(command.may_hide_device_code, command.words)))


def _is_cmake_probe(command: CompileCommand) -> bool:
    """CMake's try_compile may use the launcher too, and its verdict on the compiler must not depend on ours."""
    return bool({"CMakeScratch", "CMakeTmp"}.intersection(command.directory.parts))


def _become(arguments: list[str]) -> NoReturn:
    """Replace this process, so that output, signals and status are the compiler's own."""
    sys.stdout.flush()
    # Python ignores these two, and an ignored signal stays so across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(arguments[0], arguments)
    except OSError as error:
        raise IrscanError(f"cannot run {arguments[0]}: {error.strerror}") from None
