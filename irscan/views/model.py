"""What the views are made of. These are plain data, and as they stand the JSON of `irscan inspect`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from irscan.core.findings import KernelResult, Location, Report

SCHEMA = 1


@dataclass
class KernelRow:
    """One line of the overview. LDS, barriers and noalias are upper bounds from the call graph."""

    number: int
    symbol: str
    name: str
    """Without template arguments."""
    instance: str
    """As much of the arguments as tells it from the other kernels of that name."""
    block: str = ""
    lds_bytes: int = 0
    has_dynamic_lds: bool = False
    barriers: int = 0
    noalias: int = 0
    noalias_into_lds: int = 0
    findings: dict[str, int] | None = None
    """By severity; None if the kernel was not checked."""
    undecided: bool = False


@dataclass
class ModuleView:
    name: str
    """The part of the container that holds it; empty for a plain file."""
    source_file: str
    producer: str
    target: str
    optimized: bool
    lds_capacity: int | None
    kernel_count: int
    kernels: list[KernelRow]
    findings_from: Literal["cache", "scan", "kernel", "none"] = "none"


@dataclass(frozen=True)
class Bytes:
    """The bytes of one array that threads may touch."""

    ranges: tuple[tuple[int, int], ...] = ()
    """The first and last byte of each."""
    count: int = 0
    has_gaps: bool = False
    """Whether the ranges were too many, so that they now span bytes which nobody touches."""
    has_unknown: bool = False
    """Whether there are also addresses that only the run can tell."""


@dataclass
class PhaseUse:
    phase: int
    reads: Bytes
    writes: Bytes


@dataclass
class ArrayView:
    name: str
    size: int | None
    """None when the launch sets it."""
    extent: int
    """The size, or as far as known accesses go if that is further."""
    phases: list[PhaseUse]


@dataclass(frozen=True)
class Step:
    """One synchronizing event, or all the accesses of one kind that one source line makes to an array between two."""

    kind: str
    text: str
    location: Location
    threads: str = ""
    """Which threads take part, if not all."""
    is_conditional: bool = False
    """Whether it depends on the kernel's inputs."""
    bytes: Bytes | None = None
    accesses: tuple[int, ...] = ()
    count: int = 1


@dataclass
class Phase:
    number: int
    steps: list[Step] = field(default_factory=list)
    end: list[Step] = field(default_factory=list)
    """The barrier that ends it, amid the fences and waits that come with it. The last phase has none."""
    global_reads: int = 0
    global_writes: int = 0
    is_later_iterations: bool = False
    """Whether its barrier stands for all the iterations of a loop after those that are listed."""
    same_as: int | None = None
    """The first phase with the same steps and end, the numbers of the accesses apart."""


@dataclass(frozen=True)
class Side:
    kind: str
    array: str
    location: Location
    """The access, or the call that leads to it from the function that has the barrier."""


@dataclass(frozen=True)
class SeparatedPair:
    before: Side
    after: Side


@dataclass
class BarrierView:
    location: Location
    calls: list[Location]
    """Those that lead to it, innermost first."""
    phases: list[int]
    """The phases that it ends."""
    pairs: list[SeparatedPair]
    """Accesses of different threads to the same bytes, which no other barrier keeps apart."""
    is_complete: bool
    """Whether it is known to order nothing else."""


@dataclass
class AccessRow:
    """An instruction that touches LDS. Views call it `A` and its number."""

    number: int
    kind: str
    array: str
    size: int | None
    location: Location
    phases: list[int]
    degree: int | None
    """Its worst bank conflict; None if its addresses are unknown."""


@dataclass
class NoaliasView:
    """A noalias parameter as one chain of calls reaches it."""

    function: str
    parameter: str
    location: Location
    points_to: list[str]
    is_lds: bool
    calls: list[Location]
    """From the kernel inwards."""
    phases: tuple[int, int]
    """The first and last phase of its longest run."""
    reads: int
    writes: int
    """The instructions that go through it, to LDS or to buffers that the kernel writes."""


@dataclass
class BankGrid:
    width: int
    """The bytes that a lane moves at once."""
    degree: int
    loads: list[list[int]]
    """For each group of lanes that is served together and each bank, the distinct words asked for."""


@dataclass
class LaneMap:
    """One run of one access."""

    access: int
    phase: int
    offsets: list[int | None]
    """For each thread; None if it is idle. Empty if the addresses depend on data."""
    is_shifted: bool = False
    """Whether an unknown offset that all threads share comes on top."""
    groups: list[list[int]] = field(default_factory=list)
    """The active threads of each row of `banks.loads`."""
    first_banks: list[int | None] = field(default_factory=list)
    """For each thread, the bank at which its transfer starts."""
    is_verified: bool = True
    banks: BankGrid | None = None
    padding: dict[str, int] | None = None
    padded: BankGrid | None = None


@dataclass
class IrLine:
    kind: Literal["label", "lds", "global", "sync", "noalias", "other"]
    text: str
    note: str = ""
    location: Location | None = None


@dataclass
class GraphRow:
    kind: str
    text: str
    location: Location


@dataclass
class Node:
    """A straight run of blocks, named after the first."""

    block: str
    rows: list[GraphRow]


@dataclass
class Edge:
    source: int
    target: int
    label: str = ""


@dataclass
class Graph:
    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)


@dataclass
class Excerpt:
    """The input's IR around one place of a finding."""

    lines: list[str]
    index: int


@dataclass
class Mark:
    """Where a finding lies in the views. Its places are its location, then `related`, then `path`."""

    site: list[str | int]
    details: dict[str, Any]
    """The finding's, which tell whether this is the picture of its witness."""
    message: str
    rows: list[tuple[int, int] | None]
    """The node and row of each place."""
    excerpts: list[Excerpt | None]
    edges: list[int]
    route: Literal["witness", "between", "none"]
    """What the edges are: the path of the finding's thread, or a way from one of its accesses to the other."""
    access: int | None = None


@dataclass
class KernelView:
    symbol: str
    location: Location
    target: str
    block: str
    shape_source: str
    """Where `block` came from: `attribute`, `option`, `launch` or `guess`."""
    wave: int
    bank_count: int
    lds_bytes: int
    arrays: list[ArrayView]
    phases: list[Phase]
    barriers: list[BarrierView]
    accesses: list[AccessRow]
    noalias: list[NoaliasView]
    lanes: list[LaneMap]
    graph: Graph
    marks: list[Mark]
    ir: list[IrLine]


@dataclass
class Inspection:
    path: str
    modules: list[ModuleView] = field(default_factory=list)
    kernel: KernelView | None = None
    report: Report = field(default_factory=Report)

    def results(self, module: ModuleView) -> dict[str, KernelResult]:
        """What became of the kernels of `module` that were checked, by symbol."""
        found = (each for result in self.report.inputs for each in result.kernel_results)
        return {each.symbol: each for each in found if each.target == module.target}


@dataclass
class IllustratedReport(Report):
    """A report for the HTML format alone."""

    views: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    """An input's path and the `KernelView` of one of its kernels, as JSON."""
