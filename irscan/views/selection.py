"""Finds the kernel, and the access in it, that the user means."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from fnmatch import fnmatchcase

from irscan.core.errors import IrscanError
from irscan.core.names import bare_name, demangle
from irscan.core.wording import count, printable, some
from irscan.views.model import KernelRow

ACCESS = re.compile(r"(?:[Aa]([0-9]{1,9})|(?:(.*):)?([0-9]{1,9}))(?:@([0-9]{1,9}))?")
"""`A3`, `14` or `file.hip:14`, each with an optional `@PHASE`."""
# What fits one line of the message.
_MAX_SUGGESTIONS = 5


class NoMatchError(IrscanError):
    """The file is sound, but does not have what the user asked for."""


def matching_kernels(pattern: str, rows: Sequence[KernelRow]) -> list[KernelRow]:
    """By number, or else by the strictest reading of `pattern` that matches any. Raises NoMatchError."""
    if not rows:
        raise NoMatchError("it holds no kernel")
    if number := re.fullmatch(r"#?([0-9]{1,9})", pattern):
        if found := [row for row in rows if row.number == int(number[1])]:
            return found
        raise NoMatchError(f"there is no kernel {number[1]}; the file has {count(len(rows), 'kernel')}")
    loose = _squeezed(pattern)
    readings: tuple[Callable[[str], bool], ...] = (
        lambda name: name == pattern,
        lambda name: _squeezed(name) == loose,
        lambda name: fnmatchcase(_squeezed(name), loose),
        lambda name: loose in _squeezed(name),
    )
    # A word in a kernel's own name outranks one in the types of another's arguments.
    for spellings in (_short_spellings, lambda row: (row.symbol, demangle(row.symbol))):
        for matches in readings:
            if found := [row for row in rows if row.symbol == pattern or any(map(matches, spellings(row)))]:
                return found
    raise NoMatchError(f"no kernel matches '{printable(pattern)}'; {_nearest(loose, rows)}")


def others_notice(matches: Sequence[KernelRow]) -> list[str]:
    listed = some([str(row.number) for row in matches], 8)
    notice = f"{count(len(matches), 'kernel')} match ({listed}); this is the first, and --kernel NUMBER picks another"
    return [notice] if len(matches) > 1 else []


def _short_spellings(row: KernelRow) -> tuple[str, ...]:
    bare = bare_name(row.symbol)
    return row.name, bare, row.name + row.instance, bare + row.instance


def _squeezed(text: str) -> str:
    return text.lower().replace(" ", "")


def _nearest(pattern: str, rows: Sequence[KernelRow]) -> str:
    families: dict[str, list[KernelRow]] = {}
    for row in rows:
        families.setdefault(row.name, []).append(row)

    def likeness(name: str) -> float:
        wanted = pattern.partition("<")[0]
        return max(SequenceMatcher(None, wanted, _squeezed(each)).ratio() for each in (name, name.rpartition("::")[2]))

    def line(members: list[KernelRow]) -> str:
        first = members[0]
        rest = f" ({count(len(members), 'instance')})" if len(members) > 1 else first.instance
        return printable(f"{first.number:>6}  {first.name}{rest}")

    names = sorted(families, key=likeness, reverse=True)[:_MAX_SUGGESTIONS]
    return "\n".join(["the nearest are:", *(line(families[name]) for name in names)])
