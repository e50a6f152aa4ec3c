"""Sets Python up for work that builds large, long-lived structures."""

import gc
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_STACK_BYTES_PER_CALL = 600
# Just below the size from which glibc always returns a block.
_LARGEST_KEPT_BLOCK = 31 << 20
OBJECTS_PER_COLLECTION = 500_000
"""About 100 MB. Most scans leave less garbage than this, and then never pay for a collection."""


def _allow_stack(size: int) -> None:
    """Compiled modules recurse on the process's own stack."""
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_STACK)
    if allowed != resource.RLIM_INFINITY and allowed < size:
        # Some systems refuse to move the limit of a running process.
        with suppress(ValueError, OSError):
            wanted = size if ceiling == resource.RLIM_INFINITY else min(size, ceiling)
            resource.setrlimit(resource.RLIMIT_STACK, (wanted, ceiling))


def keep_freed_blocks() -> None:
    """Spares the page faults of each Z3 context, which takes megabytes and gives them back at once.

    glibc returns large blocks to the system, but none that is smaller than one which has been freed before.
    """
    bytes(_LARGEST_KEPT_BLOCK)


def collect_if_due() -> None:
    """Frees the cycles among the objects that were made since the last collection, once they are many."""
    if gc.get_count()[0] > OBJECTS_PER_COLLECTION:
        gc.collect(0)


@contextmanager
def without_collection(recursion: int = 0) -> Iterator[None]:
    """Garbage is collected only on request, and calls may nest at least `recursion` deep."""
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, recursion))
    _allow_stack(recursion * _STACK_BYTES_PER_CALL)
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()
