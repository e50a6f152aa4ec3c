"""The flags that commands share. The launcher parses them for every host command too, so this imports little."""

import argparse
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.limits import Limits, format_size, parse_size
from irscan.core.options import FAIL_ON, BlockSize, block_size
from irscan.llvm.toolchain import find_toolchain


def add_build_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-p", "--build-dir", type=Path, metavar="BUILD_DIR", help="take the units from its compile_commands.json"
    )
    parser.add_argument(
        "--extra-arg",
        action="append",
        default=[],
        metavar="FLAG",
        help="with -p, add this to each compile command, as in --extra-arg=-DNDEBUG; repeatable",
    )


def add_gate_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `exit_code` reads."""
    group = parser.add_argument_group("exit code")
    group.add_argument("--fail-on", choices=FAIL_ON, help="the lowest severity that gives exit 1 (default: error)")
    group.add_argument(
        "--allow-incomplete", action="store_true", help="let an input pass that was checked only in part"
    )
    group.add_argument(
        "--strict", action="store_true", help="exit 2 for such an input, whatever flags, settings or a baseline allow"
    )
    group.add_argument("--require-cleared", action="store_true", help="exit 1 when a kernel has an undecided question")


def add_show_all_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--show-all", action="store_true", help="show notes and undecided questions, not only count them"
    )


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
        help="how hard each kernel's questions are searched (default: 100)",
    )
    add_toolchain_argument(group)
    group.add_argument("-j", "--jobs", type=positive, metavar="N", help="worker processes (default: one for each core)")
    add_cache_arguments(group)
    add_limit_arguments(parser)


def add_cache_arguments(group: argparse._ActionsContainer) -> None:
    """The flags that `cache` reads."""
    group.add_argument("--cache-dir", type=Path, metavar="DIR", help="default: IRSCAN_CACHE_DIR, or ~/.cache/irscan")
    group.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")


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
        return glob or "*", block_size([int(size) for size in shape.lower().split("x")])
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
        return find_toolchain(text)
    except IrscanError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
