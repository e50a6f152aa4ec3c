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
