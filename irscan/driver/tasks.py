"""What workers do with a staged module: make it, read it, and scan it. LLVM and the analyses are imported only here."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from irscan.core.cache import digest
from irscan.core.findings import InputResult, Report
from irscan.core.launches import KernelLaunch, depends_on_launches
from irscan.core.names import bare_name
from irscan.core.programs import ProgramError
from irscan.core.serialization import decode, encode
from irscan.driver.build import frontend
from irscan.driver.staging import Context, StagedCode, StagedModule, Stored
from irscan.inputs import symbols, targets
from irscan.inputs.symbols import DeviceSymbols, HostSymbols

if TYPE_CHECKING:
    from irscan.rules import Rule
    from irscan.scan.shares import Share

# Printed IR is about this many times the size of its bitcode.
_TEXT_PER_BITCODE = 5

# A source that does not include the runtime's header, as one for a loadable code object need not, launches nothing.
_NO_RUNTIME = re.compile(r"Can't find declaration for (hip|cuda)LaunchKernel")

_Record = TypeVar("_Record", "Survey", "HostSurvey")


@dataclass(frozen=True)
class Survey:
    """What the run must know of a device module before it can be scanned."""

    arch: str
    symbols: DeviceSymbols
    wants_launches: bool
    size: int
    """Roughly that of its bitcode."""


@dataclass(frozen=True)
class HostSurvey:
    launches: tuple[KernelLaunch, ...]
    symbols: HostSymbols


@dataclass(frozen=True)
class Readable:
    """A module with as much of the work of reading it as has been done."""

    module: StagedModule
    digest: str
    """Stands for its text."""
    text: Path | None = None


@dataclass(frozen=True)
class ModuleResult:
    report: Report
    views: list[dict[str, Any]] | None = None
    """What the HTML report draws of the kernels with findings; None unless that was asked for."""
    linked: frozenset[str] = frozenset()
    """The functions that the module had after it was linked."""


def survey_device(context: Context, module: StagedModule) -> tuple[Survey, Readable]:
    survey, readable = _recall(context, module, Survey)
    if survey:
        return survey, readable
    text = read_text(context, readable)
    own = symbols.device_symbols(text)
    # A callee in another unit may hold all the LDS and barriers that a kernel has.
    may_cooperate = depends_on_launches(text) or bool(own.needs and own.kernels)
    wants_launches = may_cooperate and _rules_use_launches(context, text)
    survey = Survey(targets.module_arch(text), own, wants_launches, len(text) // _TEXT_PER_BITCODE)
    _remember(context, readable, survey)
    return survey, replace(readable, text=context.new_file(text.encode()))


def survey_host(context: Context, module: StagedModule, kernels: Collection[str] | None = None) -> HostSurvey | None:
    """None for a module that cannot be launching any kernel; or, given `kernels`, any of these."""
    try:
        survey, readable = _recall(context, module, HostSurvey, may_compile=kernels is None)
    except ProgramError as error:
        if _NO_RUNTIME.search(str(error)):
            return None
        raise
    if survey:
        return survey
    if kernels is not None:
        if not _may_launch(module, kernels):
            return None
        return survey_host(context, module)

    from irscan.launches import read_launches

    text = read_text(context, readable)
    survey = HostSurvey(read_launches(text, context.settings.cache, context.fingerprint), symbols.host_symbols(text))
    _remember(context, readable, survey)
    if readable.module != module:
        discard(readable.module)
    return survey


def prepare_text(context: Context, readable: Readable) -> Readable:
    """For a module that was surveyed from the cache, and now has to be scanned after all."""
    if not isinstance(origin := readable.module.origin, Stored):
        readable = _readable(replace(readable.module, origin=frontend.compile_module(context, origin)))
    return replace(readable, text=context.new_file(read_text(context, readable).encode()))


def link(context: Context, main: Readable, libraries: Sequence[Readable]) -> tuple[Path, frozenset[str]]:
    """The text of `main` with what it needs of the others, and the functions that this defines."""
    from irscan.llvm.linker import link_modules

    texts = [read_text(context, each) for each in (main, *libraries)]
    linked = link_modules(texts[0], texts[1:], main.module.toolchain)
    return context.new_file(linked.encode()), symbols.defined_functions(linked)


def scan_share(context: Context, text: Path, launches: Sequence[KernelLaunch], index: int, count: int) -> "Share":
    from irscan.scan.module import judge_share

    return judge_share(load(text), context.settings.options, launches, context.settings.cache, index, count)


def scan_text(context: Context, text: Path, label: str, launches: Sequence[KernelLaunch]) -> Report:
    from irscan.scan.module import scan_module

    return scan_module(load(text), label, context.settings.options, launches, context.settings.cache)


def scan_code(context: Context, code: StagedCode, label: str, launches: Sequence[KernelLaunch]) -> Report:
    from irscan.machine.tools import MissingToolError
    from irscan.scan.machine_code import scan_machine_code

    settings = context.settings
    data = code.origin.path.read_bytes() if isinstance(code.origin, Stored) else code.origin
    beside_ir = code.has_ir and not settings.machine_code_only
    try:
        return scan_machine_code(
            data, label, settings.options, code.toolchain, arch=code.arch, beside_ir=beside_ir, launches=launches
        )
    except MissingToolError as error:
        if not beside_ir:
            raise
        return Report(inputs=[InputResult(label, "incomplete", error=f"its machine code was not checked: {error}")])


def wants_ir(context: Context) -> bool:
    """Whether a selected rule reads IR."""
    return any(rule.check for rule in _selected_rules(context))


def draw(
    context: Context, text: Path, label: str, launches: Sequence[KernelLaunch], report: Report
) -> list[dict[str, Any]]:
    from irscan.views.pictures import draw_findings

    return draw_findings(load(text), label, context.settings.options, launches, report)


def load(text: Path) -> str:
    return text.read_bytes().decode()


def read_text(context: Context, readable: Readable) -> str:
    """The module as LLVM prints it; where it embeds its own front-end IR, that instead."""
    if readable.text:
        return load(readable.text)

    from irscan.llvm.reader import read_front_end_ir

    module = readable.module
    stored = module.origin if isinstance(module.origin, Stored) else frontend.compile_module(context, module.origin)
    if module.is_printed:
        return load(stored.path)
    text = read_front_end_ir(stored.path.read_bytes(), module.toolchain)
    return module.renaming.undo(text) if module.renaming else text


def discard(module: StagedModule) -> None:
    if isinstance(module.origin, Stored):
        module.origin.path.unlink(missing_ok=True)


def _readable(module: StagedModule, module_digest: str = "") -> Readable:
    module_digest = module.origin.digest if isinstance(module.origin, Stored) else module_digest
    return Readable(module, digest(module_digest, repr(module.renaming)))


def _recall(
    context: Context, module: StagedModule, kind: type[_Record], *, may_compile: bool = True
) -> tuple[_Record | None, Readable]:
    """The compiler is run only if the cache cannot answer without it."""

    def look_up(readable: Readable) -> tuple[_Record | None, Readable]:
        entry = context.settings.cache.get(_key(context, readable, kind)) if context.settings.cache else None
        return (decode(kind, entry) if entry else None), readable

    if isinstance(job := module.origin, Stored):
        return look_up(_readable(module))
    known = frontend.recalled_digest(context, job)
    survey, readable = look_up(_readable(module, known)) if known else (None, _readable(module))
    if survey or not may_compile:
        return survey, readable
    return look_up(_readable(replace(module, origin=frontend.compile_module(context, job))))


def _remember(context: Context, readable: Readable, survey: Survey | HostSurvey) -> None:
    if context.settings.cache:
        context.settings.cache.put(_key(context, readable, type(survey)), encode(survey))


def _key(context: Context, readable: Readable, kind: type) -> str:
    return digest(kind.__name__, context.fingerprint, readable.digest)


def _may_launch(module: StagedModule, kernels: Collection[str]) -> bool:
    identifiers = {bare_name(symbol) for symbol in kernels}
    if not isinstance(module.origin, Stored):
        return frontend.spells_any(module.origin, identifiers)
    # Even bitcode holds its symbols as plain text.
    pattern = b"|".join(re.escape(name.encode()) for name in sorted(identifiers))
    return re.search(pattern, module.origin.path.read_bytes()) is not None


def _rules_use_launches(context: Context, text: str) -> bool:
    """The restrict rules alone need the host's code only where a `noalias` parameter may point into LDS."""
    rules = [rule for rule in _selected_rules(context) if rule.check]
    if not all(rule.traits.needs_noalias_into_lds for rule in rules):
        return True
    from irscan.scan.unit import Unit, analysing

    with analysing():
        unit = Unit(text, context.settings.options)
        return bool(rules) and any(map(unit.may_pass_lds_as_noalias, unit.module.kernels))


def _selected_rules(context: Context) -> list["Rule"]:
    from irscan.rules import catalog

    options = context.settings.options
    rules = (rule for rule in catalog(options.patterns).values() if rule.id not in options.ignore)
    return [rule for rule in rules if options.select is None or rule.id in options.select]
