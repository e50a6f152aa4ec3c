"""Rewrites functions into the plain form that `irscan.lowering.flatten` inlines.

A skeleton keeps the data flow and drops whatever would let LLVM change the evidence: attributes, metadata and the
meaning of intrinsics. Three things are added. Each noalias parameter passes through a marker call, and another marks
the end of its function. Each divisor is shown to a marker before LLVM can fold the division away. And the line number
of each instruction's debug location is its line in the input, so that inlining itself records where it came from.
"""

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from irscan.core.errors import UnsupportedError
from irscan.ir.module import SYMBOL, Definition, Module, Variable
from irscan.ir.parser import NAME

RESTRICT, LEAVE, DIVISOR, SCOPE = "irscan.restrict", "irscan.leave", "irscan.divisor", "irscan.scope"
WATCH, ASSUME = "irscan.watch", "irscan.assume"
AGAIN = ".again"
"""Ends the name under which a recursive call stays a call."""
Recursions = dict[Definition, list[Definition]]
COPY_INTRINSICS = ("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")
_IGNORED_CALLS = ("llvm.lifetime.", "llvm.dbg.", "llvm.invariant.end", "llvm.fake.use")
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_LOCATED = frozenset(["load", "store", "call", "br", "switch", "fence", "atomicrmw", "cmpxchg", "mul", "shl", "ret"])
_CALL = re.compile(rf'(?:(?:tail|musttail|notail) )?call (.*?) (asm [a-z ]*"[^"]*", "[^"]*"|[@%]{NAME})\((.*)')
_ATTACHMENTS = re.compile(r", ![a-zA-Z][\w.]* !\d")
_LOCAL = re.compile(rf"%{NAME}")
_PIECE = re.compile(r'"[^"]*"|[(\[{<]|[)\]}>]|[, ]')
_EXPRESSION_START = frozenset(["getelementptr", "addrspacecast", "inttoptr", "ptrtoint", "bitcast", "splat", "trunc"])
_EXPRESSION_START |= {"add", "sub", "xor", "mul", "ptrtoaddr"}
_FLOAT = re.compile(
    r'"[^"]*"|\b(half|bfloat|float|double)\b'
    r"|(?<=[ (])(f0x[0-9A-F]+|[-+](?:inf|qnan|s?nan\(\w+\))|-?\d+\.\d*(?:e[-+]\d+)?)"
)


@dataclass
class Skeleton:
    """The rewritten text of one function and what it refers to."""

    text: str = ""
    references: dict[Definition | Variable, None] = field(default_factory=dict)
    types: set[str] = field(default_factory=set)
    is_plain: bool = True
    """Whether it is free of fences, assembly and noalias parameters."""


@dataclass(frozen=True, slots=True)
class _Line:
    text: str
    is_located: bool = False
    references: tuple[Definition | Variable, ...] = ()
    types: tuple[str, ...] = ()
    marker: str = ""


def _split(text: str, separator: str) -> list[str]:
    """Splits at separators outside brackets, and stops at a bracket that closes nothing."""
    parts, depth, start = list[str](), 0, 0
    for piece in _PIECE.finditer(text):
        character = piece[0]
        if character in "([{<":
            depth += 1
        elif character in ")]}>":
            if not depth:
                return [*parts, text[start : piece.start()]]
            depth -= 1
        elif character == separator and not depth:
            parts.append(text[start : piece.start()])
            start = piece.end()
    return [*parts, text[start:]]


def _plain_argument(text: str) -> str:
    """`TYPE attributes VALUE` without the attributes; `byval` stays because it implies a copy."""
    words = _split(text.strip(), " ")
    if words[0] == "metadata":
        return "i32 0"
    type_end = 2 if words[0] == "ptr" and words[1].startswith("addrspace(") else 1
    value = next((n for n in range(type_end, len(words)) if words[n] in _EXPRESSION_START), len(words) - 1)
    copies = [word for word in words[type_end:value] if word.startswith("byval(")]
    return " ".join(words[:type_end] + copies + words[max(value, type_end) :])


