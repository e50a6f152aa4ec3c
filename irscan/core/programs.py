"""Starts compilers and LLVM tools. Called in a worker, they fall under its time and memory limits."""

import itertools
import subprocess
from collections.abc import Sequence
from pathlib import Path

from irscan.core.errors import IrscanError


class ProgramError(IrscanError):
    """A program failed. The arguments are a summary in one line, and all that it wrote to stderr."""

    def __str__(self) -> str:
        return str(self.args[0])

    @property
    def output(self) -> str:
        return str(self.args[1])


def run_program(
    command: Sequence[str | Path], *, cwd: Path | None = None, stdin: bytes = b"", timeout: float | None = None
) -> bytes:
    """Run `command` without a shell and return its stdout. A failure raises IrscanError with its first error line."""
    return run_captured(command, cwd=cwd, stdin=stdin, timeout=timeout).stdout


def _program(words: Sequence[str]) -> str:
    """The one that `env` starts, if the command begins with that."""
    if words[0] != "env":
        return words[0]
    pairs = itertools.pairwise(words)
    own = (word for last, word in pairs if "=" not in word and not word.startswith("-") and last not in ("-u", "-C"))
    return next(own, "env")


def run_captured(
    command: Sequence[str | Path], *, cwd: Path | None = None, stdin: bytes = b"", timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Like `run_program`, for a caller that wants stderr too."""
    words = [str(word) for word in command]
    name = Path(_program(words)).name
    try:
        done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, timeout=timeout, check=False)
    except OSError as error:
        raise IrscanError(f"cannot run {command[0]}: {error.strerror} ({error.filename})") from None
    except ValueError as error:
        raise IrscanError(f"cannot run {command[0]}: {error}") from None
    except subprocess.TimeoutExpired:
        raise IrscanError(f"{name} did not finish in {timeout:g} s") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        cause = next((line for line in lines if "error" in line.lower()), lines[0] if lines else "no message")
        how = "failed" if done.returncode > 0 else f"crashed (signal {-done.returncode})"
        raise ProgramError(f"{name} {how}: {cause.strip()[:400]}", "\n".join(lines))
    return done
