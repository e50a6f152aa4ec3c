"""The caps that keep one bad input from taking the machine, or the whole run, with it."""

from dataclasses import dataclass

GIB = 1 << 30
_UNITS = {"G": GIB, "M": 1 << 20, "K": 1 << 10}


@dataclass(frozen=True)
class Limits:
    """An input past one of these is marked as an error, and the other inputs are still checked."""

    input_bytes: int = 2 * GIB
    """The size of one file."""
    decompressed_bytes: int = 4 * GIB
    """What the compressed bundles of one file may expand to, together."""
    nesting: int = 8
    """Containers within containers. An archive of objects with compressed bundles of device objects has five."""
    seconds: float = 900
    """Wall time to unpack one file, to compile one unit or to scan one module."""
    memory_bytes: int = 8 * GIB
    """The heap of one worker, and of each program that it starts."""


def parse_size(text: str) -> int:
    """Read `1048576`, `512M`, `1.5GiB` and the like; units are powers of 1024. Raises ValueError."""
    number = text.strip().upper().removesuffix("B").removesuffix("I")
    scale = _UNITS.get(number[-1:], 1)
    size = float(number[:-1] if scale > 1 else number) * scale
    if not 1 <= size < 1 << 62:
        raise ValueError(text)
    return int(size)


def format_size(size: int) -> str:
    for unit, scale in _UNITS.items():
        if size >= scale:
            return f"{size / scale:.4g} {unit}iB"
    return f"{size} bytes"
