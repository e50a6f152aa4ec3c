from collections.abc import Iterator

from irscan.core.findings import Finding
from irscan.machine.exchanges import Weakness, weak_exchanges
from irscan.machine.kernel import KernelCode
from irscan.machine.paths import Doubt
from irscan.rules.base import Verdicts
from irscan.rules.describe import finding
from irscan.rules.machine import describe
from irscan.rules.machine.describe import at, undecided

ID = "fence-scope"
_WORDS = {
    "narrow invalidate": ("this invalidate reaches one workgroup only", "give the invalidate {} scope or more"),
    "narrow writeback": ("this writeback reaches one workgroup only", "give the writeback {} scope or more"),
    "no invalidate": ("no invalidate follows this wait", "invalidate with {} scope or more before the load"),
    "no drain": ("a store may still be in flight at this signal", "wait on storecnt before the signal"),
}
_WHO = {"cluster": "another workgroup of the cluster", "agent": "another workgroup"}


def check(code: KernelCode) -> Verdicts:
    result = weak_exchanges(code)
    for weakness in result.found:
        if weakness.witness.doubt == Doubt.UNPROVEN:
            yield undecided(code, ID, describe.UNPROVEN_PATH, weakness.instruction)
        else:
            yield _finding(code, weakness)
    if not result.is_complete:
        yield undecided(code, ID, describe.TOO_MANY_PATHS)


def _finding(code: KernelCode, weakness: Weakness) -> Finding:
    message, remedy = _WORDS[weakness.kind]
    sides = ((weakness.store, "the data is stored here"), (weakness.load, "the data is loaded here"))
    return finding(
        ID,
        "error",
        describe.place(code, weakness.instruction),
        f"{message}, but global memory is exchanged with {_WHO[weakness.scope]}",
        subject=weakness.kind,
        related=[at(code, access, words) for access, words in sides if access],
        path=describe.path(code, weakness.witness),
        remedy=remedy.format(weakness.scope),
        assumptions=_assumptions(weakness),
    )


def _assumptions(weakness: Weakness) -> Iterator[str]:
    # A flag's value always steers the path.
    if weakness.scope == "cluster" or weakness.witness.doubt > Doubt.DATA:
        yield describe.on_path(weakness.witness.doubt)
    if weakness.kind == "narrow writeback" and weakness.scope == "cluster":
        yield "the hardware needs a writeback here, which LLVM's own cluster fence does without"
    if not weakness.is_meant:
        yield "the load reads what another workgroup has stored"
