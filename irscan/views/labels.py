"""Short names for kernels that still tell the instances of a template apart."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from irscan.core.names import demangle, short_name

WIDTH = 44
_LEFT_OUT = ".."
_TOKEN = re.compile(r"[<>(){}\[\],]|[^<>(){}\[\],]+")
_CAST = re.compile(r"\((?:\w+::)*[\w ]+\)(?=-?\d)")
_SUFFIX = re.compile(r"(?<![\w.])(\d+)u?l{0,2}\b")
_QUALIFIER = re.compile(r"\b(?:\w+::)+")

_Path = tuple[int, ...]
_Parts = dict[_Path, str]
"""The words of a name by their position among its nested brackets."""


def labels(symbols: Iterable[str]) -> dict[str, tuple[str, str]]:
    """For each symbol, its name and the arguments that go after it. No two symbols get the same pair."""
    families: dict[str, list[str]] = {}
    for symbol in dict.fromkeys(symbols):
        families.setdefault(short_name(symbol), []).append(symbol)
    return {
        symbol: (name, instance)
        for name, members in families.items()
        for symbol, instance in zip(members, _instances(members), strict=True)
    }


def _instances(symbols: Sequence[str]) -> list[str]:
    """All the template arguments if they fit, else those that differ, else the fewest that keep them apart."""
    names = [_tidy(symbol) for symbol in symbols]
    # C libraries put their name in front of each type, where it says as little as a namespace does.
    library = re.compile(rf"\b{re.escape(short_name(symbols[0]).partition('::')[0])}_(?=\w)")
    plain = [library.sub("", _QUALIFIER.sub("", name)) for name in names]
    whole = list(map(_template_arguments, plain))
    if _are_distinct(whole) and max(map(len, whole)) <= WIDTH:
        return whole
    if len(symbols) == 1:
        return [_head(whole[0])]
    shown = whole
    for spelling in (plain, names):
        shown = _differences(list(map(_parts, spelling)), "<>" if any(whole) else "()")
        if _are_distinct(shown):
            return shown
    # Such as static kernels of linked units, which differ in a suffix of the symbol alone.
    return [f"{text} ({number})" for number, text in enumerate(shown, 1)]


def _tidy(symbol: str) -> str:
    name = demangle(symbol).replace("(anonymous namespace)::", "").replace("->", ".")
    return _SUFFIX.sub(r"\1", _CAST.sub("", name))


def _are_distinct(texts: list[str]) -> bool:
    return len(set(texts)) == len(texts)


def _template_arguments(name: str) -> str:
    """The bracket that stands right before the parameter list."""
    depth, start, last = 0, 0, ""
    for bracket in re.finditer(r"[<>()]", name):
        if bracket[0] in "<(":
            start, depth = start if depth else bracket.start(), depth + 1
        elif depth and not (depth := depth - 1) and name.startswith(">(", bracket.start()):
            last = name[start : bracket.end()]
    return last


def _head(arguments: str) -> str:
    """The leading arguments of a lone instance, without their own."""
    kept = ""
    for word in (word for path, word in _parts(arguments).items() if len(path) == 2):
        if len(kept) + len(word) + len(f"<, {_LEFT_OUT}>") > WIDTH:
            break
        kept += f"{word}, "
    return f"<{kept}{_LEFT_OUT}>"


def _parts(name: str) -> _Parts:
    """A path has two numbers for each level: which bracket of the enclosing word, and which argument in it."""
    parts: _Parts = {}
    path: _Path = ()
    opened = Counter[_Path]()
    for token in _TOKEN.findall(name):
        if token in "<({[":
            opened[path] += 1
            path += (opened[path], 0)
        elif token in ">)}]":
            path = path[:-2]
        elif token == "," and path:
            path = (*path[:-1], path[-1] + 1)
        elif word := token.strip():
            parts[path] = f"{parts.get(path, '')} {word}".lstrip()
    return parts


def _differences(family: list[_Parts], brackets: str) -> list[str]:
    columns: dict[tuple[str, ...], _Path] = {}
    # Types repeat their arguments at length, so a column that repeats an earlier one is left out.
    for path in sorted(set[_Path]().union(*family)):
        if len(set(column := tuple(parts.get(path, "") for parts in family))) > 1:
            columns.setdefault(column, path)

    def render(chosen: Iterable[tuple[str, ...]]) -> list[str]:
        ordered = sorted(chosen, key=columns.__getitem__)
        rows = (_joined([(columns[each], each[row]) for each in ordered]) for row in range(len(family)))
        return [f"{brackets[0]}{_LEFT_OUT} {row}{brackets[1]}" for row in rows]

    if max(map(len, everything := render(columns))) <= WIDTH:
        return everything
    chosen, classes = list[tuple[str, ...]](), [0] * len(family)
    while (known := len(set(classes))) < len(family):
        # The most new distinctions for the fewest characters.
        gains = {each: (len(set(zip(classes, each, strict=True))) - known) / _cost(each) for each in columns}
        if not gains[best := max(gains, key=gains.__getitem__)]:
            break
        chosen.append(best)
        numbers: dict[tuple[int, str], int] = {}
        classes = [numbers.setdefault(pair, len(numbers)) for pair in zip(classes, best, strict=True)]
    return render(chosen)


def _cost(column: tuple[str, ...]) -> int:
    return max(map(len, column)) + 8


def _joined(words: list[tuple[_Path, str]]) -> str:
    """A word goes in brackets after the type whose argument it is, if that is shown too."""
    text, enclosing = "", list[_Path]()
    for path, word in (*words, ((), "")):
        while enclosing and not (len(path) > len(enclosing[-1]) and path[: len(enclosing[-1])] == enclosing[-1]):
            enclosing.pop()
            text = text[:-1] if text.endswith("<") else text + ">"
        if path and (word or not enclosing):
            if text[-1:] not in ("", "<"):
                text += " "
            text += (word.replace(" *", "*").replace(" ", "_") or "-") + "<"
            enclosing.append(path)
    return text
