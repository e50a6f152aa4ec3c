"""What `diff`, `verify`, `probe`, `bisect` and `reduce` share: their flags, their workers and how they end."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from irscan.cli import common, flags
from irscan.core.errors import IrscanError
from irscan.core.files import write_atomically
from irscan.core.findings import Report
from irscan.core.programs import ProgramError
from irscan.core.wording import printable
from irscan.core.workers import available_cores
from irscan.driver import project
from irscan.inputs.command import CompileCommand
from irscan.miscompile.session import Session, Settings, open_session
from irscan.project import apply_policy
from irscan.project.config import Config

_RULES = ("load-forwarded", "store-dropped", "wait-dropped")
# Of a failed compiler's output: a screenful, which holds its first errors.
_MAX_LINES_SHOWN = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `session` and `configuration` read."""
    group = parser.add_argument_group("running")
    group.add_argument("--kernel", action="append", default=[], metavar="GLOB", help="only these kernels; repeatable")
    group.add_argument("--arch", action="append", default=[], metavar="ARCH,...", help="such as gfx942 or 'gfx11*'")
    group.add_argument("-j", "--jobs", type=flags.positive, metavar="N", help="default: one worker for each core")
    flags.add_cache_arguments(group)
    parser.set_defaults(toolchain=None)
    flags.add_config_arguments(parser)
    flags.add_limit_arguments(parser)


def add_command_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMPILER ARGUMENT...")


def compile_command(args: argparse.Namespace) -> CompileCommand:
    words = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not words:
        raise IrscanError("no compile command is given; put it after `--`, as in `-- hipcc -O3 -c kernel.hip`")
    command = CompileCommand.parse(words, Path.cwd())
    refuse_to_overwrite([common.output_file(args)], files_of(command))
    return command


def files_of(command: CompileCommand) -> list[str]:
    """Every word that may name a source or an output."""
    return [word.removeprefix("--output=").removeprefix("-o") for word in command.words]


def refuse_to_overwrite(outputs: Iterable[Path | None], kept: Iterable[str | Path | None]) -> None:
    precious = {os.path.realpath(path) for path in kept if path}
    for output in outputs:
        if output and os.path.realpath(output) in precious:
            raise IrscanError(f"{output}: is one of the files being checked, and would be overwritten")


def configuration(args: argparse.Namespace) -> Config:
    config = common.configuration(args)
    project.check_baseline(config)
    if not any(config.enables(rule) for rule in _RULES):
        raise IrscanError(f"none of {', '.join(_RULES)} is selected; --select names them")
    return config


@contextmanager
def session(args: argparse.Namespace, config: Config) -> Iterator[Session]:
    archs = tuple(name for names in args.arch for name in names.replace(",", " ").split())
    options, jobs = project.scan_options(config, 100), args.jobs or available_cores()
    limits, cache = common.limits(args), common.cache(args)
    with running(Settings(options, tuple(args.kernel), archs, args.toolchain, limits, jobs, cache)) as opened:
        yield opened


@contextmanager
def running(settings: Settings) -> Iterator[Session]:
    with open_session(settings) as opened:
        opened.progress, opened.show_failure = common.progress, _show_failure
        try:
            yield opened
        except IrscanError as error:
            _show_failure(error)
            raise


def _show_failure(error: IrscanError) -> None:
    lines = error.output.splitlines() if isinstance(error, ProgramError) else []
    if len(lines) > _MAX_LINES_SHOWN:
        lines[_MAX_LINES_SHOWN:] = [f"... and {len(lines) - _MAX_LINES_SHOWN} more lines"]
    for line in lines:
        print(printable(line.expandtabs()), file=sys.stderr)


def with_policy(report: Report, config: Config) -> Report:
    return project.without_baselined(apply_policy(report, config), config, is_partial=True)


def finish(report: Report, args: argparse.Namespace) -> int:
    code = common.finish(report, args)
    # These commands ask whether the compiler breaks a kernel, which one shown miscompile answers.
    if code == common.NOT_CHECKED and not args.strict and all(result.status != "error" for result in report.inputs):
        code = common.exit_code(Report(report.findings), args) or code
    if args.kernel and code != common.NOT_CHECKED and not any(result.kernels for result in report.inputs):
        raise IrscanError(f"no kernel matches --kernel {' or '.join(args.kernel)}")
    return code


def save(path: Path, text: str) -> None:
    try:
        write_atomically(path, text.encode(errors="surrogateescape"))
    except OSError as error:
        raise IrscanError(f"{path}: cannot write: {error.strerror}") from None
