"""Phrases that several formats share."""

from collections.abc import Collection, Sequence

from irscan.core.findings import Finding
from irscan.core.kernels import processor
from irscan.core.sources import Sources


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], limit: int = 3) -> str:
    """The first few names, and how many were left out."""
    if len(names) <= limit:
        return ", ".join(names)
    return f"{', '.join(names[:limit])} and {len(names) - limit:,} more"


def suggestion(word: str, choices: Collection[str]) -> str:
    """What to say after a word that is not one of the choices."""
    from difflib import get_close_matches

    close = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(choices)}"


def printable(text: str) -> str:
    """One line that no terminal, editor or XML parser can take for anything but text."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def one_line(text: str) -> str:
    """For messages that may quote several lines of a tool's output."""
    return printable(" ".join(line.strip() for line in text.splitlines() if line.strip()))


def reach(finding: Finding) -> str:
    """How widespread a finding is, such as `12 kernels for gfx90a in 3 inputs (a.bc, b.bc, c.bc)`."""
    inputs = finding.inputs or ((finding.input,) if finding.input else ())
    where = f"{count(len(inputs), 'input')} ({some(inputs)})" if len(inputs) > 1 else "".join(inputs)
    kernels = count(len(finding.kernels), "kernel") if finding.kernels else ""
    if targets := sorted(set(map(processor, finding.targets))):
        kernels = f"{kernels or 'code'} for {', '.join(targets)}"
    return " in ".join(part for part in (kernels, where) if part)


def describe(finding: Finding, sources: Sources) -> list[str]:
    """Everything about a finding as lines of prose, for formats that have one free-text field."""
    lines = [finding.message]
    if finding.function:
        lines.append(f"function: {finding.function}")
    for label, places in (("", finding.related), ("path: ", finding.path)):
        for related in places:
            where = related.location
            place = sources.place(where, finding.input) if where.file else where.function or finding.input
            lines.append(f"{label}{place}: {related.message}")
    lines += [f"assumes: {assumption}" for assumption in finding.assumptions]
    if finding.remedy:
        lines.append(f"remedy: {finding.remedy}")
    if seen := reach(finding):
        lines.append(f"seen in: {seen}")
    return [printable(line) for line in lines]
