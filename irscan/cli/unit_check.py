"""The launcher's check of a command that compiles or links device code."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from irscan.cli import common
from irscan.core.cache import digest
from irscan.core.errors import IrscanError
from irscan.core.files import write_atomically
from irscan.core.findings import InputResult, Report
from irscan.core.sources import Sources
from irscan.driver import project
from irscan.driver.build.launched import draft_source, planned_sources
from irscan.driver.build.launcher import Draft, run_in_terminal
from irscan.driver.outcome import without_gaps
from irscan.driver.parts import Part, dump_part
from irscan.driver.pipeline import Run
from irscan.driver.sources import SOURCE_SUFFIXES, Selection, Source
from irscan.inputs.command import CompileCommand, with_flags
from irscan.inputs.jobs import Plan
from irscan.project import apply_policy
from irscan.project.anchors import with_anchors
from irscan.project.config import Config
from irscan.report.summary import input_problem
from irscan.views.render import render

_Scan = Callable[[], tuple[Config, Report]]


def check_command(
    arguments: Sequence[str], command: CompileCommand, plan: Plan | IrscanError, args: argparse.Namespace
) -> int | None:
    """The exit code, or None if the check has passed and the command has yet to be run."""
    if isinstance(plan, IrscanError):
        return _check_unknown(command, plan, args)
    if any(job.source == "-" for job in plan.device_jobs):
        with tempfile.NamedTemporaryFile(prefix="irscan-stdin-") as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
            copy.seek(0)
            os.dup2(copy.fileno(), 0)
            return _check_first(arguments, command, plan.reading_stdin_from(copy.name), args)
    if not Draft.is_possible(command, plan):
        return _check_first(arguments, command, plan, args)
    draft = Draft(command, plan)
    try:
        if status := draft.compile(arguments):
            return status
        source = draft_source(draft)
        code = _gate(lambda: _scan([source], args), source.label, command, plan, args)
        if code == common.PASSED:
            draft.publish(keep_ir=args.keep_ir)
        return code
    finally:
        draft.discard()


def _check_first(arguments: Sequence[str], command: CompileCommand, plan: Plan, args: argparse.Namespace) -> int | None:
    """Where the outputs cannot be given other names, nothing is written until the check has passed."""
    if not (sources := planned_sources(command, plan)):
        return None

    def scan() -> tuple[Config, Report]:
        config, report = _scan(sources, args)
        # A source that does not compile is for the compiler to speak of.
        has_failed = any(result.status == "error" for result in report.inputs) and plan.device_jobs
        if has_failed and (status := run_in_terminal(with_flags(arguments, "-fsyntax-only", "-w"))):
            raise SystemExit(status)
        return config, report

    if not (code := _gate(scan, sources[0].label, command, plan, args)):
        return None
    # As after a compile error, no older output may stand in for the new one.
    for output in plan.outputs:
        with suppress(OSError):
            if (path := command.directory / output).is_file():
                path.unlink()
    return code


def _check_unknown(command: CompileCommand, error: IrscanError, args: argparse.Namespace) -> int | None:
    """For a compiler that would not say what it does."""
    label = next((command.path_of(word) for word in command.words if word.endswith(SOURCE_SUFFIXES)), command.compiler)
    if command.hints_at_device:
        result = InputResult(label, "error", error=str(error))
    else:
        result = InputResult(label, "incomplete", error=f"it may hold device code, but {error}")
    return _gate(lambda: (_configuration(label, args), Report(inputs=[result])), label, command, Plan(), args) or None


def _configuration(source: str, args: argparse.Namespace) -> Config:
    """Builds usually run outside the source tree, so the search for a configuration starts at the source."""
    return common.configuration(args, Path(source).absolute().parent, Path.cwd())


def _scan(sources: Sequence[Source], args: argparse.Namespace) -> tuple[Config, Report]:
    config = _configuration(sources[0].label, args)
    return config, Run(Selection(sources, may_be_empty=True), common.run_settings(args, config)).carry_out()


def _gate(scan: _Scan, label: str, command: CompileCommand, plan: Plan, args: argparse.Namespace) -> int:
    """Like a compiler, it says nothing about a clean unit."""
    if args.collect:
        _collect(scan, label, command, plan, args)
        return common.PASSED
    config, report = scan()
    notices = list(report.notices)
    if plan.links_device_code:
        # What no kernel of a whole program calls is dead code.
        report.inputs = [without_gaps(result, lambda gap: gap.kind == "uncalled") for result in report.inputs]
    elif any(job.is_relocatable for job in plan.device_jobs):
        report.inputs = [_leaving_to_link(result) for result in report.inputs]
    report = project.without_baselined(apply_policy(report, config), config, is_partial=True, is_strict=args.strict)
    presentation, code = common.presentation(args), common.exit_code(report, args)
    if code or presentation.shown(report) or any(result.status != "ok" for result in report.inputs):
        render(report, args.format, sys.stderr, presentation)
    else:
        for notice in notices:
            common.tell(notice)
    return code


def _leaving_to_link(result: InputResult) -> InputResult:
    if open_gaps := [replace(gap, remedy="") for gap in result.gaps if gap.needs_link]:
        problem = input_problem(InputResult(result.path, "incomplete", gaps=open_gaps)).rstrip("; ")
        common.tell(f"{result.path}: left to the link: {problem}. To check it, run the link command under `irscan cc`.")
    return without_gaps(result, lambda gap: gap.needs_link)


def _collect(scan: _Scan, label: str, command: CompileCommand, plan: Plan, args: argparse.Namespace) -> None:
    """Suppressions and the baseline are left to `merge`, so that changing them needs no rebuild."""
    try:
        config, report = scan()
        report.findings = with_anchors(report.findings, Sources())
        part = Part(report, rules=project.rules_run(config), is_link=plan.links_device_code)
    except (IrscanError, OSError) as error:
        part = Part(Report(inputs=[InputResult(label, "error", error=str(error))]))
    # Named after the output, so that a rebuild replaces the earlier report.
    identity = digest(command.path_of(plan.output), "" if plan.links_device_code else label)
    name = Path(plan.output if plan.links_device_code else label).name
    path = args.collect / f"{name[:100]}-{identity[:16]}.json"
    try:
        write_atomically(path, dump_part(part.report, part).encode())
    except OSError as error:
        raise IrscanError(f"{path}: cannot write: {error.strerror}") from None
