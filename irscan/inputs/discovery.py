"""Lists the files of a directory that may hold device code, and tells which of them belong to one compile."""

import mmap
import os
import re
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from irscan.inputs.containers import HEAD_BYTES, is_container
from irscan.inputs.targets import is_amdgpu_assembly

UNCHECKED_SUFFIX = "-unchecked"
"""The launcher adds this to an object's name until the unit has passed."""
ASSEMBLY_SUFFIXES = (".s", ".amdgcn")

# With these suffixes a file is always an input, so a damaged one is reported. For others, the first bytes decide.
_CERTAIN = (".bc", ".ll", ".llir", ".o", ".hsaco", ".hipfb")
_PASSED_OVER = re.compile(r"CompilerId\w+|CMakeDetermineCompilerABI\w+|CMakeScratch|CMakeTmp|\.(git|hg|svn|cache)")
# libtool keeps its objects and libraries here.
_SEARCHED_THOUGH_HIDDEN = ".libs"
_TEMPORARY = re.compile(
    r"(?P<unit>.+?)-(?P<side>host|hip|cuda|openmp)-(?:amdgcn|amdgpu|nvptx|x86_64|aarch64|powerpc).*"
)
_SIDE_IN_NAME = re.compile(r"(?P<unit>.+?)(?:[._-](?P<side>host|device|dev))?\.(?:bc|ll)", re.IGNORECASE)
_TRITON_STAGES = (".amdgcn", ".hsaco", ".cubin")


@dataclass
class Listing:
    files: list[str] = field(default_factory=list)
    """In a stable order, each path starting with the directory as given."""
    later_stages: list[str] = field(default_factory=list)
    """What `-save-temps` and Triton made of the IR in `files`. They hold the same kernels."""
    not_searched: list[str] = field(default_factory=list)
    """Hidden folders, and links to folders outside the directory."""
    failures: list[OSError] = field(default_factory=list)


def list_directory(directory: str) -> Listing:
    listing = Listing()
    root = Path(os.path.realpath(directory))
    for folder, subfolders, names in os.walk(directory, onerror=listing.failures.append):
        prefix = folder.removesuffix("/") + "/"
        wanted = sorted(name for name in subfolders if not _PASSED_OVER.fullmatch(name))
        subfolders[:] = [name for name in wanted if not name.startswith(".") or name == _SEARCHED_THOUGH_HIDDEN]
        listing.not_searched += (
            prefix + name
            for name in wanted
            if name not in subfolders or not Path(os.path.realpath(prefix + name)).is_relative_to(root)
        )
        later = _later_stages(names)
        for name in sorted(names):
            if _is_candidate(Path(prefix + name)):
                (listing.later_stages if name in later else listing.files).append(prefix + name)
    return listing


def host_companions(paths: Iterable[str]) -> dict[str, list[str]]:
    """For each file of device IR, the files of host IR that bear its name: `k.host.bc` for `k.bc`, and clang's own."""
    devices: dict[str, tuple[Path, str]] = {}
    hosts: dict[tuple[Path, str], list[str]] = {}
    for path in paths:
        name = Path(path).name
        if (plain := _SIDE_IN_NAME.fullmatch(name)) is None:
            continue
        found = _TEMPORARY.fullmatch(name) or plain
        unit = (Path(path).absolute().parent, found["unit"])
        if (found["side"] or "").lower() == "host":
            hosts.setdefault(unit, []).append(path)
        else:
            devices[path] = unit
    return {path: hosts[unit] for path, unit in devices.items() if unit in hosts}


def code_objects_of(path: str, later_stages: Container[str]) -> list[str]:
    """The one that Triton or `-save-temps` made of this IR."""
    stem = path.rpartition(".")[0]
    return [name for name in (f"{stem}.hsaco", f"{stem}.out") if name in later_stages]


def _is_candidate(path: Path) -> bool:
    if path.name.lower().endswith(_CERTAIN):
        return True
    try:
        # A library's versioned names are links to one file.
        if not path.is_file() or _links_to_sibling(path) or path.name.endswith(UNCHECKED_SUFFIX):
            return False
        with path.open("rb") as stream:
            if (head := stream.read(HEAD_BYTES)) and path.suffix.lower() in ASSEMBLY_SUFFIXES:
                with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                    return is_amdgpu_assembly(data)
            return is_container(head)
    except OSError:
        return True


def _links_to_sibling(path: Path) -> bool:
    return path.is_symlink() and path.resolve().parent == path.parent.resolve()


def _later_stages(names: Collection[str]) -> set[str]:
    """The unit's object is not among them: only its contents can tell whether it is from the same compile."""
    temporaries = {name: found for name in names if (found := _TEMPORARY.fullmatch(name))}
    saved = {name for name in temporaries if _is_front_end_stage(name, temporaries)}
    units = {temporaries[name]["unit"] for name in saved if temporaries[name]["side"] != "host"}
    later = {name for name, found in temporaries.items() if {found["unit"], Path(found["unit"]).stem} & units}
    kernels = [name.removesuffix(".llir") for name in names if name.endswith(".llir")]
    later.update(kernel + suffix for kernel in kernels for suffix in _TRITON_STAGES)
    return {name for name in later - saved if not name.endswith(".ll")}


def _is_front_end_stage(name: str, others: Container[str]) -> bool:
    # Where there are two, NAME.tmp.bc is the front end's and NAME.bc the optimizer's.
    return name.endswith(".bc") and name.removesuffix("bc") + "tmp.bc" not in others and ".hipfb." not in name
