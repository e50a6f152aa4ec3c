"""Turns the compile commands of a build into inputs of a run."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.driver.build.frontend import stage_unit
from irscan.driver.build.launcher import can_embed
from irscan.driver.settings import RunSettings
from irscan.driver.sources import Source, Step, failing_step
from irscan.driver.tasks import Context, Staged, stage_file
from irscan.inputs.command import CompileCommand
from irscan.inputs.database import Entry, read_database
from irscan.inputs.targets import is_chosen


def build_sources(build: Path, settings: RunSettings, only: Sequence[str] = ()) -> list[Source]:
    """One input for each file that `build` compiles for a device. `only` keeps those files, or those in folders."""
    entries = read_database(build, settings.limits)
    if only:
        entries = _restrict(entries, only, build)
    steps: dict[str, dict[object, Step]] = {}
    for entry in entries:
        if isinstance(entry.command, IrscanError):
            steps.setdefault(entry.file, {})[str(entry.command)] = failing_step(str(entry.command))
            continue
        command, names = entry.command, entry.command.device_sources
        # A command with several sources has an entry for each.
        for name in [name for name in names if command.path_of(name) == entry.file] or names:
            # The shared and the static library often compile one file alike.
            key = (command.directory, *command.base_arguments(source=name))
            for number, step in enumerate(unit_steps(command, name, settings)):
                steps.setdefault(entry.file, {})[key, number] = step
    return [Source(file, tuple(steps[file].values())) for file in sorted(steps)]


def compiled_sources(command: CompileCommand, settings: RunSettings) -> list[Source]:
    """The inputs for a command that the launcher has just run."""
    if can_embed(command):
        name = command.device_sources[0]
        return [Source(command.path_of(name), (partial(_stage_object, command=command, source=name),))]
    return [
        Source(command.path_of(name), tuple(unit_steps(command, name, settings))) for name in command.device_sources
    ]


def unit_steps(command: CompileCommand, source: str, settings: RunSettings) -> list[Step]:
    """One front-end run for each architecture: they go in parallel, and those not chosen cost nothing."""
    archs: Sequence[str | None] = command.archs or [None]
    return [
        partial(stage_unit, command=command, source=source, arch=arch)
        if arch in (None, "native") or is_chosen(arch or "", settings.archs)
        else partial(_pass_over, arch=arch or "")
        for arch in archs
    ]


def _stage_object(context: Context, command: CompileCommand, source: str) -> Staged:
    if command.output and command.output.is_file():
        staged = stage_file(context, command.output, toolchain=command.program)
        if not staged.without_ir and staged != Staged():
            return staged
    # The output is /dev/null, or something between here and the compiler lost the IR.
    staged = Staged()
    for step in unit_steps(command, source, context.settings):
        part = step(context)
        staged.modules += part.modules
        staged.without_ir += part.without_ir
        staged.other_archs |= part.other_archs
        staged.errors += part.errors
    return staged


def _pass_over(context: Context, arch: str) -> Staged:
    return Staged(other_archs={arch})


def _restrict(entries: list[Entry], only: Sequence[str], build: Path) -> list[Entry]:
    files = [Path(os.path.realpath(entry.file)) for entry in entries]
    chosen: set[int] = set()
    for given in only:
        wanted = os.path.realpath(given)
        if not (matches := {index for index, file in enumerate(files) if file.is_relative_to(wanted)}):
            raise IrscanError(f"{given}: the compile database of {build} has no entry for it")
        chosen |= matches
    return [entries[index] for index in sorted(chosen)]
