"""Rewrites single instructions for a skeleton."""

import re
import struct
from typing import NamedTuple

from irscan.core.errors import UnsupportedError
from irscan.ir.module import Definition, Module
from irscan.ir.parser import OPCODES
from irscan.ir.scanner import LOCAL, Call, call_of, operand_of, result_type, statement_of
from irscan.lowering.skeleton import (
    ASSUME,
    COPY_VA_LIST,
    DIVISOR,
    PIN_END,
    PIN_START,
    SCOPE,
    VARIADIC_BUFFER,
    WATCH,
    CallPolicy,
    declared_name,
)

IGNORED_CALLS = ("llvm.lifetime.", "llvm.dbg.", "llvm.invariant.end", "llvm.fake.use", "llvm.va_end")
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_LOCATED = frozenset(["load", "store", "call", "br", "fence", "atomicrmw", "cmpxchg", "mul", "shl", "ret", "]"])
_DIVISOR = re.compile(r" (i\d+) \S+, (%\S+|0)$")
_PLAIN_ACCESS = re.compile(r"((?:i\d|ptr|half|b?float|double|<\d).*), align \d")
_FAST_MATH = re.compile(r"\b(?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc) ")
_SIGN_OF_LITERAL = re.compile(r"\d\.|f0x|inf|nan")
_FLOAT = re.compile(
    r'"[^"]*"|\b(half|bfloat|float|double)\b'
    r"|(?<=[ (])(f0x[0-9A-F]+|[-+](?:inf|qnan|s?nan\(\w+\))|-?\d+\.\d*(?:e[-+]\d+)?)"
)


class Line(NamedTuple):
    text: str
    is_located: bool = False
    marker: str = ""
    """A call that goes before it."""
    types: tuple[str, ...] = ()
    moves_struct: bool = False


class Rewriter:
    """Takes lines in which each callee that is inlined already has the name of its skeleton."""

    def __init__(self, module: Module, policy: CallPolicy) -> None:
        self.watched: dict[str, Definition] = {}
        """By skeleton name, the inlined functions whose calls leave a marker."""
        self._module = module
        self._policy = policy
        self._lines: dict[str, Line] = {}
        self._operands: dict[str, str] = {}
        self._results: dict[str, str] = {}

    def line(self, text: str) -> Line:
        if (known := self._lines.get(text)) is None:
            known = self._lines[text] = self._rewrite(text) if text.startswith("  ") else Line(text)
        return known

    def plain(self, operand: str) -> str:
        """An argument or parameter without its attributes; `byval` stays because it implies a copy."""
        if operand not in self._operands:
            of, attributes, value = operand_of(operand)
            copies = [word for word in attributes if word.startswith("byval(")]
            self._operands[operand] = "i32 0" if of == "metadata" else " ".join([of, *copies, value])
        return self._operands[operand]

    def plain_type(self, operand: str) -> str:
        """What `plain` leaves of it, without the value."""
        return self.plain(operand).removesuffix(f" {operand_of(operand).value}")

    def result(self, text: str) -> str:
        if text not in self._results:
            self._results[text] = result_type(text)
        return self._results[text]

    def named_types(self, text: str) -> tuple[str, ...]:
        return tuple(filter(self._module.types.definitions.__contains__, LOCAL.findall(text)))

    def _rewrite(self, line: str) -> Line:
        statement = statement_of(line)
        result, opcode, operands = statement
        if opcode.startswith("#dbg_"):
            return Line("")
        # A switch spans several lines, and takes its location on the last.
        if opcode not in OPCODES and opcode != "]" and not line.startswith("    "):
            raise UnsupportedError(f"the instruction `{opcode}` is not supported")
        text, marker = f"{opcode} {operands}", ""
        if opcode == "call":
            if (call := call_of(statement)) is None:
                raise UnsupportedError("a call through a constant expression is not supported")
            text, marker = self._call(call), self._watch_marker(call)
        elif opcode in ("load", "store") and (access := _PLAIN_ACCESS.match(operands)):
            text = f"{opcode} {PIN_START}{access[1]}{PIN_END}{operands[access.end(1) :]}"
        elif opcode in ("sitofp", "uitofp"):
            # LLVM 23 gives these fast-math flags, which 22 cannot read.
            text = _FAST_MATH.sub("", text)
        elif opcode in _DIVISIONS and (divisor := _DIVISOR.search(text)):
            marker = f"@{DIVISOR}({divisor[1]} {divisor[2]})"
        text = portable_floats(text)
        is_located = bool(text) and opcode in _LOCATED
        types = self.named_types(text)
        moves_struct = bool(types) and opcode not in ("alloca", "getelementptr")
        return Line(f"{result} = {text}" if result else text, is_located, marker, types, moves_struct)

    def _call(self, call: Call) -> str:
        name = call.symbol
        if name.startswith(IGNORED_CALLS):
            return ""
        if name == "llvm.experimental.noalias.scope.decl":
            return f"call void @{SCOPE}()"
        arguments = ", ".join(map(self.plain, call.arguments))
        if name == "llvm.assume":
            return "" if arguments == "i1 true" else f"call void @{ASSUME}({arguments})"
        if name.startswith("llvm.va_start"):
            return f"store ptr {VARIADIC_BUFFER}, {arguments}"
        if name.startswith("llvm.va_copy"):
            return f"call void @{COPY_VA_LIST}({arguments})"
        result = self.result(call.returns)
        if function := self._module.function(name):
            text = f"call {result} @{declared_name(function)}({arguments})"
            return f"{text} #0" if self._policy.is_pure(function) else text
        return f"call {call.space} {result} {call.callee}({arguments})"

    def _watch_marker(self, call: Call) -> str:
        if (function := self.watched.get(call.symbol)) is None:
            return ""
        passed = [each if re.fullmatch(r"i\d+ \S+", each) else "i1 undef" for each in map(self.plain, call.arguments)]
        return f"@{WATCH}({', '.join([f'i32 {function.number}', *passed])})"


def portable_floats(text: str) -> str:
    """Spells floating-point constants in the one form that every LLVM reads: the bits of a double."""
    if not ("float" in text or "double" in text or "half" in text) or not _SIGN_OF_LITERAL.search(text):
        return text
    current = "double"

    def respell(match: re.Match[str]) -> str:
        nonlocal current
        current, literal = match[1] or current, match[2]
        return _as_double_bits(literal, current) if literal else match[0]

    return _FLOAT.sub(respell, text)


def _as_double_bits(literal: str, of: str) -> str:
    code = {"half": ">e", "double": ">d"}.get(of, ">f")
    if literal.startswith("f0x"):
        raw = bytes.fromhex(literal[3:] + "0000" if of == "bfloat" else literal[3:])
        raw = raw.rjust(struct.calcsize(code), b"\0")[-struct.calcsize(code) :]
    else:
        raw = struct.pack(code, float("nan" if "nan" in literal else literal))
        if of == "bfloat":
            raw = ((int.from_bytes(raw) + 0x8000) & 0xFFFF0000).to_bytes(4)
    number = struct.unpack(code, raw)[0]
    return "0x" + struct.pack(">d", number if number == number else float("nan")).hex().upper()
