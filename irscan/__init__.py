"""A compiler-aware checker of GPU device LLVM IR.

The names in `__all__` are the public Python API; docs/python-api.md describes them. Submodules may change.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import Finding, InputResult, KernelResult, Location, Related, Report, Undecided
from irscan.core.gaps import Gap
from irscan.core.limits import Limits
from irscan.core.system import require_linux
from irscan.version import __version__

__all__ = [
    "Finding",
    "Gap",
    "InputResult",
    "IrscanError",
    "KernelResult",
    "Limits",
    "Location",
    "Related",
    "Report",
    "Undecided",
    "__version__",
    "check",
    "format_report",
]

_Path = str | os.PathLike[str]


def check(
    *paths: _Path,
    build_dir: _Path | None = None,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    patterns: Iterable[_Path] = (),
    block_sizes: Mapping[str, int | Sequence[int]] | None = None,
    arch: Iterable[str] = (),
    effort: int | None = 100,
    config: _Path | None = None,
    baseline: _Path | None = None,
    toolchain: _Path | None = None,
    jobs: int | None = None,
    cache_dir: _Path | None = None,
    limits: Limits | None = None,
    extra_args: Iterable[str] = (),
    machine_code_only: bool = False,
) -> Report:
    """Do what `irscan check` does, and return the report. Only a named `config` or `cache_dir` is used.

    An input that cannot be checked has the status "error" in `Report.inputs`. IrscanError is raised for a mistake in
    the arguments, the configuration, the patterns or the baseline, and when there is no input at all.
    """
    require_linux()

    from irscan.core.cache import Cache
    from irscan.core.options import block_size
    from irscan.core.workers import available_cores
    from irscan.driver import project
    from irscan.driver.pipeline import Run
    from irscan.driver.settings import RunSettings
    from irscan.llvm.toolchain import find_toolchain
    from irscan.project import apply_policy
    from irscan.project.config import Config, load_config

    if (jobs is not None and jobs < 1) or (effort is not None and effort < 0):
        raise IrscanError("jobs must be at least 1, and effort at least 0")
    chosen = project.override(
        load_config(Path(config), Path.cwd()) if config else Config(),
        select=None if select is None else _items(select),
        ignore=_items(ignore),
        patterns=[Path(path) for path in _items(patterns)],
        block_sizes=[
            (glob, block_size([size] if isinstance(size, int) else size)) for glob, size in (block_sizes or {}).items()
        ],
        baseline=Path(baseline) if baseline else None,
    )
    project.check_baseline(chosen)
    settings = RunSettings(
        options=project.scan_options(chosen, effort),
        limits=limits or Limits(),
        archs=tuple(_items(arch)),
        toolchain=find_toolchain(os.fspath(toolchain)) if toolchain else None,
        jobs=jobs or available_cores(),
        cache=Cache(Path(cache_dir)) if cache_dir else None,
        machine_code_only=machine_code_only,
    )
    selection = project.find_sources(
        _items(paths), Path(build_dir) if build_dir else None, settings, _items(extra_args)
    )
    report = Run(selection, settings).carry_out()
    if not report.inputs:
        raise IrscanError("no device code was found to check")
    is_subset = bool(settings.archs or machine_code_only or selection.others)
    report.notices += project.block_size_notices(report, [*(block_sizes or ())])
    return project.without_baselined(apply_policy(report, chosen), chosen, is_partial=is_subset)


def format_report(report: Report, format: str = "text", *, show_all: bool = False) -> str:
    """The report as `irscan check --format FORMAT` prints it, without colour."""
    from io import StringIO

    from irscan.report.presentation import Presentation
    from irscan.views.render import render

    stream = StringIO()
    render(report, format, stream, Presentation(show_all))
    return stream.getvalue()


def _items(values: Iterable[_Path] | _Path) -> list[str]:
    """A lone string is one item, not a sequence of letters."""
    return [os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values)]
