"""Readable names for C++ symbols."""

import re
from functools import lru_cache

import pycxxfilt

_OPERATOR = re.compile(r"operator(\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[<>]=?)")
_BRACKET = re.compile(r"[<>()]")
_ANONYMOUS = "(anonymous namespace)::"
# Clang emits an OpenCL kernel's body a second time under this prefix.
OPENCL_BODY = "__clang_ocl_kern_imp_"


@lru_cache(maxsize=4096)
def demangle(symbol: str) -> str:
    """The full C++ name, or the symbol itself when it is not mangled."""
    symbol = symbol.removeprefix(OPENCL_BODY)
    if not symbol.startswith("_Z"):
        return symbol
    try:
        return pycxxfilt.demangle(symbol.partition(".")[0]) or symbol
    except ValueError:
        return symbol


@lru_cache(maxsize=4096)
def short_name(symbol: str) -> str:
    """The qualified name without template arguments, parameters or return type: the same for every instance."""
    name = demangle(symbol).replace(_ANONYMOUS, "")
    if name == symbol:
        return symbol
    operators = [match[0] for match in _OPERATOR.finditer(name)]
    numbers = iter(range(len(operators)))
    name = _OPERATOR.sub(lambda _: f"\0{next(numbers)}\0", name).replace("->", ".")
    kept, depth, start = [], 0, 0
    for bracket in _BRACKET.finditer(name):
        if bracket[0] in "<(":
            if depth == 0:
                kept.append(name[start : bracket.start()])
            depth += 1
        elif depth:
            depth -= 1
            start = bracket.end()
    if depth == 0:
        kept.append(name[start:])
    bare = re.sub(r" (const|volatile|&&?)(?=$| |::)", "", "".join(kept)).replace("operator ", "operator\1")
    bare = bare.rpartition(" ")[2].replace("\1", " ")
    return re.sub(r"\0(\d+)\0", lambda match: operators[int(match[1])], bare) or symbol


def bare_name(symbol: str) -> str:
    """The last part of the name, as it is spelled where it is declared."""
    return short_name(symbol).rpartition("::")[2]


def template_arguments(symbol: str) -> str:
    """All that stands in angle brackets before the parameter list."""
    name, depth = demangle(symbol).replace(_ANONYMOUS, ""), 0
    for bracket in _BRACKET.finditer(name):
        if bracket[0] == "(" and depth == 0:
            name = name[: bracket.start()]
            break
        depth += 1 if bracket[0] in "<(" else -1
    return name.partition("<")[2]


def parameter_types(symbol: str) -> list[str] | None:
    """The C++ parameter types, or None for a symbol that does not encode them."""
    name = demangle(symbol)
    end = name.rfind(")")
    if end < 0:
        return None
    types, depth, stop = [], 0, end
    for position in range(end - 1, -1, -1):
        character = name[position]
        if character in ")>":
            depth += 1
        elif character in "(<" and depth:
            depth -= 1
        elif depth == 0 and character in ",(":
            types.append(name[position + 1 : stop].strip())
            stop = position
            if character == "(":
                break
    return [text for text in reversed(types) if text]


def pointer_positions(symbol: str) -> list[int]:
    """Which of the C++ parameters are pointers or references."""
    outermost = (text.rpartition(">")[2] for text in parameter_types(symbol) or ())
    return [position for position, text in enumerate(outermost) if "*" in text or "&" in text]


def template_numbers(symbol: str) -> tuple[int, ...]:
    """The integers among a symbol's template arguments, at any depth."""
    return tuple(map(int, re.findall(r"L[a-z]([0-9]{1,18})E", symbol)))
