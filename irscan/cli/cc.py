"""`irscan cc`: a compiler launcher that compiles as usual and checks on the way."""

import argparse
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from irscan.cli import common
from irscan.core.errors import IrscanError
from irscan.inputs.command import CompileCommand


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--collect", type=Path, metavar="DIR", help="never fail the build; leave a report there for `irscan merge`"
    )
    parser.add_argument("--keep-ir", action="store_true", help="leave the IR in the object, for a later `irscan check`")
    parser.add_argument("--format", choices=("text", "oneline", "github"), default="text", help="default: text")
    common.add_config_arguments(parser)
    common.add_gate_arguments(parser)
    common.add_run_arguments(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMPILER ARGUMENT...")
    # The build already runs a compile on each core.
    parser.set_defaults(jobs=1)


def run(args: argparse.Namespace) -> int:
    arguments = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not arguments:
        raise IrscanError("no compiler is named; use it as `irscan cc hipcc -c kernel.hip`")
    try:
        command = CompileCommand.parse(arguments, Path.cwd())
    except IrscanError as error:
        # Nothing says that this is device code, and the compiler will have its own view of the command.
        common.tell(f"not checked: {error}")
        _become(arguments)
    if not command.device_sources or _is_cmake_probe(command):
        _become(arguments)

    from irscan.cli.unit_check import check_unit
    from irscan.driver.build.launcher import compile_unit, remove_ir

    if status := compile_unit(arguments, command):
        return status
    passed = False
    try:
        code = check_unit(command, args)
        if code == 0 and not args.keep_ir:
            remove_ir(command)
        passed = code == 0
    finally:
        # With the object in place, the next build would take the unit as done and the gate would pass.
        if not passed and command.output and command.output.is_file():
            with suppress(OSError):
                command.output.unlink()
    return code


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
