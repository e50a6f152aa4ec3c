"""The patterns as they apply to one GPU architecture."""

import re
from fnmatch import fnmatchcase

from irscan.core.names import short_name
from irscan.patterns.model import Effect, Expression, LaneGroups, Operand, Operation, Patterns

_RESERVED_PREFIXES = ("llvm.", "__", "_Z")
_WILDCARD = re.compile(r"[*?\[]")
_UNKNOWN = "?"


class NameMatcher:
    """Matches a symbol, or its qualified C++ name, against globs."""

    def __init__(self, globs: tuple[str, ...]) -> None:
        self._globs = globs
        self._stems = tuple(_WILDCARD.split(glob)[0] for glob in globs)
        # Demangling every function of a large module is slow. A mangled name holds each identifier verbatim.
        plain = (glob for glob in globs if not glob.startswith(_RESERVED_PREFIXES))
        self._words = {max(re.findall(r"\w+", re.sub(r"\[.*?\]", "?", glob)) or [""], key=len) for glob in plain}

    def __call__(self, symbol: str) -> bool:
        if self._matches(symbol):
            return True
        is_candidate = symbol.startswith("_Z") and any(word in symbol for word in self._words)
        return is_candidate and self._matches(short_name(symbol))

    def _matches(self, name: str) -> bool:
        # Most names differ from every glob early, which spares compiling these.
        if not name.startswith(self._stems):
            return False
        return any(
            name.startswith(stem) and fnmatchcase(name, glob)
            for stem, glob in zip(self._stems, self._globs, strict=True)
        )


class Target:
    """`family` is "amdgpu" or "nvptx"; `arch` is a name such as "gfx942", or "" when the IR names none."""

    def __init__(self, patterns: Patterns, family: str, arch: str) -> None:
        self.family = family
        self.arch = arch
        numbers: dict[str, int] = {}
        self.lanes: dict[tuple[str, int], LaneGroups] = {}
        for facts in patterns.targets:
            if self._applies(facts.targets):
                numbers |= facts.numbers
                self.lanes |= facts.lanes
        self.wave_size = numbers["wave"]
        self.lds_capacity = numbers.get("lds")
        self.banks = numbers["banks"]
        meanings = [meaning for meaning in reversed(patterns.meanings) if self._applies(meaning.targets)]
        self._calls = [meaning for meaning in meanings if meaning.kind == "call"]
        self._assembly = [meaning for meaning in meanings if meaning.kind == "asm"]
        self._matchers = [NameMatcher(meaning.patterns) for meaning in self._calls]
        self._matches_any = NameMatcher(tuple(glob for meaning in self._calls for glob in meaning.patterns))
        self._known: dict[str, tuple[Effect, ...]] = {}

    @property
    def name(self) -> str:
        return self.arch or self.family

    def _applies(self, globs: tuple[str, ...]) -> bool:
        return any(fnmatchcase(self.family, glob) or fnmatchcase(self.arch, glob) for glob in globs)

    def effects_of(self, symbol: str) -> tuple[Effect, ...]:
        """What a call to `symbol` does; empty when no pattern says."""
        if symbol not in self._known:
            listed = zip(self._calls, self._matchers, strict=True) if self._matches_any(symbol) else ()
            self._known[symbol] = next((meaning.effects for meaning, matches in listed if matches(symbol)), ())
        return self._known[symbol]

    def effects_of_assembly(self, text: str, outputs: int) -> tuple[Effect, ...]:
        """What inline assembly does, in the order of its text. `outputs` is the number of its result operands."""
        found: dict[int, list[Effect]] = {}
        for meaning in self._assembly:
            for match in re.finditer(meaning.patterns[0], text):
                bound = [
                    Effect(effect.name, {key: _bind(value, match, outputs) for key, value in effect.arguments.items()})
                    for effect in meaning.effects
                ]
                found.setdefault(match.start(), bound)
        return tuple(effect for start in sorted(found) for effect in found[start])


def _bind(expression: Expression, match: re.Match[str], outputs: int) -> Expression:
    """Replaces references to groups by the numbers, or the assembly operands, that they matched."""
    if isinstance(expression, Operation):
        left, right = _bind(expression.left, match, outputs), _bind(expression.right, match, outputs)
        return Operation(expression.symbol, left, right)
    if not isinstance(expression, Operand):
        return expression
    text = (match[expression.index] or "").strip()
    if placeholder := re.fullmatch(r"\$\{?(\d+)(?::\w+)?\}?", text):
        return Operand(int(placeholder[1]) - outputs)
    number = re.fullmatch(r"(-?0x[0-9a-fA-F]+)|-?[0-9]+", text)
    return int(text, 16 if number[1] else 10) if number else _UNKNOWN
