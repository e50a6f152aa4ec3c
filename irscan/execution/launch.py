"""The launch that one run of a kernel stands for, and what is declared about a kernel's launches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

from irscan.core.launches import KernelLaunch, PassedValue
from irscan.core.names import bare_name, demangle, short_name
from irscan.core.options import MAX_BLOCK_THREADS, BlockSize
from irscan.ir.module import Definition
from irscan.patterns.model import AXES

ShapeSource = Literal["attribute", "option", "launch", "guess"]
GridSize = tuple[int | None, int | None, int | None]
# The bound that clang gives an OpenCL kernel that states none.
_OPENCL_DEFAULT_BOUND = 256


def shape_text(shape: BlockSize) -> str:
    x, y, z = shape
    return str(x) if y == z == 1 else f"{x}x{y}" if z == 1 else f"{x}x{y}x{z}"


def as_shape(sides: Sequence[int]) -> BlockSize:
    x, y, z = [*sides, 1, 1][:3]
    return x, y, z


@dataclass(frozen=True)
class Launch:
    """Rules take it to be true. `source` says where the shape came from, which only the report cares about."""

    shape: BlockSize
    wave: int
    source: ShapeSource = "attribute"
    grid: GridSize | None = None
    """The blocks along each axis where that is a constant; None as a whole if no launch is in sight."""
    lds_bytes: int | None = None
    """The size of dynamic LDS, if it is known."""
    arguments: tuple[PassedValue, ...] = ()

    @property
    def threads(self) -> int:
        return math.prod(self.shape)

    @property
    def has_several_waves(self) -> bool:
        return self.threads > self.wave

    @property
    def text(self) -> str:
        return shape_text(self.shape)

    def thread_name(self, thread: int) -> str:
        x, y, z = self.shape
        if y == z == 1:
            return f"thread {thread}"
        position = (thread % x, thread // x % y, thread // (x * y))
        return f"thread ({', '.join(map(str, position[: 2 if z == 1 else 3]))})"


@dataclass(frozen=True)
class Declared:
    """What a kernel's attributes, the options and host code say about its blocks."""

    required: BlockSize | None = None
    """The one shape that its attributes allow."""
    threads: int | None = None
    """Its launch bound, if the programmer gave one."""
    is_exact: bool = False
    """Whether the block must have exactly `threads` threads."""
    limit: int = MAX_BLOCK_THREADS
    """The most threads that it can run with: the bound, or the compiler's default."""
    given: BlockSize | None = None
    """From an option that names the kernel, which outranks host code."""
    default: BlockSize | None = None
    """From an option for all kernels, which only replaces a guess."""
    unusable: BlockSize | None = None
    """From an option that names the kernel, and that it cannot run with."""
    unusable_default: BlockSize | None = None
    launches: tuple[KernelLaunch, ...] = ()

    @property
    def shape(self) -> BlockSize | None:
        return self.required or self.given

    @property
    def is_for_larger_blocks(self) -> bool:
        """Whether its bound is more than any block can have, as a dispatch on sizes may instantiate."""
        return (self.threads or 0) > self.limit

    def admits(self, host: KernelLaunch) -> bool:
        return self.allows(host.shape) if host.shape else host.fewest_threads <= self.limit

    def allows(self, shape: BlockSize) -> bool:
        if self.required:
            return shape == self.required
        return math.prod(shape) == self.limit if self.is_exact else 0 < math.prod(shape) <= self.limit


def names_kernel(glob: str, symbol: str) -> bool:
    """Whether the glob of a `--block-size` means this kernel."""
    return any(fnmatchcase(name, glob) for name in (symbol, demangle(symbol), short_name(symbol), bare_name(symbol)))


def declared_size(
    kernel: Definition, given: tuple[tuple[str, BlockSize], ...], launches: Sequence[KernelLaunch] = ()
) -> Declared:
    """`launches` are those of this kernel. Its attributes outrank the options, since it cannot run against them."""
    declared = replace(_from_attributes(kernel), launches=tuple(launches))
    for glob, shape in given:
        is_default = glob == "*"
        if not is_default and not names_kernel(glob, kernel.symbol):
            continue
        if declared.allows(shape):
            return replace(declared, default=shape) if is_default else replace(declared, given=shape)
        if is_default:
            declared = replace(declared, unusable_default=shape)
        else:
            declared = replace(declared, unusable=declared.unusable or shape)
    return declared


def _from_attributes(kernel: Definition) -> Declared:
    listed = kernel.module.metadata.items(kernel.attached("reqd_work_group_size"))
    required = [int(item.split()[-1]) for item in listed] or _nvptx_sides(kernel, "reqntid")
    if required and 0 < (threads := math.prod(required)) <= MAX_BLOCK_THREADS:
        return Declared(as_shape(required), threads, is_exact=True, limit=threads)
    least, _, most = kernel.attributes.get("amdgpu-flat-work-group-size", "").partition(",")
    bound = max(int(most) if most.isdigit() else math.prod(_nvptx_sides(kernel, "maxntid") or [MAX_BLOCK_THREADS]), 1)
    is_exact = least == str(bound) and bound <= MAX_BLOCK_THREADS
    is_default = bound == (_OPENCL_DEFAULT_BOUND if kernel.module.is_opencl else MAX_BLOCK_THREADS) and not is_exact
    return Declared(None, None if is_default else bound, is_exact, min(bound, MAX_BLOCK_THREADS))


def _nvptx_sides(kernel: Definition, name: str) -> list[int]:
    if listed := kernel.attributes.get(f"nvvm.{name}"):
        parts = [part.strip() for part in listed.split(",")]
        return list(map(int, parts)) if all(map(str.isdecimal, parts)) else []
    annotations = kernel.module.annotations.get(kernel.name, {})
    return [annotations.get(name + axis, 1) for axis in AXES] if name + "x" in annotations else []
