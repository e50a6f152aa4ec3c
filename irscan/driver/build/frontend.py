"""Runs a unit's own compiler for its front-end IR, unless the cache shows that nothing it reads has changed."""

import os
import re
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

from irscan.core.cache import digest, file_digest
from irscan.core.errors import IrscanError
from irscan.core.programs import run_program
from irscan.driver.tasks import Context, Staged, StagedModule, cached_result, stage_file
from irscan.inputs.command import CompileCommand
from irscan.llvm.toolchain import installed_tools

_COMPILER_VARIABLES = re.compile(r"(HIP|HIPCC|HCC|ROCM|CUDA|CCC|CLANG|DEVICE_LIB)_\w+|CPATH|\w+_INCLUDE_PATH")
_DEPENDENCY = re.compile(r"(?:\\[ #]|\S)+")
_DEPENDENCY_TARGET = "unit"


def stage_unit(context: Context, command: CompileCommand, source: str, arch: str | None) -> Staged:
    """Runs in a worker, so the compiler is under its limits."""
    compiler = command.program
    if compiler is None:
        raise IrscanError(f"its compiler, {command.compiler}, was not found")
    if command.is_nvcc:
        raise IrscanError("nvcc gives no LLVM IR; compile this unit with clang")
    key = _unit_key(context, command, compiler, source, arch)
    if staged := _recall(context, key):
        return staged
    with tempfile.TemporaryDirectory(dir=context.scratch) as folder:
        output, depfile = Path(folder, "unit.bc"), Path(folder, "unit.d")
        arguments = command.device_ir_arguments(output, source=source, arch=arch)
        started = time.time_ns()
        # From version 22 the driver ignores -MD for device code, so the front end is asked directly.
        for flag in ("-dependency-file", str(depfile), "-MT", _DEPENDENCY_TARGET, "-sys-header-deps"):
            arguments += ["-Xclang", flag]
        run_program(arguments, cwd=command.directory)
        if not output.exists():
            raise IrscanError(f"{compiler.name} wrote no device IR")
        name = (arch or "") if len(command.archs) > 1 else ""
        staged = stage_file(context, output, name=name, toolchain=compiler)
        # Each architecture overwrites the list of headers, so it is complete only if there was one.
        if depfile.exists() and len(staged.modules) == 1 and staged == Staged(staged.modules):
            _remember(context, key, staged.modules[0], _dependencies(depfile, command), started)
    return staged


def _unit_key(context: Context, command: CompileCommand, compiler: Path, source: str, arch: str | None) -> str:
    variables = sorted(item for item in os.environ.items() if _COMPILER_VARIABLES.fullmatch(item[0]))
    arguments = command.device_ir_arguments(Path(), source=source, arch=arch)
    return digest("unit", context.fingerprint, _identity(compiler), variables, str(command.directory), arguments)


@cache
def _identity(compiler: Path) -> list[tuple[str, int, int]]:
    """Changes when the compiler does. A wrapper such as hipcc may stay the same, so its neighbours count too."""
    programs = [path.resolve() for path in (compiler, *installed_tools(compiler))]
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in programs if path.exists()]


def _recall(context: Context, key: str) -> Staged | None:
    record = context.settings.cache.get(key) if context.settings.cache else None
    if not record or any(_current_digest(path) != known for path, known in record["dependencies"].items()):
        return None
    module = StagedModule(record["name"], record["module"])
    result = cached_result(context, module.digest)
    return Staged([replace(module, cached=result)]) if result else None


def _remember(context: Context, key: str, module: StagedModule, paths: list[str], started: int) -> None:
    if not context.settings.cache:
        return
    digests = {path: _current_digest(path) for path in paths}
    # A file that was saved during the compile may not be what the compiler read.
    if paths and all(digests.values()) and all(Path(path).stat().st_ctime_ns < started for path in paths):
        context.settings.cache.put(key, {"name": module.name, "module": module.digest, "dependencies": digests})


def _dependencies(depfile: Path, command: CompileCommand) -> list[str]:
    rule = os.fsdecode(depfile.read_bytes()).removeprefix(f"{_DEPENDENCY_TARGET}:").replace("\\\n", " ")
    names = (re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in _DEPENDENCY.findall(rule))
    return [str(command.directory / name) for name in names]


def _current_digest(path: str) -> str:
    """Empty for a file that cannot be read."""
    try:
        status = os.stat(path)  # noqa: PTH116 - this runs for every header of every unit.
        return _digest_once(path, status.st_size, status.st_ctime_ns)
    except OSError:
        return ""


@cache
def _digest_once(path: str, _size: int, _changed: int) -> str:
    """Units share most of their headers, so a worker reads each once."""
    return file_digest(Path(path))