def _result_type(text: str) -> str:
    """The type at the end of a call's or definition's flags and result attributes."""
    words = [word for word in _split(text.strip(), " ") if not word.startswith("(")]
    count = 2 if words[-1].startswith("addrspace(") and len(words) > 1 and words[-2] == "ptr" else 1
    if words[-1].startswith("addrspace(") and count == 1:
        words.pop()
    return " ".join(words[-count:])


def _portable_floats(text: str) -> str:
    """Spells floating-point constants in the one form that every LLVM reads: the bits of a double."""
    current = "double"

    def respell(match: re.Match[str]) -> str:
        nonlocal current
        current, literal = match[1] or current, match[2]
        if not literal:
            return match[0]
        code = {"half": ">e", "double": ">d"}.get(current, ">f")
        if literal.startswith("f0x"):
            raw = bytes.fromhex(literal[3:] + "0000" * (current == "bfloat"))
            number = struct.unpack(code, raw.rjust(struct.calcsize(code), b"\0")[-struct.calcsize(code) :])[0]
        else:
            raw = struct.pack(code, float("nan" if "nan" in literal else literal))
            if current == "bfloat":
                raw = ((int.from_bytes(raw) + 0x8000) & 0xFFFF0000).to_bytes(4)
            number = struct.unpack(code, raw)[0]
        return "0x" + struct.pack(">d", number if number == number else float("nan")).hex().upper()

    return _FLOAT.sub(respell, text)


def skeleton_name(target: Definition | Variable) -> str:
    if isinstance(target, Variable) or target.name.startswith(COPY_INTRINSICS):
        return target.name
    return f"irscan.{target.number}"


class CallPolicy(Protocol):
    """How calls to a function are to be treated."""

    def is_described(self, function: Definition) -> bool:
        """Whether patterns give the function a meaning, in which case its body is left out."""

    def is_pure(self, function: Definition) -> bool:
        """Whether a call that is not inlined may be deleted when its result is unused."""

    def is_watched(self, function: Definition) -> bool:
        """Whether a path rule asks about calls to it, which then leave a marker where they are inlined."""


