"""Reads compile_commands.json."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.limits import Limits
from irscan.inputs.command import CompileCommand, split_command
from irscan.inputs.containers import read_limited

FILE_NAME = "compile_commands.json"
_LINKED = (".o", ".a", ".so")


@dataclass(frozen=True)
class Entry:
    file: str
    """The absolute path of the source file; for an entry that names none, the database and the entry's number."""
    command: CompileCommand | IrscanError


def read_database(path: Path, limits: Limits) -> list[Entry]:
    """`path` is the database or its folder. A faulty entry carries its error, so that the others are still checked."""
    if path.is_dir():
        path /= FILE_NAME
    if not path.exists():
        raise IrscanError(f"{path}: no such file; CMake writes it when given -DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    try:
        entries = json.loads(read_limited(path, limits))
    except IrscanError as error:
        raise IrscanError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise IrscanError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(entries, list):
        raise IrscanError(f"{path}: not a compile database: expected a list of entries")
    return [_read_entry(entry, number, path) for number, entry in enumerate(entries, 1) if not _compiles_nothing(entry)]


def _compiles_nothing(entry: object) -> bool:
    """`ninja -t compdb` lists phony targets and links too."""
    return isinstance(entry, dict) and (entry.get("command") == "" or str(entry.get("file")).endswith(_LINKED))


def _read_entry(entry: object, number: int, database: Path) -> Entry:
    fields = entry if isinstance(entry, dict) else {}
    directory, file = fields.get("directory"), fields.get("file")
    if not isinstance(directory, str) or not isinstance(file, str) or "\0" in directory + file:
        return Entry(f"{database}, entry {number}", IrscanError('needs the paths "directory" and "file"'))
    folder = database.absolute().parent / directory
    source = os.path.normpath(folder / file)
    arguments, command = fields.get("arguments"), fields.get("command")
    try:
        if arguments is None and isinstance(command, str):
            arguments = split_command(command)
        if not isinstance(arguments, list) or not all(isinstance(w, str) and "\0" not in w for w in arguments):
            raise IrscanError(f'entry {number} of {database} needs "command", or a list of strings in "arguments"')
        return Entry(source, CompileCommand.parse(arguments, folder))
    except IrscanError as error:
        return Entry(source, error)
