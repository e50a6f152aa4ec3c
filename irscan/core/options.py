"""The settings that decide what a scan of one module finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from irscan.core.errors import IrscanError

BlockSize = tuple[int, int, int]
FAIL_ON = ("error", "warning", "note", "never")
# No GPU that irscan knows launches more.
MAX_BLOCK_THREADS = 1024


@dataclass(frozen=True)
class ScanOptions:
    """Everything here is part of the cache key, together with the contents of the pattern files."""

    select: frozenset[str] | None = None
    """Rule ids to run; None runs them all."""
    ignore: frozenset[str] = frozenset()
    patterns: tuple[Path, ...] = ()
    """Pattern files or folders, read after the built-in ones."""
    block_sizes: tuple[tuple[str, BlockSize], ...] = ()
    """Globs over kernel names with their launch shapes; the first match wins, and `*` is the default."""
    effort: int | None = 100
    """How hard the questions of one kernel are searched, in percent of the default; None is the hardest."""


def block_size(sizes: Sequence[int]) -> BlockSize:
    """One to three sizes as a launch shape."""
    x, y, z = [*sizes, 1, 1, 1][:3]
    if not 1 <= len(sizes) <= 3 or min(x, y, z) < 1 or x * y * z > MAX_BLOCK_THREADS:
        raise IrscanError(f"a block has one to three positive sizes, and at most {MAX_BLOCK_THREADS} threads")
    return (x, y, z)