class Skeletons:
    """Builds and remembers the skeletons of a module's functions."""

    def __init__(self, module: Module, policy: CallPolicy) -> None:
        self.module = module
        self.lines_linked = 0
        """A measure of the work that flattening has taken so far."""
        self._policy = policy
        self._functions: dict[Definition, Skeleton] = {}
        self._lines: dict[str, _Line] = {}
        self._pieces: dict[str, str] = {}
        self._type_uses: dict[str, tuple[str, ...]] = {}

    def is_inlined(self, target: Definition | Variable) -> bool:
        return isinstance(target, Definition) and target.is_defined and not self._policy.is_described(target)

    def is_harmless(self, function: Definition) -> bool:
        """Whether it is a copy or arithmetic that stays a call."""
        return not self.is_inlined(function) and (
            function.name.startswith(COPY_INTRINSICS) or self._policy.is_pure(function)
        )

    def of(self, function: Definition) -> Skeleton:
        if function not in self._functions:
            self._functions[function] = self._build(function)
        return self._functions[function]

    def _build(self, function: Definition) -> Skeleton:
        skeleton, body, scope = Skeleton(), [], 2 * function.number + 4
        location = f", scope: !{scope})"
        for number, text in enumerate(self.module.text[function.body_start : function.end].split("\n")):
            if text[:2] != "  ":
                body.append(text)
                continue
            if attachments := _ATTACHMENTS.search(text):
                text = text[: attachments.start()]
            line = self._lines.get(text) or self._lines.setdefault(text, self._lower(text))
            if line.marker:
                body.append(f"call void {line.marker}, !dbg !DILocation(line: {number}{location}")
            body.append(f"{line.text}, !dbg !DILocation(line: {number}{location}" if line.is_located else line.text)
            if line.references:
                skeleton.references.update(dict.fromkeys(line.references))
            if line.types:
                skeleton.types.update(line.types)
        before, parameters, _ = function.signature
        result, listed = _result_type(before), self._arguments(parameters.removesuffix("...").rstrip(", "))
        skeleton.types.update(self._named_types(f"{result} {listed}"))
        name, joined = skeleton_name(function), "\n".join(body)
        skeleton.is_plain = not (function.restrict_arguments or "\nfence " in joined or " asm " in joined)
        if function.restrict_arguments:
            skeleton.text = self._wrapper(function, result, listed, scope + 1)
            name += ".body"
        skeleton.text += _definition(result, name, listed, joined, scope, function.number)
        return skeleton

    def _wrapper(self, function: Definition, result: str, listed: str, scope: int) -> str:
        """A function that marks the noalias arguments, calls the real body and marks its end."""
        here = f", !dbg !DILocation(line: 0, scope: !{scope})"
        typed = [text.strip().rpartition(" %")[0] for text in _split(listed, ",")]
        names = [f"%a{number}" for number in range(len(typed))]
        parameters = ", ".join(map(" ".join, zip(typed, names, strict=True)))
        body = []
        for argument in function.restrict_arguments:
            index = argument.index
            operands = f"{typed[index]} %a{index}, i32 {function.number}, i32 {index}"
            body.append(f"%r{index} = call {typed[index]} @{RESTRICT}({operands}){here}")
            names[index] = f"%r{index}"
        passed = ", ".join(map(" ".join, zip(typed, names, strict=True)))
        assign, returned = ("", "void") if result == "void" else ("%v = ", f"{result} %v")
        body.append(f"{assign}call {result} @{skeleton_name(function)}.body({passed}){here}")
        body += [f"call void @{LEAVE}(i32 {function.number}){here}", f"ret {returned}"]
        return _definition(result, skeleton_name(function), parameters, "\n" + "\n".join(body), scope, function.number)

    def _parts(self, arguments: str) -> list[str]:
        parts = [part for part in _split(arguments, ",") if part.strip()]
        return [self._pieces.get(part) or self._pieces.setdefault(part, _plain_argument(part)) for part in parts]

    def _arguments(self, text: str) -> str:
        if text not in self._pieces:
            self._pieces[text] = ", ".join(self._parts(text))
        return self._pieces[text]

    def _named_types(self, text: str) -> tuple[str, ...]:
        definitions = self.module.types.definitions
        return tuple(name for name in _LOCAL.findall(text) if name in definitions)

    def _lower(self, line: str) -> _Line:
        text = line.lstrip()
        assignment = text[: text.index(" = ") + 3] if text[0] == "%" else ""
        text = text[len(assignment) :]
        opcode = text.partition(" ")[0]
        if opcode.startswith("#dbg_"):
            return _Line("")
        if opcode in ("invoke", "callbr", "indirectbr"):
            raise UnsupportedError(f"the instruction `{opcode}` is not supported")
        marker = ""
        if call := _CALL.match(text) if opcode.endswith(("call", "tail")) else None:
            opcode, text = "call", self._lower_call(*call.groups())
            callee = self.module.lookup(call[2][1:])
            if isinstance(callee, Definition) and self.is_inlined(callee) and self._policy.is_watched(callee):
                passed = [part if re.fullmatch(r" ?i\d+ \S+", part) else "i1 undef" for part in self._parts(call[3])]
                marker = f"@{WATCH}({', '.join([f'i32 {callee.number}', *passed])})"
        references: list[Definition | Variable] = []

        def rename(match: re.Match[str]) -> str:
            target = self.module.lookup(match[1])
            if target is None:
                return match[0]
            references.append(target)
            return "@" + skeleton_name(target)

        if "@" in text:
            text = SYMBOL.sub(rename, text)
        if opcode in ("sitofp", "uitofp"):
            # LLVM 23 gives these fast-math flags, which 22 cannot read.
            text = re.sub(r" (?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)\b", "", text)
        if "float" in text or "double" in text or "half" in text:
            text = _portable_floats(text)
        if opcode in _DIVISIONS and (operands := re.search(r" (i\d+) \S+, (%\S+|0)$", text)):
            marker = f"@{DIVISOR}({operands[1]} {operands[2]})"
        # A switch spans several lines and takes its location on the last.
        is_located = bool(text) and (opcode == "]" or (opcode in _LOCATED and opcode != "switch"))
        return _Line(assignment + text, is_located, tuple(references), self._named_types(text), marker)

    def _lower_call(self, result: str, callee: str, rest: str) -> str:
        name = callee[1:] if callee[0] == "@" else ""
        if name.startswith(_IGNORED_CALLS):
            return ""
        if name == "llvm.assume":
            return "" if rest.startswith("i1 true") else f"call void @{ASSUME}({self._arguments(rest)})"
        if name == "llvm.experimental.noalias.scope.decl":
            return f"call void @{SCOPE}()"
        target = self.module.lookup(name)
        is_pure = isinstance(target, Definition) and not self.is_inlined(target) and self._policy.is_pure(target)
        if (plain := self._pieces.get("call " + result)) is None:
            plain = self._pieces["call " + result] = _result_type(result)
        if not name and (space := re.search(r"(?<!ptr )addrspace\(\d+\) ", result)):
            plain = space[0] + plain
        return f"call {plain} {callee}({self._arguments(rest)}){' #0' * is_pure}"

    def link(self, functions: Iterable[Definition], recursions: Recursions) -> str:
        """A module that holds the skeletons of `functions` and declares whatever else they name."""
        skeletons = {function: self.of(function) for function in functions}
        self.lines_linked += sum(function.size for function in skeletons)
        pending = sorted({name for skeleton in skeletons.values() for name in skeleton.types})
        types: dict[str, str] = {}
        while pending:
            if (name := pending.pop()) not in types:
                types[name] = self.module.types.definitions[name]
                if name not in self._type_uses:
                    self._type_uses[name] = self._named_types(types[name])
                pending += self._type_uses[name]
        named = {target: None for skeleton in skeletons.values() for target in skeleton.references}
        repeated = {callee: None for callees in recursions.values() for callee in callees}
        return "\n".join(
            [
                f'target datalayout = "{self.module.layout}"',
                *(f"{name} = type {text}" for name, text in types.items()),
                *(_declaration(target) for target in named if target not in skeletons),
                *(f"declare void @{marker}()" for marker in (RESTRICT, LEAVE, DIVISOR, SCOPE, WATCH, ASSUME)),
                *(f"declare void @{skeleton_name(callee)}{AGAIN}()" for callee in repeated),
                *(_cut_recursion(each.text, recursions.get(function, [])) for function, each in skeletons.items()),
                _EPILOGUE,
            ]
        )


def _cut_recursion(text: str, callees: list[Definition]) -> str:
    for name in map(skeleton_name, callees):
        text = re.sub(rf"^(?!define)(.*@{re.escape(name)})\(", rf"\1{AGAIN}(", text, flags=re.MULTILINE)
    return text


def _definition(result: str, name: str, parameters: str, body: str, scope: int, number: int) -> str:
    subprogram = f"distinct !DISubprogram(line: {number}, file: !1, unit: !0, spFlags: DISPFlagDefinition, type: !3)"
    return f"define internal {result} @{name}({parameters}) !dbg !{scope} {{{body}\n}}\n!{scope} = {subprogram}\n"


def _declaration(target: Definition | Variable) -> str:
    if isinstance(target, Variable):
        return f"@{target.name} = external addrspace({target.space}) global [0 x i8]"
    if target.name.startswith(COPY_INTRINSICS):
        types = (_plain_argument(part + " 0")[:-2] for part in _split(target.signature[1], ","))
        return f"declare void @{target.name}({', '.join(types)})"
    # Pointers are opaque, so a call needs no matching declaration.
    return f"declare void @{skeleton_name(target)}()"


_EPILOGUE = """
attributes #0 = { nounwind willreturn memory(none) }
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "input", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
"""
