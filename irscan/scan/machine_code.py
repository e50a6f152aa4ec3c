"""Runs the rules on machine code over every kernel of one code object or assembly file."""

import gc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from irscan.core.errors import IrscanError, UnsupportedError
from irscan.core.findings import Finding, InputResult, Location, Related, Report, Undecided
from irscan.core.gaps import Gap
from irscan.core.launches import KernelLaunch
from irscan.core.names import short_name
from irscan.core.options import ScanOptions
from irscan.core.python_runtime import without_collection
from irscan.machine import tools
from irscan.machine.code_object import CodeObject, Kernel, read_code_object
from irscan.machine.graph import Graph
from irscan.machine.isa import Isa
from irscan.machine.kernel import KernelCode
from irscan.machine.listing import Listing
from irscan.machine.places import Places
from irscan.patterns.library import load_patterns
from irscan.rules.machine.checks import MachineCheck, machine_checks
from irscan.scan.collector import Collector, JudgedKernel
from irscan.scan.kernel import KernelVerdict, unchecked

_REMEDY = "give --toolchain an LLVM as new as the one that built it, or accept the kernel with `--write-baseline`"


def scan_machine_code(
    code: bytes | Path,
    label: str,
    options: ScanOptions,
    toolchain: Path | None,
    *,
    arch: str = "",
    beside_ir: bool = False,
    launches: Sequence[KernelLaunch] = (),
) -> Report:
    """`code` is one AMDGPU ELF file, or the path of assembly; `arch` serves assembly that names no target.

    `beside_ir` says that the unit's IR is checked too, and leaves out the rules that would only repeat themselves.
    This starts LLVM's tools, so it belongs in a worker.
    """
    patterns = load_patterns(options.patterns)
    checks = [
        each
        for each in machine_checks(patterns.rules)
        if each.id not in options.ignore
        and (options.select is None or each.id in options.select)
        and (each.adds_to_ir or not beside_ir)
    ]
    # The listing is millions of objects that all stay alive, so garbage is collected only between kernels.
    with TemporaryDirectory(prefix="irscan-") as folder, without_collection():
        file = Path(folder) / "code.o"
        if isinstance(code, Path):
            tools.assemble(code, file, arch, toolchain)
        code_object = read_code_object(file.read_bytes() if isinstance(code, Path) else code)
        if isinstance(code, Path) and code_object.section_bases and not code_object.kernels:
            raise IrscanError("the assembly has code but no kernel: it lacks an .amdhsa_kernel block")
        file.write_bytes(code_object.image)
        scan = _Scan(code_object, Isa(patterns, code_object.arch), options, launches)
        is_wave64 = all(kernel.wave_size == 64 for kernel in code_object.kernels)
        disassemble = partial(tools.disassemble, file, code_object.arch, toolchain, is_wave64=is_wave64)
        judged = list(scan.judge(checks, disassemble))
        if code_object.has_lines and judged:
            scan.places.find_sources(file, toolchain)
    result = InputResult(label, kernels=len(judged), targets=(code_object.arch,))
    collector = Collector(result, {each.id: "" for each in checks})
    for kernel in judged:
        collector.add(_in_source(kernel, scan.places.in_source))
    return collector.report(label)


class _Scan:
    def __init__(
        self, code_object: CodeObject, isa: Isa, options: ScanOptions, launches: Sequence[KernelLaunch]
    ) -> None:
        self._code_object, self._isa, self._options, self._launches = code_object, isa, options, launches
        self.places = Places()

    def judge(self, checks: Sequence[MachineCheck], disassemble: Callable[[], str]) -> Iterator[JudgedKernel]:
        code_object, listing = self._code_object, None
        for kernel in code_object.kernels:
            location, verdict = Location(function=short_name(kernel.symbol)), KernelVerdict()
            if not self._isa.is_described:
                verdict = unchecked(f"no pattern file describes the counters of {code_object.arch}")
            elif checks:
                listing = listing or Listing(disassemble(), code_object, self._isa)
                try:
                    graph = Graph(listing, kernel.entry)
                except UnsupportedError as error:
                    verdict = unchecked(str(error))
                else:
                    location = self.places.of(kernel.symbol, graph.entry.run.instructions[0])
                    verdict = self._apply(checks, kernel, graph)
                listing.forget_runs()
            reasons = [each.reason for each in verdict.undecided if each.rule == "*"]
            gaps = tuple(Gap("unchecked", reason, _REMEDY, (kernel.symbol,)) for reason in reasons)
            yield JudgedKernel(kernel.symbol, location, verdict, gaps)
            gc.collect(0)

    def _apply(self, checks: Sequence[MachineCheck], kernel: Kernel, graph: Graph) -> KernelVerdict:
        code = KernelCode(kernel, self._code_object.arch, graph, self.places, self._options, self._launches)
        answers = [answer for each in checks for answer in each.check(code)]
        verdict = KernelVerdict(
            [each for each in answers if isinstance(each, Finding)],
            list(dict.fromkeys(each for each in answers if isinstance(each, Undecided))),
        )
        if code.used_workgroup:
            verdict.shape_source, verdict.shapes = code.workgroup.source, (code.workgroup.text,)
        return verdict


def _in_source(kernel: JudgedKernel, placed: Callable[[Location], Location]) -> JudgedKernel:
    def steps(related: tuple[Related, ...]) -> tuple[Related, ...]:
        return tuple(replace(each, location=placed(each.location)) for each in related)

    findings = [
        replace(
            each,
            location=placed(each.location),
            function=placed(each.location).function,
            related=steps(each.related),
            path=steps(each.path),
        )
        for each in kernel.verdict.findings
    ]
    questions = [replace(each, location=each.location and placed(each.location)) for each in kernel.verdict.undecided]
    verdict = replace(kernel.verdict, findings=findings, undecided=questions)
    return replace(kernel, location=placed(kernel.location), verdict=verdict)
