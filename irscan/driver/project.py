"""Joins a project's configuration with what one run asks for. The command line and the Python API share this."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import Report
from irscan.core.names import short_name
from irscan.core.options import BlockSize, ScanOptions
from irscan.core.wording import suggestion
from irscan.driver.settings import RunSettings
from irscan.driver.sources import Selection, file_sources
from irscan.project.baseline import apply_baseline
from irscan.project.config import Config


def override(
    config: Config,
    *,
    select: Collection[str] | None = None,
    ignore: Collection[str] = (),
    patterns: Sequence[Path] = (),
    block_sizes: Sequence[tuple[str, BlockSize]] = (),
    baseline: Path | None = None,
) -> Config:
    """`select` and `baseline` replace the configured ones; the others add to them. Mistakes raise IrscanError."""
    result = replace(
        config,
        select=config.select if select is None else frozenset(select),
        ignore=config.ignore.difference(select or ()).union(ignore),
        patterns=(*config.patterns, *(path.absolute() for path in patterns)),
        # The first match wins, so a default must not come before a kernel's own size.
        block_sizes=tuple(sorted((*block_sizes, *config.block_sizes), key=lambda entry: entry[0] == "*")),
        baseline=baseline or config.baseline,
    )
    # The catalog loads the analyses, which a run with nothing to validate may never need.
    if select is not None or result.ignore or result.patterns:
        from irscan.rules import catalog

        known = catalog(result.patterns)
        for rule in sorted({*(select or ()), *ignore} - known.keys()):
            raise IrscanError(f"unknown rule '{rule}'; {suggestion(rule, known)}")
        if not set(known if result.select is None else result.select) - result.ignore:
            raise IrscanError("no rule is selected and not ignored, so nothing would be checked")
    return result


def scan_options(config: Config, effort: int | None) -> ScanOptions:
    return ScanOptions(config.select, config.ignore, config.patterns, config.block_sizes, effort)


def check_baseline(config: Config) -> None:
    """Fail before the scan, not after it, if the baseline cannot be read."""
    without_baselined(Report(), config, is_partial=True)


def without_baselined(report: Report, config: Config, *, is_partial: bool, is_strict: bool = False) -> Report:
    """A run that `is_partial` cannot tell that an entry is stale. One that `is_strict` accepts no unchecked kernel."""
    if config.baseline is None:
        return report
    rules = rules_run(config)
    return apply_baseline(report, config.baseline, rules=rules, partial=is_partial, accept_kernels=not is_strict)


def block_size_notices(report: Report, globs: Sequence[str]) -> list[str]:
    """A mistyped glob leaves its kernels with a guessed size, under which an error may be only a warning."""
    symbols = {kernel.symbol for result in report.inputs for kernel in result.kernel_results}
    if not symbols or set(globs) <= {"*"}:
        return []
    from irscan.execution.launch import names_kernel

    names = {short_name(symbol) for symbol in symbols}
    return [
        f"the block size for '{glob}' matches no kernel; {suggestion(glob.strip('*'), names)}"
        for glob in dict.fromkeys(globs)
        if not any(names_kernel(glob, symbol) for symbol in symbols)
    ]


def rules_run(config: Config) -> tuple[str, ...] | None:
    """None if all rules run."""
    if config.select is not None:
        return tuple(sorted(config.select - config.ignore))
    if not config.ignore:
        return None
    from irscan.rules import catalog

    return tuple(sorted(catalog(config.patterns).keys() - config.ignore))


def find_sources(
    paths: Sequence[str], build_dir: Path | None, settings: RunSettings, extra_flags: Sequence[str] = ()
) -> Selection:
    """With a build, `paths` picks among its sources."""
    if build_dir is None:
        if extra_flags:
            raise IrscanError("--extra-arg adds to the commands of a build, and needs -p")
        return file_sources(paths)
    if settings.machine_code_only:
        raise IrscanError("-p makes no machine code; give --machine-code-only the build's objects or libraries")
    from irscan.driver.build.units import build_sources

    return build_sources(build_dir, settings, paths, extra_flags)
