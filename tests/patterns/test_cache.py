"""Parsed pattern files are kept in the cache, and come back as they were."""

import json
import os

import pytest
from toolbox import SAMPLES, run_cli

from irscan.patterns.library import load_patterns
from irscan.patterns.stored import decode, encode

pytestmark = pytest.mark.usefixtures("project")
OWN_RULE = 'irscan-patterns 1\nrule no-barrier {{\n severity error\n message "{}"\n reach barrier\n}}\n'


def check(*flags):
    """Whether lark was loaded, and the report. Naming a rule makes the parent read the patterns, where that shows."""
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1", "IRSCAN_CACHE_DIR": "cache"}
    done = run_cli("check", SAMPLES / "ir/pivot.ll", "--ignore", "bank-conflict", *flags, env=environment)
    assert done.returncode == 1, done.stderr[-500:]
    return "| lark\n" in done.stderr.replace("  ", ""), done.stdout


def test_the_built_in_patterns_survive_json():
    patterns = load_patterns()
    assert decode(json.loads(json.dumps(encode(patterns)))) == patterns


def test_a_file_is_parsed_only_when_it_is_new_or_its_entry_is_damaged(project):
    parsed, report = check("--no-cache")
    assert (parsed, (project / "cache").exists()) == (True, False)
    assert [check(), check("--effort", "99"), check("--no-cache")] == [(True, report), (False, report), (True, report)]
    for entry in (project / "cache").rglob("*.entry"):
        entry.write_bytes(entry.read_bytes().replace(b"barrier", b"carrier"))
    assert check() == (True, report)
    for message, is_new in (("first wording", True), ("first wording", False), ("second wording", True)):
        (project / "own.irp").write_text(OWN_RULE.format(message))
        parsed, report = check("--patterns", "own.irp")
        assert (parsed, message in report) == (is_new, True)
