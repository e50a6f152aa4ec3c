"""Splits inline assembly into statements as the target's assembler would, each in one normal form."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_OPERAND = re.compile(r"\$\{(\d+)(?::\w*)?\}")
_ESCAPES = {"${:uid}": "0", "$|": "|", "$(": "{", "$)": "}"}
_SPACED = re.compile(r" ?[,+*:|&] ?|[\[{(] | [\]})]")
_COUNTER_CLAUSE = re.compile(r"(\w+cnt)(?:_sat)?\s*\(((?:[^()]|\([^()]*\))*)\)", re.IGNORECASE)
_FIRST_OPERAND = re.compile(r"\{[^}]*\}|[^ ,]*")
_PTX_ORDERS = {order: order for order in ("relaxed", "acquire", "release", "acq_rel")} | {"sc": "seq_cst"}
_PTX_SCOPES = {"cta": "workgroup", "cluster": "cluster", "gpu": "agent", "gl": "agent", "sys": "system"}
_PTX_TYPE = re.compile(r"(?:[bsuf]|bf)(\d+)(?:x(\d))?")
_PTX_VECTOR = re.compile(r"v(\d)")


@dataclass(frozen=True)
class Dialect:
    """How a family of targets writes assembly."""

    comment: re.Pattern[str]
    statement: re.Pattern[str]
    """Has the groups `labels`, `predicate` and `body`."""
    mnemonic: re.Pattern[str]
    register: re.Pattern[str]
    followed: re.Pattern[str]
    """The registers that overlap no other, so that their values can be followed from one statement to the next."""


DIALECTS = {
    "amdgpu": Dialect(
        re.compile(r"/\*.*?\*/|(?://|;|^[ \t]*#)[^\n]*", re.DOTALL | re.MULTILINE),
        re.compile(r"\s*(?P<labels>(?:(?:[\w.$]|\{:uid\})+:\s*)*)(?P<predicate>)(?P<body>[^\n]*)"),
        re.compile(r"^[\w.]+"),
        re.compile(r"\$\d+|\b(?:[vsa](?:\d+\b|\[)|acc\d*\b|ttmp|vcc|exec|m0\b|scc\b|src_)"),
        re.compile(r"\$\d+|m0"),
    ),
    "nvptx": Dialect(
        re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL),
        re.compile(
            r"[\s{};]*(?P<labels>(?:(?:[\w$%]|\{:uid\})+\s*:(?!:)[\s{}]*)*)(?P<predicate>@\s*!?\s*\S+\s+)?(?P<body>[^;]*)"
        ),
        # Space may come before each qualifier, and none need come after the last.
        re.compile(r"^\.\w+|^\w+(?:\s*\.[\w:]+)*"),
        re.compile(r"(?<![\w.])(?:\$\d+|%?[a-z_][\w.]*)"),
        re.compile(r".+"),
    ),
}


@dataclass(frozen=True)
class Statement:
    """`text` is in lower case, with one space after the mnemonic and none around punctuation."""

    text: str
    start: int
    end: int
    """Where it stands in the assembly."""
    predicate: str = ""
    """PTX's `@p` or `@!p`, without the `@`."""
    is_labelled: bool = False

    @property
    def mnemonic(self) -> str:
        return self.text.partition(" ")[0]

    @property
    def operands(self) -> tuple[str, str]:
        """The first operand, which is where a result goes, and the rest."""
        listed = self.text.partition(" ")[2]
        first = _FIRST_OPERAND.match(listed)
        assert first is not None
        return first[0], listed[first.end() :]

    @property
    def qualifiers(self) -> dict[str, int | str]:
        """What the parts of a PTX mnemonic, as in `ld.acquire.gpu.v2.f32`, say of its order, scope and size."""
        found: dict[str, int | str] = {}
        elements = 1
        for word in self.mnemonic.split(".")[1:]:
            if word in _PTX_ORDERS:
                found["order"] = _PTX_ORDERS[word]
            elif word in _PTX_SCOPES:
                found["scope"] = _PTX_SCOPES[word]
            elif word == "volatile":
                found["volatile"] = 1
            elif vector := _PTX_VECTOR.fullmatch(word):
                elements = int(vector[1])
            elif of := _PTX_TYPE.fullmatch(word):
                found["size"] = elements * int(of[2] or 1) * int(of[1]) // 8
        return found


def normal_form(text: str) -> str:
    for escape, character in _ESCAPES.items():
        text = text.replace(escape, character)
    return _SPACED.sub(lambda match: match[0].strip(), " ".join(_OPERAND.sub(r"$\1", text).lower().split()))


def statements(assembly: str, dialect: Dialect) -> Iterator[Statement]:
    """Comments, labels and the braces of scopes are left out."""
    code = dialect.comment.sub(lambda comment: " " * len(comment[0]), assembly)
    for found in dialect.statement.finditer(code):
        body, start, is_labelled = found["body"], found.start("body"), bool(found["labels"])
        clauses = list(_COUNTER_CLAUSE.finditer(body)) if body.lower().startswith("s_waitcnt") else []
        # Each counter that one wait names is a statement of its own.
        for clause in clauses:
            text = normal_form(f"s_waitcnt {clause[1]}({clause[2]})")
            yield Statement(text, start + clause.start(), start + clause.end(), "", is_labelled)
        if body.strip() and not clauses:
            text = normal_form(dialect.mnemonic.sub(lambda name: "".join(name[0].split()) + " ", body, count=1))
            if text.count("}") > text.count("{"):
                text = text.rstrip("} ")
            predicate = normal_form(found["predicate"] or "").replace(" ", "").removeprefix("@")
            yield Statement(text, start, found.end("body"), predicate, is_labelled)
