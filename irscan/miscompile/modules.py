"""What workers do to compare two modules, which they are given as files of IR text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path

import msgspec

from irscan.analysis.facts import KernelFacts
from irscan.core.cache import Cache, digest
from irscan.core.errors import IrscanError, UnsupportedError
from irscan.core.findings import InputResult, Undecided
from irscan.core.names import bare_name, demangle, short_name
from irscan.core.options import ScanOptions
from irscan.ir.module import Definition
from irscan.miscompile.kernel_diff import KernelDiff, diff_kernel
from irscan.miscompile.sharing import noalias_memory
from irscan.scan.cache_key import scan_fingerprint
from irscan.scan.unit import Unit, analysing

NOT_IN_AFTER = "the second build has no kernel of this name"
NOT_IN_BEFORE = "the first build has no kernel of this name"
# With -fgpu-rdc, a static kernel's name ends in a hash of the compile command.
_UNIT_HASH = re.compile(r"(?:\.|__)(?:static|intern|anon)(?:\.|__)[0-9a-f]+$")
_PROVENANCE = re.compile(r'clang version [^"]*|^; ModuleID = .*|__hip_cuid_\w+', re.MULTILINE)
_ANNOTATION = re.compile(
    r",? ![\w.]+ !\d+| #\d+|\n +(?:#dbg_|(?:tail )?call void @llvm\.(?:dbg|experimental\.noalias)).*"
)


@dataclass(frozen=True)
class Builds:
    """`front_end`, if given, is what both were optimized from: `after` as it is, `before` without its promises.

    `before` then holds only the kernels that make one.
    """

    before: Path
    after: Path
    options: ScanOptions
    front_end: Path | None = None
    cache: Cache | None = None


@lru_cache(maxsize=3)
def load(path: Path, options: ScanOptions) -> Unit:
    return Unit(path.read_bytes().decode(errors="replace"), options)


def kernels_of(unit: Unit, globs: Sequence[str] = ()) -> dict[str, Definition]:
    """By a name that is the same in every build."""

    def is_chosen(symbol: str) -> bool:
        names = (symbol, demangle(symbol), short_name(symbol), bare_name(symbol))
        return any(glob in names or fnmatchcase(name, glob) for glob in globs for name in names)

    kernels = (kernel for kernel in unit.module.kernels if not globs or is_chosen(kernel.symbol))
    return {kernel_key(kernel.symbol): kernel for kernel in kernels}


def kernel_key(symbol: str) -> str:
    return _UNIT_HASH.sub("", symbol)


def account_of(unit: Unit, label: str, globs: Sequence[str]) -> InputResult:
    kernels = len(kernels_of(unit, globs))
    return InputResult(label, kernels=kernels, producer=unit.module.producer, targets=(unit.target.name,))


def plan(builds: Builds, label: str, globs: Sequence[str]) -> tuple[InputResult, list[str]]:
    """The account so far, and the kernels that need a closer look."""
    before, after = load(builds.before, builds.options), load(builds.after, builds.options)
    if before.module.triple[:3] != after.module.triple[:3]:
        raise IrscanError(f"the first build is for {before.module.triple} and the second for {after.module.triple}")
    if not builds.front_end and before.is_optimized and after.module.kernels and not after.is_optimized:
        raise IrscanError("this is front-end IR and the first build is optimized; give the front-end IR first")
    old, new, result = kernels_of(before, globs), kernels_of(after, globs), account_of(after, label, globs)
    if builds.front_end:
        new = {name: kernel for name, kernel in new.items() if name in old}
    result.kernels = len(old | new)
    for reason, ours, theirs in ((NOT_IN_AFTER, old, new), (NOT_IN_BEFORE, new, old)):
        if unmatched := tuple(kernel.symbol for name, kernel in ours.items() if name not in theirs):
            result.kernels_skipped += len(unmatched)
            result.undecided.append(Undecided("*", reason, len(unmatched), unmatched))
    if old and new and old.keys().isdisjoint(new):
        raise IrscanError("no kernel has the same name in both builds; they must come from the same source")
    return result, [name for name in old if name in new and _code(old[name]) != _code(new[name])]


def _code(kernel: Definition) -> dict[str, str]:
    """The instructions of a kernel and its callees, without what only guides the optimizer or a debugger."""
    text = kernel.module.text
    return {
        each.name: _ANNOTATION.sub("", text[each.body_start : each.end]) for each in kernel.module.reachable([kernel])
    }


def diff_kernels(builds: Builds, names: Sequence[str]) -> list[KernelDiff]:
    """Most steps of a bisection leave most kernels as they were, and then cost no replay."""
    kept = builds.cache
    if kept is None:
        return _replay_kernels(builds, names)
    keys = {name: _cache_key(builds, name) for name in names}
    verdicts = {name: msgspec.convert(entry, KernelDiff) for name in names if (entry := kept.get(keys[name]))}
    fresh = [name for name in names if name not in verdicts]
    for name, verdict in zip(fresh, _replay_kernels(builds, fresh), strict=True):
        kept.put(keys[name], msgspec.to_builtins(verdict))
        verdicts[name] = verdict
    return [verdicts[name] for name in names]


def _cache_key(builds: Builds, name: str) -> str:
    """The front end decides the sizes and the source lines, and each build only its instructions."""
    assert builds.front_end
    kernels = (kernels_of(load(path, builds.options)).get(name) for path in (builds.before, builds.after))
    code = [sorted(_code(kernel).items()) if kernel else None for kernel in kernels]
    return digest("replay", _source_digest(builds.front_end, builds.options), name, code)


@cache
def _source_digest(front_end: Path, options: ScanOptions) -> str:
    """Without the compiler's version, which differs at each commit that is tried."""
    return digest(scan_fingerprint(options), _PROVENANCE.sub("", load(front_end, options).module.text))


def _replay_kernels(builds: Builds, names: Sequence[str]) -> list[KernelDiff]:
    with analysing():
        paths = filter(None, (builds.before, builds.after, builds.front_end))
        facts = [_facts(load(path, builds.options), names) for path in paths]
        return [_diff_one([each.pop(name, UnsupportedError(NOT_IN_AFTER)) for each in facts]) for name in names]


def _facts(unit: Unit, names: Sequence[str]) -> dict[str, KernelFacts | UnsupportedError]:
    kernels = kernels_of(unit)
    found = unit.facts(present) if (present := [kernels[name] for name in names if name in kernels]) else ()
    return {kernel_key(kernel.symbol): facts for kernel, facts in found}


def _diff_one(builds: list[KernelFacts | UnsupportedError]) -> KernelDiff:
    before, after, *rest = builds
    source = next((each for each in rest if isinstance(each, KernelFacts)), None)
    if not isinstance(before, KernelFacts) or not isinstance(after, KernelFacts):
        return KernelDiff(obstacle=str(after if isinstance(before, KernelFacts) else before))
    try:
        through_noalias = noalias_memory(source.sites) if source else None
        result = diff_kernel(before, after, through_noalias)
        if source and result.findings:
            # Front-end IR has a source line for every access, and knows the parameter that made the promise.
            exact = diff_kernel(source, after, through_noalias).findings
            rules = {finding.rule for finding in exact}
            result = replace(result, findings=exact + [each for each in result.findings if each.rule not in rules])
    except UnsupportedError as error:
        return KernelDiff(obstacle=str(error))
    return result
