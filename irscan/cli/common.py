"""What commands make of their shared flags, and the way every command ends."""

import argparse
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from irscan.cli import flags
from irscan.core.cache import Cache, default_directory
from irscan.core.errors import IrscanError
from irscan.core.files import write_atomically
from irscan.core.findings import SEVERITIES, InputResult, Report
from irscan.core.limits import Limits
from irscan.core.options import FAIL_ON
from irscan.core.wording import printable
from irscan.core.workers import available_cores
from irscan.driver import project
from irscan.driver.settings import RunSettings
from irscan.patterns.library import keep_parsed_in
from irscan.project.config import Config, load_config
from irscan.project.policy import uncleared
from irscan.report.presentation import Presentation
from irscan.report.summary import input_problem
from irscan.views.render import FORMATS, render

PASSED, FINDINGS, NOT_CHECKED = 0, 1, 2


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `finish` reads."""
    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=FORMATS, default="text", help="default: text")
    group.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the report here, not to stdout")
    flags.add_show_all_argument(group)
    flags.add_gate_arguments(parser)


def configuration(args: argparse.Namespace, *starts: Path) -> Config:
    """The project's settings with the flags laid over them. Also fills in the flags that settings can stand for.

    The file is looked for upwards from each of `starts` in turn; by default, from the current folder.
    """
    if "no_cache" in args:
        keep_parsed_in(cache(args))
    found = () if args.no_config else (load_config(args.config, start) for start in starts or [Path.cwd()])
    config = next((config for config in found if config.path), Config())
    args.fail_on = args.fail_on or config.fail_on
    args.allow_incomplete = (args.allow_incomplete or config.allow_incomplete) and not args.strict
    args.require_cleared = args.require_cleared or config.require_cleared
    args.pattern_files = (*config.patterns, *args.patterns)
    return project.override(
        config,
        select=args.select,
        ignore=args.ignore,
        patterns=args.patterns,
        block_sizes=args.block_size,
        baseline=args.baseline,
    )


def limits(args: argparse.Namespace) -> Limits:
    return Limits(args.max_input_size, args.max_decompressed_size, args.max_nesting, args.timeout, args.max_memory)


def run_settings(args: argparse.Namespace, config: Config) -> RunSettings:
    return RunSettings(
        options=project.scan_options(config, args.effort),
        limits=limits(args),
        archs=tuple(args.arch),
        toolchain=args.toolchain,
        jobs=args.jobs or available_cores(),
        cache=cache(args),
        pictures=getattr(args, "format", "") == "html",
    )


def cache(args: argparse.Namespace) -> Cache | None:
    return None if args.no_cache else Cache(args.cache_dir or default_directory())


@contextmanager
def progress(total: int, description: str = "Checking") -> Iterator[Callable[[], None]]:
    """Yields the function to call after each of `total` steps. A bar shows only if stderr is a terminal."""
    if total < 2 or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    # A refreshing thread could hold a lock at the moment when a worker is forked.
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.update(task, advance=1, refresh=True)


def finish(report: Report, args: argparse.Namespace) -> int:
    """Write the report as `--format` and `-o` say, and return the exit code."""
    if output_file(args):
        buffer = io.StringIO()
        render(report, args.format, buffer, presentation(args))
        write_output(buffer.getvalue(), args)
    else:
        render(report, args.format, sys.stdout, presentation(args))
    if output_file(args) or args.format not in ("text", "oneline", "github"):
        tell_problems(report, args)
    return exit_code(report, args)


def presentation(args: argparse.Namespace) -> Presentation:
    patterns = getattr(args, "pattern_files", ())
    return Presentation(args.show_all, args.fail_on or "error", args.require_cleared, args.allow_incomplete, patterns)


def output_file(args: argparse.Namespace) -> Path | None:
    return None if args.output == Path("-") else args.output


def write_output(text: str, args: argparse.Namespace) -> None:
    """To the file of `-o`, or else to stdout."""
    if not (path := output_file(args)):
        sys.stdout.write(text)
        return
    try:
        write_atomically(path, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise IrscanError(f"{path}: cannot write: {error.strerror}") from None


def tell_problems(report: Report, args: argparse.Namespace) -> None:
    """Give the reasons for exit 2 on stderr, for when the report goes where no person is looking."""
    for result in report.inputs:
        if _is_unchecked(result, args):
            tell(f"error: {result.path}: {input_problem(result)}")


def tell(message: str) -> None:
    print(f"irscan: {printable(message)}", file=sys.stderr)


def exit_code(report: Report, args: argparse.Namespace) -> int:
    if any(_is_unchecked(result, args) for result in report.inputs):
        return NOT_CHECKED
    threshold = args.fail_on or "error"
    failing = () if threshold == "never" else SEVERITIES[: FAIL_ON.index(threshold) + 1]
    has_failing = any(finding.severity in failing for finding in report.findings)
    return FINDINGS if has_failing or (args.require_cleared and uncleared(report)) else PASSED


def _is_unchecked(result: InputResult, args: argparse.Namespace) -> bool:
    return result.status == "error" or (result.status == "incomplete" and (args.strict or not args.allow_incomplete))
