"""The block shape that a kernel is checked under, and what the registers hold when it starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from irscan.core.launches import KernelLaunch
from irscan.core.names import bare_name, demangle, short_name
from irscan.core.options import MAX_BLOCK_THREADS, BlockSize
from irscan.machine.code_object import Kernel
from irscan.machine.graph import Graph
from irscan.machine.registers import BARRIERS_PASSED, EXEC, TTMP, VGPR, members
from irscan.machine.values import BY_LANE, BY_WAVE, Value, Values

_PACKS_IDS = ("gfx90a", "gfx94", "gfx95", "gfx9-4", "gfx11", "gfx12")
_ID_BITS = 10
_WAVE_ID_REGISTER, _WAVE_ID_SHIFT = TTMP + 8, 25
_GUESSED_THREADS, _GUESSED_ROW = 256, 16


@dataclass(frozen=True)
class Workgroup:
    shape: BlockSize
    wave_size: int
    source: str
    """As `KernelResult.shape_source`."""

    @property
    def is_guessed(self) -> bool:
        return self.source == "guess"

    @property
    def waves(self) -> int:
        return -(-math.prod(self.shape) // self.wave_size)

    @property
    def all_waves(self) -> int:
        return (1 << self.waves) - 1

    @property
    def text(self) -> str:
        return "x".join(map(str, self.shape)).removesuffix("x1").removesuffix("x1")


def choose_workgroup(
    kernel: Kernel, axes: int, given: Sequence[tuple[str, BlockSize]], launches: Sequence[KernelLaunch]
) -> Workgroup:
    """The required shape, else that of an option or of the largest launch, else the bound, else a guess."""
    if kernel.block:
        return Workgroup(kernel.block, kernel.wave_size, "attribute")
    names = [spell(kernel.symbol) for spell in (str, demangle, short_name, bare_name)]
    for glob, shape in given:
        if math.prod(shape) <= kernel.max_threads and any(fnmatchcase(name, glob) for name in names):
            return Workgroup(shape, kernel.wave_size, "option")
    own = (launch.block for launch in launches if launch.symbol == kernel.symbol and launch.is_certain)
    shapes = [(x.value or 0, y.value or 0, z.value or 0) for x, y, z in own]
    if shapes and all(0 < math.prod(shape) <= kernel.max_threads for shape in shapes):
        return Workgroup(max(shapes, key=math.prod), kernel.wave_size, "launch")
    is_bounded = kernel.max_threads < MAX_BLOCK_THREADS
    threads = kernel.max_threads if is_bounded else _GUESSED_THREADS
    if axes == 1 or threads <= kernel.wave_size:
        return Workgroup((threads, 1, 1), kernel.wave_size, "attribute" if is_bounded else "guess")
    return Workgroup((_GUESSED_ROW, threads // _GUESSED_ROW, 1), kernel.wave_size, "guess")


def axes_in_use(kernel: Kernel, arch: str, graph: Graph) -> int:
    """Many kernels ask for all three ids whether they read them or not. Packed ones show it, by unpacking them."""
    if kernel.axes < 3 or not arch.startswith(_PACKS_IDS):
        return kernel.axes
    for _, operation in graph.instructions:
        if operation.form.name in ("v_bfe_u32", "v_lshrrev_b32"):
            constants = tuple(each.constant for each in operation.operands if each.constant is not None)
            is_of_ids = operation.reads >> VGPR & 1 and constants in ((_ID_BITS,), (2 * _ID_BITS,))
            if is_of_ids or constants in ((_ID_BITS, _ID_BITS), (2 * _ID_BITS, _ID_BITS)):
                return kernel.axes
    return 1


def entry_values(values: Values, workgroup: Workgroup, arch: str, live: int) -> dict[int, Value]:
    threads = np.arange(workgroup.waves * workgroup.wave_size).reshape(workgroup.waves, -1)
    x, y, _ = workgroup.shape
    ids = [threads % x, threads // x % y, threads // (x * y)]
    if arch.startswith(_PACKS_IDS):
        ids = [ids[0] | ids[1] << _ID_BITS | ids[2] << 2 * _ID_BITS]
    held: dict[int, Value] = {
        register: values.symbol(register, BY_LANE | BY_WAVE if register >= VGPR else 0) for register in members(live)
    }
    held |= {VGPR + axis: values.lanes(numbers) for axis, numbers in enumerate(ids)}
    exists = values.apply("mask", values.lanes(threads < math.prod(workgroup.shape)))
    held |= {EXEC: values.apply("low", exists), EXEC + 1: values.apply("high", exists), BARRIERS_PASSED: 0}
    if arch.startswith("gfx12"):
        held[_WAVE_ID_REGISTER] = values.apply("shl", values.wave_numbers, _WAVE_ID_SHIFT)
    return held
