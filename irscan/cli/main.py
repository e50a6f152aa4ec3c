"""The `irscan` command: picks a subcommand, and turns failures and signals into exit codes."""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from irscan.core.errors import IrscanError
from irscan.core.signals import Stopped, stop_on_signals
from irscan.core.system import require_linux
from irscan.version import __version__

# Each module has `add_arguments(parser)` and `run(args) -> int`. Only the one that is asked for is imported.
COMMANDS: dict[str, tuple[str, str]] = {
    "check": ("irscan.cli.check", "check IR files, objects, directories or a whole build"),
    "cc": ("irscan.cli.cc", "compile as usual and check on the way: a compiler launcher"),
    "merge": ("irscan.cli.merge", "join the reports of shards or of the launcher, and gate on them"),
    "verify": ("irscan.cli.verify", "find out whether a compile command miscompiles its kernels"),
    "diff": ("irscan.cli.diff", "compare two builds for loads and stores lost across barriers"),
    "probe": ("irscan.cli.probe", "show which forms of barrier each compiler optimizes through"),
    "bisect": ("irscan.cli.bisect", "narrow a miscompile down to a commit, a compiler or a pass"),
    "reduce": ("irscan.cli.reduce", "write a small module that still shows a miscompile"),
    "inspect": ("irscan.cli.inspect", "show a file's kernels, or one kernel's LDS, barriers and IR"),
    "rules": ("irscan.cli.rules", "list the rules"),
    "explain": ("irscan.cli.explain", "say what a rule finds, why it matters and how to fix it"),
}

_EPILOG = "Exit codes: 0 passed, 1 findings, 2 an input could not be checked in full or there was no device code."


def main(argv: Sequence[str] | None = None) -> int:
    try:
        require_linux()
        _prepare_process()
        code = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except IrscanError as error:
        print(f"irscan: error: {error}", file=sys.stderr)
        return 2
    except Stopped as stop:
        return stop.exit_code
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"irscan: error: {error}", file=sys.stderr)
        return 2
    except Exception as error:
        from irscan.core.limits import Limits
        from irscan.core.workers import explain_exception

        # Python's own status would be 1, which stands for findings.
        print(f"irscan: error: {explain_exception(error, Limits())}", file=sys.stderr)
        return 2
    return code


def _run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="irscan", description="Check GPU device LLVM IR for broken synchronization.", epilog=_EPILOG
    )
    parser.add_argument("--version", action="version", version=f"irscan {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (module_name, summary) in COMMANDS.items():
        # An abbreviation that works today would break when a later release adds a flag.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:
            module = import_module(module_name)
            module.add_arguments(command)
            # This lets flags stand between paths.
            parse = command.parse_intermixed_args if getattr(module, "INTERMIXED", False) else command.parse_args
            return int(module.run(parse(argv[1:])))
    parser.parse_args(argv)
    raise IrscanError("the command must come first")


def _prepare_process() -> None:
    from irscan.core.python_runtime import OBJECTS_PER_COLLECTION

    # NumPy's BLAS would start a thread for each core, and irscan does no linear algebra.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage; at the default threshold, collecting takes a tenth of a small scan.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    _open_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    stop_on_signals()


def _open_closed_streams() -> None:
    """Left closed, a stream's number would go to the next file that is opened."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            if (opened := os.open(os.devnull, os.O_RDWR)) != number:
                os.dup2(opened, number)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))
