"""The calls by which HIP and CUDA launch a kernel, and where each keeps its sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from irscan.core.errors import UnsupportedError
from irscan.ir.types import Type
from irscan.launches.expressions import Address, Region, Value, part, widen
from irscan.launches.memory import Memory, moved

Sides = tuple[Value, Value, Value]
Operand = tuple[Type, Value]
Arguments = Value | list[Operand]
"""A pointer to the array of pointers to a kernel's arguments, or the operands of a call of its stub."""
_SIDE_BYTES = 4
_DIM3_BYTES = 12


class Role(Enum):
    PUSH = auto()
    """(grid, block, bytes, stream): what `<<<>>>` does before it calls the stub."""
    POP = auto()
    """Pointers to these four, which the stub passes."""
    LAUNCH = auto()
    """(kernel, grid, block, arguments, bytes, stream)"""
    LAUNCH_PUSHED = auto()
    """(kernel), with the sizes that were pushed."""
    LAUNCH_CONFIGURED = auto()
    """(pointer to a configuration, kernel, arguments)"""
    HIP_GRAPH_NODE = auto()
    CUDA_GRAPH_NODE = auto()
    """The last argument points to the node's parameters."""
    SUCCEEDS = auto()


def _named(role: Role, *stems: str) -> dict[str, Role]:
    """With each runtime's prefix, and the suffixes for per-thread streams."""
    names = [stem.format(runtime) for stem in stems for runtime in ("hip", "cuda")]
    return {name + suffix: role for name in names for suffix in ("", "_spt", "_ptsz")}


_GRAPH_CALLS = ("GraphAddKernelNode", "GraphKernelNodeSetParams", "GraphExecKernelNodeSetParams")
RUNTIME = {
    **_named(Role.PUSH, "__{}PushCallConfiguration", "{}ConfigureCall"),
    **_named(Role.POP, "__{}PopCallConfiguration"),
    **_named(Role.LAUNCH, "{}LaunchKernel", "{}LaunchCooperativeKernel", "{}ExtLaunchKernel"),
    **_named(Role.LAUNCH_PUSHED, "{}LaunchByPtr", "{}Launch"),
    **_named(Role.LAUNCH_CONFIGURED, "{}LaunchKernelExC"),
    **_named(Role.SUCCEEDS, "{}SetupArgument"),
    **{f"hip{name}": Role.HIP_GRAPH_NODE for name in _GRAPH_CALLS},
    **{f"cuda{name}": Role.CUDA_GRAPH_NODE for name in _GRAPH_CALLS},
}
DIM3_CONSTRUCTORS = ("_ZN4dim3C1Ejjj", "_ZN4dim3C2Ejjj")
"""They run twice for each launch, and only store the three sides."""
INQUIRIES = tuple(runtime + stem for runtime in ("hip", "cuda") for stem in ("Func", "Occupancy", "KernelName"))
"""The prefixes of calls that take a kernel and do not launch it."""


class _Layout(NamedTuple):
    """The offsets in a struct that describes a launch."""

    grid: int
    block: int
    lds_bytes: int
    kernel: int = 0
    arguments: int = 0


_CONFIGURATION = _Layout(grid=0, block=12, lds_bytes=24)
_NODES = {
    Role.HIP_GRAPH_NODE: _Layout(block=0, kernel=24, grid=32, arguments=48, lds_bytes=56),
    Role.CUDA_GRAPH_NODE: _Layout(kernel=0, grid=8, block=20, lds_bytes=32, arguments=40),
}


@dataclass(frozen=True)
class Request:
    """What one call asks the runtime to launch."""

    kernel: Value
    grid: Sides
    block: Sides
    lds_bytes: Value
    arguments: Arguments = 0


class Runtime:
    def __init__(self) -> None:
        self._pushed = Address(Region())

    def call(self, role: Role, operands: Sequence[Operand], memory: Memory) -> Request | None:
        try:
            return self._call(role, operands, memory)
        except (IndexError, StopIteration):
            raise UnsupportedError("a function of the runtime is declared with too few parameters") from None

    def _call(self, role: Role, operands: Sequence[Operand], memory: Memory) -> Request | None:
        rest, values = iter(operands), [value for _, value in operands]
        match role:
            case Role.PUSH:
                sides = (*_dim3(rest, memory), *_dim3(rest, memory))
                store_sides(self._pushed, sides, memory)
                memory.store(moved(self._pushed, _CONFIGURATION.lds_bytes), 8, _size(next(rest)))
            case Role.POP:
                offsets = _CONFIGURATION.grid, _CONFIGURATION.block, _CONFIGURATION.lds_bytes
                for target, offset, size in zip(values, offsets, (_DIM3_BYTES, _DIM3_BYTES, 8), strict=False):
                    memory.transfer(target, moved(self._pushed, offset), size)
            case Role.LAUNCH:
                kernel, grid, block, arguments = next(rest)[1], _dim3(rest, memory), _dim3(rest, memory), next(rest)[1]
                return Request(kernel, grid, block, _size(next(rest)), arguments)
            case Role.LAUNCH_PUSHED:
                return self.as_pushed(values[0], memory)
            case Role.LAUNCH_CONFIGURED:
                return _from_struct(values[0], _CONFIGURATION, 8, values[1], values[2], memory)
            case Role.HIP_GRAPH_NODE | Role.CUDA_GRAPH_NODE:
                layout, node = _NODES[role], values[-1]
                kernel, arguments = (memory.load(moved(node, at), 8) for at in (layout.kernel, layout.arguments))
                return _from_struct(node, layout, 4, kernel, arguments, memory)
            case Role.SUCCEEDS:
                pass
        return None

    def as_pushed(self, kernel: Value, memory: Memory, arguments: Arguments = 0) -> Request:
        return _from_struct(self._pushed, _CONFIGURATION, 8, kernel, arguments, memory)


def store_sides(pointer: Value, sides: Sequence[Value], memory: Memory) -> None:
    for position, side in enumerate(sides):
        memory.store(moved(pointer, position * _SIDE_BYTES), _SIDE_BYTES, side)


def _from_struct(at: Value, layout: _Layout, size: int, kernel: Value, arguments: Arguments, memory: Memory) -> Request:
    grid, block = _load_dim3(moved(at, layout.grid), memory), _load_dim3(moved(at, layout.block), memory)
    lds_bytes = widen("zext", size * 8, 64, memory.load(moved(at, layout.lds_bytes), size))
    return Request(kernel, grid, block, lds_bytes, arguments)


def _load_dim3(pointer: Value, memory: Memory) -> Sides:
    x, y, z = (memory.load(moved(pointer, axis * _SIDE_BYTES), _SIDE_BYTES) for axis in range(3))
    return x, y, z


def _dim3(operands: Iterator[Operand], memory: Memory) -> Sides:
    """x86-64 Linux passes it in two registers, other systems as one array or by pointer."""
    of, value = next(operands)
    if of.kind == "ptr":
        return _load_dim3(value, memory)
    z = next(operands)[1] if of.size < _DIM3_BYTES else part(value, of.bits, 64, 32)
    return part(value, of.bits, 0, 32), part(value, of.bits, 32, 32), z


def _size(operand: Operand) -> Value:
    return widen("zext", operand[0].bits, 64, operand[1])
