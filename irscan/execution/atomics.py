"""What an atomic update does to its word, under the names of LLVM, the assemblers and the languages' libraries."""

import re
from functools import cache
from typing import Literal

AtomicOperation = Literal["compare", "exchange", "extreme", "count", "bitwise", ""]
"""Empty where the name does not tell."""

_NAMES: dict[AtomicOperation, str] = {
    "compare": r"cmpxchg|cmpst|cmpswap|compare_exchange|\bcas\b",
    "exchange": r"xchg|exch|swap",
    "extreme": r"min|max",
    "count": r"add|sub|inc|dec|append|consume",
    "bitwise": r"(?<![a-z])(?:n?and|x?or)(?![a-z])",
}


@cache
def atomic_operation(name: str) -> AtomicOperation:
    return next((operation for operation, spellings in _NAMES.items() if re.search(spellings, name)), "")
