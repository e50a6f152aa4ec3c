"""Sets Python up for work that builds large, long-lived structures."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collection(recursion: int = 0) -> Iterator[None]:
    """Garbage is collected only on request, and calls may nest at least `recursion` deep."""
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, recursion))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()
