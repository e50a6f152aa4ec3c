"""Compiles a unit so that its object keeps the front-end IR, which saves parsing the source a second time."""

import subprocess
from collections.abc import Sequence

from irscan.core.errors import IrscanError
from irscan.core.files import write_atomically
from irscan.inputs.command import CompileCommand

# Only the device's compile should embed its module. -Xarch_device refuses -Xclang, but -Wp reaches the same place.
_KEEP_IR = ("-Xarch_device", "-Wp,-fembed-bitcode=all")
_SOURCE_LINES = ("-Xarch_device", "-gline-tables-only")


def can_embed(command: CompileCommand) -> bool:
    """Whether the command makes one object, in which `compile_unit` can have the IR kept."""
    return (
        command.has("-c")
        and command.output is not None
        and len(command.sources) == 1
        and command.sources[0][1] == "hip"
        and not command.is_nvcc
        and not command.has("-S", "-emit-llvm")
        # With -save-temps, preprocessing is a step of its own, and -Wp reaches only that.
        and not any(flag.lstrip("-").startswith("save-temps") for flag, *_ in command.options)
    )


def compile_unit(arguments: Sequence[str], command: CompileCommand) -> int:
    """Run the build's command, launchers included, on this process's terminal. Returns its status as a shell would."""
    words = list(arguments)
    if can_embed(command):
        end = words.index("--") if "--" in words else len(words)
        words[end:end] = _KEEP_IR if command.has_source_lines else _KEEP_IR + _SOURCE_LINES
    try:
        # The descriptors of make's job server must reach the compiler.
        compiler = subprocess.Popen(words, close_fds=False)
    except OSError as error:
        raise IrscanError(f"cannot run {words[0]}: {error.strerror}") from None
    try:
        status = compiler.wait()
    finally:
        compiler.terminate()
        compiler.wait()
    return status if status >= 0 else 128 - status


def remove_ir(command: CompileCommand) -> None:
    """Take out of the object what `compile_unit` added to it, unless the build itself asks for embedded bitcode."""
    is_wanted = any("-fembed-bitcode" in option[-1] for option in command.options)
    if can_embed(command) and not is_wanted and command.output and command.output.is_file():
        from irscan.driver.build.slimming import without_ir

        data = command.output.read_bytes()
        slim = without_ir(data, drop_debug_info=not command.has_source_lines)
        if slim != data:
            write_atomically(command.output, slim)
