"""The order in which a module's kernels are analysed, and how many of them a giant module can afford."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import accumulate, islice, zip_longest

from irscan.ir.module import Definition
from irscan.names import short_name, template_numbers

# Work is counted in lines of IR rewritten or run, never in seconds, so that every machine gives the same result.
DEFAULT_BUDGET = 1_250_000
FLATTENING_WEIGHT = 2
_BATCH_LINES = 60_000
_BATCH_KERNELS = 32
_SIBLING_SHARE = 0.1
_MAX_SIBLINGS = 7


def _template(kernel: Definition) -> tuple[str, ...]:
    """Libraries pass the real work to one generic entry point, so the functions that it calls count too."""
    callees = {
        short_name(each.symbol) for each in kernel.references if isinstance(each, Definition) and each.is_defined
    }
    return short_name(kernel.symbol), *sorted(callees)


def rounds(kernels: Sequence[Definition]) -> tuple[list[Definition], list[Definition]]:
    """One instance of each template, and then the others.

    Those with new sizes among their template arguments come before those that differ only in types.
    """
    templates: dict[tuple[str, ...], dict[object, list[Definition]]] = {}
    for kernel in kernels:
        geometry = template_numbers(kernel.symbol)
        templates.setdefault(_template(kernel), {}).setdefault(geometry, []).append(kernel)
    instances = [_in_turns(geometries.values()) for geometries in templates.values()]
    ordered = _in_turns(instances)
    return ordered[: len(instances)], ordered[len(instances) :]


def _in_turns(groups: Iterable[list[Definition]]) -> list[Definition]:
    return [kernel for turn in zip_longest(*groups) for kernel in turn if kernel]


def batches(kernels: Iterable[Definition]) -> Iterator[list[Definition]]:
    """Groups to flatten together: large enough to share their callees, small enough to bound the memory."""
    batch, reached, lines = list[Definition](), set[Definition](), 0
    # The first are small, since what they show may spare the rest.
    limit = _BATCH_KERNELS // 8
    for kernel in kernels:
        batch.append(kernel)
        fresh = list(_beyond(reached, kernel))
        reached.update(fresh)
        lines += sum(function.size for function in fresh)
        if lines >= _BATCH_LINES or len(batch) >= limit:
            yield batch
            limit = min(2 * limit, _BATCH_KERNELS)
            batch, reached, lines = [], set(), 0
    if batch:
        yield batch


def siblings(kernel: Definition, candidates: Iterable[Definition]) -> list[Definition]:
    """For a kernel that fills a batch by itself, the candidates that call almost nothing else.

    A GEMM comes in variants for its main loop and its epilogue. Flattened with the first, the others cost little.
    """
    reached = kernel.module.reachable([kernel])
    lines = sum(function.size for function in reached)
    if lines < _BATCH_LINES:
        return []

    def adds_little(candidate: Definition) -> bool:
        added = accumulate(function.size for function in _beyond(reached, candidate))
        return all(total <= lines * _SIBLING_SHARE for total in added)

    return list(islice(filter(adds_little, candidates), _MAX_SIBLINGS))


def _beyond(known: Container[Definition], kernel: Definition) -> Iterator[Definition]:
    """The kernel and the functions that it reaches, other than the known ones."""
    pending, seen = [kernel], {kernel}
    while pending:
        yield (function := pending.pop())
        for each in function.references:
            if isinstance(each, Definition) and each not in known and each not in seen:
                seen.add(each)
                pending.append(each)
