"""The flags that commands share, and the way every command ends."""

import argparse
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from irscan.core.cache import Cache, default_directory
from irscan.core.errors import IrscanError
from irscan.core.files import write_atomically
from irscan.core.findings import SEVERITIES, Report
from irscan.core.limits import Limits, format_size, parse_size
from irscan.core.options import BlockSize
from irscan.core.wording import printable
from irscan.core.workers import available_cores
from irscan.driver import project
from irscan.driver.settings import RunSettings
from irscan.patterns.library import keep_parsed_in
from irscan.project.config import FAIL_ON, Config, load_config
from irscan.report.summary import input_problem
from irscan.views.render import FORMATS, render

PASSED, FINDINGS, NOT_CHECKED = 0, 1, 2


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `finish` reads."""
    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=FORMATS, default="text", help="default: text")
    group.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the report here, not to stdout")
    add_gate_arguments(parser)


def add_gate_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `exit_code` reads."""
    group = parser.add_argument_group("exit code")
    group.add_argument("--fail-on", choices=FAIL_ON, help="the lowest severity that gives exit 1 (default: error)")
    group.add_argument("--strict", action="store_true", help="exit 2 when an input was checked only in part")


def add_config_arguments(parser: argparse.ArgumentParser, *, scanning: bool = True) -> None:
    """The flags that `configuration` reads."""
    group = parser.add_argument_group("rules and configuration")
    group.add_argument("--select", type=_names, action="extend", metavar="RULE,...", help="only these rules")
    group.add_argument("--ignore", type=_names, action="extend", default=[], metavar="RULE,...", help="not these rules")
    group.add_argument(
        "--patterns", type=Path, action="append", default=[], metavar="PATH", help="a further pattern file or folder"
    )
    parser.set_defaults(block_size=[])
    if scanning:
        group.add_argument(
            "--block-size",
            type=_block_size,
            action="append",
            default=[],
            metavar="[GLOB=]X[xY[xZ]]",
            help="the launch shape of the kernels that match GLOB, or of all others; repeatable",
        )
    files = group.add_mutually_exclusive_group()
    files.add_argument("--config", type=Path, metavar="FILE", help="default: the nearest irscan.toml or pyproject.toml")
    files.add_argument("--no-config", action="store_true", help="read no configuration file")
    group.add_argument("--baseline", type=Path, metavar="FILE", help="accept the findings that this file lists")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `run_settings` reads, limits included."""
    group = parser.add_argument_group("running")
    group.add_argument(
        "--arch", type=_names, action="extend", default=[], metavar="ARCH,...", help="such as gfx942 or 'gfx11*'"
    )
    group.add_argument(
        "--effort",
        type=_effort,
        default=100,
        metavar="PERCENT|full",
        help="the work spent on further instances of a kernel template (default: 100)",
    )
    add_toolchain_argument(group)
    group.add_argument("-j", "--jobs", type=positive, metavar="N", help="worker processes (default: one for each core)")
    group.add_argument("--cache-dir", type=Path, metavar="DIR", help="default: IRSCAN_CACHE_DIR, or ~/.cache/irscan")
    group.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")
    add_limit_arguments(parser)


def add_toolchain_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--toolchain",
        type=_toolchain,
        metavar="PATH",
        help="a clang or llvm-dis, or its installation, to read IR newer than the embedded LLVM",
    )


def add_limit_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `limits` reads."""
    group, default = parser.add_argument_group("limits"), Limits()
    for flag, size, what in (
        ("--max-input-size", default.input_bytes, "of one file"),
        ("--max-decompressed-size", default.decompressed_bytes, "of one file's compressed bundles"),
        ("--max-memory", default.memory_bytes, "of one worker or compiler"),
    ):
        group.add_argument(
            flag, type=_size, default=size, metavar="SIZE", help=f"{what} (default: {format_size(size)})"
        )
    group.add_argument(
        "--max-nesting",
        type=positive,
        default=default.nesting,
        metavar="N",
        help="of containers (default: %(default)s)",
    )
    group.add_argument(
        "--timeout",
        type=_seconds,
        default=default.seconds,
        metavar="SECONDS",
        help="to compile one unit or scan one module (default: %(default)s)",
    )


def configuration(args: argparse.Namespace, *starts: Path) -> Config:
    """The project's settings with the flags laid over them. Also fills in `args.fail_on`.

    The file is looked for upwards from each of `starts` in turn; by default, from the current folder.
    """
    if "no_cache" in args:
        keep_parsed_in(_cache(args))
    found = () if args.no_config else (load_config(args.config, start) for start in starts or [Path.cwd()])
    config = next((config for config in found if config.path), Config())
    args.fail_on = args.fail_on or config.fail_on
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
        cache=_cache(args),
        pictures=getattr(args, "format", "") == "html",
    )


def _cache(args: argparse.Namespace) -> Cache | None:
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
        render(report, args.format, buffer)
        write_output(buffer.getvalue(), args)
    else:
        render(report, args.format, sys.stdout)
    if output_file(args) or args.format not in ("text", "oneline", "github"):
        tell_problems(report, args)
    return exit_code(report, args)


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
        if result.status == "error" or (result.status == "incomplete" and args.strict):
            tell(f"error: {result.path}: {input_problem(result)}")


def tell(message: str) -> None:
    print(f"irscan: {printable(message)}", file=sys.stderr)


def exit_code(report: Report, args: argparse.Namespace) -> int:
    if any(result.status == "error" or (result.status == "incomplete" and args.strict) for result in report.inputs):
        return NOT_CHECKED
    threshold = args.fail_on or "error"
    failing = () if threshold == "never" else SEVERITIES[: FAIL_ON.index(threshold) + 1]
    return FINDINGS if any(finding.severity in failing for finding in report.findings) else PASSED


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def _names(text: str) -> list[str]:
    if not (names := text.replace(",", " ").split()):
        raise argparse.ArgumentTypeError("expected names, separated by commas")
    return names


def _block_size(text: str) -> tuple[str, BlockSize]:
    glob, _, shape = text.rpartition("=")
    try:
        return glob or "*", project.block_size([int(size) for size in shape.lower().split("x")])
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected 256, 16x16 or 'gemm*=64x4', not {text!r}") from None
    except IrscanError as error:
        raise argparse.ArgumentTypeError(f"{text!r}: {error}") from None


def _effort(text: str) -> int | None:
    if text.lower() == "full":
        return None
    if not (percent := text.removesuffix("%")).isdecimal():
        raise argparse.ArgumentTypeError(f"expected a percentage or 'full', not {text!r}")
    return int(percent)


def _size(text: str) -> int:
    try:
        return parse_size(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a size such as 512M or 4G, not {text!r}") from None


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or float(text) <= 0:
        raise argparse.ArgumentTypeError(f"expected a positive number of seconds, not {text!r}")
    return float(text)


def _toolchain(text: str) -> Path:
    try:
        return project.find_toolchain(text)
    except IrscanError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
