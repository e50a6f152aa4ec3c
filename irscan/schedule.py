"""The order in which a module's kernels are analysed, and how many of them a giant module can afford."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from irscan.ir.module import Definition
from irscan.names import short_name

# Work is counted in lines of IR rewritten or run, never in seconds, so that every machine gives the same result.
DEFAULT_BUDGET = 3_000_000
_BATCH_LINES = 60_000
_BATCH_KERNELS = 64


def _template(kernel: Definition) -> tuple[str, ...]:
    """Libraries pass the real work to one generic entry point, so the functions that it calls count too."""
    callees = {
        short_name(each.symbol) for each in kernel.references if isinstance(each, Definition) and each.is_defined
    }
    return short_name(kernel.symbol), *sorted(callees)


def rounds(kernels: Sequence[Definition]) -> tuple[list[Definition], list[Definition]]:
    """One instance of each template; and the other instances, with the templates taking turns."""
    templates: dict[tuple[str, ...], list[Definition]] = {}
    for kernel in kernels:
        templates.setdefault(_template(kernel), []).append(kernel)
    turns = [[kernel for kernel in turn if kernel] for turn in zip_longest(*templates.values())]
    return turns[0] if turns else [], [kernel for turn in turns[1:] for kernel in turn]


def batches(kernels: Iterator[Definition]) -> Iterator[list[Definition]]:
    """Groups to flatten together: large enough to share their callees, small enough to bound the memory."""
    batch, reached, lines = list[Definition](), set[Definition](), 0
    for kernel in kernels:
        batch.append(kernel)
        pending = [kernel]
        while pending:
            function = pending.pop()
            lines += function.size
            fresh = [each for each in function.references if isinstance(each, Definition) and each not in reached]
            reached.update(fresh)
            pending += fresh
        if lines >= _BATCH_LINES or len(batch) >= _BATCH_KERNELS:
            yield batch
            batch, reached, lines = [], set(), 0
    if batch:
        yield batch
