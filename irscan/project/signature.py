"""Finds the `__restrict__` of one parameter in a function's source, given what the IR says about it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from irscan.core.findings import Finding
from irscan.project.tokens import Token

_OPENERS = {"(": ")", "[": "]", "{": "}"}
_SCALAR_WORDS = re.compile(
    r"const|volatile|signed|unsigned|bool|char|short|int|long|float|double|uint|std|size_t|ptrdiff_t|u?int\d+_t"
)
_RESTRICT = ("__restrict__", "__restrict")
# In C++ a plain `restrict` can only be a macro.
_C_RESTRICT = (*_RESTRICT, "restrict")


class CannotFix(Exception):
    """The source cannot be edited with certainty; the message is the reason."""


@dataclass(frozen=True)
class Parameter:
    declarator: tuple[Token, ...]
    """Its tokens, without template arguments and without the default value."""
    qualifiers: tuple[Token, ...]
    """The restrict keywords of the parameter itself, not those of what it points to."""

    @property
    def takes_one_slot(self) -> bool:
        """Whether it is surely one IR parameter. A struct may be several or none, and any unknown type may be one."""
        texts = [token.text for token in self.declarator]
        if "..." in texts:
            return False
        if self.qualifiers or {"*", "&", "["} & set(texts):
            return True
        words = [token.text for token in self.declarator if token.kind == "word"]
        types = [word for word in words[:-1] if word not in ("const", "volatile")] or words
        return bool(types) and all(map(_SCALAR_WORDS.fullmatch, types))

    @property
    def may_be_several(self) -> bool:
        """A pack, or what looks like a macro: `NAME` or `NAME(...)`."""
        texts = [token.text for token in self.declarator]
        return "..." in texts or (texts[1:2] in ([], ["("]) and not self.takes_one_slot)

    @property
    def name(self) -> str:
        """Empty unless just one word can be the name."""
        names = [
            token.text
            for before, token in pairwise(self.declarator)
            if token.kind == "word"
            and (before.kind == "word" or before.text in ("*", "&"))
            and token.text not in (*_C_RESTRICT, "const", "volatile")
            and self.declares(token.text)
            and not _in_extent(self.declarator, token)
        ]
        return names[0] if len(names) == 1 and not self.may_be_several else ""

    def declares(self, name: str) -> bool:
        """Whether `name` stands where a parameter's name does, rather than a type's or a namespace's."""
        texts = [token.text for token in self.declarator]
        followers = ("", ")", "[", "__attribute__")
        return any(
            text == name and after in followers for text, after in zip(texts[1:], [*texts[2:], ""], strict=False)
        )


def is_plain_c(path: Path) -> bool:
    return path.suffix.lower() in (".c", ".cl", ".clh")


def find_parameter(tokens: Sequence[Token], finding: Finding, *, plain_c: bool) -> Parameter:
    """The parameter that `finding` blames. `tokens` are those of its source file, without comments."""
    listed = _parameter_list(tokens, finding.details.get("function_name", ""), finding.location.line)
    if any(token.kind == "directive" for token in listed):
        raise CannotFix("a preprocessor directive stands inside the parameter list")
    parameters = [_parameter(group, _C_RESTRICT if plain_c else _RESTRICT) for group in _split(listed)]
    return _by_name(parameters, finding) or _by_noalias_order(parameters, finding) or _by_slot(parameters, finding)


def find_restrict(tokens: Sequence[Token], finding: Finding, *, plain_c: bool) -> tuple[Token, ...]:
    """The keywords to remove for `finding`."""
    parameter = find_parameter(tokens, finding, plain_c=plain_c)
    if any(token.text == "..." for token in parameter.declarator):
        raise CannotFix("the parameter belongs to a pack, whose other members would lose the qualifier too")
    if not parameter.qualifiers:
        raise CannotFix("the qualifier comes from a macro or a type alias, which other code may rely on")
    return parameter.qualifiers


def _parameter_list(tokens: Sequence[Token], name: str, line: int) -> Sequence[Token]:
    """The tokens between the parentheses of the function that is defined on `line`."""
    name = "operator" if re.match(r"operator\b", name) else name.partition("<")[0].rpartition("::")[2]
    lists = []
    for index, token in enumerate(tokens):
        if token.line != line:
            continue
        if token.text == name:
            opening = _after_name(tokens, index)
        elif token.text == "[" and name == "operator" and _starts_lambda(tokens, index):
            opening = _after_template_arguments(tokens, _closing(tokens, index) + 1)
        else:
            continue
        if _text(tokens, opening) == "(" and _has_body(tokens, closing := _closing(tokens, opening)):
            lists.append(tokens[opening + 1 : closing])
    if not lists:
        raise CannotFix(f"line {line} does not spell out the function's parameters; a macro may define it")
    if len(lists) > 1:
        raise CannotFix(f"line {line} defines several functions of that name")
    return lists[0]


def _text(tokens: Sequence[Token], index: int) -> str:
    return tokens[index].text if 0 <= index < len(tokens) else ""


def _starts_lambda(tokens: Sequence[Token], index: int) -> bool:
    before = tokens[index - 1]
    return before.text == "return" or (before.kind != "word" and before.text not in (")", "]"))


