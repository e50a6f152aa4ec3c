import random
from dataclasses import replace
from pathlib import Path

import pytest

from irscan.core.errors import IrscanError
from irscan.project.config import Config, load_config

FROZEN = Path(__file__).parents[1] / "frozen" / "config-v1.toml"


def load(project, content, name="irscan.toml"):
    (project / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(None, project)


def test_version_1():
    assert load_config(FROZEN, Path("/")) == Config(
        select=frozenset({"noalias-lds", "restrict-on-lds", "noalias-sync"}),
        ignore=frozenset({"noalias-sync"}),
        severities={"restrict-on-lds": "warning"},
        exclude=("third_party/", "*.gen.h"),
        block_sizes=(("gemm_*", (16, 16, 1)), ("stencil", (8, 8, 4)), ("*", (256, 1, 1))),
        baseline=FROZEN.with_name("baseline-v1.json"),
        fail_on="warning",
        path=FROZEN,
    )


def test_switches(project):
    config = load(project, "allow-incomplete = true\nrequire-cleared = true")
    assert (config.allow_incomplete, config.require_cleared) == (True, True)


def test_bom_and_crlf(project):
    clean = load(project, FROZEN.read_bytes())
    assert load(project, b"\xef\xbb\xbf" + FROZEN.read_bytes().replace(b"\n", b"\r\n")) == clean


def test_no_file_gives_the_defaults(project):
    assert load_config(None, project) == Config()


def test_the_nearest_file_with_settings_wins(project):
    inner = project / "lib" / "src"
    inner.mkdir(parents=True)
    load(project, '[tool.irscan]\nfail-on = "note"', "pyproject.toml")
    (inner / "pyproject.toml").write_text("not even [ toml")
    (inner.parent / "pyproject.toml").write_text('[project]\ndependencies = ["irscan"]')
    assert load_config(None, inner).fail_on == "note"
    (project / "irscan.toml").write_text('fail-on = "never"')
    assert load_config(None, inner).fail_on == "never"


def test_a_table_copied_from_pyproject_works_in_irscan_toml(project):
    assert replace(load(project, '[tool.irscan]\nfail-on = "note"'), path=None) == Config(fail_on="note")


def test_paths_start_at_the_file(project):
    (project / "ci" / "règles").mkdir(parents=True)
    (project / "ci" / "my.toml").write_text('patterns = ["règles"]\nbaseline = "../old.json"', encoding="utf-8")
    config = load_config(Path("ci/my.toml"), project)
    assert (config.patterns, config.baseline) == ((project / "ci" / "règles",), project / "old.json")


@pytest.mark.parametrize(
    "content, message",
    [
        ("version = 2\nnovelty = 1", "has version 2, but this irscan reads up to 1"),
        ('version = "1"', "version must be a whole number"),
        ('fail_on = "note"', "unknown setting 'fail_on'; did you mean 'fail-on'"),
        ('fail-on = "Error"', "did you mean 'error'"),
        ('select = "noalias-lds"', "select must be a list of strings"),
        ('require-cleared = "yes"', "require-cleared must be true or false"),
        ("select = []", "nothing would be checked"),
        ('ignore = ["noalias-ldz"]', "unknown rule 'noalias-ldz'; did you mean 'noalias-lds'"),
        ('severities = {noalias-ldz = "note"}', "unknown rule 'noalias-ldz'"),
        ('severities = {noalias-lds = "off"}', "choose from error, warning, note"),
        ("severities = 1", "severities must be a table"),
        ("block-sizes = {k = [0]}", "block size of 'k' must be a positive number"),
        ("block-sizes = {k = true}", "block size of 'k' must be a positive number"),
        ("block-sizes = {k = [64, 64]}", "4096 threads"),
        ('patterns = ["gone.irp"]', "gone.irp: No such file"),
        ("baseline = 3", "baseline must be a path"),
        ('exclude = ["a\\\\"]', "exclude: "),
        ('fail-on = "note"\n[tool.irscan]', "'fail-on' stands outside"),
        ("\nselect = [", "not valid TOML"),
        pytest.param("a = " + "[" * 50_000, "not valid TOML", id="deep"),
        pytest.param("#" * (2 << 20), "larger than the limit", id="large"),
        pytest.param("version = 1".encode("utf-16"), "save it as UTF-8", id="utf-16"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(project, content, message):
    with pytest.raises(IrscanError, match=rf"irscan\.toml: .*{message}"):
        load(project, content)


def test_an_explicit_file_must_exist_and_hold_settings(project):
    with pytest.raises(IrscanError, match=r"gone\.toml: cannot read"):
        load_config(Path("gone.toml"), project)
    (project / "pyproject.toml").write_text("[project]")
    with pytest.raises(IrscanError, match=r"has no \[tool.irscan\]"):
        load_config(Path("pyproject.toml"), project)


def test_damage_gives_a_message_or_a_configuration(project):
    chance, outcomes = random.Random(3), set()
    for _ in range(300):
        data = bytearray(FROZEN.read_bytes())
        at = chance.randrange(len(data))
        data[at : at + chance.randint(0, 3)] = chance.choice([b"", b"[", b'"', b"\\", b"\xff", b"0", b"!", b".", b"\n"])
        try:
            outcomes.add(type(load(project, bytes(data))))
        except IrscanError as error:
            outcomes.add(str(error).partition(": ")[0])
    assert outcomes == {Config, str(project / "irscan.toml")}
