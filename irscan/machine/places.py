"""Names the places of instructions: by kernel and address at once, and by source line in one go at the end."""

import re
from dataclasses import replace
from pathlib import Path

from irscan.core.findings import Location
from irscan.core.names import bare_name, short_name
from irscan.core.sources import is_system_header
from irscan.machine.code_object import SECTION_SHIFT
from irscan.machine.instructions import Instruction
from irscan.machine.tools import source_frames

_WRAPPER = re.compile(r"^__|(?:sync|barrier|fence|wait|arrive)\w*$", re.IGNORECASE)


class Places:
    def __init__(self) -> None:
        self._addresses: dict[Location, int] = {}
        self._sources: dict[Location, Location] = {}

    def of(self, symbol: str, instruction: Instruction) -> Location:
        offset = instruction.address & (1 << SECTION_SHIFT) - 1
        location = Location(function=short_name(symbol), ir=f"{offset:#x}: {instruction.operation.text}")
        self._addresses[location] = instruction.address
        return location

    def find_sources(self, code_object: Path, toolchain: Path | None) -> None:
        """Reads the line table for all the places that have been named."""
        found = source_frames(code_object, list(self._addresses.values()), toolchain)
        for location, frames in zip(self._addresses, found, strict=False):
            if frames:
                frame = next((each for each in frames if not _is_wrapper(each)), frames[-1])
                # In assembly each label passes for a function.
                function = short_name(frame.function) if frame is not frames[-1] else location.function
                self._sources[location] = replace(frame, function=function, ir=location.ir)

    def in_source(self, location: Location) -> Location:
        return self._sources.get(location, location)


def _is_wrapper(frame: Location) -> bool:
    return is_system_header(frame.file) or bool(_WRAPPER.search(bare_name(frame.function)))
