"""Puts skeletons together into the text of one module."""

from collections.abc import Iterable, Iterator, Sequence

from irscan.core.closure import reachable
from irscan.ir.module import Definition, Variable
from irscan.ir.scanner import split_list
from irscan.lowering.builder import Skeletons
from irscan.lowering.instructions import portable_floats
from irscan.lowering.skeleton import (
    ASSUME,
    COPY_INTRINSICS,
    COPY_VA_LIST,
    DIVISOR,
    LEAVE,
    RESTRICT,
    SCOPE,
    WATCH,
    Skeleton,
    declared_name,
)

_EPILOGUE = f"""
define internal void @{COPY_VA_LIST}(ptr %to, ptr %from) alwaysinline {{
  %next = load ptr, ptr %from
  store ptr %next, ptr %to
  ret void
}}
attributes #0 = {{ nounwind willreturn memory(none) }}
!llvm.dbg.cu = !{{!0}}
!llvm.module.flags = !{{!2}}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "input", directory: "")
!2 = !{{i32 2, !"Debug Info Version", i32 3}}
!3 = !DISubroutineType(types: !{{}})
"""


def with_callees(roots: Iterable[Skeleton]) -> list[Skeleton]:
    """In the order of their digests, since LLVM inlines in the order of the text, and that can change its result."""
    return sorted(reachable(roots, lambda each: each.callees), key=lambda each: each.digest)


def link(members: Sequence[Skeleton], skeletons: Skeletons) -> str:
    """A module that holds `members` and declares whatever else they name."""
    declarations = list(_declarations({each: None for member in members for each in member.declared}, skeletons))
    types = {name for member in members for name in member.types}
    types.update(skeletons.rewriter.named_types("\n".join(declarations)))
    return "\n".join(
        [
            f'target datalayout = "{skeletons.module.layout}"',
            *_type_definitions(types, skeletons),
            *declarations,
            *(f"declare void @{marker}()" for marker in (RESTRICT, LEAVE, DIVISOR, SCOPE, WATCH, ASSUME)),
            *(member.text for member in members),
            _EPILOGUE,
        ]
    )


def _type_definitions(names: set[str], skeletons: Skeletons) -> Iterator[str]:
    pending = sorted(names)
    while pending:
        name = pending.pop()
        text = skeletons.respelled(skeletons.module.types.definitions[name])[0]
        yield f"{name} = type {text}"
        fresh = set(skeletons.rewriter.named_types(text)) - names
        names |= fresh
        pending += sorted(fresh)


def _declarations(targets: dict[Definition | Variable, None], skeletons: Skeletons) -> Iterator[str]:
    pending = list(targets)
    while pending:
        target = pending.pop()
        if isinstance(target, Definition):
            yield _function_declaration(target, skeletons)
        elif _shows_contents(target):
            contents, named = skeletons.respelled(split_list(target.definition)[0])
            yield f"@{target.name} = addrspace({target.space}) constant {portable_floats(contents)}"
            pending += [each for each in dict.fromkeys(named) if each not in targets]
            targets.update(dict.fromkeys(named))
        else:
            yield f"@{target.name} = external addrspace({target.space}) global [0 x i8]"


def _shows_contents(variable: Variable) -> bool:
    """With a vtable's, LLVM can tell which function a virtual call reaches. A struct's settle most of CK's branches."""
    if variable.kind != "constant" or variable.external:
        return False
    is_struct_literal = variable.is_literal and variable.type.kind == "struct"
    return is_struct_literal or any(isinstance(each, Definition) for each in variable.references)


def _function_declaration(function: Definition, skeletons: Skeletons) -> str:
    # Pointers are opaque, so a call needs no matching declaration, unless LLVM is to know the intrinsic.
    if not function.name.startswith(COPY_INTRINSICS):
        return f"declare void @{declared_name(function)}()"
    types = (skeletons.rewriter.plain_type(f"{each} 0") for each in split_list(function.signature[1]))
    return f"declare void @{function.name}({', '.join(types)})"