def _after_name(tokens: Sequence[Token], index: int) -> int:
    if tokens[index].text != "operator":
        return _after_template_arguments(tokens, index + 1)
    # The token after `operator` is part of the name, even when it is a parenthesis.
    return next((i for i in range(index + 2, len(tokens)) if tokens[i].text == "("), len(tokens))


def _after_template_arguments(tokens: Sequence[Token], index: int) -> int:
    closing = _closing_angle(tokens, index) if _text(tokens, index) == "<" else None
    return index if closing is None else closing + 1


def _has_body(tokens: Sequence[Token], closing: int) -> bool:
    """Tells a definition from a call or a prototype on the same line."""
    index = closing + 1
    if _text(tokens, index) == ",":
        return False
    while _text(tokens, index) not in ("{", ";", ")", "}", ""):
        index = _closing(tokens, index) + 1 if tokens[index].text in _OPENERS else index + 1
    return _text(tokens, index) == "{"


def _closing(tokens: Sequence[Token], opening: int) -> int:
    """The index of the bracket that closes the one at `opening`, or the end."""
    depth = 0
    for index in range(opening, len(tokens)):
        depth += (tokens[index].text in _OPENERS) - (tokens[index].text in _OPENERS.values())
        if depth == 0:
            return index
    return len(tokens)


def _closing_angle(tokens: Sequence[Token], opening: int) -> int | None:
    """None if the `<` at `opening` is a comparison."""
    depth, index = 0, opening
    while _text(tokens, index) not in ("", "=", ";", *_OPENERS.values()):
        depth += (tokens[index].text == "<") - (tokens[index].text == ">")
        if depth == 0:
            return index
        index = _closing(tokens, index) + 1 if tokens[index].text in _OPENERS else index + 1
    return None


def _split(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """The parts between top-level commas, without what stands in angle brackets."""
    part: list[Token] = []
    index = 0
    while index < len(tokens):
        token, end = tokens[index], index + 1
        if token.text == ",":
            yield part
            part = []
        elif token.text == "<" and (closing := _closing_angle(tokens, index)) is not None:
            end = closing + 1
        else:
            end = _closing(tokens, index) + 1 if token.text in _OPENERS else end
            part += tokens[index:end]
        index = end
    if part:
        yield part


def _parameter(tokens: list[Token], keywords: Sequence[str]) -> Parameter:
    declarator = tokens[: next((i for i, token in enumerate(tokens) if token.text == "="), len(tokens))]
    qualifiers: list[Token] = []
    for before, token in zip([None, *declarator], declarator, strict=False):
        if token.text in keywords:
            qualifiers.append(token)
        elif token.text == "[" and not (before and before.text in (")", "]")):
            qualifiers.clear()  # An array parameter is itself a pointer: `T* __restrict__ rows[]`.
        elif token.text in ("*", "&") and not _in_extent(declarator, token):
            qualifiers.clear()
    return Parameter(tuple(declarator), tuple(qualifiers))


def _in_extent(declarator: Sequence[Token], token: Token) -> bool:
    """Whether `token` is within square brackets, where `*` multiplies."""
    return sum((t.text == "[") - (t.text == "]") for t in declarator if t.start < token.start) > 0


def _by_name(parameters: list[Parameter], finding: Finding) -> Parameter | None:
    if not (name := finding.details.get("parameter")):
        return None
    # A later parameter's type may mention the name, as in decltype(name), but an earlier one's cannot.
    for parameter in parameters:
        if parameter.declares(name):
            return parameter
    raise CannotFix(f"the parameter list does not plainly declare '{name}'; it may come from a macro")


def _by_noalias_order(parameters: list[Parameter], finding: Finding) -> Parameter | None:
    """If the source spells as many qualifiers as the IR has `noalias`, they pair up in order."""
    marked = finding.details.get("noalias_parameters", [])
    spelled = [parameter for parameter in parameters if parameter.qualifiers]
    slot = finding.details.get("ir_parameter")
    return spelled[marked.index(slot)] if slot in marked and len(marked) == len(spelled) else None


def _by_slot(parameters: list[Parameter], finding: Finding) -> Parameter:
    """The only parameter that can lie at the finding's place, which may count IR parameters."""
    index, count = _position(finding)
    is_spelled_out = count == len(parameters) and not any(parameter.may_be_several for parameter in parameters)
    if is_spelled_out and finding.details.get("counts_as_source"):
        return parameters[index]

    def can_fill(group: list[Parameter], slots: int) -> bool:
        certain = sum(parameter.takes_one_slot for parameter in group)
        return slots == certain or (slots > certain and certain < len(group))

    def fits(position: int) -> bool:
        itself = [parameters[position]] if parameters[position].may_be_several else []
        before, after = parameters[:position] + itself, parameters[position + 1 :] + itself
        return can_fill(before, index) and can_fill(after, count - index - 1)

    possible = [parameter for position, parameter in enumerate(parameters) if fits(position)]
    if not possible:
        raise CannotFix("the parameters in the source are not those that were compiled")
    if len(possible) > 1:
        raise CannotFix("a macro or a struct passed by value hides which parameter it is; compile with -g")
    return possible[0]


def _position(finding: Finding) -> tuple[int, int]:
    index, count = finding.details.get("parameter_index"), finding.details.get("parameter_count")
    if not isinstance(index, int) or not isinstance(count, int) or not 0 <= index < count:
        raise CannotFix("the IR does not say which parameter it is; scan front-end IR compiled with -g")
    return index, count
