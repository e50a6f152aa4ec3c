"""Groups the kernels of a module for flattening."""

from collections.abc import Container, Iterable, Iterator

from irscan.ir.module import Definition

_BATCH_LINES = 60_000
_BATCH_KERNELS = 32


def batches(kernels: Iterable[Definition]) -> Iterator[list[Definition]]:
    """Groups to flatten together: large enough to share their callees, small enough to bound the memory."""
    batch, reached, lines = list[Definition](), set[Definition](), 0
    for kernel in kernels:
        batch.append(kernel)
        fresh = list(_beyond(reached, kernel))
        reached.update(fresh)
        lines += sum(function.size for function in fresh)
        if lines >= _BATCH_LINES or len(batch) >= _BATCH_KERNELS:
            yield batch
            batch, reached, lines = [], set(), 0
    if batch:
        yield batch


def _beyond(known: Container[Definition], kernel: Definition) -> Iterator[Definition]:
    """The kernel and the functions that it reaches, other than the known ones."""
    pending, seen = [kernel], {kernel}
    while pending:
        yield (function := pending.pop())
        for each in function.references:
            if isinstance(each, Definition) and each not in known and each not in seen:
                seen.add(each)
                pending.append(each)
