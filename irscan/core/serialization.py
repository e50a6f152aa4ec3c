"""A report as JSON, in both directions. Nothing is lost on the way, so caches and shards are stored in it too."""

from dataclasses import MISSING, asdict, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from irscan.core.errors import IrscanError
from irscan.core.findings import Report

SCHEMA = 1
_JSON_NAMES = {str: "a string", int: "a whole number", bool: "true or false", dict: "an object", list: "a list"}


def to_json(report: Report) -> dict[str, Any]:
    """The report as plain lists and dicts."""
    return {"schema": SCHEMA, **asdict(report, dict_factory=_with_lists)}


def from_json(data: object) -> Report:
    """The inverse of `to_json`. Raises IrscanError, naming the faulty field; the caller knows the file's name.

    Unknown keys are ignored, because later releases may add some under the same schema number.
    """
    if not isinstance(data, dict) or not {"schema", "findings", "inputs"} <= data.keys():
        raise IrscanError('not an irscan report: expected an object with "schema", "findings" and "inputs"')
    if type(data["schema"]) is not int or data["schema"] != SCHEMA:
        raise IrscanError(f"the report has schema {data['schema']!r}, but this irscan reads schema {SCHEMA}")
    report: Report = _decode(Report, data, "report")
    return report


def _with_lists(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in pairs}


@cache
def _fields(record: Any) -> list[tuple[str, Any, bool]]:
    """Name, type and whether it is required, for each field of a dataclass."""
    return [(f.name, f.type, f.default is MISSING and f.default_factory is MISSING) for f in fields(record)]


def _decode(kind: Any, value: Any, where: str) -> Any:
    """Build a `kind` from JSON by its annotations, so that a new field in `irscan.core.findings` needs no code here."""
    if kind in _JSON_NAMES:
        return _expect(kind, value, where)
    if is_dataclass(kind):
        return _decode_record(kind, _expect(dict, value, where), where)
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else _decode(arguments[0], value, where)
    if origin is Literal:
        if value not in arguments:
            raise IrscanError(f"{where} must be one of {', '.join(arguments)}")
        return value
    if origin is dict:
        return _expect(dict, value, where)
    if origin in (list, tuple):
        items = enumerate(_expect(list, value, where))
        return origin(_decode(arguments[0], item, f"{where}[{index}]") for index, item in items)
    raise TypeError(f"{where} has a type that JSON reports cannot hold: {kind}")


def _decode_record(record: Any, value: dict[str, Any], where: str) -> Any:
    members = {}
    for name, kind, required in _fields(record):
        if name in value:
            members[name] = _decode(kind, value[name], f"{where}.{name}")
        elif required:
            raise IrscanError(f'{where} lacks "{name}"')
    return record(**members)


def _expect(kind: type, value: Any, where: str) -> Any:
    if type(value) is not kind:
        raise IrscanError(f"{where} must be {_JSON_NAMES[kind]}")
    return value
