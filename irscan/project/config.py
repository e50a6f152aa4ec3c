"""Reads `irscan.toml`, or `[tool.irscan]` in `pyproject.toml`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from irscan.core.errors import IrscanError
from irscan.core.findings import SEVERITIES, Severity
from irscan.core.options import FAIL_ON, MAX_BLOCK_THREADS, BlockSize
from irscan.core.sources import absolute
from irscan.core.wording import suggestion
from irscan.project.files import check_version, read_text

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

VERSION = 1
# A thousand times the size of a real one; parsing more would only delay the refusal.
_MAX_CONFIG_BYTES = 1 << 20
_KEYS = (
    "version",
    "select",
    "ignore",
    "severities",
    "exclude",
    "block-sizes",
    "patterns",
    "baseline",
    "fail-on",
    "allow-incomplete",
    "require-cleared",
)


@dataclass(frozen=True)
class Config:
    """A project's settings. None and empty values leave the choice to the command line's defaults."""

    select: frozenset[str] | None = None
    ignore: frozenset[str] = frozenset()
    severities: Mapping[str, Severity] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()
    """Lines in gitignore syntax, relative to the folder of `path`."""
    block_sizes: tuple[tuple[str, BlockSize], ...] = ()
    patterns: tuple[Path, ...] = ()
    baseline: Path | None = None
    fail_on: str | None = None
    allow_incomplete: bool = False
    require_cleared: bool = False
    path: Path | None = None
    """The file that the settings came from."""

    def enables(self, rule: str) -> bool:
        return rule not in self.ignore and (self.select is None or rule in self.select)


class _Mistake(Exception):
    """A fault in a setting, before the file's name is put in front."""


def load_config(explicit: Path | None, start: Path) -> Config:
    """The settings in `explicit`, or else in the nearest configuration file in or above the folder `start`."""
    if explicit is not None:
        settings = _read_settings(explicit)
        if settings is None:
            raise IrscanError(f"{explicit}: has no [tool.irscan] table")
        return _build(settings, explicit)
    start = absolute(start)
    for folder in (start, *start.parents):
        for path in (folder / "irscan.toml", folder / "pyproject.toml"):
            if path.is_file() and (settings := _read_settings(path)) is not None:
                return _build(settings, path)
    return Config()


def exclusion_spec(lines: Collection[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(lines)


def _read_settings(path: Path) -> dict[str, Any] | None:
    """The table of settings, or None for a pyproject.toml without one."""
    text = read_text(path, _MAX_CONFIG_BYTES)
    shared = path.name == "pyproject.toml"
    if shared and "irscan" not in text:
        return None  # Faults in a file that is not about us should not stop a scan.
    import tomllib

    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise IrscanError(f"{path}: not valid TOML: {error}") from None
    tools = document.get("tool")
    if not isinstance(tools, dict) or "irscan" not in tools:
        return None if shared else document
    if not isinstance(tools["irscan"], dict):
        raise IrscanError(f"{path}: tool.irscan must be a table")
    if not shared and (strays := [key for key in _KEYS if key in document]):
        raise IrscanError(f"{path}: '{strays[0]}' stands outside [tool.irscan]; keep the settings together")
    return tools["irscan"]


def _build(settings: dict[str, Any], path: Path) -> Config:
    check_version(settings.get("version", 1), VERSION, path)
    folder = absolute(path).parent
    try:
        for key in settings:
            _choice(key, _KEYS, "setting")
        config = Config(
            select=_selection(settings),
            ignore=frozenset(_strings(settings, "ignore")),
            severities={rule: _severity(rule, value) for rule, value in _table(settings, "severities").items()},
            exclude=_exclusions(settings),
            block_sizes=tuple((k, _block_size(k, size)) for k, size in _table(settings, "block-sizes").items()),
            patterns=tuple(_pattern_path(name, folder) for name in _strings(settings, "patterns")),
            baseline=_path(settings["baseline"], "baseline", folder) if "baseline" in settings else None,
            fail_on=_choice(settings["fail-on"], FAIL_ON, "fail-on value") if "fail-on" in settings else None,
            allow_incomplete=_switch(settings, "allow-incomplete"),
            require_cleared=_switch(settings, "require-cleared"),
            path=absolute(path),
        )
        _check_rule_ids(config)
    except _Mistake as mistake:
        raise IrscanError(f"{path}: {mistake}") from None
    return config


def _choice(value: object, choices: Collection[str], what: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise _Mistake(f"unknown {what} {value!r}; {suggestion(str(value), choices)}")
    return value


def _strings(settings: dict[str, Any], key: str) -> list[str]:
    value = settings.get(key, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise _Mistake(f'{key} must be a list of strings, such as {key} = ["a", "b"]')
    return value


def _switch(settings: dict[str, Any], key: str) -> bool:
    value = settings.get(key, False)
    if not isinstance(value, bool):
        raise _Mistake(f"{key} must be true or false")
    return value


def _table(settings: dict[str, Any], key: str) -> dict[str, Any]:
    value = settings.get(key, {})
    if not isinstance(value, dict):
        raise _Mistake(f"{key} must be a table")
    return value


def _selection(settings: dict[str, Any]) -> frozenset[str] | None:
    if "select" not in settings:
        return None
    if not (rules := _strings(settings, "select")):
        raise _Mistake("select is empty, so nothing would be checked; leave it out to run every rule")
    return frozenset(rules)


def _severity(rule: str, value: object) -> Severity:
    return cast(Severity, _choice(value, SEVERITIES, f"severity of {rule}:"))


def _exclusions(settings: dict[str, Any]) -> tuple[str, ...]:
    # People write ./third_party, which in gitignore syntax would match nothing.
    lines = tuple(line[1:] if line.startswith("./") else line for line in _strings(settings, "exclude"))
    if lines:
        import re

        try:
            exclusion_spec(lines)
        except (ValueError, re.error) as error:
            raise _Mistake(f"exclude: {error}") from None
    return lines


def _block_size(kernel: str, value: object) -> BlockSize:
    sizes = value if isinstance(value, list) else [value]
    if not 1 <= len(sizes) <= 3 or not all(type(size) is int and size > 0 for size in sizes):
        raise _Mistake(
            f"the block size of '{kernel}' must be a positive number or a list of up to three, like [16, 16]"
        )
    x, y, z = [*sizes, 1, 1][:3]
    if x * y * z > MAX_BLOCK_THREADS:
        raise _Mistake(f"the block size of '{kernel}' has {x * y * z} threads; the most is {MAX_BLOCK_THREADS}")
    return (x, y, z)


def _path(value: object, key: str, folder: Path) -> Path:
    if not isinstance(value, str) or not value or "\0" in value:
        raise _Mistake(f"{key} must be a path")
    return absolute(folder / value)


def _pattern_path(name: str, folder: Path) -> Path:
    path = _path(name, "each entry of patterns", folder)
    try:
        path.stat()
    except OSError as error:
        raise _Mistake(f"patterns: {name}: {error.strerror}") from None
    return path


def _check_rule_ids(config: Config) -> None:
    """A misspelt id would quietly leave a rule as it was."""
    if named := {*(config.select or ()), *config.ignore, *config.severities}:
        from irscan.rules import catalog

        known = catalog(config.patterns)
        for rule in sorted(named):
            _choice(rule, known, "rule")
