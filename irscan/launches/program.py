"""What a host module holds: its kernels, the functions that lead to launches, and its constants."""

import re

from irscan.core.closure import reachable
from irscan.core.errors import UnsupportedError
from irscan.core.names import parameter_types
from irscan.ir import model
from irscan.ir.module import Definition, Module, Variable
from irscan.ir.parser import Reader
from irscan.ir.scanner import NAME, SYMBOL, unquote
from irscan.launches.functions import HostFunction, HostLines
from irscan.launches.runtime import RUNTIME

STUB = "__device_stub__"
_STUB_IDENTIFIER = re.compile(rf"\d+(?={STUB})")
_REGISTRATION = re.compile(rf"RegisterFunction\([^,\n]*,[^@,\n]*@({NAME}),[^@,\n]*@({NAME})")
_STRING = re.compile(r'c("[^"]*)\\00"')
_ABOUT_TEXT = re.compile(r"12basic_string|13basic_ostream")
_SCALAR_SLOT = re.compile(r"  %\S+ = alloca (i\d+|ptr|half|b?float|double), align ")
_LOCAL_LINKAGE = ("internal ", "private ")
# Lines in a function and all that it calls, up to which it is run for its results though it launches nothing. That
# covers constructors, rounding and tables of sizes, and leaves out strings, streams and containers.
_MAX_HELPER_LINES = 1_200
_EXTERNAL_CALL_LINES = 150
# A larger variable is no size or `dim3`, and is not worth a search of the module for writes to it.
_MAX_SETTING_BYTES = 16


def is_stub(function: Definition) -> bool:
    return STUB in function.name


