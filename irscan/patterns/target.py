"""The patterns as they apply to one GPU architecture."""

import re
from fnmatch import fnmatchcase, translate

from irscan.core.names import short_name
from irscan.patterns.assembly import AssemblyPatterns
from irscan.patterns.model import Effect, LaneGroups, Patterns
from irscan.patterns.statements import DIALECTS

_RESERVED_PREFIXES = ("llvm.", "__", "_Z")
_WILDCARD = re.compile(r"[*?\[]")

Ties = tuple[tuple[int, int], ...]
"""Each result of assembly that starts as an input, with the call's operand."""


class NameMatcher:
    """Matches a symbol, or its qualified C++ name, against globs."""

    def __init__(self, globs: tuple[str, ...]) -> None:
        self._by_stem: dict[str, list[str]] = {}
        for glob in globs:
            self._by_stem.setdefault(_WILDCARD.split(glob)[0], []).append(glob)
        self._stems = tuple(self._by_stem)
        self._lengths = sorted(set(map(len, self._stems)))
        self._compiled: dict[str, re.Pattern[str]] = {}
        # Demangling every function of a large module is slow. A mangled name holds each identifier verbatim.
        plain = (glob for glob in globs if not glob.startswith(_RESERVED_PREFIXES))
        words = {max(re.findall(r"\w+", re.sub(r"\[.*?\]", "?", glob)) or [""], key=len) for glob in plain}
        self._words = [word for word in words if not any(other in word for other in words - {word})]

    def __call__(self, symbol: str) -> bool:
        if self._matches(symbol):
            return True
        is_candidate = symbol.startswith("_Z") and any(word in symbol for word in self._words)
        return is_candidate and self._matches(short_name(symbol))

    def _matches(self, name: str) -> bool:
        # Most names differ from most globs early, which spares compiling these.
        if not name.startswith(self._stems):
            return False
        for length in self._lengths:
            if (stem := name[:length]) in self._by_stem:
                if stem not in self._compiled:
                    self._compiled[stem] = re.compile("|".join(map(translate, self._by_stem[stem])))
                if self._compiled[stem].match(name):
                    return True
        return False


class Target:
    """`family` is "amdgpu" or "nvptx"; `arch` is a name such as "gfx942", or "" when the IR names none."""

    def __init__(self, patterns: Patterns, family: str, arch: str) -> None:
        self.family = family
        self.arch = arch
        numbers: dict[str, int] = {}
        self.lanes: dict[tuple[str, int], LaneGroups] = {}
        for facts in patterns.targets:
            if self._applies(facts.targets):
                if "lds" in facts.numbers:
                    numbers.pop("static_lds", None)
                numbers |= facts.numbers
                self.lanes |= facts.lanes
        self.wave_size = numbers["wave"]
        self.lds_capacity = numbers.get("lds")
        """The most LDS that a block can have, static and dynamic together."""
        self.static_lds_capacity = numbers.get("static_lds", self.lds_capacity)
        self.has_store_counter = "store_counter" in numbers
        """Whether stores to global memory are counted apart from loads."""
        self.banks = numbers["banks"]
        alike = [facts.lanes for facts in patterns.targets if facts.numbers.get("banks", self.banks) == self.banks]
        self.lane_variants = {
            key: sorted({lanes[key].groups for lanes in (*alike, self.lanes) if key in lanes})
            for key in sorted(self.lanes)
        }
        """The lane groups of all targets with as many banks. What conflicts in none of them is the same on all."""
        meanings = [meaning for meaning in reversed(patterns.meanings) if self._applies(meaning.targets)]
        self._calls = [meaning for meaning in meanings if meaning.kind == "call"]
        self._assembly = AssemblyPatterns(meanings, DIALECTS[family])
        self._matchers = [NameMatcher(meaning.patterns) for meaning in self._calls]
        self._matches_any = NameMatcher(tuple(glob for meaning in self._calls for glob in meaning.patterns))
        self._known: dict[str, tuple[Effect, ...]] = {}
        self._known_assembly: dict[tuple[str, int, Ties], tuple[Effect, ...]] = {}

    @property
    def is_known(self) -> bool:
        """Whether a `target` block gives its limits."""
        return self.lds_capacity is not None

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

    def effects_of_assembly(self, text: str, outputs: int, tied: Ties = ()) -> tuple[Effect, ...]:
        """What inline assembly with that many results does, in the order of its text, and then what they are."""
        key = text, outputs, tied
        if key not in self._known_assembly:
            self._known_assembly[key] = self._assembly.effects(text, outputs, dict(tied))
        return self._known_assembly[key]
