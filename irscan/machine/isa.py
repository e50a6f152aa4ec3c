"""What the `instruction` lines of the pattern files say about one processor's instructions."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from irscan.machine.registers import EXEC_PAIR, M0, SCC, VCC_PAIR
from irscan.patterns.model import SCOPES, Effect, Patterns

_REGISTERS = {"scc": 1 << SCC, "vcc": VCC_PAIR, "exec": EXEC_PAIR, "m0": 1 << M0}
_NO_EFFECT = Effect("", {})


class Queue(NamedTuple):
    """Operations that share a counter, and finish in the order of their issue unless `order` is 0."""

    counter: str
    order: int
    capacity: int
    """An operation with so many younger ones in its queue is complete, because the counter holds no more."""


@dataclass(frozen=True, slots=True, eq=False)
class Form:
    """What all instructions with one mnemonic and the same flags do. An empty word means that it does not apply."""

    name: str
    """The mnemonic, without the suffix that only names its encoding."""
    results: int
    """So many of the first operands are written."""
    keeps_old: bool
    implicit_reads: int
    implicit_writes: int
    queues: tuple[Queue, ...]
    """The first holds the result back, and the last the access to LDS."""
    drains: tuple[Effect, ...]
    space: str
    access: str
    copy: str
    """For a copy into LDS, where its LDS address comes from."""
    cache: str
    """`release` for a writeback and `acquire` for an invalidate."""
    scope: int
    """An index into SCOPES."""
    barrier: str
    """`barrier`, `signal`, `wait` or `join`."""
    control: str
    """`branch`, or a kind of the `control` effect."""
    condition: str

    @property
    def writes_lds(self) -> bool:
        return bool(self.copy) or (self.space in ("lds", "flat") and self.access != "read")

    @property
    def reads_lds(self) -> bool:
        return self.space == "lds" and self.access != "write"

    @property
    def is_global(self) -> bool:
        return self.space in ("global", "flat")


class Isa:
    def __init__(self, patterns: Patterns, arch: str) -> None:
        self.arch = arch
        self._lines = [
            (re.compile(meaning.patterns[0]), meaning.effects)
            for meaning in patterns.meanings
            if meaning.kind == "instruction"
            and any(fnmatchcase(arch, glob) or fnmatchcase("amdgpu", glob) for glob in meaning.targets)
        ]
        self._forms: dict[tuple[str, str], Form] = {}

    @property
    def is_described(self) -> bool:
        return any(effect.name == "drain" for _, effects in self._lines for effect in effects)

    def form(self, mnemonic: str, flags: str) -> Form:
        if (form := self._forms.get((mnemonic, flags))) is None:
            name = re.sub(r"_e(?:32|64)$", "", mnemonic).replace("v_dual_", "v_")
            form = self._forms[mnemonic, flags] = self._describe(name, f"{name} {flags}".rstrip())
        return form

    def _describe(self, name: str, spelling: str) -> Form:
        """Of each effect, the last line that gives it holds."""
        given: dict[str, list[Effect]] = {}
        for pattern, effects in self._lines:
            if pattern.match(spelling):
                given |= {effect.name: [each for each in effects if each.name == effect.name] for effect in effects}

        def one(effect: str) -> Effect:
            return given.get(effect, [_NO_EFFECT])[-1]

        condition = one("branch").word("when")
        space = one("access").word("space").replace("none", "")
        sets_scc, sets_exec = _number(one("sets"), "scc", 0), _number(one("sets"), "exec", 0)
        return Form(
            name,
            results=_number(one("results"), "count", 0),
            keeps_old=bool(_number(one("keeps"), "old", 0)),
            implicit_reads=_REGISTERS.get(re.sub(r"(n?z|[01])$", "", condition), 0)
            | _REGISTERS.get(one("uses").word("register"), 0),
            implicit_writes=(1 << SCC if sets_scc else 0) | (EXEC_PAIR if sets_exec else 0),
            queues=tuple(
                Queue(each.word("counter"), _number(each, "order", 1), _number(each, "capacity", 63))
                for each in given.get("counted", ())
            ),
            drains=tuple(given.get("drain", ())),
            space=space,
            access=one("access").word("kind") if space else "",
            copy=one("copy").word("address"),
            cache=one("cache").word("order"),
            scope=SCOPES.index(one("scope").word("reach", "wavefront")),
            barrier=one("barrier").word("part"),
            control="branch" if condition else one("control").word("kind"),
            condition=condition,
        )


def _number(effect: Effect, name: str, default: int) -> int:
    number = effect.number(name, lambda _: None)
    return default if number is None else number
