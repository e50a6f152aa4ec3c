"""An index over the text of a module. Bodies stay text until a kernel of interest reaches them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from irscan.core.closure import reachable
from irscan.core.names import OPENCL_BODY
from irscan.ir.bodies import BodyParser
from irscan.ir.indirect import IndirectCalls
from irscan.ir.metadata import Metadata, attachment
from irscan.ir.model import Argument, Value
from irscan.ir.parser import Reader, TypeTable
from irscan.ir.scanner import NAME, SYMBOL, call_of, may_call_indirectly, statement_of, unquote
from irscan.ir.types import LDS_SPACE, DataLayout, Type

_TYPE_DEFINITION = re.compile(rf"\n(%{NAME}) = type (.*)")
_VARIABLE = re.compile(rf"\n@({NAME}) = (.*)")
_VARIABLE_HEAD = re.compile(r"(.*?)\b(global|constant|alias|ifunc) (.*)")
_STRING_ATTRIBUTE = re.compile(r'"([^"]*)"="([^"]*)"')
_BLANK = re.compile(r" (?:undef|zeroinitializer)(?:,|$)")
_OWN_COPY = re.compile(r"define (?:internal|private|linkonce|available_externally|weak)")
_KERNEL_CONVENTIONS = (" amdgpu_kernel ", " ptx_kernel ", " spir_kernel ")


@dataclass(eq=False)
class Variable:
    """A global variable or alias. `name` is spelled as in the IR, quotes included."""

    module: "Module"
    name: str
    space: int
    kind: str
    external: bool
    """Whether its contents come from outside the module. In LDS, the launch gives it its size."""
    definition: str

    @cached_property
    def type(self) -> Type:
        return Reader(self.definition, self.module.types).type()

    @cached_property
    def initializer(self) -> Value | None:
        """The contents of a constant that nothing outside the module can change."""
        if self.kind != "constant" or self.external:
            return None
        return Reader(self.definition, self.module.types).typed_value()

    @property
    def is_literal(self) -> bool:
        """Whether it is a constant whose name tells nothing: a string, an empty struct or a struct's first value."""
        if self.kind != "constant" or self.external or self.references:
            return False
        is_initial_value = self.name.lstrip('"').startswith("__const.") and self.type.kind == "struct"
        return is_initial_value or self.name.startswith(".str") or self.is_empty

    @property
    def is_empty(self) -> bool:
        """C++ gives a struct without members one byte."""
        return self.type.kind == "struct" and self.type.size <= 1 and bool(_BLANK.search(self.definition))

    @cached_property
    def references(self) -> tuple["Definition | Variable", ...]:
        """The functions and variables that its initial value names."""
        return self.module.named_in(self.definition, 0, len(self.definition))


