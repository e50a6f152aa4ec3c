"""What a printed module defines and what it leaves to other units: all that is needed to tell which belong together."""

import re
from dataclasses import dataclass

_FUNCTION = re.compile(r'\n(define|declare) ([^@\n]*)@(?:([-\w$.]+)|"([^"\n]*)")\(')
_VARIABLE = re.compile(r'\n@(?:([-\w$.]+)|"([^"\n]*)") = ([^\n]*?)\b(?:global|constant|alias) (\[0 x)?')
_SOURCE_NAME = re.compile(r'^source_filename = "([^"]*)"', re.MULTILINE)
_OWN_COPY = ("internal", "private", "linkonce", "available_externally", "appending")
_KERNEL_CONVENTIONS = ("amdgpu_kernel ", "ptx_kernel ")
# The toolchain supplies these, whatever other units there are.
_BUILT_IN = ("llvm.", "__ockl_", "__ocml_", "__oclc_", "__nv_", "__hip_cuid_")
_STUB = re.compile(r"(\d*)__device_stub__")


@dataclass(frozen=True)
class DeviceSymbols:
    source: str
    """The name of its source file."""
    has_functions: bool
    exports: tuple[str, ...]
    """The kernels, functions and variables that other units can refer to without a copy of their own."""
    needs: tuple[str, ...]
    """Those that it refers to, and another unit defines."""
    kernels: tuple[str, ...]


@dataclass(frozen=True)
class HostSymbols:
    source: str
    kernels: tuple[str, ...]
    """Those that this unit defines."""
    exported_kernels: tuple[str, ...]
    """Of these, the ones that another unit can launch without instantiating its own."""


def device_symbols(text: str) -> DeviceSymbols:
    exports, needs, kernels, has_functions = [], [], [], False
    for keyword, qualifiers, plain, quoted in _FUNCTION.findall(text):
        is_kernel = any(convention in qualifiers for convention in _KERNEL_CONVENTIONS)
        if keyword == "declare":
            needs += [] if is_kernel else [plain or quoted]
            continue
        has_functions = True
        if is_kernel:
            kernels.append(plain or quoted)
        elif not qualifiers.startswith(_OWN_COPY):
            exports.append(plain or quoted)
    # Variables are printed before the functions. A table of virtual functions is one.
    for plain, quoted, qualifiers, is_unsized in _VARIABLE.findall(
        text, 0, max(text.find("\ndefine "), 0) or len(text)
    ):
        if qualifiers.startswith("external "):
            # Dynamic LDS is declared so, and no unit defines it.
            needs += [] if is_unsized and "addrspace(3)" in qualifiers else [plain or quoted]
        elif not qualifiers.startswith(_OWN_COPY):
            exports.append(plain or quoted)
    # Before version 21, only metadata marks NVPTX's kernels.
    if "!nvvm.annotations" in text and not kernels:
        kernels = re.findall(r'@([-\w$.]+), !"kernel"', text)
    return DeviceSymbols(_source(text), has_functions, _own(exports), _own(needs), tuple(kernels))


def host_symbols(text: str) -> HostSymbols:
    """The host has a stub for each kernel, with the linkage that the source gives the kernel."""
    stubs = [
        (_STUB.sub(_without_stub_prefix, plain or quoted, count=1), qualifiers)
        for keyword, qualifiers, plain, quoted in _FUNCTION.findall(text)
        if keyword == "define" and "__device_stub__" in plain + quoted
    ]
    exported = (kernel for kernel, qualifiers in stubs if not qualifiers.startswith(_OWN_COPY))
    return HostSymbols(_source(text), tuple(kernel for kernel, _ in stubs), tuple(exported))


def defined_functions(text: str) -> frozenset[str]:
    return frozenset(plain or quoted for keyword, _, plain, quoted in _FUNCTION.findall(text) if keyword == "define")


def _own(names: list[str]) -> tuple[str, ...]:
    return tuple(name for name in names if not name.startswith(_BUILT_IN))


def _source(text: str) -> str:
    return found[1] if (found := _SOURCE_NAME.search(text)) else ""


def _without_stub_prefix(found: re.Match[str]) -> str:
    """In a mangled name, the identifier's length stands before it."""
    return str(int(found[1]) - len("__device_stub__")) if found[1] else ""
