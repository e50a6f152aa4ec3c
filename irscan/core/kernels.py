"""Sums up what became of an input's kernels."""

from collections.abc import Iterable

from irscan.core.findings import InputResult, KernelResult, Verdict

_WORST_FIRST: tuple[Verdict, ...] = ("unchecked", "findings", "undecided", "cleared")


def processor(target: str) -> str:
    """`gfx90a` for `gfx90a:sramecc+:xnack-`."""
    return target.partition(":")[0]


def distinct_kernels(results: Iterable[KernelResult]) -> list[KernelResult]:
    """The builds of a kernel for one processor count as one, which fares as the worst of them."""
    found: dict[tuple[str, str], KernelResult] = {}
    for result in sorted(results, key=lambda each: _WORST_FIRST.index(each.verdict)):
        found.setdefault((result.symbol, processor(result.target)), result)
    return list(found.values())


def kernel_counts(inputs: Iterable[InputResult]) -> dict[str, dict[str, int]]:
    """How many kernels have each verdict, and how many got their block shapes from each source."""
    verdicts = dict.fromkeys(reversed(_WORST_FIRST), 0)
    shapes = dict.fromkeys(("launch", "attribute", "option", "guess"), 0)
    for result in inputs:
        in_doubt = {symbol for gap in result.gaps for symbol in gap.kernels}
        for kernel in distinct_kernels(result.kernel_results):
            is_doubted = kernel.verdict == "cleared" and kernel.symbol in in_doubt
            verdicts["undecided" if is_doubted else kernel.verdict] += 1
            if kernel.shape_source:
                shapes[kernel.shape_source] = shapes.get(kernel.shape_source, 0) + 1
    return {"kernels": {str(verdict): number for verdict, number in verdicts.items()}, "block_shapes": shapes}


def open_rules(result: InputResult) -> dict[str, set[str]]:
    """For each kernel that is not cleared, the rules that left a question open; `*` if no rule saw it."""
    uncleared = {each.symbol for each in result.kernel_results if each.verdict != "cleared"}
    found: dict[str, set[str]] = {}
    for question in result.undecided:
        for symbol in uncleared.intersection(question.kernels):
            found.setdefault(symbol, set()).add(question.rule)
    return found


def uncleared_kernels(result: InputResult) -> list[KernelResult]:
    """Those with an open question that no baseline accepts, whether or not they have findings too."""
    questions = open_rules(result)
    return distinct_kernels(each for each in result.kernel_results if each.symbol in questions and not each.accepted)