@dataclass(eq=False)
class Definition:
    """A function of the module; a declaration has an empty body."""

    module: "Module"
    number: int
    name: str
    start: int
    body_start: int
    end: int

    @property
    def symbol(self) -> str:
        return unquote(self.name)

    @property
    def header(self) -> str:
        return self.module.text[self.start : self.body_start]

    @property
    def body(self) -> str:
        return self.module.text[self.body_start : self.end]

    @property
    def is_kernel(self) -> bool:
        lead = self.module.text[self.start : self.module.text.find("@", self.start)]
        is_marked = "kernel" in self.module.annotations.get(self.name, ())
        return is_marked or any(convention in lead for convention in _KERNEL_CONVENTIONS)

    @cached_property
    def is_variadic(self) -> bool:
        return self.module.text.find("...)", self.start, self.body_start) >= 0 and self.signature[1].endswith("...")

    @property
    def is_defined(self) -> bool:
        return self.end > self.body_start

    @property
    def is_exported(self) -> bool:
        """Whether other units may call it, without having a copy of their own."""
        is_kernel_body = self.name.startswith(OPENCL_BODY)
        return self.is_defined and not is_kernel_body and not _OWN_COPY.match(self.module.text, self.start)

    @cached_property
    def lines(self) -> list[str]:
        """The header, then the body's lines; an instruction is identified by its index here."""
        return self.module.text[self.start : self.end].split("\n")

    @cached_property
    def size(self) -> int:
        """The number of lines in the body."""
        return self.module.text.count("\n", self.body_start, self.end)

    @property
    def may_loop(self) -> bool:
        """Front ends mark the loops of the source, and step a pointer through an array that they initialize."""
        text = self.module.text
        return any(text.find(sign, self.body_start, self.end) >= 0 for sign in (", !llvm.loop !", " = phi ptr "))

    @cached_property
    def signature(self) -> tuple[str, str, str]:
        """The header's text before the name, between the parentheses, and after them."""
        before, _, rest = self.header.partition(f"@{self.name}(")
        depth = 1
        for bracket in re.finditer(r'"[^"]*"|[()]', rest):
            depth += {"(": 1, ")": -1}.get(bracket[0], 0)
            if not depth:
                return before, rest[: bracket.start()], rest[bracket.end() :]
        return before, rest, ""

    @cached_property
    def arguments(self) -> list[Argument]:
        return Reader(self.signature[1] + ")", self.module.types).arguments() if self.is_defined else []

    @cached_property
    def restrict_arguments(self) -> list[Argument]:
        """The noalias parameters that the programmer wrote; the ABI's own slots are left out."""
        if self.module.text.find(" noalias ", self.start, self.body_start) < 0:
            return []
        return [arg for arg in self.arguments if "noalias" in arg.attributes and arg.pointee is None]

    @cached_property
    def attribute_text(self) -> str:
        group = re.search(r" (#\d+)", self.signature[2])
        return self.module.attribute_groups.get(group[1], "") if group else ""

    @cached_property
    def attributes(self) -> dict[str, str]:
        """The `"key"="value"` attributes."""
        return dict(_STRING_ATTRIBUTE.findall(self.attribute_text))

    def attached(self, kind: str) -> str:
        return attachment(self.signature[2], kind)

    @cached_property
    def references(self) -> tuple["Definition | Variable", ...]:
        """The functions and variables that the body names, in order of first use."""
        return self.module.named_in(self.module.text, self.body_start, self.end)

    @cached_property
    def indirect_targets(self) -> dict[int, tuple["Definition", ...]]:
        """For each line that calls through a pointer, the functions that it may call."""
        has_any = may_call_indirectly(self.module.text, self.body_start, self.end)
        return self.module.indirect_calls.targets_in(self) if has_any else {}

    @cached_property
    def callees(self) -> tuple["Definition", ...]:
        """The functions that it names, and those that it may call through pointers."""
        named = [each for each in self.references if isinstance(each, Definition)]
        return (*named, *(each for targets in self.indirect_targets.values() for each in targets))

    def callees_at(self, line: int) -> tuple["Definition", ...]:
        """The functions that one line may call."""
        call = call_of(statement_of(self.lines[line]))
        callee = self.module.function(call.symbol) if call else None
        return (callee,) if callee else self.indirect_targets.get(line, ())

    @cached_property
    def is_optimized(self) -> bool:
        """Front ends spill every argument to the stack and infer nothing about a function."""
        if "local_unnamed_addr" in self.signature[2]:
            return True
        has_stack = self.module.text.find(" = alloca ", self.body_start, self.end) >= 0
        return not has_stack and any({"captures", "nocapture"} & arg.attributes for arg in self.arguments)


