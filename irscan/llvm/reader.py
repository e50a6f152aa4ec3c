"""Turns one module, bitcode or text, into the text that LLVM itself prints for it. LLVM can abort: use a worker."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.inputs import bitcode
from irscan.inputs.targets import text_triple
from irscan.llvm.toolchain import Tool, find_tools

EMBEDDED_LLVM = 22
"""The LLVM in the llvmlite that pyproject.toml pins. Stated here so that newer IR need not load it to find out."""

_BITCODE_VERSION = re.compile(r"LLVM(\d+)(\S*)")
_TEXT_VERSION = re.compile(rb'clang version (\d+)([^\s"]*)')
_EMBEDDED_MODULE = re.compile(r'\n@llvm\.embedded\.module = [^\n"]*c"([^"]+)"')
# The same DWARF number under its old and its present name. Every OpenCL module compiled with -g has it.
_RENAMED_CONSTANT = ("cc: DW_CC_LLVM_OpenCLKernel", "cc: DW_CC_LLVM_DeviceKernel")
_DEBUG_INFO_FLAG = '!"Debug Info Version", i32 3}'
_TEXT_ERROR = re.compile(r"<string>:(\d+):(\d+): error: (.*)")


@dataclass(frozen=True)
class _Origin:
    is_bitcode: bool
    version: int
    """The major version of the LLVM that wrote the module; 0 if it does not say."""
    is_release: bool


def read_ir(data: bytes, toolchain: Path | None = None, *, is_embedded_enough: bool = False) -> str:
    """Parse, verify and print a module, with llvmlite where it can and else with the user's tools.

    With `is_embedded_enough`, the text may hold nothing but the module's embedded one.
    Raises IrscanError with the cause; the caller adds the file's name.
    """
    data = bitcode.unwrap(data).removeprefix(codecs.BOM_UTF8)
    origin = _find_origin(data)
    if origin.version > EMBEDDED_LLVM:
        if tool := _find_reader(origin, toolchain, origin.version):
            return tool.print_module(data, _triple(data))
        raise IrscanError(_too_new(origin))
    # ROCm's compilers are forks with debug records of their own, on which a released LLVM may abort.
    if not origin.is_release and (tool := _find_reader(origin, toolchain, origin.version)):
        with suppress(IrscanError):
            return tool.print_module(data, _triple(data))
    try:
        return _print_with_llvmlite(data, origin, is_embedded_enough)
    except IrscanError as error:
        if origin.is_bitcode or not text_triple(data):
            raise
        if text := _read_text_of_another_version(data, origin, toolchain):
            return text
        if 0 < origin.version < EMBEDDED_LLVM:
            advice = f"if the file is intact, give bitcode, or name a clang {origin.version} with --toolchain"
            raise IrscanError(
                f"{error} (as LLVM {EMBEDDED_LLVM} reads this text of LLVM {origin.version}; {advice})"
            ) from None
        raise


def read_front_end_ir(data: bytes, toolchain: Path | None = None) -> str:
    """Like `read_ir`; but where the module embeds its own front-end IR, that instead."""
    text = read_ir(data, toolchain, is_embedded_enough=True)
    return read_ir(front_end, toolchain) if (front_end := embedded_module(text)) else text


def llvm_version(data: bytes) -> int:
    """The major version of the LLVM that wrote the module; 0 if it does not say."""
    return _find_origin(data).version


def embedded_module(text: str) -> bytes | None:
    """The front-end bitcode that `-fembed-bitcode` keeps inside optimized IR, as it does with `-fgpu-rdc`."""
    found = _EMBEDDED_MODULE.search(text)
    if not found:
        return None
    # LLVM writes a byte as \HH and a backslash as two; Python's codec wants \xHH.
    escaped = found[1].replace("\\\\", "\\5C").replace("\\", "\\x")
    return escaped.encode().decode("unicode_escape").encode("latin-1")


def _find_origin(data: bytes) -> _Origin:
    if data.startswith(bitcode.MAGIC):
        found = _BITCODE_VERSION.match(bitcode.read_producer(data))
        return _Origin(True, int(found[1]) if found else 0, not found or "git" not in found[2])
    if b"\0" in data:
        raise IrscanError("neither LLVM bitcode nor UTF-8 text: it holds NUL bytes")
    # Linked device libraries bring their own, older identification.
    version, rest = max(((int(major[:6]), rest) for major, rest in _TEXT_VERSION.findall(data)), default=(0, b""))
    return _Origin(False, version, b"git" not in rest)


def _triple(data: bytes) -> str:
    return bitcode.read_triple(data) if data.startswith(bitcode.MAGIC) else text_triple(data)


def _find_reader(origin: _Origin, toolchain: Path | None, minimum: int) -> Tool | None:
    return next((tool for tool in find_tools(toolchain, minimum) if origin.is_bitcode or tool.is_clang), None)


def _read_text_of_another_version(data: bytes, origin: _Origin, toolchain: Path | None) -> str | None:
    """LLVM reads the bitcode of all older versions, but promises nothing of their text."""
    if 0 < origin.version < EMBEDDED_LLVM:
        own = (tool for tool in find_tools(toolchain, origin.version) if tool.version == origin.version)
        if tool := next((tool for tool in own if tool.is_clang), None):
            with suppress(IrscanError):
                return _print_with_llvmlite(tool.assemble(data, _triple(data)), replace(origin, is_bitcode=True))
    # Text names the compiler that made the module, not the possibly newer tool that printed it.
    if tool := _find_reader(origin, toolchain, EMBEDDED_LLVM + 1):
        with suppress(IrscanError):
            return tool.print_module(data, _triple(data))
    return None


def _too_new(origin: _Origin) -> str:
    tools = "clang or llvm-dis" if origin.is_bitcode else "clang"
    return (
        f"written by LLVM {origin.version}, but irscan embeds LLVM {EMBEDDED_LLVM} and found no {tools} of version "
        f"{origin.version} or later; name the compiler or its folder with --toolchain, set ROCM_PATH, or put it on PATH"
    )


def _print_with_llvmlite(data: bytes, origin: _Origin, is_embedded_enough: bool = False) -> str:
    from llvmlite import binding

    # In a shared context, LLVM would rename each struct type that an earlier module also had.
    with binding.create_context() as context:
        try:
            if origin.is_bitcode:
                module = binding.parse_bitcode(data, context)
            else:
                module = binding.parse_assembly(data.decode(errors="replace").replace(*_RENAMED_CONSTANT), context)
            with module:
                # The name is printed raw, and only a comment depends on it.
                module.name = "module"
                if is_embedded_enough:
                    with suppress(NameError):
                        return "\n" + str(module.get_global_variable("llvm.embedded.module"))
                text = str(module)
                # LLVM has verified a module with debug info while parsing it.
                if _DEBUG_INFO_FLAG not in text:
                    module.verify()
                return text
        except RuntimeError as error:
            raise IrscanError(_explain(str(error), origin)) from None
        except UnicodeError:
            raise IrscanError("not valid LLVM IR: a name in it is corrupt") from None


def _explain(message: str, origin: _Origin) -> str:
    if found := _TEXT_ERROR.search(message):
        return f"not valid LLVM IR: line {found[1]}, column {found[2]}: {found[3][:200]}"
    lines = [line.strip() for line in message.splitlines() if line.strip() and not line.endswith("parsing error")]
    return (
        f"not valid LLVM {'bitcode' if origin.is_bitcode else 'IR'}: {lines[0][:200] if lines else 'no reason given'}"
    )
