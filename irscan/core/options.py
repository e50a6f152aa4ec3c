"""The settings that decide what a scan of one module finds."""

from dataclasses import dataclass
from pathlib import Path

BlockSize = tuple[int, int, int]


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
