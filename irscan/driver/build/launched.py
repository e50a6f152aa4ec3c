"""The inputs of a command that the launcher is given."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from irscan.driver.build.launcher import Draft
from irscan.driver.build.units import stage_plan, system_folders
from irscan.driver.sources import Source
from irscan.driver.staging import Context, Staged, stage_file
from irscan.inputs.command import CompileCommand
from irscan.inputs.containers import HEAD_BYTES, is_container
from irscan.inputs.jobs import Plan


def draft_source(draft: Draft) -> Source:
    (file,) = _source_files(draft.command, draft.plan)
    return Source(file, partial(_stage_draft, draft=draft, file=file), is_named=False)


def planned_sources(command: CompileCommand, plan: Plan) -> list[Source]:
    """The sources that the command would compile for a device, and the objects whose device code it would link."""
    sources = [
        Source(file, partial(stage_plan, command=command, plan=plan, file=file), is_named=False)
        for file in _source_files(command, plan)
    ]
    if plan.links_device_code:
        sources += (
            Source(str(path), partial(_stage_linked, path=path, toolchain=command.program), is_named=False)
            for path in dict.fromkeys(_linked_files(command, plan))
        )
    return sources


def _source_files(command: CompileCommand, plan: Plan) -> list[str]:
    if plan.assembles_device_code:
        return [command.path_of(plan.steps[0][-1])]
    return list(dict.fromkeys(os.path.normpath(job.path) for job in plan.device_jobs))


def _stage_draft(context: Context, draft: Draft, file: str) -> Staged:
    job = draft.plan.device_jobs[0]
    staged = stage_file(context, draft.path, toolchain=Path(job.program), renaming=job.renaming)
    if staged.without_ir or not (staged.modules or staged.other_archs):
        # Something between here and the compiler lost the IR.
        code = [replace(each, has_ir=True) for each in staged.code]
        return replace(stage_plan(context, draft.command, draft.plan, file), code=code)
    staged.system_folders = system_folders([job])
    return staged


def _linked_files(command: CompileCommand, plan: Plan) -> Iterator[Path]:
    """The driver has found the libraries by now, or at least put their folders and names in one form."""
    words = [word.removeprefix("-input=") for step in plan.steps for word in step[1:]]
    folders = [command.directory / word[2:] for word in words if word.startswith("-L")]
    outputs = {command.directory / plan.output}
    # What the user names is theirs; the toolchain's own libraries, which the driver adds, hold no kernels.
    for word, before in zip(command.words, ("", *command.words), strict=False):
        if word.startswith("-l") or before == "-l":
            name = word.removeprefix("-l") if before != "-l" else word
            file = name[1:] if name.startswith(":") else f"lib{name}.a"
            paths = [folder / file for folder in folders if _is_linkable(folder / file)][:1]
        else:
            paths = [command.directory / each for each in (word.split(",")[1:] if word.startswith("-Wl,") else [word])]
        yield from (Path(os.path.normpath(path)) for path in paths if path not in outputs and _is_linkable(path))


def _is_linkable(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            return ".so" not in path.suffixes and is_container(stream.read(HEAD_BYTES))
    except OSError:
        return False


def _stage_linked(context: Context, path: Path, toolchain: Path | None) -> Staged:
    """Finished code objects were checked when they were compiled, and the link does not change them."""
    staged = stage_file(context, path, toolchain=toolchain)
    modules = [module for module in staged.modules if not module.is_whole]
    return replace(staged, modules=modules, code=[], without_ir=[])
