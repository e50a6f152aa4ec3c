"""Links relocatable device code, as far as one module needs it. LLVM can abort: use a worker."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from irscan.core.errors import IrscanError
from irscan.inputs.targets import text_triple
from irscan.llvm.reader import EMBEDDED_LLVM, llvm_version
from irscan.llvm.toolchain import Tool, find_tools

if TYPE_CHECKING:
    from llvmlite.binding import ModuleRef


def link_modules(main: str, libraries: Sequence[str], toolchain: Path | None) -> str:
    """`main` with the definitions that it reaches in `libraries`, and so without their kernels. All are printed IR."""
    version = max(llvm_version(text.encode()) for text in (main, *libraries))
    failure = f"found no clang of version {version} or later; name one with --toolchain"
    if version <= EMBEDDED_LLVM:
        try:
            return _link_with_llvmlite(main, libraries)
        except RuntimeError as error:
            failure = " ".join(str(error).split())[:200]
    if tool := next((tool for tool in find_tools(toolchain, version) if tool.is_clang), None):
        return _link_with_clang(tool, main, libraries)
    raise IrscanError(f"its device code cannot be linked: {failure}")


def _link_with_llvmlite(main: str, libraries: Sequence[str]) -> str:
    from llvmlite import binding

    with binding.create_context() as context:
        library, *others = (binding.parse_assembly(text, context) for text in libraries)
        # Weak definitions may clash, and are all kept; linkonce ones are taken only where something refers to them.
        _set_linkage(library, "weak_odr")
        for other in others:
            _set_linkage(other, "weak_odr")
            library.link_in(other)
        _set_linkage(library, "linkonce_odr")
        with binding.parse_assembly(main, context) as module:
            module.link_in(library)
            module.name = "module"
            return str(module)


def _set_linkage(module: "ModuleRef", linkage: str) -> None:
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.linkage.name in ("external", "weak_any", "weak_odr"):
            value.linkage = linkage


def _link_with_clang(tool: Tool, main: str, libraries: Sequence[str]) -> str:
    triple = text_triple(main.encode())
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.bc") for number in range(len(libraries))]
        for file, text in zip(files, libraries, strict=True):
            file.write_bytes(tool.assemble(text.encode(), triple))
        # Each gives what is missing when its turn comes, so units that call each other need further rounds.
        linked, needed = main, None
        while needed != (needed := linked.count("\ndefine ")):
            linked = tool.print_module(linked.encode(), triple, taking_from=files)
        return linked
