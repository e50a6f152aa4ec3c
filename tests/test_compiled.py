"""The modules that mypyc compiles avoid what it runs otherwise than Python does.

`scripts/compare-compiled` builds them and compares their reports.
"""

import ast
import tomllib

import pytest
from toolbox import ROOT

SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
PATTERNS = SETTINGS["hooks"]["custom"]["modules"]
# mypyc inlines a generator expression into some of these, and the others read all of it at once.
EAGER_CALLS = {"any", "all", "next", "sum", "min", "max", "sorted", "tuple", "list", "set", "frozenset", "dict"}
EAGER_CALLS |= {"join", "extend", "update", "fromkeys", "union", "reduce", "Counter"}


def is_read_at_once(parent):
    if isinstance(parent, ast.Call):
        callee = parent.func.value if isinstance(parent.func, ast.Subscript) else parent.func
        return getattr(callee, "id", getattr(callee, "attr", "")) in EAGER_CALLS
    is_unpacked = isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Tuple)
    return is_unpacked or isinstance(parent, ast.Starred | ast.AugAssign)


def hazards(source):
    """The lines of generator expressions that must be lazy, which become lists, and of caches, which get lost."""
    nodes = [(node, parent) for parent in ast.walk(ast.parse(source)) for node in ast.iter_child_nodes(parent)]
    lazy = [node for node, parent in nodes if isinstance(node, ast.GeneratorExp) and not is_read_at_once(parent)]
    cached = [node for node, _ in nodes if isinstance(node, ast.Name) and node.id == "cached_property"]
    return sorted(node.lineno for node in lazy + cached)


def test_hazards_are_recognised():
    source = "a = (x for x in y)\nb = any(x for x in y)\nc = islice((x for x in y), 2)\n@cached_property\ndef d(): ..."
    assert hazards(source) == [1, 3, 4]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_compiled_modules_have_no_hazard(pattern):
    found = {path.name: hazards(path.read_text()) for path in (ROOT / "irscan").glob(pattern)}
    assert found
    assert {name: lines for name, lines in found.items() if lines} == {}
