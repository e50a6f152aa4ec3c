"""Ways to make the text of a module smaller. The compiler that wrote it tidies up what they leave unused."""

import re
from collections.abc import Collection

from irscan.core.closure import reachable
from irscan.ir.module import Definition, Module
from irscan.ir.scanner import NAME, SYMBOL, is_effect_free, without_unused

_VARIABLE_LINE = re.compile(rf"\n@({NAME}) = .*")
_STRING_OR_SYMBOL = re.compile(rf'@({NAME})|"[^"]*"')
_NUMBERED = re.compile(r'"[^"]*"|(%|^)(\d+)(?=:|\b)', re.MULTILINE)
_DEBUG_VERSION = re.compile(r'(!"Debug Info Version", i32 )\d+')
_HINTS = re.compile(r", !(?:tbaa(?:\.struct)?|range|noundef|invariant\.load|srcloc|amdgpu\.[\w.]+) !\d+")
_NAMED_METADATA = re.compile(r"\n!(?!llvm\.ident|nvvm\.annotations|\d)[\w.]+ = .*")
_STRING_ATTRIBUTE = re.compile(r' "(?!target-cpu|amdgpu-flat-work-group-size|nvvm\.)[^"]*"(?:="[^"]*")?')


def keep_only(text: str, kernels: Collection[str]) -> str:
    """The kernels with these symbols, and whatever they refer to."""
    module = Module(text)
    text = module.text
    first = min(function.start for function in module.by_number)
    variables = {found[1]: found[0] for found in _VARIABLE_LINE.finditer(text, 0, first)}

    def named_by(name: str) -> list[str]:
        function = module.functions.get(name)
        return SYMBOL.findall(text[function.start : function.end] if function else variables.get(name, ""))

    kept = reachable([kernel.name for kernel in module.kernels if kernel.symbol in kernels], named_by)
    head = _VARIABLE_LINE.sub(lambda found: found[0] if found[1] in kept else "", text[:first])
    bodies = [text[each.start : _end_of(each)] for each in module.by_number if each.name in kept]
    # Metadata can name a function, as NVPTX's list of kernels does.
    tail = _STRING_OR_SYMBOL.sub(
        lambda found: "null" if found[1] and found[1] not in kept else found[0], text[_end_of(module.by_number[-1]) :]
    )
    return head + "\n\n".join(bodies) + tail


def _end_of(function: Definition) -> int:
    return function.end + len("\n}") if function.is_defined else function.end


def without_debug_info(text: str) -> str:
    """LLVM discards debug info of a version that it does not know."""
    return _DEBUG_VERSION.sub(r"\g<1>0", text)


def without_hints(text: str) -> str:
    return _NAMED_METADATA.sub("", _HINTS.sub("", text))


def without_target_attributes(text: str) -> str:
    plain = re.sub(r"\nattributes #.*", lambda line: _STRING_ATTRIBUTE.sub("", line[0]), text)
    return re.sub(r"(\nattributes #\d+ = \{) \}", r"\1 nounwind }", plain)


def plain_stores(text: str) -> list[int]:
    """The numbers of the lines that hold one."""
    return [number for number, line in enumerate(text.split("\n")) if re.match(r"  store (?!atomic|volatile)", line)]


def without_lines(text: str, numbers: Collection[int]) -> str:
    """Also removes the instructions whose results are no longer used."""
    text = "\n".join(line for number, line in enumerate(text.split("\n")) if number not in numbers)
    module, pieces, position = Module(text), [], 0
    for function in module.by_number:
        if function.is_defined:
            pieces += [module.text[position : function.start], _without_dead_code(function.lines)]
            position = function.end
    return "".join([*pieces, module.text[position:]])


def _without_dead_code(lines: list[str]) -> str:
    # Older LLVMs want numbered values without gaps, so each is given a name.
    lines = _NUMBERED.sub(lambda m: f"{m[1]}v.{m[2]}" if m[2] else m[0], "\n".join(lines)).split("\n")
    return "\n".join(without_unused(lines, is_effect_free))
