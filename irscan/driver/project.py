"""Joins a project's configuration with what one run asks for. The command line and the Python API share this."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import Report
from irscan.core.options import BlockSize, ScanOptions
from irscan.core.wording import suggestion
from irscan.driver.settings import RunSettings
from irscan.driver.sources import Source, file_sources
from irscan.project.baseline import apply_baseline
from irscan.project.config import MAX_BLOCK_THREADS, Config


def block_size(sizes: Sequence[int]) -> BlockSize:
    """One to three sizes as a launch shape."""
    x, y, z = [*sizes, 1, 1, 1][:3]
    if not 1 <= len(sizes) <= 3 or min(x, y, z) < 1 or x * y * z > MAX_BLOCK_THREADS:
        raise IrscanError(f"a block has one to three positive sizes, and at most {MAX_BLOCK_THREADS} threads")
    return (x, y, z)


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


def without_baselined(report: Report, config: Config, *, is_partial: bool) -> Report:
    """A run that `is_partial` cannot tell that an entry is stale."""
    if config.baseline is None:
        return report
    return apply_baseline(report, config.baseline, rules=rules_run(config), partial=is_partial)


def rules_run(config: Config) -> tuple[str, ...] | None:
    """None if all rules run."""
    if config.select is not None:
        return tuple(sorted(config.select - config.ignore))
    if not config.ignore:
        return None
    from irscan.rules import catalog

    return tuple(sorted(catalog(config.patterns).keys() - config.ignore))


def find_sources(paths: Sequence[str], build_dir: Path | None, settings: RunSettings) -> list[Source]:
    """With a build, `paths` picks among its sources."""
    if build_dir is None:
        return file_sources(paths)
    from irscan.driver.build.units import build_sources

    return build_sources(build_dir, settings, paths)


def find_toolchain(name: str) -> Path:
    if not (found := name if Path(name).exists() else shutil.which(name)):
        raise IrscanError(f"the toolchain {name} is neither a file, a folder nor a program on PATH")
    return Path(found).absolute()
