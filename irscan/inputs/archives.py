"""Static libraries in the GNU and BSD `ar` formats, and GNU thin archives."""

from collections.abc import Iterator

from irscan.core.errors import IrscanError
from irscan.inputs.bundles import Data

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"

_HEADER_SIZE = 60
_SYMBOL_TABLES = (b"/", b"/SYM64/")
_NAME_TABLE = b"//"


def read_members(data: Data) -> Iterator[tuple[bytes, bytes | None]]:
    """Each member's name and contents. A thin archive has no contents: its names are paths from its own folder."""
    is_thin = data[: len(THIN_MAGIC)] == THIN_MAGIC
    position, long_names = len(MAGIC), b""
    while position < len(data):
        header = data[position : position + _HEADER_SIZE]
        name, size_field = header[:16].rstrip(), header[48:58].strip()
        if header[58:] != b"`\n" or not size_field.isdigit():
            raise IrscanError(f"the archive is truncated or corrupt at byte {position}")
        is_stored = not is_thin or name in (*_SYMBOL_TABLES, _NAME_TABLE)
        size = int(size_field) if is_stored else 0
        body = data[position + _HEADER_SIZE : position + _HEADER_SIZE + size]
        if len(body) < size:
            raise IrscanError(f"the archive is truncated: the member at byte {position} is incomplete")
        position += _HEADER_SIZE + size + size % 2
        if name == _NAME_TABLE:
            long_names = body
        elif name not in _SYMBOL_TABLES:
            name, body = _resolve_name(name, body, long_names)
            if not name.startswith(b"__.SYMDEF"):
                yield name, body if is_stored else None


def _resolve_name(name: bytes, body: bytes, long_names: bytes) -> tuple[bytes, bytes]:
    if name.startswith(b"#1/") and name[3:].isdigit():
        length = int(name[3:])
        return body[:length].rstrip(b"\0"), body[length:]
    # GNU ar can leave the tail of a short name after the offset.
    if name.startswith(b"/") and (offset := name[1:].partition(b" ")[0]).isdigit():
        name = long_names[int(offset) : int(offset) + 4096].partition(b"\n")[0]
    return name.removesuffix(b"/"), body
