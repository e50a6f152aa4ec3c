"""Parsed patterns as plain JSON values, for the cache. Reading them back can build nothing but the model's classes."""

from dataclasses import fields, is_dataclass
from typing import Any

from irscan.patterns import model

_CLASSES: dict[str, Any] = {name: value for name, value in vars(model).items() if is_dataclass(value)}


def encode(value: Any) -> Any:
    """A container becomes a list that starts with the name of its type."""
    if is_dataclass(value):
        return [type(value).__name__, *(encode(getattr(value, field.name)) for field in fields(value))]
    if isinstance(value, tuple | list | dict):
        return [type(value).__name__, *map(encode, value.items() if isinstance(value, dict) else value)]
    return value


def decode(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    kind, *items = map(decode, value)
    return _CLASSES[kind](*items) if kind in _CLASSES else {"tuple": tuple, "list": list, "dict": dict}[kind](items)
