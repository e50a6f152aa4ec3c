"""A report as JSON, in both directions. Nothing is lost on the way, so caches and shards are stored in it too."""

from typing import Any, TypeVar

import msgspec

from irscan.core.errors import IrscanError
from irscan.core.findings import Report
from irscan.core.kernels import kernel_counts

SCHEMA = 1
_Record = TypeVar("_Record")


def to_json(report: Report) -> dict[str, Any]:
    """The report as plain data, ready for `json.dumps`."""
    return {"schema": SCHEMA, "summary": kernel_counts(report.inputs), **encode(report)}


def from_json(data: object) -> Report:
    """The inverse of `to_json`. Raises IrscanError, naming the faulty field; the caller knows the file's name.

    Unknown keys are ignored, because later releases may add some under the same schema number.
    """
    if not isinstance(data, dict) or not {"schema", "findings", "inputs"} <= data.keys():
        raise IrscanError('not an irscan report: expected an object with "schema", "findings" and "inputs"')
    if type(data["schema"]) is not int or data["schema"] != SCHEMA:
        raise IrscanError(f"the report has schema {data['schema']!r}, but this irscan reads schema {SCHEMA}")
    return decode(Report, data)


def encode(record: object) -> Any:
    """A dataclass as plain data, ready for `json.dumps`."""
    return msgspec.to_builtins(record)


def decode(kind: type[_Record], data: object) -> _Record:
    """Parsed JSON as a `kind`, checked against its annotations. IrscanError names the faulty field."""
    try:
        return msgspec.convert(data, kind)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise IrscanError(str(error)) from None
