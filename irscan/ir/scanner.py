"""The spelling of IR as LLVM prints it: names, labels, instructions and calls. Every reader of IR text starts here."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

NAME = r'(?:[-A-Za-z0-9_$.]+|"[^"]*")'
SYMBOL = re.compile(rf"@({NAME})")
LOCAL = re.compile(rf"%{NAME}")
NODE = re.compile(r"!\d+")
"""A reference to metadata."""
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")
_LABEL = re.compile(rf"({NAME}):")
_JUMP = re.compile(rf"label %({NAME})")
_STATEMENT = re.compile(rf" +(?:(%{NAME}) = )?(?:tail |musttail |notail )?([^ (,]*) ?")
_ATTACHMENTS = re.compile(r", ![a-zA-Z][\w.]* !\d")
_CALL = re.compile(rf'(.*?) (asm [a-z ]*("[^"]*"), "[^"]*"|[@%]{NAME}|null|undef|poison)\(')
_CALLEE_SPACE = re.compile(r"(?<!ptr )addrspace\(\d+\)")
_INDIRECT_CALL = re.compile(rf"call [^@\n]*%{NAME}\(")
_PIECE = re.compile(r'"[^"]*"|[(\[{<]|[)\]}>]|[, ]')
_EXPRESSION_START = frozenset(["getelementptr", "addrspacecast", "inttoptr", "ptrtoint", "bitcast", "splat", "trunc"])
_EXPRESSION_START |= {"add", "sub", "xor", "mul", "ptrtoaddr"}


def unescape_bytes(quoted: str) -> bytes:
    return _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), quoted[1:-1].encode())


def unquote(name: str) -> str:
    """A name or string without its quotes and escapes."""
    return unescape_bytes(name).decode(errors="replace") if name.startswith('"') else name


def label_of(line: str) -> str:
    """The name of the block that the line starts, or ""."""
    found = _LABEL.match(line)
    return found[1] if found else ""


def jump_targets(text: str) -> list[str]:
    return _JUMP.findall(text)


class Statement(NamedTuple):
    """One line of a body, without its metadata. The further lines of a `switch` are statements too."""

    result: str
    """With its `%`; empty if there is none."""
    opcode: str
    operands: str


_NO_STATEMENT = Statement("", "", "")


def without_attachments(line: str) -> str:
    """An instruction's line, up to its metadata."""
    head, found, rest = line.partition(", !")
    if not found or (rest[0].isalpha() and '"' not in head and "#dbg_" not in head):
        return head
    attachments = _ATTACHMENTS.search(line)
    return line[: attachments.start()] if attachments else line


def statement_of(line: str) -> Statement:
    """All parts are empty for a line that is a label, a header or blank."""
    line = without_attachments(line)
    head = _STATEMENT.match(line)
    return Statement(head[1] or "", head[2], line[head.end() :]) if head else _NO_STATEMENT


class Call(NamedTuple):
    returns: str
    """The flags, attributes and type before the callee."""
    callee: str
    """`@name`, `%value`, or inline assembly with its constraints."""
    assembly: str | None
    """The quoted text of inline assembly."""
    tail: str
    """All that follows the opening parenthesis."""

    @property
    def arguments(self) -> list[str]:
        return split_list(self.tail)

    @property
    def symbol(self) -> str:
        """The name of a function that is called directly, as the IR spells it, or ""."""
        return self.callee[1:] if self.callee[0] == "@" else ""

    @property
    def space(self) -> str:
        """The `addrspace(N)` of the callee, if the call states one. AMDGPU's virtual calls do."""
        found = _CALLEE_SPACE.search(self.returns)
        return found[0] if found else ""

    @property
    def is_indirect(self) -> bool:
        return self.callee[0] != "@" and self.assembly is None


def call_of(statement: Statement) -> Call | None:
    """None for any other instruction, and for a call whose callee is a constant expression."""
    found = _CALL.match(statement.operands) if statement.opcode == "call" else None
    return Call(found[1], found[2], found[3], statement.operands[found.end() :]) if found else None


def may_call_indirectly(text: str, start: int, end: int) -> bool:
    """A quick test that spares scanning most bodies."""
    return _INDIRECT_CALL.search(text, start, end) is not None


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Splits at a comma or a space, and stops at a bracket that closes nothing."""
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


def split_list(text: str) -> list[str]:
    """The items of a list of operands, arguments or parameters."""
    return [item for part in split_outside_brackets(text, ",") if (item := part.strip())]


class Operand(NamedTuple):
    type: str
    attributes: list[str]
    value: str


def operand_of(text: str) -> Operand:
    """Takes `TYPE ATTRIBUTES VALUE` apart."""
    words = split_outside_brackets(text, " ")
    type_end = 2 if words[0] == "ptr" and words[1].startswith("addrspace(") else 1
    value = next((n for n in range(type_end, len(words)) if words[n] in _EXPRESSION_START), len(words) - 1)
    return Operand(" ".join(words[:type_end]), words[type_end:value], " ".join(words[max(value, type_end) :]))


def result_type(text: str) -> str:
    """The type at the end of what stands before the callee in a call, or before the name in a header."""
    words = [word for word in split_outside_brackets(text.strip(), " ") if not word.startswith("(")]
    if words[-1].startswith("addrspace(") and words[-2] != "ptr":
        words.pop()
    return " ".join(words[-2:]) if words[-1].startswith("addrspace(") else words[-1]


def is_effect_free(statement: Statement) -> bool:
    """For an instruction with a result: whether that is all there is to it."""
    is_ordered = statement.opcode == "load" and statement.operands.startswith(("atomic ", "volatile "))
    return not is_ordered and statement.opcode not in ("call", "atomicrmw", "cmpxchg", "va_arg")


def without_unused(lines: Sequence[str], has_no_effect: Callable[[Statement], bool]) -> list[str]:
    """A body without the instructions that have no effect and whose results lead to none that has."""
    removable = {
        each.result: n for n, each in enumerate(map(statement_of, lines)) if each.result and has_no_effect(each)
    }
    optional = set(removable.values())
    pending = [line for number, line in enumerate(lines) if number not in optional]
    while pending:
        pending += [lines[removable.pop(name)] for name in LOCAL.findall(pending.pop()) if name in removable]
    unused = set(removable.values())
    return [line for number, line in enumerate(lines) if number not in unused]
