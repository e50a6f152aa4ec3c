"""Maps instructions and parameters of the input to the source that they came from."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from irscan.core.findings import Location
from irscan.core.names import bare_name, parameter_types, pointer_positions, short_name
from irscan.ir.metadata import Metadata, attachment
from irscan.ir.model import Argument
from irscan.ir.module import Definition

# Two lines of a terminal; a mangled name can fill a hundred.
_MAX_EXCERPT_LENGTH = 240
# More than the files that one unit's code comes from.
_MAX_PATHS_KEPT = 1024
_ATTACHMENT = re.compile(r",? ![\w.]+ !\d+")


@dataclass(frozen=True)
class Place:
    """One line of one function of the input; line 0 is its header."""

    function: Definition
    line: int

    @property
    def text(self) -> str:
        return self.function.lines[self.line]

    @cached_property
    def frames(self) -> tuple[Location, ...]:
        """The source position, then the calls that the compiler had already inlined around it."""
        metadata, name = self.function.module.metadata, short_name(self.function.symbol)
        excerpt = _excerpt(self.text)
        if self.line == 0:
            return (subprogram_location(metadata, self.function.attached("dbg"), name, excerpt),)
        frames = []
        reference = attachment(self.text, "dbg")
        while position := metadata.fields(reference):
            reference, scope = position.get("inlinedAt", ""), position.get("scope", "")
            subprogram = subprogram_of(metadata, scope)
            owner = subprogram_name(metadata, subprogram) if reference else name
            line, column = int(position.get("line", 0)), int(position.get("column", 0))
            if line:
                file, checksum = source_file(metadata, scope), source_checksum(metadata, scope)
                function_line = int(metadata.fields(subprogram).get("line", 0))
                frames.append(Location(file, line, column, owner, excerpt, function_line, checksum))
        # The optimizer drops the position of an instruction that it moves or merges; the function still has one.
        return tuple(frames) or (subprogram_location(metadata, self.function.attached("dbg"), name, excerpt),)


def _excerpt(line: str) -> str:
    text = _ATTACHMENT.sub("", line).strip()
    return text if len(text) <= _MAX_EXCERPT_LENGTH else text[: _MAX_EXCERPT_LENGTH - 3] + "..."


def source_file(metadata: Metadata, scope: str) -> str | None:
    file = metadata.fields(metadata.fields(scope).get("file", ""))
    if not file.get("filename"):
        return None
    return _joined(file.get("directory", ""), file["filename"])


@lru_cache(_MAX_PATHS_KEPT)
def _joined(directory: str, filename: str) -> str:
    return posixpath.normpath(posixpath.join(directory, filename))


def subprogram_of(metadata: Metadata, scope: str) -> str:
    """The function that a lexical scope belongs to."""
    while "DILexicalBlock" in metadata.node(scope)[:32]:
        scope = metadata.fields(scope)["scope"]
    return scope


def inlined_subprogram(place: Place, symbol: str) -> str:
    """The debug node of the function `symbol`, if the instruction was inlined from it; else ""."""
    metadata, reference = place.function.module.metadata, attachment(place.text, "dbg")
    while position := metadata.fields(reference):
        subprogram = subprogram_of(metadata, position.get("scope", ""))
        if subprogram_name(metadata, subprogram).rpartition("::")[2] == bare_name(symbol):
            return subprogram
        reference = position.get("inlinedAt", "")
    return ""


def subprogram_name(metadata: Metadata, subprogram: str) -> str:
    fields = metadata.fields(subprogram)
    if "linkageName" in fields:
        return short_name(fields["linkageName"])
    name = fields.get("name", "")
    return name if name.startswith("operator") else name.partition("<")[0]


def subprogram_location(metadata: Metadata, subprogram: str, function: str, excerpt: str = "") -> Location:
    line = int(metadata.fields(subprogram).get("line", 0))
    if not line:
        return Location(function=function, ir=excerpt)
    return Location(
        source_file(metadata, subprogram), line, 0, function, excerpt, line, source_checksum(metadata, subprogram)
    )


def source_checksum(metadata: Metadata, scope: str) -> str:
    """The MD5 that the compiler recorded for the file that holds a function or block, or ""."""
    file = metadata.fields(metadata.fields(scope).get("file", ""))
    return file.get("checksum", "") if file.get("checksumkind") == "CSK_MD5" else ""


def parameter_name(function: Definition, argument: Argument) -> str:
    """The source name of a parameter, from its debug record or from value names that the compiler kept."""
    recorded = _recorded_name(function, argument) if function.module.has_variable_records else None
    if recorded is not None:
        return recorded
    return "" if argument.name[1:].isdigit() else argument.name[1:].removesuffix(".coerce")


def _recorded_name(function: Definition, argument: Argument) -> str | None:
    metadata, value, body = function.module.metadata, re.escape(argument.name), function.body
    holders = [value]
    # A front end stores the argument in a stack slot, perhaps through a cast, and describes the slot.
    if spill := re.search(rf"store [^%\n]* {value}, ptr[^%\n]* (%[^,]+),", body):
        holders.append(re.escape(spill[1]))
        if cast := re.search(rf"\n  {holders[-1]} = addrspacecast [^%\n]*(%\S+) to", body):
            holders.append(re.escape(cast[1]))
    for record in re.finditer(rf"dbg[_.](?:declare|value)\([^%\n]*(?:{'|'.join(holders)}), (?:metadata )?(!\d+)", body):
        variable = metadata.fields(record[1])
        if "arg" in variable and variable.get("scope") == function.attached("dbg"):
            return variable.get("name", "")
    return None


def source_position(function: Definition, argument: Argument) -> tuple[int | None, int]:
    """The index of a pointer parameter as the source lists them, None for `this`; and how many the source lists.

    A struct that is passed by value becomes none, one or several IR parameters, so pointers are matched in order.
    Where that fails the index is the IR's and the count is 0, so that nothing is edited on the strength of it.
    """
    written, declared = _written_parameters(function), parameter_types(function.symbol)
    if argument not in written:
        return None, len(written)
    index = written.index(argument)
    if declared is None:
        return index, len(written)
    listed = pointer_positions(function.symbol)
    passed = [each for each in written if each.type.kind == "ptr" and each.pointee is None]
    if len(listed) == len(passed):
        return listed[passed.index(argument)], len(declared)
    return index, 0


def counts_as_source(function: Definition) -> bool:
    """Whether `source_position` counts as the source does: a mangled name lists the parameters, and a kernel takes each
    struct whole."""
    return function.symbol.startswith("_Z") or bool(re.search(r"\b(amdgpu|ptx)_kernel\b", function.signature[0]))


def _written_parameters(function: Definition) -> list[Argument]:
    """The IR parameters without the result slot and `this`, which the source does not list."""
    arguments = [argument for argument in function.arguments if "sret" not in argument.attributes]
    declared = parameter_types(function.symbol)
    is_nested = function.symbol.startswith(("_ZN", "_ZZ"))
    if is_nested and declared is not None and arguments and "dereferenceable" in arguments[0].attributes:
        first_is_reference = bool(declared) and "&" in declared[0].rpartition(">")[2]
        if not first_is_reference or len(arguments) > len(declared):
            return arguments[1:]
    return arguments
