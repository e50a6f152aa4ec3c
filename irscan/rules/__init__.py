"""The rules. Each module asks for facts about a kernel and returns verdicts; `catalog` lists them all."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from irscan.core.errors import PatternError
from irscan.patterns.library import load_patterns
from irscan.rules.base import Rule
from irscan.rules.miscompiles import RULES

__all__ = ["Rule", "catalog"]

_MODULES = (
    "noalias_lds",
    "restrict_on_lds",
    "noalias_sync",
    "noalias_overlap",
    "lds_race",
    "lds_bounds",
    "lds_uninit",
    "bank_conflict",
    "barrier_unbalanced",
    "barrier_divergent",
    "barrier_unfenced",
    "fence_scope",
    "offset_overflow",
    "kernel_stub",
)


def catalog(patterns: Sequence[Path] = ()) -> dict[str, Rule]:
    """Every rule by id: those written in Python, then the path rules of the built-in and the given pattern files."""
    from irscan.rules.path_rules import from_pattern

    built_in = [import_module(f"{__name__}.{name}").check for name in _MODULES]
    rules: dict[str, Rule] = {rule.id: rule for rule in (*built_in, *RULES)}
    for path_rule in load_patterns(patterns).rules:
        if path_rule.id in rules:
            raise PatternError(f"{path_rule.position}: there is already a rule `{path_rule.id}`")
        rules[path_rule.id] = from_pattern(path_rule)
    return rules
