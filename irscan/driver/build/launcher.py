"""Compiles a unit so that its object keeps the front-end IR, which saves parsing the source a second time."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.inputs.command import CompileCommand, with_flags
from irscan.inputs.discovery import UNCHECKED_SUFFIX
from irscan.inputs.jobs import Plan

_KEEP_IR = ("-Xclang", "-fembed-bitcode=all")
_SOURCE_LINES = "-gline-tables-only"


@dataclass(frozen=True)
class Draft:
    """An object that gets its name only once it has passed, so that a killed build has to make it again."""

    command: CompileCommand
    plan: Plan

    @staticmethod
    def is_possible(command: CompileCommand, plan: Plan) -> bool:
        """Whether the command makes one ordinary object or code object, from which the IR can be taken out again."""
        hosts = [job for job in plan.front_ends if job.is_host]
        compiles = [words for words in plan.steps if words[1:2] == ("-cc1",)]
        output = command.directory / plan.output
        is_bundled = any("clang-offload-bundler" in words[0] for words in plan.steps[-1:])
        is_one_object = "-c" in command.words if hosts else len(plan.device_jobs) == 1 or is_bundled
        return (
            {job.language for job in plan.front_ends} == {"hip"}
            and len({job.source for job in plan.front_ends}) == 1
            and len(compiles) == len(plan.front_ends)
            and "-emit-obj" in compiles[-1]
            and is_one_object
            and not any(job.obstacle for job in plan.device_jobs)
            # This one records the command, with the name of its output.
            and not any(word.startswith("-MJ") for word in command.words)
            and plan.output != "-"
            and (output.is_file() or not output.exists())
        )

    @property
    def output(self) -> Path:
        return self.command.directory / self.plan.output

    @property
    def path(self) -> Path:
        return self.command.directory / self._name

    @property
    def _name(self) -> str:
        """Only the suffix changes, so the files that the compiler names after the object keep their names."""
        return self.plan.output + ("" if Path(self.plan.output).suffix else ".") + UNCHECKED_SUFFIX

    def compile(self, arguments: Sequence[str]) -> int:
        """`arguments` is the build's command, with its own launchers. Returns the compiler's status."""
        # The last -o counts, but some launchers refuse two.
        named = [at for at, pair in enumerate(pairwise(arguments)) if pair == ("-o", self.plan.output)]
        words = [word for at, word in enumerate(arguments) if at not in named and at - 1 not in named]
        flags = [*_KEEP_IR, "-o", self._name]
        if self._host_lacks_lines and self._device_lacks_lines:
            flags.append(_SOURCE_LINES)
        elif self._host_lacks_lines or self._device_lacks_lines:
            flags += ["-Xarch_host" if self._host_lacks_lines else "-Xarch_device", _SOURCE_LINES]
        names_target = any(word.startswith(("-MT", "-MQ")) for word in self.command.words)
        if self.plan.mentions("-dependency-file") and not names_target:
            flags += ["-MQ", self.plan.output]
        self.output.unlink(missing_ok=True)
        return run_in_terminal(with_flags(words, *flags))

    def publish(self, *, keep_ir: bool) -> None:
        """Take out what `compile` added, unless the link or the build itself wants it, and give the object its name."""
        is_relocatable = any(job.is_relocatable for job in self.plan.device_jobs)
        if not (keep_ir or is_relocatable or self.plan.mentions("-fembed-bitcode")):
            from irscan.driver.build.slimming import without_ir

            data = self.path.read_bytes()
            slim = without_ir(data, host_lines=self._host_lacks_lines, device_lines=self._device_lacks_lines)
            if slim != data:
                # ccache may have made the object a hard link into its own store.
                self.path.unlink()
                self.path.write_bytes(slim)
        self.path.replace(self.output)

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    @property
    def _host_lacks_lines(self) -> bool:
        hosts = [job for job in self.plan.front_ends if job.is_host]
        return not any(job.has_source_lines for job in hosts or self.plan.device_jobs)

    @property
    def _device_lacks_lines(self) -> bool:
        return not any(job.has_source_lines for job in self.plan.device_jobs)


def run_in_terminal(words: Sequence[str]) -> int:
    """Run a compiler with this process's streams. Returns its status as a shell would."""
    try:
        # The descriptors of make's job server must reach the compiler.
        compiler = subprocess.Popen(words, close_fds=False)
    except OSError as error:
        raise IrscanError(f"cannot run {words[0]}: {error.strerror}") from None
    try:
        status = compiler.wait()
    finally:
        compiler.terminate()
        compiler.wait()
    return status if status >= 0 else 128 - status
