"""Reads a kernel from Triton's cache: the `.llir` file, and the JSON beside it that says how it is launched."""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from irscan.core.errors import IrscanError
from irscan.core.launches import KernelLaunch, Span
from irscan.core.limits import Limits
from irscan.inputs.containers import read_limited

SUFFIX = ".llir"

_KERNEL = re.compile(r'^define [^@\n]*@(?:([-\w$.]+)|"([^"\n]*)")\(.*\) (?:[^()\n]*?(#\d+))?', re.MULTILINE)
_IS_KERNEL = re.compile(r"define [^@\n]*(amdgpu|ptx)_kernel ")
_LARGEST_BLOCK = re.compile(r'"(?:amdgpu-flat-work-group-size"="\d+,|nvvm\.reqntid"="|reqntidx", i32 )(\d+)')
_NVPTX_TRIPLE = 'target triple = "nvptx64-nvidia-cuda"\n'


@dataclass(frozen=True)
class TritonKernel:
    text: str
    """Triton's own LLVM printed and verified it. That one is newer than any release, so no other is asked to."""
    launches: tuple[KernelLaunch, ...]


@dataclass(frozen=True)
class _Target:
    backend: str
    arch: str | int
    warp_size: int


@dataclass(frozen=True)
class _Metadata:
    name: str
    target: _Target
    num_warps: int
    shared: int


def read_kernel(path: Path, limits: Limits) -> TritonKernel:
    """Without the JSON, the size of LDS is not known, and for NVIDIA neither is the architecture."""
    text = read_limited(path, limits).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    functions = list(_KERNEL.finditer(text))
    if text.count("\ndefine ") != text.count("\n}\n") or "\n!llvm." not in text or not functions:
        raise IrscanError("not a whole module of Triton's LLVM IR")
    metadata = _read_metadata(path.with_suffix(".json"), limits)
    named = (each for each in functions if metadata and metadata.name in each.groups())
    kernel = next(named, None) or next((each for each in functions if _IS_KERNEL.match(each[0])), functions[0])
    if "\ntarget triple = " not in text:
        text = re.sub(r"(?m)^target datalayout = .*\n", lambda found: found[0] + _NVPTX_TRIPLE, text, count=1)
    symbol, one = kernel[1] or kernel[2], Span.exactly(1)
    if not metadata:
        # Triton launches exactly as many threads as it compiles for.
        sizes = _LARGEST_BLOCK.findall(text)[:1]
        return TritonKernel(text, tuple(KernelLaunch(symbol, (Span.exactly(int(n)), one, one)) for n in sizes))
    attributes, group = _target_attributes(metadata.target, text), f"\nattributes {kernel[3]} = {{ "
    if kernel[3]:
        text = text.replace(group, group + attributes, 1)
    else:
        # Older versions give NVIDIA's kernels no attributes. The architecture is the module's, wherever it stands.
        text = text.replace("\n!llvm.", f"\nattributes #{text.count('attributes #')} = {{ {attributes}}}\n\n!llvm.", 1)
    threads = Span.exactly(metadata.num_warps * metadata.target.warp_size)
    return TritonKernel(text, (KernelLaunch(symbol, (threads, one, one), Span.exactly(metadata.shared)),))


def _read_metadata(path: Path, limits: Limits) -> _Metadata | None:
    if not path.exists():
        return None
    try:
        metadata = msgspec.json.decode(read_limited(path, limits), type=_Metadata)
    except (IrscanError, msgspec.MsgspecError, UnicodeError) as error:
        raise IrscanError(f"{path.name}, beside it, is not Triton's account of a kernel: {error}") from None
    is_sound = min(metadata.num_warps, metadata.target.warp_size) > 0 and metadata.shared >= 0
    if not is_sound or not re.fullmatch(r"[-+:\w]+", str(metadata.target.arch)):
        raise IrscanError(f"{path.name}, beside it, gives a size or an architecture that no GPU has")
    return metadata


def _target_attributes(target: _Target, text: str) -> str:
    """Triton tells the code generator of the target, and leaves it out of the IR."""
    arch = f"sm_{target.arch}" if target.backend == "cuda" else target.arch
    attributes = "" if '"target-cpu"=' in text else f'"target-cpu"="{arch}" '
    if target.backend == "hip" and "+wavefrontsize" not in text:
        attributes += f'"target-features"="+wavefrontsize{target.warp_size}" '
    return attributes
