"""The block shape that a kernel is analysed with, and how sure that is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product
from typing import Literal

from irscan.core.launches import KernelLaunch
from irscan.core.names import bare_name, demangle, short_name, template_numbers
from irscan.core.options import BlockSize
from irscan.ir.module import Definition
from irscan.patterns.model import AXES
from irscan.program.sites import Sites

MAX_THREADS = 1024
UNKNOWN_SHAPE = "the block size is not known; --block-size gives it"
_SOURCES = {"bound": "which its launch bound allows", "asserted": "which its assertions allow", "guessed": "a guess"}
_USUAL_COUNTS = (256, 128, 64, 32, 512, 1024, 16)
_GUESSED_SHAPES: dict[int, tuple[BlockSize, ...]] = {
    2: ((16, 16, 1), (32, 8, 1), (32, 32, 1), (64, 4, 1), (8, 8, 1), (4, 4, 1)),
    3: ((8, 8, 4), (4, 4, 4), (32, 4, 2), (2, 2, 2)),
}


@dataclass(frozen=True)
class Launch:
    """`basis` is "stated" for an exact shape, "bound" for one axis at its launch bound, "asserted" for a shape
    that the kernel's assertions let through while they refuse the other likely ones, else "guessed".
    """

    shape: BlockSize
    wave: int
    basis: Literal["stated", "bound", "asserted", "guessed"] = "stated"
    grid: tuple[int | None, int | None, int | None] | None = None
    """The blocks along each axis where that is a constant; None as a whole if no launch is in sight."""

    @property
    def threads(self) -> int:
        return math.prod(self.shape)

    @property
    def text(self) -> str:
        x, y, z = self.shape
        return str(x) if y == z == 1 else f"{x}x{y}" if z == 1 else f"{x}x{y}x{z}"

    @property
    def assumption(self) -> str:
        """What a finding that depends on the shape rests on; empty for a stated one."""
        if self.basis == "stated":
            return ""
        source = _SOURCES[self.basis]
        return f"the kernel is launched with {self.text} threads per block ({source}; set --block-size to be sure)"

    def thread_name(self, thread: int) -> str:
        x, y, z = self.shape
        if y == z == 1:
            return f"thread {thread}"
        position = (thread % x, thread // x % y, thread // (x * y))
        return f"thread ({', '.join(map(str, position[: 2 if z == 1 else 3]))})"


@dataclass(frozen=True)
class Declared:
    """What attributes and options say: an exact shape, or else a thread count that is exact or an upper bound."""

    shape: BlockSize | None = None
    threads: int | None = None
    is_exact: bool = False
    launches: tuple[KernelLaunch, ...] = ()


def _shape(numbers: list[int]) -> BlockSize:
    x, y, z = [*numbers, 1, 1][:3]
    return x, y, z


def names_kernel(glob: str, symbol: str) -> bool:
    """Whether the glob of a `--block-size` means this kernel."""
    return any(fnmatchcase(name, glob) for name in (symbol, demangle(symbol), short_name(symbol), bare_name(symbol)))


def declared_size(
    kernel: Definition, given: tuple[tuple[str, BlockSize], ...], launches: Sequence[KernelLaunch] = ()
) -> Declared:
    """`launches` are those of this kernel."""
    return replace(_stated_size(kernel, given), launches=tuple(launches))


def _stated_size(kernel: Definition, given: tuple[tuple[str, BlockSize], ...]) -> Declared:
    """An exact shape in the IR outranks the options, since the kernel cannot run with another."""
    attributes, annotations = kernel.attributes, kernel.module.annotations.get(kernel.name, {})

    def nvptx(name: str) -> list[int]:
        if listed := attributes.get(f"nvvm.{name}"):
            parts = [part.strip() for part in listed.split(",")]
            return list(map(int, parts)) if all(map(str.isdecimal, parts)) else []
        return [annotations.get(name + axis, 1) for axis in AXES] if name + "x" in annotations else []

    required = [int(item.split()[-1]) for item in kernel.module.metadata.items(kernel.attached("reqd_work_group_size"))]
    if (required := required or nvptx("reqntid")) and 0 < math.prod(required) <= MAX_THREADS:
        return Declared(_shape(required))
    least, _, most = attributes.get("amdgpu-flat-work-group-size", "").partition(",")
    limit = int(most) if most.isdigit() else math.prod(nvptx("maxntid") or [MAX_THREADS])
    limit = min(max(limit, 1), MAX_THREADS)
    is_exact = least == str(limit)
    for glob, shape in given:
        fits = math.prod(shape) == limit if is_exact else math.prod(shape) <= limit
        is_named = glob != "*" and math.prod(shape) <= MAX_THREADS
        if (fits or is_named) and names_kernel(glob, kernel.symbol):
            return Declared(shape)
    return Declared(None, limit if is_exact or limit < MAX_THREADS else None, is_exact)


def candidate_launches(declared: Declared, sites: Sites, wave: int) -> list[Launch]:
    """The shapes worth trying for a kernel, likeliest first."""
    threads, axes = declared.threads, sites.axes_used
    if declared.shape:
        return [Launch(declared.shape, wave)]
    if threads is None:
        # A template's first argument that could be a block size usually is.
        numbers = template_numbers(sites.kernel.definition.symbol)
        named = [number for number in numbers if number in _USUAL_COUNTS and number >= wave][:1]
        counts = list(dict.fromkeys([*named, *_USUAL_COUNTS]))[: None if sites.uses_lds else 1]
        shapes = list(_GUESSED_SHAPES.get(axes) or ((count, 1, 1) for count in counts))
    elif axes == 1:
        return [Launch((threads, 1, 1), wave, "stated" if declared.is_exact else "bound")]
    else:
        depth = 2 if axes == 3 and threads % 2 == 0 else 1
        widths = dict.fromkeys((math.isqrt(threads), wave, 32, 16, 8, 64, 128, 4, 2))
        shapes = [(x, threads // depth // x, depth) for x in widths if x < threads and threads // depth % x == 0]
        shapes.append((threads, 1, 1))
    if axes > 1 and sites.multiplies_matrices:
        # A matrix instruction takes a whole wave, so such kernels mostly number lanes with x and waves with y.
        shapes.sort(key=lambda shape: shape[0] != wave)
    return [Launch(shape, wave, "guessed") for shape in shapes]


def power_of_two_launches(declared: Declared, axes: int, wave: int) -> Iterator[Launch]:
    """Every allowed shape whose sides are powers of two, largest first."""
    sides = [1 << power for power in range(MAX_THREADS.bit_length())]
    shapes = [_shape(list(each)) for each in product(sides, repeat=axes)]
    limit = declared.threads or MAX_THREADS
    for shape in sorted(shapes, key=math.prod, reverse=True):
        if (limit if declared.is_exact else 1) <= math.prod(shape) <= limit:
            yield Launch(shape, wave, "guessed")
