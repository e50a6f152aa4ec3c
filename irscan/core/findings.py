"""What a scan produces. These are plain data; only `irscan.report` prints them."""

from dataclasses import dataclass, field
from typing import Any, Literal

Severity = Literal["error", "warning", "note"]
Status = Literal["ok", "incomplete", "error"]
Verdict = Literal["cleared", "findings", "undecided", "unchecked"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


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


@dataclass(frozen=True)
class Related:
    """A second place that explains a finding: the barrier, the other access, a call, a branch."""

    message: str
    location: Location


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

    @property
    def site(self) -> tuple[str, str, int, int, str, str]:
        """Findings with equal sites are the same defect. Template instances of one function share a site."""
        where = self.location
        if where.file:
            return (self.rule, where.file, where.line, where.column, "", self.subject)
        return (self.rule, "", 0, 0, self.function, self.subject)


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


@dataclass
class Report:
    """The result of a command: findings, and an account of every input."""

    findings: list[Finding] = field(default_factory=list)
    inputs: list[InputResult] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """Things to tell the user once, such as stale baseline entries."""
