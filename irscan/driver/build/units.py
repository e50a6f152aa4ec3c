"""Turns the compile commands of a build into inputs of a run."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.programs import run_program
from irscan.driver.settings import RunSettings
from irscan.driver.sources import Selection, Source
from irscan.driver.staging import Context, Staged, StagedModule, stage_file
from irscan.inputs.command import CompileCommand
from irscan.inputs.database import read_database
from irscan.inputs.jobs import SPIRV_STAND_IN, FrontEndJob, Plan, ask_driver, with_stand_in_for_spirv
from irscan.inputs.targets import is_chosen

_SPIRV_NOTICE = "Code for amdgcnspirv is checked as it compiles for {archs}."


def build_sources(
    build: Path, settings: RunSettings, only: Sequence[str] = (), extra_flags: Sequence[str] = ()
) -> Selection:
    """One input for each file that `build` may compile for a device. Only its compiler can say whether it does.

    `only` chooses those files, or the files in those folders.
    """
    entries = read_database(build, settings.limits)
    commands: dict[str, list[CompileCommand | IrscanError]] = {}
    for entry in entries:
        if isinstance(entry.command, IrscanError):
            commands.setdefault(entry.file, []).append(entry.command)
        elif not entry.command.is_plainly_for_host:
            commands.setdefault(entry.file, []).append(entry.command.adding(*extra_flags))
    sources = [
        Source(file, partial(stage_commands, commands=commands[file], file=file), is_named=False)
        for file in sorted(commands)
    ]
    if not only:
        return Selection(sources)
    chosen = _chosen_files([entry.file for entry in entries], only, build)
    return Selection(sources).narrowed([source for source in sources if source.label in chosen])


def _chosen_files(files: Sequence[str], only: Sequence[str], build: Path) -> set[str]:
    real = {file: Path(os.path.realpath(file)) for file in files}
    chosen: set[str] = set()
    for given in only:
        wanted = os.path.realpath(given)
        if not (matches := {file for file, path in real.items() if path.is_relative_to(wanted)}):
            raise IrscanError(f"{given}: the compile database of {build} has no entry for it")
        chosen |= matches
    return chosen


def stage_commands(context: Context, commands: Sequence[CompileCommand | IrscanError], file: str) -> Staged:
    """A file may be compiled several times, with other macros or architectures. Nothing is compiled yet."""
    staged, seen = Staged(), set[tuple[FrontEndJob, ...]]()
    for number, command in enumerate(commands):
        if isinstance(command, IrscanError):
            staged.errors.append(str(command))
            continue
        try:
            plan = _plan(context, command, file)
        except IrscanError as error:
            _note_failure(staged, command, file, error)
            continue
        unit = stage_plan(context, command, plan, file, member=str(number))
        # The shared and the static library often compile one file alike.
        if (jobs := tuple(each.origin for each in unit.modules if isinstance(each.origin, FrontEndJob))) in seen:
            unit.modules, unit.hosts = [], []
        seen.add(jobs)
        staged.extend(unit)
    return staged


def stage_plan(context: Context, command: CompileCommand, plan: Plan, file: str, member: str = "") -> Staged:
    """The jobs that compile `file`."""
    if plan.assembles_device_code:
        return _stage_assembly(context, command, plan)
    staged = Staged()
    if plan.spirv_jobs and plan.spirv_jobs == plan.device_jobs:
        plan = ask_driver(with_stand_in_for_spirv(command))
        staged.notices.append(_SPIRV_NOTICE.format(archs=SPIRV_STAND_IN))
    elif plan.spirv_jobs:
        staged.notices.append(_SPIRV_NOTICE.format(archs="the unit's other architectures"))
    jobs = [job for job in plan.front_ends if job not in plan.spirv_jobs]
    # A command with several sources has an entry for each.
    jobs = [job for job in jobs if os.path.realpath(job.path) == os.path.realpath(file)] or jobs
    devices = [job for job in jobs if not job.is_host]
    for job in jobs:
        toolchain = context.settings.toolchain or Path(job.program)
        # Nothing says whether OpenCL's modules will be linked.
        is_whole = job.is_offloading and not job.is_relocatable
        module = StagedModule(job.for_analysis(), "host", member, toolchain, is_whole)
        if job.is_host:
            if job.is_offloading:
                staged.hosts.append(module)
        elif not is_chosen(job.arch, context.settings.archs):
            staged.other_archs.add(job.arch)
        elif job.obstacle:
            staged.gaps.append(job.obstacle)
        else:
            staged.modules.append(replace(module, name=job.arch if len(devices) > 1 else ""))
    staged.system_folders = system_folders(devices)
    return staged


def system_folders(jobs: Sequence[FrontEndJob]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.path.realpath(folder) for job in jobs for folder in job.system_folders))


def _stage_assembly(context: Context, command: CompileCommand, plan: Plan) -> Staged:
    """Assembly is checked whole: there is no IR to miss."""
    output = context.new_file(b"")
    depfile = ["-MF", str(context.new_file(b""))] if plan.mentions("-dependency-file") else []
    run_program(command.with_flags("-c", "-g", "-w", "-o", str(output), *depfile), cwd=command.directory)
    return replace(stage_file(context, output, toolchain=Path(plan.steps[0][0])), without_ir=[])


def _plan(context: Context, command: CompileCommand, file: str) -> Plan:
    if os.path.exists(file):  # noqa: PTH110 - unlike Path.exists, it never raises.
        return ask_driver(command)
    # A host source that the build has yet to generate is no fault, but clang will not speak of a missing file.
    stand_in = context.new_file(b"")
    stand_in = stand_in.rename(stand_in.with_suffix(Path(file).suffix))
    words = tuple(str(stand_in) if command.path_of(word) == file else word for word in command.words)
    plan = ask_driver(replace(command, words=words))
    if plan.device_jobs or plan.assembles_device_code:
        raise IrscanError("there is no such file; if the build generates it, run that step first")
    return Plan()


def _note_failure(staged: Staged, command: CompileCommand, file: str, error: IrscanError) -> None:
    if command.hints_at_device:
        staged.errors.append(str(error))
    elif command.may_hide_device_code(file):
        staged.gaps.append(f"it may hold device code, but {error}")
