"""Parses types, values and instructions as LLVM prints them. The text is known to be valid."""

import re
from collections.abc import Callable, Mapping

from irscan.core.errors import UnsupportedError
from irscan.ir.model import Argument, Block, Constant, GlobalRef, Instruction, Value
from irscan.ir.scanner import NAME, unescape_bytes, unquote
from irscan.ir.types import FLOAT_BITS, VOID, DataLayout, Type

_TOKEN = re.compile(rf'[%@!]{NAME}|c?"[^"]*"|[-+\w.#$]+|[^\s,]')
CASTS = frozenset(
    ["trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp", "ptrtoint", "ptrtoaddr"]
) | {"inttoptr", "bitcast", "addrspacecast"}
BINARY = frozenset(["add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"])
_TWO_OPERANDS = BINARY | {"fadd", "fsub", "fmul", "fdiv", "frem", "icmp", "fcmp"}
OPCODES = CASTS | _TWO_OPERANDS | {"br", "switch", "ret", "unreachable", "call", "phi", "select", "freeze", "fneg"}
OPCODES |= {"alloca", "load", "store", "fence", "atomicrmw", "cmpxchg", "getelementptr"}
OPCODES |= {"extractvalue", "insertvalue", "extractelement", "insertelement", "shufflevector"}
"""All that a flat kernel can hold: a function with any other instruction is not flattened."""
_EXPRESSIONS = CASTS | BINARY | {"getelementptr", "extractelement", "insertelement", "shufflevector"}
_VALUE_WORDS = _EXPRESSIONS | {"true", "false", "null", "none", "undef", "poison", "zeroinitializer", "splat", "asm"}
_TYPE_WORDS = frozenset(FLOAT_BITS) | {"ptr", "void", "label", "metadata", "token", "opaque", "target", "[", "{", "<"}
_END = "\n"


def _starts_type(token: str) -> bool:
    return token in _TYPE_WORDS or token[0] == "%" or (token[0] in "ib" and token[1:].isdigit())


def _starts_value(token: str) -> bool:
    return token[0] in "%@!-+0123456789[{<\n" or token in _VALUE_WORDS or token.startswith(('c"', "f0x"))


class TypeTable:
    """The types of one module, named ones resolved on first use."""

    def __init__(self, layout: DataLayout, definitions: Mapping[str, str]) -> None:
        self.layout = layout
        self.definitions = definitions
        self.bool = layout.integer(1)
        self._known: dict[str, Type] = {}

    def simple(self, token: str) -> Type:
        """The type that one token spells."""
        known = self._known.get(token)
        if known is None:
            if token[0] == "%":
                known = Reader(self.definitions[token], self).type()
            elif token in FLOAT_BITS:
                known = self.layout.floating(token)
            elif token.startswith("ptr"):
                known = self.layout.pointer(int(token[3:] or 0))
            else:
                known = self.layout.integer(int(token[1:])) if token[1:].isdigit() else VOID
            self._known[token] = known
        return known


