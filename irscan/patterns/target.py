"""The patterns as they apply to one GPU architecture."""

import re
from fnmatch import fnmatchcase, translate

from irscan.names import short_name
from irscan.patterns.model import Effect, Expression, LaneGroups, Operand, Operation, Patterns

_RESERVED_PREFIXES = ("llvm.", "__", "_Z")
_UNKNOWN = "?"


class NameMatcher:
    """Matches a symbol, or its qualified C++ name, against globs."""

    def __init__(self, globs: tuple[str, ...]) -> None:
        self._expression = re.compile("|".join(map(translate, globs)) or "(?!)")
        # Demangling every function of a large module is slow, and globs over reserved names never need it.
        self._demangles = not all(glob.startswith(_RESERVED_PREFIXES) for glob in globs)

    def __call__(self, symbol: str) -> bool:
        match = self._expression.match
        return bool(match(symbol) or (self._demangles and symbol.startswith("_Z") and match(short_name(symbol))))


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
        globs = [glob for meaning in self._calls for glob in meaning.patterns]
        # Most globs differ from a name early, which spares compiling them.
        self._globs = [(re.split(r"[*?\[]", glob)[0], glob, each) for each in self._calls for glob in each.patterns]
        self._stems = tuple({stem for stem, _, _ in self._globs})
        self._demangles = not all(glob.startswith(_RESERVED_PREFIXES) for glob in globs)
        self._known: dict[str, tuple[Effect, ...]] = {}

    @property
    def name(self) -> str:
        return self.arch or self.family

    def _applies(self, globs: tuple[str, ...]) -> bool:
        return any(fnmatchcase(self.family, glob) or fnmatchcase(self.arch, glob) for glob in globs)

    def effects_of(self, symbol: str) -> tuple[Effect, ...]:
        """What a call to `symbol` does; empty when no pattern says."""
        if symbol not in self._known:
            names = [symbol, short_name(symbol)] if self._demangles else [symbol]
            names = [name for name in names if name.startswith(self._stems)]
            matches = (
                meaning.effects
                for stem, glob, meaning in (self._globs if names else ())
                for name in names
                if name.startswith(stem) and fnmatchcase(name, glob)
            )
            self._known[symbol] = next(matches, ())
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
