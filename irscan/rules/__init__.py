"""The rules. Each module asks for facts about a kernel and returns verdicts; `catalog` lists them all."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from irscan.core.errors import PatternError
from irscan.patterns.library import load_patterns
from irscan.rules.base import Rule
from irscan.rules.path_rules import from_pattern

__all__ = ["Rule", "catalog"]


def catalog(patterns: Sequence[Path] = ()) -> dict[str, Rule]:
    """Every rule by id: those written in Python, then the path rules of the built-in and the given pattern files."""
    rules = {rule.id: rule for rule in _written_in_python()}
    for path_rule in load_patterns(patterns).rules:
        if path_rule.id in rules:
            raise PatternError(f"{path_rule.position}: there is already a rule `{path_rule.id}`")
        rules[path_rule.id] = from_pattern(path_rule)
    return rules


@cache
def _written_in_python() -> list[Rule]:
    """Whatever `Rule` a module of this package defines, so that a new one needs no entry here."""
    modules = (import_module(each.name) for each in iter_modules(__path__, f"{__name__}.") if not each.ispkg)
    rules = {value.id: value for module in modules for value in vars(module).values() if isinstance(value, Rule)}
    return [rules[id] for id in sorted(rules)]
