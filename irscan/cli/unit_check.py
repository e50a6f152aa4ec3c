"""The launcher's check of a unit that has just been compiled."""

import argparse
import sys
from pathlib import Path

from irscan.cli import common
from irscan.core.cache import digest
from irscan.core.errors import IrscanError
from irscan.core.files import write_atomically
from irscan.core.findings import InputResult, Report
from irscan.driver import project
from irscan.driver.build.units import compiled_sources
from irscan.driver.parts import Part, dump_part
from irscan.driver.pipeline import scan_sources
from irscan.inputs.command import CompileCommand
from irscan.project import apply_policy
from irscan.project.config import Config
from irscan.views.render import render


def check_unit(command: CompileCommand, args: argparse.Namespace) -> int:
    """Returns the exit code. Like a compiler, it says nothing about a clean unit."""
    if args.collect:
        _collect(command, args)
        return common.PASSED
    config, report = _scan(command, args)
    report = project.without_baselined(apply_policy(report, config), config, is_partial=True)
    if report.findings or any(result.status != "ok" for result in report.inputs):
        render(report, args.format, sys.stderr)
    return common.exit_code(report, args)


def _scan(command: CompileCommand, args: argparse.Namespace) -> tuple[Config, Report]:
    # Builds usually run outside the source tree, so the search for a configuration starts at the source.
    config = common.configuration(args, Path(command.path_of(command.device_sources[0])).parent, Path.cwd())
    settings = common.run_settings(args, config)
    return config, scan_sources(compiled_sources(command, settings), settings, is_partial=True)


def _collect(command: CompileCommand, args: argparse.Namespace) -> None:
    """Suppressions and the baseline are left to `merge`, so that changing them needs no rebuild."""
    source = command.path_of(command.device_sources[0])
    try:
        config, report = _scan(command, args)
        part = Part(report, rules=project.rules_run(config))
    except (IrscanError, OSError) as error:
        part = Part(Report(inputs=[InputResult(source, "error", error=str(error))]))
    # Named after the object, so that a rebuild replaces the unit's earlier report.
    path = args.collect / f"{Path(source).name[:100]}-{digest(source, str(command.output))[:16]}.json"
    try:
        write_atomically(path, dump_part(part.report, part).encode())
    except OSError as error:
        raise IrscanError(f"{path}: cannot write: {error.strerror}") from None
