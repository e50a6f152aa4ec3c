"""The first thing that a worker does with an input: split it into the modules and code objects that it holds.

Each is then read and scanned by itself. So the members of an archive are scanned in parallel, each has its own time
limit, and a crash on one spares the rest.
"""

import hashlib
import os
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from irscan.core.launches import KernelLaunch
from irscan.driver.settings import RunSettings
from irscan.inputs import containers, triton
from irscan.inputs.bundles import is_text_bundle
from irscan.inputs.containers import Part
from irscan.inputs.discovery import ASSEMBLY_SUFFIXES
from irscan.inputs.jobs import FrontEndJob
from irscan.inputs.paths import Renaming
from irscan.inputs.targets import is_chosen
from irscan.machine.targets import arch_in_assembly, code_object_arch


@dataclass(frozen=True)
class Context:
    """What every task of a run is given."""

    settings: RunSettings
    scratch: Path
    fingerprint: str
    """See `scan_fingerprint`; empty without a cache."""

    def new_file(self, data: bytes) -> Path:
        (path := self.scratch / os.urandom(8).hex()).write_bytes(data)
        return path

    def store(self, data: bytes) -> "Stored":
        return Stored(self.new_file(data), hashlib.sha256(data).hexdigest())


@dataclass(frozen=True)
class Stored:
    """A copy, even of a plain file: a build may replace the file, and results are cached under this digest."""

    path: Path
    digest: str


@dataclass(frozen=True)
class StagedModule:
    """A module of device or host IR, or the compiler job that will make it when it is needed."""

    origin: Stored | FrontEndJob
    name: str = ""
    member: str = ""
    """Equal for the host and the device modules of one object or command."""
    toolchain: Path | None = None
    is_whole: bool = False
    """It is known that no other unit's device code is linked with it."""
    renaming: Renaming | None = None
    launches: tuple[KernelLaunch, ...] = ()
    """Those that came with it, in place of a host module."""
    is_printed: bool = False
    """It is text as LLVM prints it, and need not be read by LLVM again."""


@dataclass(frozen=True)
class StagedCode:
    """AMDGPU machine code: a code object, or the path of an assembly file."""

    origin: Stored | Path
    name: str = ""
    arch: str = ""
    member: str = ""
    toolchain: Path | None = None
    has_ir: bool = False


@dataclass
class Staged:
    modules: list[StagedModule] = field(default_factory=list)
    hosts: list[StagedModule] = field(default_factory=list)
    code: list[StagedCode] = field(default_factory=list)
    without_ir: list[str] = field(default_factory=list)
    """The names of the parts that hold device code and no IR."""
    has_opaque_code: bool = False
    """Some of those are not AMDGPU code, so that no rule at all sees them."""
    other_archs: set[str] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """What makes the input incomplete, with the remedy."""
    notices: list[str] = field(default_factory=list)
    system_folders: tuple[str, ...] = ()

    def extend(self, other: "Staged") -> None:
        self.modules += other.modules
        self.hosts += other.hosts
        self.code += other.code
        self.without_ir += other.without_ir
        self.has_opaque_code |= other.has_opaque_code
        self.other_archs |= other.other_archs
        self.errors += other.errors
        self.gaps += other.gaps
        self.notices += other.notices
        self.system_folders = tuple(dict.fromkeys((*self.system_folders, *other.system_folders)))


def stage_files(
    context: Context, paths: Sequence[Path], code: Sequence[Path] = (), covered: Container[str] = ()
) -> Staged:
    """A file and those that hold its host code. `code` holds the machine code that was made of it."""
    staged = Staged()
    for path in paths:
        staged.extend(stage_file(context, path, covered=covered))
    for path in code:
        made = stage_file(context, path)
        staged.code += (replace(each, has_ir=True) for each in made.code)
        staged.errors += (f"{path.name}: {error}" for error in made.errors)
    return staged


def stage_file(
    context: Context,
    path: Path,
    *,
    covered: Container[str] = (),
    toolchain: Path | None = None,
    renaming: Renaming | None = None,
) -> Staged:
    """`covered` holds the digests of parts whose IR is another input. `toolchain` is used if the user named none."""
    settings, staged = context.settings, Staged()
    toolchain = settings.toolchain or toolchain
    if path.suffix.lower() == triton.SUFFIX:
        kernel = triton.read_kernel(path, settings.limits)
        origin = context.store(kernel.text.encode())
        return Staged([StagedModule(origin, is_whole=True, launches=kernel.launches, is_printed=True)])

    def take_code(part: Part) -> None:
        is_assembly = part.kind == "assembly"
        arch = part.arch or (arch_in_assembly(part.data) if is_assembly else code_object_arch(part.data))
        if not is_chosen(arch, settings.archs):
            staged.other_archs.add(arch)
            return
        origin: Stored | Path
        if not is_assembly:
            origin = context.store(part.data)
        elif part.name:
            origin = context.new_file(part.data)
        else:
            origin = path  # It may include files beside it.
        archs = [arch]
        if is_assembly and not arch:
            # Assembly that names no target is checked for each one that --arch spells out.
            archs = [choice.lower() for choice in settings.archs if set(choice).isdisjoint("*?[")] or archs
        staged.code += (StagedCode(origin, part.name, each, part.member, toolchain, part.has_ir) for each in archs)
        if not (is_assembly or part.has_ir):
            staged.without_ir.append(part.name)

    def take(part: Part) -> None:
        if covered and hashlib.sha256(part.data).hexdigest() in covered:
            return
        if part.kind in ("device", "host"):
            module = StagedModule(context.store(part.data), part.name, part.member, toolchain, part.is_linked, renaming)
            (staged.modules if part.kind == "device" else staged.hosts).append(module)
        elif part.kind in ("amdgcn", "assembly"):
            take_code(part)
        elif not part.has_ir:
            staged.without_ir.append(part.name)
            staged.has_opaque_code = True

    with containers.mapped(path, settings.limits) as data:
        if path.suffix.lower() in ASSEMBLY_SUFFIXES and not is_text_bundle(data[:4096]):
            take(Part("assembly", data[:]))
            return staged
        contents = containers.unpack(data, settings.limits, settings.archs, path.parent, take)
    staged.other_archs |= contents.other_archs
    staged.errors += contents.errors
    return staged
