"""What a scan produces. These are plain data; only `irscan.report` prints them."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from irscan.core.gaps import Gap

# Compilers number unnamed types by what else the unit holds, and each spells them in its own way.
_CLOSURE = re.compile(r"(?<=::)(?:\$_\d+|'(?:lambda|unnamed)\d*'|\{(?:lambda|unnamed type)[^{}]*\})(?!\w)")

Severity = Literal["error", "warning", "note"]
Status = Literal["ok", "incomplete", "error"]
Verdict = Literal["cleared", "findings", "undecided", "unchecked"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
ANY_ARGUMENT = "an argument"
"""The subject for memory that a kernel is passed. Only some compiler flags keep its name, and its number may change."""


def without_closure_numbers(function: str) -> str:
    return _CLOSURE.sub("lambda", function)


@dataclass(frozen=True)
class Location:
    """A place in the program. Without debug info `file` is None and only `function` and `ir` say where."""

    file: str | None = None
    line: int = 0
    column: int = 0
    function: str = ""
    """The enclosing function, demangled and shortened."""
    ir: str = ""
    """The instruction or function header as it stands in the input."""
    function_line: int = 0
    """The line on which the enclosing function is defined."""
    checksum: str = ""
    """The MD5 that the compiler recorded for `file`, if it recorded one."""


@dataclass(frozen=True)
class Related:
    """A second place that explains a finding: the barrier, the other access, a call, a branch."""

    message: str
    location: Location


@dataclass(frozen=True)
class Anchor:
    """A finding's code as text, without comments and layout. Baselines match on it."""

    code: str
    """The statement, or the parameter's declaration."""
    other: str
    """The statement at the finding's counterpart."""
    context: str
    """A digest of the headers of the blocks around the code, and of its rank among its likes in there."""
    is_unique: bool
    """No function of this name has the same code again, so `context` is not needed to tell which is meant."""


@dataclass(frozen=True)
class Mention:
    """A parameter that a sentence speaks of, and of which the IR gives only the position."""

    index: int
    """From 0, as the source lists them."""
    ir_index: int

    def __str__(self) -> str:
        return f"parameter {self.index + 1}"


@dataclass(frozen=True)
class Draft:
    """A finding's sentences in parts, kept until the source can be asked for the parameters' names."""

    message: tuple[str | Mention, ...]
    remedy: tuple[str | Mention, ...]


class Site(NamedTuple):
    """What tells one defect from another within a run."""

    rule: str
    file: str
    line: int
    column: int
    function: str
    subject: str
    counterpart: str
    checksum: str


@dataclass(frozen=True)
class Finding:
    """One defect at one source site, however many kernels and inputs share it."""

    rule: str
    severity: Severity
    function: str
    message: str
    location: Location
    subject: str = ""
    """Tells findings of one rule at one place apart (a parameter, an array). Free of line numbers and addresses."""
    related: tuple[Related, ...] = ()
    path: tuple[Related, ...] = ()
    """The branches taken from the kernel's entry to the defect, for rules that rest on a path."""
    remedy: str = ""
    assumptions: tuple[str, ...] = ()
    """What a warning rests on."""
    kernels: tuple[str, ...] = ()
    """The symbol of each kernel that has the defect."""
    details: dict[str, Any] = field(default_factory=dict, compare=False)
    """Rule-specific values, fit for JSON."""
    input: str = ""
    """The path, as given, of the first input that shows the defect."""
    inputs: tuple[str, ...] = ()
    """Every input that shows it."""
    targets: tuple[str, ...] = ()
    """The targets on which it holds."""
    counterpart: Location | None = None
    """The second place that makes the defect what it is: the other access, or the call that supplies the array."""
    access: Location | None = None
    """The instruction itself, where `location` is a call that leads to it."""
    anchor: Anchor | None = field(default=None, compare=False)
    """Set after the scan, if the source that was compiled is at hand."""
    draft: Draft | None = field(default=None, compare=False)

    @property
    def site(self) -> Site:
        """Findings with equal sites are the same defect. Template instances of one function share a site."""
        where, other = self.location, self.counterpart or Location()
        other_place = f"{other.function}:{other.line}" if self.counterpart else ""
        file, function = where.file or "", without_closure_numbers(self.function)
        return Site(self.rule, file, where.line, where.column, function, self.subject, other_place, where.checksum)


@dataclass(frozen=True)
class Undecided:
    """A question that a rule could answer neither way."""

    rule: str
    """A rule id, or "*" when no rule saw the kernel."""
    reason: str
    count: int = 1
    kernels: tuple[str, ...] = ()
    location: Location | None = None


@dataclass(frozen=True)
class KernelResult:
    """What became of one kernel on one target."""

    symbol: str
    verdict: Verdict
    """`findings` counts errors and warnings; `cleared` means that every rule that ran has answered every question."""
    target: str = ""
    uses_lds: bool = False
    shape_source: str = ""
    """Where its block shapes came from: `attribute`, `option`, `launch`, `guess`, or empty if no rule needed one."""
    shapes: tuple[str, ...] = ()
    """The block shapes that it was checked under, such as `16x16`."""
    location: Location | None = None
    """Where it is defined."""
    accepted: bool = False
    """It is unchecked or undecided, and the baseline lists it as such."""


@dataclass
class InputResult:
    """What became of one input. `incomplete` means that it was read but some kernels were not analysed."""

    path: str
    status: Status = "ok"
    kernels: int = 0
    kernels_skipped: int = 0
    error: str = ""
    producer: str = ""
    targets: tuple[str, ...] = ()
    optimized: bool = False
    lds_accesses: int = 0
    lds_accesses_decided: int = 0
    undecided: list[Undecided] = field(default_factory=list)
    kernel_results: list[KernelResult] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    """With `error`, the reasons why it is incomplete."""
    system_folders: tuple[str, ...] = ()
    """The folders that its compile command marks as holding system headers."""


@dataclass
class Report:
    """The result of a command: findings, and an account of every input."""

    findings: list[Finding] = field(default_factory=list)
    inputs: list[InputResult] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """Things to tell the user once, such as stale baseline entries."""
