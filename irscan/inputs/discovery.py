"""Lists the files of a directory that may hold device code."""

import os
import re
from collections.abc import Container, Iterator
from pathlib import Path

from irscan.inputs.containers import is_container

# With these suffixes a file is always an input, so a damaged one is reported.
_CERTAIN = (".bc", ".ll", ".o", ".hsaco", ".hipfb")
# These also name linker scripts, logs and other platforms' files, so the magic decides.
_POSSIBLE = re.compile(r".*\.(a|co|obj|out|cubin|fatbin|so(\.\d+)*)", re.DOTALL)
_CMAKE_PROBE = re.compile(r"CompilerId\w+|CMakeDetermineCompilerABI\w+|CMakeScratch|CMakeTmp")
_TEMPORARY = re.compile(r"(?P<unit>.+)-(?P<side>host|hip|cuda|openmp)-(?:amdgcn|amdgpu|nvptx|x86_64|aarch64|powerpc).*")


def walk(directory: str) -> Iterator[str | OSError]:
    """Candidate files in a stable order, each path starting with `directory` as given; or why a folder is unreadable.

    Hidden folders, links to folders and CMake's compiler probes are left out.
    """
    failures: list[OSError] = []
    for folder, subfolders, names in os.walk(directory, onerror=failures.append):
        subfolders[:] = sorted(n for n in subfolders if not n.startswith(".") and not _CMAKE_PROBE.fullmatch(n))
        derived = _derived_from_saved_ir(names)
        for name in sorted(set(names) - derived):
            path = f"{folder.removesuffix('/')}/{name}"
            if _is_candidate(Path(path)):
                yield path
    yield from failures


def _is_candidate(path: Path) -> bool:
    name = path.name.lower()
    if name.endswith(_CERTAIN):
        return True
    # A library's versioned names are links to one file.
    if not _POSSIBLE.fullmatch(name) or not path.is_file() or (".so" in name and _links_to_sibling(path)):
        return False
    try:
        with path.open("rb") as stream:
            return is_container(stream.read(32))
    except OSError:
        return True


def _links_to_sibling(path: Path) -> bool:
    return path.is_symlink() and path.resolve().parent == path.parent.resolve()


def _derived_from_saved_ir(names: list[str]) -> set[str]:
    """The later stages that `-save-temps` leaves beside a unit's front-end IR. They hold the same kernels."""
    temporaries = {name: found for name in names if (found := _TEMPORARY.fullmatch(name))}
    saved = {name for name, found in temporaries.items() if _is_front_end_stage(name, found, temporaries)}
    units = {temporaries[name]["unit"] for name in saved}
    derived = {name for name, found in temporaries.items() if {found["unit"], Path(found["unit"]).stem} & units}
    # Only -save-temps leaves host files too, and then the unit's object is from the same compile.
    whole = {found["unit"] for found in temporaries.values() if found["side"] == "host"} & units
    derived |= {name for name in names if name.endswith(".o") and {name[:-2], Path(name[:-2]).stem} & whole}
    return {name for name in derived - saved if not name.endswith(".ll")}


def _is_front_end_stage(name: str, found: re.Match[str], others: Container[str]) -> bool:
    # Where there are two, NAME.tmp.bc is the front end's and NAME.bc the optimizer's.
    is_first = name.endswith(".bc") and name.removesuffix("bc") + "tmp.bc" not in others
    return is_first and found["side"] != "host" and ".hipfb." not in name
