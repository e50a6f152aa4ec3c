"""From the text of a host module to its launches."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from itertools import combinations

from irscan.core.cache import Cache
from irscan.core.findings import Location
from irscan.core.launches import MAX_ARGUMENT_VARIANTS, KernelLaunch
from irscan.core.python_runtime import without_collection
from irscan.core.serialization import decode, encode
from irscan.ir.module import Definition, Module
from irscan.ir.outline import digest_of
from irscan.ir.source import Place
from irscan.launches.interpreter import Interpreter
from irscan.launches.intervals import intersection
from irscan.launches.program import STUB, HostProgram
from irscan.launches.summary import Reading, readings

# Calls, loops and the history of memory are each followed to a limited depth, but one within the other.
_MAX_RECURSION = 20_000

_Line = tuple[str, int]
"""A function's name, which is empty if there is none to give, and a line of its IR."""
_Launches = list[tuple[KernelLaunch, _Line]]
"""All that the code tells. The debug info, which changes with every edit, only adds the locations."""


def read_launches(host_ir: str, cache: Cache | None = None, fingerprint: str = "") -> tuple[KernelLaunch, ...]:
    """`host_ir` is valid IR as LLVM prints it. A launch that cannot be read is there too, with unknown sizes.

    With a cache, code is not run again if only its metadata has changed. `fingerprint` stands for this irscan.
    """
    module = Module(host_ir)
    if cache is None:
        return _located(module, _interpreted(module))
    key = digest_of(["launches", fingerprint, module.without_metadata])
    if (stored := cache.get(key)) is not None:
        return _located(module, decode(_Launches, stored))
    launches = _interpreted(module)
    cache.put(key, encode(launches))
    return _located(module, launches)


def _interpreted(module: Module) -> _Launches:
    # Nearly all that is made stays in use to the end, so collecting garbage would only cost time.
    with without_collection(_MAX_RECURSION):
        program = HostProgram(module)
        launches = _read(program)
        program.release()
        return launches


def _located(module: Module, launches: _Launches) -> tuple[KernelLaunch, ...]:
    locations = {line: _location(module, line) for line in {line for _, line in launches}}
    return _without_repeats([replace(launch, location=locations[line]) for launch, line in launches])


def _location(module: Module, line: _Line) -> Location:
    if not line[0]:
        return Location()
    frames = Place(module.functions[line[0]], line[1]).frames
    return replace(next((each for each in frames if STUB not in each.function), frames[-1]), ir="")


def _read(program: HostProgram) -> _Launches:
    interpreter = Interpreter(program)
    launches = _run(program, interpreter, filter(program.is_entry, program.launchers))
    # These may be called through pointers that were not followed.
    unrun = [each for each in program.launchers if each not in interpreter.has_run]
    launches += _run(program, interpreter, [each for each in unrun if program.is_pointed_at(each.name)])
    # No entry gets to these launches, but they still tell the sizes that their kernels are made for.
    seen = {launch.symbol for launch, _ in launches}
    unreached = [each for each in program.launchers if not program.kernels_named_by(each) <= seen]
    launches += [each for each in _run(program, interpreter, unreached) if each[0].symbol not in seen]
    for name, where in interpreter.lost.items():
        launch = KernelLaunch(program.kernels[name], is_local=program.is_local(name))
        launches.append((launch, (where.name if where else "", 0)))
    return launches


def _run(program: HostProgram, interpreter: Interpreter, entries: Iterable[Definition]) -> _Launches:
    by_kernel: dict[str, list[Reading]] = {}
    for sighting in interpreter.run(entries):
        for reading in readings(program, sighting):
            if reading is None:
                interpreter.lost |= dict.fromkeys(filter(program.is_pointed_at, program.kernels))
            else:
                by_kernel.setdefault(reading.launch.symbol, []).append(reading)
    for group in by_kernel.values():
        _doubt_alternatives(group)
    return [
        (each.launch, (each.place.function.name, each.place.line)) for group in by_kernel.values() for each in group
    ]


def _without_repeats(launches: Iterable[KernelLaunch]) -> tuple[KernelLaunch, ...]:
    """Launches at one place with equal sizes become one if they are many, or if one of them covers the rest."""
    groups: dict[object, list[KernelLaunch]] = {}
    for each in dict.fromkeys(launches):
        key = each.symbol, each.location, each.block, each.lds_bytes, each.is_certain, each.wave, each.examples
        groups.setdefault(key, []).append(each)
    kept: list[KernelLaunch] = []
    for group in groups.values():
        whole = reduce(KernelLaunch.joined, group)
        kept += [whole] if whole in group or len(group) > MAX_ARGUMENT_VARIANTS else group
    return tuple(kept)


def _doubt_alternatives(group: list[Reading]) -> None:
    """Two sizes for one kernel, of which a property of the device picks one, do not both happen on one target."""
    if len({each.launch.block for each in group}) == 1:
        return
    for ours, theirs in combinations(group, 2):
        tests = [(values, theirs.device_tests.get(subject)) for subject, values in ours.device_tests.items()]
        if ours.launch.block != theirs.launch.block and any(b and not intersection(a, b) for a, b in tests):
            for each in (ours, theirs):
                each.launch = replace(each.launch, is_certain=False)