class HostProgram:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.kernels: dict[str, str] = {}
        """The device symbol for each stub and each handle."""
        self._find_kernels()
        self.callers: dict[str, list[Definition]] = {}
        for function in module.by_number:
            for each in function.references:
                self.callers.setdefault(each.name, []).append(function)
        self.in_variables = {
            name: variable
            for variable in module.variables.values()
            if "@" in variable.definition and variable.name not in self.kernels and variable.kind != "alias"
            for name in SYMBOL.findall(variable.definition)
        }
        """The symbols that some table or pointer variable starts out with."""
        self.leading = self._find_leading()
        """The symbols from which a launch may follow."""
        self.is_whole = "main" in module.functions and module.functions["main"].is_defined
        """A program's main unit is taken to hold all the callers of its functions, if it holds any."""
        self.launchers = [
            each for each in module.by_number if each.name in self.leading and each.is_defined and not is_stub(each)
        ]
        self._host_lines = HostLines(self.leading)
        self._functions: dict[Definition, HostFunction | None] = {}
        self._plain_stubs: dict[Definition, bool] = {}
        self._named: dict[Definition, set[str]] = {}
        self._pointed_at: dict[str, bool] = {}
        self._lines: dict[Definition, int] = {}
        self._read_only: dict[Definition, frozenset[int]] = {}

    def _find_kernels(self) -> None:
        module, registered = self.module, {}
        for handle, name in _REGISTRATION.findall(module.text):
            if name in module.variables and (string := _STRING.search(module.variables[name].definition)):
                registered[handle] = unquote(string[1] + '"')
        for function in filter(is_stub, module.by_number):
            self.kernels[function.name] = registered.get(function.name) or _without_stub_prefix(function.symbol)
        for variable in module.variables.values():
            stub = SYMBOL.search(variable.definition) if STUB in variable.definition else None
            if stub and (variable.name in registered or unquote(variable.name) == self.kernels.get(stub[1])):
                symbol = registered.get(variable.name, unquote(variable.name))
                self.kernels[variable.name] = self.kernels[stub[1]] = symbol
        self.kernels |= registered

    def _users_of(self, name: str) -> list[str]:
        callers = [each.name for each in self.callers.get(name, ()) if not _registers_kernels(each)]
        return [*callers, self.in_variables[name].name] if name in self.in_variables else callers

    def _find_leading(self) -> set[str]:
        found = reachable([*self.kernels, *(name for name in RUNTIME if name in self.module.functions)], self._users_of)
        aliases = [each for each in self.module.variables.values() if each.kind == "alias"]
        return found | {
            each.name for each in aliases if (target := self.module.lookup(each.name)) and target.name in found
        }

    def is_entry(self, function: Definition) -> bool:
        """Whether code that is not in sight may call it."""
        is_shared = function.is_exported or self.module.text.startswith("define weak", function.start)
        is_called = any(each is not function for each in self.callers.get(function.name, ()))
        return not is_called or function.name in self.in_variables or (is_shared and not self.is_whole)

    def is_pointed_at(self, name: str) -> bool:
        """Whether a function or a kernel's handle is named other than to call or to register it."""
        if name not in self._pointed_at:
            mention = re.compile(rf"@{re.escape(name)}(?![-\w$.(])")
            users = [each for each in self.callers.get(name, ()) if not is_stub(each) and not _registers_kernels(each)]
            self._pointed_at[name] = name in self.in_variables or any(mention.search(each.body) for each in users)
        return self._pointed_at[name]

    def kernels_named_by(self, function: Definition) -> set[str]:
        if function not in self._named:
            self._named[function] = {self.kernels[x.name] for x in function.references if x.name in self.kernels}
        return self._named[function]

    def may_be_handle(self, name: str) -> bool:
        """HIP names another unit's kernel by a constant that holds the address of its stub."""
        variable = self.module.variables.get(name)
        return (
            variable is not None and variable.external and variable.kind == "constant" and variable.type.kind == "ptr"
        )

    def is_plain_stub(self, function: Definition) -> bool:
        """Whether it is a stub that puts each operand in a slot of that type, and so need not be run."""
        if not is_stub(function) or not function.is_defined:
            return False
        if function not in self._plain_stubs:
            lines = [line for line in function.lines[1:] if line.startswith(" ")]
            slots = [_SCALAR_SLOT.match(line) for line in lines[: len(function.arguments)]]
            sizes = [self.module.types.simple(slot[1]).size for slot in slots if slot]
            self._plain_stubs[function] = sizes == [each.type.size for each in function.arguments]
        return self._plain_stubs[function]

    def is_local(self, name: str) -> bool:
        """Whether the kernel with this stub or handle has internal linkage."""
        if function := self.module.functions.get(name):
            return function.header.removeprefix("define ").startswith(_LOCAL_LINKAGE)
        stub = SYMBOL.search(self.module.variables[name].definition)
        return stub is not None and stub[1] in self.module.functions and self.is_local(stub[1])

    def function(self, definition: Definition) -> HostFunction | None:
        """None if its control flow cannot be followed."""
        if definition not in self._functions:
            try:
                self._functions[definition] = HostFunction(definition, self._host_lines)
            except UnsupportedError:
                self._functions[definition] = None
        return self._functions[definition]

    def release(self) -> None:
        for function in filter(None, self._functions.values()):
            function.body.release()
        self._functions.clear()

    def is_small(self, function: Definition) -> bool:
        return (
            function.is_defined
            and not _ABOUT_TEXT.search(function.name)
            and self._lines_run(function) <= _MAX_HELPER_LINES
        )

    def calls_out(self, function: Definition) -> bool:
        """Whether it calls a function of another unit."""
        callees = [each for each in function.references if isinstance(each, Definition)]
        return any(not each.is_defined and not each.name.startswith("llvm.") for each in callees)

    def _lines_run(self, function: Definition) -> int:
        if not function.is_defined:
            return 0 if function.name.startswith("llvm.") else _EXTERNAL_CALL_LINES
        if function not in self._lines:
            self._lines[function], lines = _MAX_HELPER_LINES + 1, function.size
            for each in function.references:
                if isinstance(each, Definition) and lines <= _MAX_HELPER_LINES:
                    lines += self._lines_run(each)
            self._lines[function] = lines
        return self._lines[function]

    def read_only_arguments(self, function: Definition, count: int) -> frozenset[int]:
        """Those of its `count` arguments through which it does not write, as its declaration tells."""
        if function not in self._read_only:
            declared = parameter_types(function.symbol) or []
            # A result slot and `this` come first. A struct in several registers hides which argument is which.
            skipped = count - len(declared)
            is_method = function.symbol.startswith(("_ZNK", "_ZZ")) or skipped == 1
            has_slot = " sret(" in function.header
            found = {each.index for each in function.arguments if {"readonly", "byval"} & each.attributes}
            if skipped == 0 or skipped == has_slot + is_method:
                found |= {skipped + index for index, text in enumerate(declared) if _points_at_const(text)}
            if function.symbol.startswith("_ZNK"):
                found.add(int(has_slot))
            self._read_only[function] = frozenset(found)
        return self._read_only[function]

    def constant_value(self, variable: Variable) -> model.Value | None:
        """The initial value of a variable that nothing changes."""
        if variable.kind == "constant":
            return variable.initializer
        if variable.external or variable.kind != "global" or variable.type.size > _MAX_SETTING_BYTES:
            return None
        is_private = f"\n@{variable.name} = internal " in self.module.text[: self.module.by_number[0].start]
        if not (is_private or self.is_whole) or variable.name in self.in_variables:
            return None
        mention = re.compile(rf"@{re.escape(variable.name)}(?![-\w$.])")
        users = self.callers.get(variable.name, [])
        if all(_only_reads(line, mention) for user in users for line in user.lines if mention.search(line)):
            return Reader(variable.definition, self.module.types).typed_value()
        return None


def _only_reads(line: str, mention: re.Pattern[str]) -> bool:
    if "@llvm.memcpy." in line:
        return not mention.search(line.partition(",")[0])
    return " = load " in line and " volatile " not in line


def _registers_kernels(function: Definition) -> bool:
    return any(each.name.endswith("RegisterFunction") for each in function.references)


def _points_at_const(declared: str) -> bool:
    outer = declared.rpartition(">")[2].replace(" ", "")
    return outer.endswith(("const&", "const*", "const&&"))


def _without_stub_prefix(symbol: str) -> str:
    """A mangled name gives each identifier's length before it."""
    if found := _STUB_IDENTIFIER.search(symbol):
        # A namespace's name may end in digits, and no kernel's name has a thousand letters.
        lengths = [found[0][-size:] for size in (3, 2) if found[0][-size:][:1] != "0"]
        length = next((each for each in lengths if found.end() + int(each) <= len(symbol)), found[0][-2:])
        start = symbol[: found.end() - len(length)]
        return f"{start}{int(length) - len(STUB)}{symbol[found.end() + len(STUB) :]}"
    return symbol.replace(STUB, "", 1)