class Reader:
    """A cursor over the tokens of one line. Commas carry no information and are dropped."""

    def __init__(self, text: str, types: TypeTable, local_values: Mapping[str, Value] | None = None) -> None:
        self.tokens = _TOKEN.findall(text)
        self.tokens.append(_END)
        self.position = 0
        self.types = types
        self.local_values = local_values or {}

    def peek(self) -> str:
        token: str = self.tokens[self.position]
        return token

    def take(self) -> str:
        token: str = self.tokens[self.position]
        self.position += 1
        return token

    def accept(self, token: str) -> bool:
        found: bool = self.tokens[self.position] == token
        self.position += found
        return found

    def skip_parentheses(self) -> None:
        depth = 0
        while depth or self.peek() == "(":
            depth += {"(": 1, ")": -1}.get(self.take(), 0)
            if not depth:
                return

    def words_before(self, stop: Callable[[str], bool]) -> list[str]:
        """Reads flags and attributes, known or not, up to the token that `stop` accepts."""
        words = []
        while not stop(token := self.peek()) and token not in (")", _END):
            words.append(self.take())
            if token == "align":
                self.position += 1
            self.skip_parentheses()
        return words

    def type(self) -> Type:
        token, layout = self.take(), self.types.layout
        if token == "ptr" and self.peek() == "addrspace":
            self.position += 4
            return self.types.simple("ptr" + self.tokens[self.position - 2])
        if token == "{" or (token == "<" and self.accept("{")):
            members = []
            while not self.accept("}"):
                members.append(self.type())
            self.position += token == "<"
            return layout.struct(members, packed=token == "<")
        if token in "[<":
            count = int(self.take())
            self.position += 1
            element = self.type()
            self.position += 1
            return layout.array(element, count) if token == "[" else layout.vector(element, count)
        if token == "target":
            self.skip_parentheses()
        return self.types.simple(token)

    def typed_value(self) -> Value:
        return self.value(self.type())

    def values_until(self, closer: str) -> list[Value]:
        values = []
        while not self.accept(closer):
            values.append(self.typed_value())
        return values

    def value(self, of: Type) -> Value:
        token = self.take()
        if token[0] == "%":
            return self.local_values[token]
        if token[0] == "@":
            return GlobalRef(of, token[1:])
        if token in ("undef", "poison"):
            return Constant(of, "undef" if token == "undef" else "poison")
        if token in ("null", "none", "zeroinitializer"):
            return Constant(of, "int" if of.kind in ("int", "ptr") else "zero")
        if token in _EXPRESSIONS:
            return self._expression(token)
        if token == "splat":
            self.position += 1
            return Constant(of, "splat", members=tuple(self.values_until(")")))
        if token in "[{<":
            packed = token == "<" and self.accept("{")
            members = self.values_until("}" if packed else {"[": "]", "{": "}", "<": ">"}[token])
            self.position += packed
            return Constant(of, "aggregate", members=tuple(members))
        if token.startswith('c"'):
            letters = tuple(Constant(of.members[0], "int", byte) for byte in unescape_bytes(token[1:]))
            return Constant(of, "aggregate", members=letters)
        if of.kind == "int":
            return Constant(of, "int", {"true": 1, "false": 0}[token] if token[0] in "tf" else int(token))
        self.skip_parentheses()
        return Constant(of, "float", text=token)

    def _expression(self, opcode: str) -> Instruction:
        expression = Instruction(opcode, "", "", None)
        while self.peek() != "(":
            if self.take() == "inrange":
                self.skip_parentheses()
        self.position += 1
        if opcode == "getelementptr":
            expression.element = self.type()
        if opcode in CASTS:
            self._cast(expression)
            self.position += 1
        else:
            expression.operands = self.values_until(")")
            expression.type = expression.operands[0].type
        return expression

    def _cast(self, instruction: Instruction) -> None:
        instruction.operands = [self.typed_value()]
        self.position += 1
        instruction.type = self.type()

    def arguments(self) -> list[Argument]:
        """Reads a function header's parameter list, from just after its opening parenthesis."""
        arguments: list[Argument] = []
        while not self.accept(")") and not self.accept("..."):
            of, start = self.type(), self.position
            words = self.words_before(lambda token: token[0] == "%")
            end, pointee = self.position, None
            for word in {"byval", "byref", "sret"}.intersection(words):
                self.position = self.tokens.index(word, start) + 2
                pointee = self.type()
            self.position = end
            arguments.append(Argument(of, self.take(), len(arguments), frozenset(words), pointee))
        return arguments

    def instruction(self, instruction: Instruction, blocks: Mapping[str, Block]) -> None:
        """Fills in everything but the opcode and name. Its local operands need not have been read yet."""
        opcode = instruction.opcode
        if opcode in ("br", "switch"):
            instruction.operands, instruction.labels = [], []
            while self.peek() != _END:
                if self.accept("label"):
                    instruction.labels.append(blocks[self.take()])
                elif not (self.accept("[") or self.accept("]")):
                    instruction.operands.append(self.typed_value())
            return
        if opcode in ("ret", "unreachable"):
            return
        instruction.keywords = self.words_before(_starts_type)
        if opcode in _TWO_OPERANDS:
            of = self.type()
            instruction.operands = [self.value(of), self.value(of)]
            if opcode.endswith("cmp"):
                of = self.types.layout.vector(self.types.bool, of.count) if of.kind == "vector" else self.types.bool
            instruction.type = of
        elif opcode in CASTS:
            self._cast(instruction)
        elif opcode == "call":
            self._call(instruction)
        elif opcode == "phi":
            instruction.type, instruction.operands, instruction.labels = self.type(), [], []
            while self.accept("["):
                instruction.operands.append(self.value(instruction.type))
                instruction.labels.append(blocks[self.take()])
                self.position += 1
        elif opcode == "alloca":
            instruction.element = self.type()
            instruction.type = self.types.simple("ptr5")
        else:
            self._with_typed_operands(instruction)

    def _call(self, call: Instruction) -> None:
        call.type, call.operands = self.type(), []
        self.skip_parentheses()
        if self.accept("asm"):
            call.keywords += ["asm", *self.words_before(lambda token: token[0] == '"')]
            call.callee = self.take()
            call.constraints = unquote(self.take())
        else:
            target = self.value(VOID)
            call.callee = target.name if isinstance(target, GlobalRef) else ""
        self.position += 1
        while not self.accept(")"):
            of = self.type()
            self.words_before(_starts_value)
            call.operands.append(self.value(of))

    def _with_typed_operands(self, instruction: Instruction) -> None:
        opcode, layout = instruction.opcode, self.types.layout
        leading = self.type() if opcode in ("load", "getelementptr") else VOID
        instruction.operands, types = [], []
        while _starts_type(self.peek()):
            types.append(self.type())
            instruction.operands.append(self.value(types[-1]))
        if opcode in ("load", "store", "atomicrmw", "cmpxchg", "fence"):
            instruction.keywords += self.words_before(lambda _: False)
            if "syncscope" in instruction.keywords:
                instruction.scope = unquote(self.tokens[self.tokens.index("syncscope") + 2])
        elif opcode in ("extractvalue", "insertvalue"):
            instruction.indices = tuple(int(token) for token in self.tokens[self.position : -1])
        match opcode:
            case "load" | "store" | "fence":
                instruction.type = leading
            case "getelementptr":
                instruction.element, instruction.type = leading, types[0]
            case "select" | "atomicrmw":
                instruction.type = types[1]
            case "cmpxchg":
                instruction.type = layout.struct([types[1], self.types.bool], packed=False)
            case "extractvalue":
                instruction.type = types[0].at(instruction.indices)[0]
            case "extractelement":
                instruction.type = types[0].members[0]
            case "shufflevector":
                instruction.type = layout.vector(types[0].members[0], types[2].count)
            case "insertvalue" | "insertelement" | "freeze" | "fneg":
                instruction.type = types[0]
            case _:
                raise UnsupportedError(f"the instruction `{opcode}` is not supported")
