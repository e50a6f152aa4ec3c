"""The effects that an `instruction` line may give to machine instructions. docs/machine-code.md explains them."""

from irscan.patterns.model import LDS_ACCESS_KINDS, SCOPES
from irscan.patterns.vocabulary import Parameter

HARDWARE_COUNTERS = (
    "vmcnt",
    "lgkmcnt",
    "vscnt",
    "loadcnt",
    "storecnt",
    "samplecnt",
    "bvhcnt",
    "dscnt",
    "kmcnt",
    "asynccnt",
    "tensorcnt",
)
BRANCH_CONDITIONS = ("scc0", "scc1", "vccz", "vccnz", "execz", "execnz", "unknown")

_NUMBER = Parameter()


def _word(*words: str) -> Parameter:
    return Parameter(words, takes_numbers=False, required=True)


_COUNTER = _word(*HARDWARE_COUNTERS)
INSTRUCTION_EFFECTS: dict[str, dict[str, Parameter]] = {
    "results": {"count": Parameter(required=True)},
    "keeps": {"old": Parameter(required=True)},
    "uses": {"register": _word("scc", "vcc", "exec", "m0")},
    "sets": {"scc": _NUMBER, "exec": _NUMBER},
    "counted": {"counter": _COUNTER, "capacity": _NUMBER, "order": _NUMBER},
    "drain": {"counter": _COUNTER, "leave": _NUMBER},
    "access": {"space": _word("lds", "global", "private", "flat", "none"), "kind": _word(*LDS_ACCESS_KINDS)},
    "copy": {"address": _word("m0", "operand", "descriptor")},
    "cache": {"order": _word("release", "acquire", "acq_rel")},
    "scope": {"reach": _word(*SCOPES)},
    "barrier": {"part": _word("barrier", "signal", "wait", "join")},
    "branch": {"when": _word(*BRANCH_CONDITIONS)},
    "control": {"kind": _word("jump", "set_pc", "add_pc", "swap_pc", "call", "exit", "trap", "unknown")},
}
