"""What workers do. An input is first staged, that is, split into modules; then each module is scanned by itself.

So the members of an archive are scanned in parallel, each has its own time limit, and a crash on one spares the rest.
"""

import hashlib
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from irscan.core.cache import digest
from irscan.core.errors import IrscanError
from irscan.core.findings import Report
from irscan.core.serialization import from_json, to_json
from irscan.driver.settings import RunSettings
from irscan.inputs import containers, targets

_INLINED_AT_O0 = (
    "At -O0, clang inlined functions with __restrict__ parameters, which can hide __restrict__ on LDS. "
    "Add `-Xclang -disable-llvm-passes`, or run `irscan check -p BUILD_DIR`."
)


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
    views: list[dict[str, Any]] | None = None
    """What the HTML report draws of the kernels with findings; None unless that was asked for."""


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
    # An identical module may have been scanned since this one was staged.
    if cached := cached_result(context, module.digest):
        return cached
    text = read_module(module)
    arch = targets.module_arch(text)
    if not targets.is_chosen(arch, context.settings.archs):
        return ModuleResult(None, arch)
    # The device side of a unit that has only host code is an empty module, which must not count as checked.
    if "\ndefine " not in text:
        return remember(context, module.digest, ModuleResult(Report(), arch))

    from irscan.patterns.library import keep_parsed_in

    keep_parsed_in(context.settings.cache)
    if context.settings.pictures:
        from irscan.views.illustrated import scan_with_views

        report, views = scan_with_views(text, label, context.settings.options)
    else:
        from irscan.scan.module import scan_module

        report, views = scan_module(text, label, context.settings.options), None
    # Only the inliner declares alias scopes.
    is_inlined = " optnone " in text and "call void @llvm.experimental.noalias.scope.decl(" in text
    if is_inlined and not any(result.optimized for result in report.inputs):
        report.notices.append(_INLINED_AT_O0)
    return remember(context, module.digest, ModuleResult(report, arch, views))


def read_module(module: StagedModule) -> str:
    """The module as text; where it embeds its own front-end IR, that instead."""
    from irscan.llvm.reader import embedded_module, read_ir

    assert module.file
    text = read_ir(module.file.read_bytes(), module.toolchain)
    return read_ir(front_end, module.toolchain) if (front_end := embedded_module(text)) else text


def remember(context: Context, module_digest: str, result: ModuleResult) -> ModuleResult:
    if (cache := context.settings.cache) and result.report:
        entry = {"arch": result.arch, "report": to_json(result.report), "views": result.views}
        cache.put(digest(context.fingerprint, module_digest), entry)
    return result


def cached_result(context: Context, module_digest: str) -> ModuleResult | None:
    """Pictures do not change a result, so one entry serves both kinds of run, unless it lacks those that are wanted."""
    cache, wants_views = context.settings.cache, context.settings.pictures
    if cache and (entry := cache.get(digest(context.fingerprint, module_digest))):
        if not targets.is_chosen(entry["arch"], context.settings.archs):
            return ModuleResult(None, entry["arch"])
        with suppress(IrscanError):
            report, views = from_json(entry["report"]), entry.get("views") if wants_views else None
            if not (wants_views and report.findings and views is None):
                return ModuleResult(report, entry["arch"], views)
    return None
