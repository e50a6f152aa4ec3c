"""The block shapes worth trying for a kernel whose launch is not known."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import permutations, product

from irscan.core.names import template_numbers
from irscan.core.options import MAX_BLOCK_THREADS, BlockSize
from irscan.execution.launch import Declared, as_shape
from irscan.ir.model import Instruction, Value, constant_int
from irscan.ir.module import Variable
from irscan.ir.types import LDS_SPACE, Type
from irscan.program.sites import Sites, pointer_operands

_USUAL_COUNTS = (256, 128, 512, 1024, 64, 32, 16)
_USUAL_SHAPES: dict[int, tuple[BlockSize, ...]] = {
    1: (),
    2: ((16, 16, 1), (32, 8, 1), (32, 32, 1), (64, 4, 1), (8, 8, 1), (4, 4, 1), (64, 16, 1), (32, 4, 1), (16, 8, 1)),
    3: ((8, 8, 4), (4, 4, 4), (32, 4, 2), (8, 8, 8), (2, 2, 2), (16, 16, 1), (32, 8, 1)),
}
# What a tile has beyond its block along one axis: nothing, padding against bank conflicts, or a halo.
_MARGINS = (0, 1, 2, 4)
# The commonest constants are tried as sizes; a kernel's own block size is among its first few.
_MAX_NAMED_SHAPES = 8
_SMALLEST_WAVE = 32
_THREAD_VALUES = ("thread_id", "global_id", "thread_number", "lane_id", "wave_id", "lanes_below")
_LAST_CONSTANT = re.compile(r", (\d{2,4})$")


def reads_thread_id(sites: Sites) -> bool:
    return bool(sites.axes_read(*_THREAD_VALUES))


def likely_shapes(sites: Sites, declared: Declared, wave: int) -> list[BlockSize]:
    """The shapes that the bound, the arrays and custom suggest, likeliest first. The kernel may not allow them all."""
    axes, tiles = sites.axes_used, list(_tiles(sites))
    # A template's first argument that could be a block size usually is.
    numbers = template_numbers(sites.kernel.definition.symbol)
    named = [number for number in numbers if number in _USUAL_COUNTS and number >= wave][:1]
    bound = [declared.threads] if declared.threads else []
    counts = [*bound, *named, *_USUAL_COUNTS, *(count for tile in tiles for count in (math.prod(tile), *tile))]
    if not sites.uses_lds or not reads_thread_id(sites):
        counts.append(1)
    rows = [(count, 1, 1) for count in counts]
    if axes == 1:
        return rows
    fitted = [
        as_shape([side - margin for side in sides])
        for tile in tiles
        if len(tile) >= axes
        for sides in (tile[::-1][:axes], tile[-axes:])
        for margin in _MARGINS
        if min(sides) > margin
    ]
    shapes = [*(shape for count in bound for shape in _splits(count, axes, wave)), *_USUAL_SHAPES[axes], *fitted]
    if sites.multiplies_matrices:
        # A matrix instruction takes a whole wave, so such kernels mostly number lanes with x and waves with y.
        shapes.sort(key=lambda shape: shape[0] != wave)
    return [*shapes, *rows[:2], (_SMALLEST_WAVE, 1, 1), (1, 2 * wave, 1)]


def named_counts(sites: Sites) -> list[int]:
    """Constants of the kernel: code for one block size steps and compares by it."""
    steps = (each for each in sites.kernel.instructions() if each.opcode in ("add", "mul", "icmp", "urem", "srem"))
    constants = Counter(int(found[1]) for each in steps if (found := _LAST_CONSTANT.search(each.text)))
    counts = [count for count, _ in constants.most_common() if count <= MAX_BLOCK_THREADS]
    return counts[:_MAX_NAMED_SHAPES]


def unlikely_shapes(sites: Sites) -> list[BlockSize]:
    """Further shapes, for a kernel that none of the likely ones suits."""
    if sites.axes_used == 1:
        return [(count, 1, 1) for count in (*range(_SMALLEST_WAVE, MAX_BLOCK_THREADS + 1, _SMALLEST_WAVE), 8, 4)]
    sides = [1 << power for power in range(MAX_BLOCK_THREADS.bit_length())]
    shapes = (as_shape(each) for each in product(sides, repeat=sites.axes_used))
    return sorted((shape for shape in shapes if math.prod(shape) >= _SMALLEST_WAVE), key=math.prod, reverse=True)


def block_strides(sites: Sites) -> Iterator[int]:
    """The constants by which the kernel multiplies a block index."""
    for scaled in sites.kernel.instructions():
        if scaled.opcode in ("mul", "shl"):
            for index, factor in permutations(scaled.operands):
                if (number := constant_int(factor)) and _is_block_index(sites, index):
                    yield number if scaled.opcode == "mul" else 1 << number % 64


def _is_block_index(sites: Sites, value: Value) -> bool:
    if not isinstance(value, Instruction):
        return False
    if value.opcode in ("zext", "sext", "trunc"):
        return _is_block_index(sites, value.operands[0])
    return value.opcode == "call" and any(each.name == "block_id" for each in sites.effects(value))


def _splits(threads: int, axes: int, wave: int) -> list[BlockSize]:
    depth = 2 if axes == 3 and threads % 2 == 0 else 1
    widths = (math.isqrt(threads), wave, 32, 16, 8, 64, 128, 4, 2)
    return [(x, threads // depth // x, depth) for x in widths if x < threads and threads // depth % x == 0]


def _tiles(sites: Sites) -> Iterator[tuple[int, ...]]:
    """The extents of each static LDS array, outermost first."""
    roots = {root for site in sites.all for each in pointer_operands(site) for root in sites.origins.roots(each)}
    arrays = (root for root in roots if isinstance(root, Variable) and root.space == LDS_SPACE and not root.external)
    for array in sorted(arrays, key=lambda each: each.name):
        if extents := _extents(array.type):
            yield extents


def _extents(of: Type) -> tuple[int, ...]:
    if of.kind == "struct" and len(of.members) == 1:
        return _extents(of.members[0])
    return (of.count, *_extents(of.members[0])) if of.kind == "array" and of.count > 1 else ()
