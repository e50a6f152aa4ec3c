"""What workers do. An input is first staged, that is, split into modules; then each module is scanned by itself.

So the members of an archive are scanned in parallel, each has its own time limit, and a crash on one spares the rest.
"""

import hashlib
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from irscan.errors import IrscanError
from irscan.findings import Report
from irscan.inputs import containers, targets
from irscan.report.json_format import from_json, to_json
from irscan.runner.cache import digest
from irscan.runner.settings import RunSettings


@dataclass(frozen=True)
class Context:
    """What every task of a run is given."""

    settings: RunSettings
    scratch: Path
    fingerprint: str
    """See `scan_fingerprint`; empty without a cache."""


@dataclass(frozen=True)
class ModuleResult:
    report: Report | None
    """None if the module turned out to be for an architecture that was not chosen."""
    arch: str


@dataclass(frozen=True)
class StagedModule:
    """A module with its cached result, or else with the file that holds it."""

    name: str
    digest: str
    cached: ModuleResult | None = None
    file: Path | None = None
    toolchain: Path | None = None


@dataclass
class Staged:
    modules: list[StagedModule] = field(default_factory=list)
    without_ir: list[str] = field(default_factory=list)
    other_archs: set[str] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)


def stage_file(context: Context, path: Path, *, name: str = "", toolchain: Path | None = None) -> Staged:
    """Unpack `path`. `name` goes before the names of its parts; `toolchain` is used if the user named none."""
    settings = context.settings
    data = containers.read_limited(path, settings.limits)
    contents = containers.unpack(data, settings.limits, settings.archs, path.parent)
    staged = Staged([], contents.without_ir, contents.other_archs, contents.errors)
    for module in contents.modules:
        key = hashlib.sha256(module.data).hexdigest()
        entry = StagedModule(module.name or name, key, cached_result(context, key))
        if not entry.cached:
            # A copy, even of a plain file: a build may replace the file, and the result is cached under this hash.
            with tempfile.NamedTemporaryFile(dir=context.scratch, suffix=".module", delete=False) as copy:
                copy.write(module.data)
            entry = replace(entry, file=Path(copy.name), toolchain=settings.toolchain or toolchain)
        staged.modules.append(entry)
    return staged


def scan_staged(context: Context, module: StagedModule, label: str) -> ModuleResult:
    from irscan.llvm.reader import embedded_module, read_ir

    # An identical module may have been scanned since this one was staged.
    if cached := cached_result(context, module.digest):
        return cached
    assert module.file
    text = read_ir(module.file.read_bytes(), module.toolchain)
    if front_end := embedded_module(text):
        text = read_ir(front_end, module.toolchain)
    arch = targets.module_arch(text)
    if not targets.is_chosen(arch, context.settings.archs):
        return ModuleResult(None, arch)

    from irscan.patterns.library import keep_parsed_in
    from irscan.scan import scan_module

    keep_parsed_in(context.settings.cache)
    report = scan_module(text, label, context.settings.options)
    if cache := context.settings.cache:
        cache.put(digest(context.fingerprint, module.digest), {"arch": arch, "report": to_json(report)})
    return ModuleResult(report, arch)


def cached_result(context: Context, module_digest: str) -> ModuleResult | None:
    cache = context.settings.cache
    if cache and (entry := cache.get(digest(context.fingerprint, module_digest))):
        if not targets.is_chosen(entry["arch"], context.settings.archs):
            return ModuleResult(None, entry["arch"])
        with suppress(IrscanError):
            return ModuleResult(from_json(entry["report"]), entry["arch"])
    return None
