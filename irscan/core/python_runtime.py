"""Sets Python up for work that builds large, long-lived structures."""

import gc
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_STACK_BYTES_PER_CALL = 600


def _allow_stack(size: int) -> None:
    """Compiled modules recurse on the process's own stack."""
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_STACK)
    if allowed != resource.RLIM_INFINITY and allowed < size:
        # Some systems refuse to move the limit of a running process.
        with suppress(ValueError, OSError):
            wanted = size if ceiling == resource.RLIM_INFINITY else min(size, ceiling)
            resource.setrlimit(resource.RLIMIT_STACK, (wanted, ceiling))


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