class Module:
    """One LLVM module, as LLVM 15 or later prints it."""

    def __init__(self, text: str) -> None:
        self.text = text = text if text.startswith((";", "\n")) else "\n" + text
        self.functions: dict[str, Definition] = {}
        tail = self._index_functions()
        first = min((function.start for function in self.functions.values()), default=len(text))
        prologue = text[:first]
        self.triple = _setting(prologue, "target triple")
        self.layout = _setting(prologue, "target datalayout")
        self.source_file = _setting(prologue, "source_filename")
        self.types = TypeTable(DataLayout(self.layout), dict(_TYPE_DEFINITION.findall(prologue)))
        self.bodies = BodyParser(self.types)
        self.variables = {variable.name: variable for variable in self._read_variables(prologue)}
        self.metadata = Metadata(text, tail)
        self._nodes_start = nodes if (nodes := text.find("\n!", tail)) >= 0 else len(text)
        groups = text[tail : self._nodes_start]
        self.attribute_groups = dict(re.findall(r"\nattributes (#\d+) = \{(.*)\}", groups))
        self.by_number = list(self.functions.values())
        self.indirect_calls = IndirectCalls(self)

    def _index_functions(self) -> int:
        text, position = self.text, 0
        while (start := text.find("\nde", position) + 1) > 0:
            body_start = text.find("\n", start)
            body_start = body_start if body_start >= 0 else len(text)
            position = text.find("\n}", body_start) if text.startswith("define", start) else body_start
            if match := SYMBOL.search(text, start, body_start):
                self.functions[match[1]] = Definition(self, len(self.functions), match[1], start, body_start, position)
        return position

    def _read_variables(self, prologue: str) -> Iterator[Variable]:
        for name, text in _VARIABLE.findall(prologue):
            if head := _VARIABLE_HEAD.match(text):
                stated, words = re.search(r"addrspace\((\d+)\)", head[1]), head[1].split()
                space = int(stated[1]) if stated else 0
                # Clang marks `__device__ __shared__` too, although no host can fill LDS.
                is_set_by_host = "externally_initialized" in words and space != LDS_SPACE
                is_external = is_set_by_host or "external" in words or "extern_weak" in words
                yield Variable(self, name, space, head[2], is_external, head[3])

    def lookup(self, name: str) -> Definition | Variable | None:
        """What a symbol names, looking through aliases of functions."""
        found = self.functions.get(name) or self.variables.get(name)
        if isinstance(found, Variable) and found.kind == "alias" and (target := SYMBOL.search(found.definition)):
            return self.functions.get(target[1], found)
        return found

    def function(self, name: str) -> Definition | None:
        found = self.lookup(name)
        return found if isinstance(found, Definition) else None

    def named_in(self, text: str, start: int, end: int) -> tuple[Definition | Variable, ...]:
        return tuple(filter(None, map(self.lookup, dict.fromkeys(SYMBOL.findall(text, start, end)))))

    def reachable(self, roots: Iterable[Definition]) -> set[Definition]:
        """The roots, and every function that they may call, directly or not."""
        return reachable(roots, lambda each: each.callees)

    @property
    def without_metadata(self) -> str:
        """The text, up to the metadata nodes at its end."""
        return self.text[: self._nodes_start]

    @cached_property
    def producer(self) -> str:
        idents = self.metadata.named("llvm.ident")
        return next(iter(self.metadata.items(idents[0])), "") if idents else ""

    @cached_property
    def producer_major(self) -> int | None:
        match = re.search(r"clang version (\d+)", self.producer)
        return int(match[1]) if match else None

    @cached_property
    def has_alias_scopes(self) -> bool:
        return ", !alias.scope !" in self.text

    @cached_property
    def has_variable_records(self) -> bool:
        """Whether its debug info tells of variables, and not only of lines."""
        return "!DILocalVariable(" in self.text

    @cached_property
    def annotations(self) -> dict[str, dict[str, int]]:
        """Per function, the `!nvvm.annotations` with which NVPTX marked kernels before LLVM 20."""
        found: dict[str, dict[str, int]] = {}
        for reference in self.metadata.named("nvvm.annotations"):
            target, *pairs = self.metadata.items(reference) or [""]
            for key, value in zip(pairs[::2], pairs[1::2], strict=False):
                if (name := SYMBOL.search(target)) and (number := value.rpartition(" ")[2]).isdigit():
                    found.setdefault(name[1], {})[key] = int(number)
        return found

    @cached_property
    def kernels(self) -> list[Definition]:
        return [function for function in self.by_number if function.is_defined and function.is_kernel]

    @cached_property
    def is_opencl(self) -> bool:
        return any(kernel.attached("kernel_arg_addr_space") for kernel in self.kernels)


def _setting(prologue: str, name: str) -> str:
    match = re.search(rf'\n{name} = ("[^"]*")', prologue)
    return unquote(match[1]) if match else ""
