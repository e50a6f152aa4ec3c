from irscan.core.findings import Finding
from irscan.machine.balance import Imbalance, balance
from irscan.machine.kernel import KernelCode
from irscan.machine.paths import Doubt
from irscan.machine.registers import members
from irscan.rules.base import Verdicts
from irscan.rules.describe import finding
from irscan.rules.machine import describe
from irscan.rules.machine.describe import at, undecided

ID = "barrier-unbalanced"
_WORDS = {
    "unawaited": ("this signal on {} is never waited for", "wait on every path that leads from the signal to the end"),
    "unsignalled": ("this wait on {} has no signal, and hangs", "signal on every path that leads to the wait"),
    "signalled twice": ("{} is signalled again before this signal is waited for", "wait before signalling again"),
}


def check(code: KernelCode) -> Verdicts:
    result = balance(code)
    for fault in result.faults:
        if code.unknown_calls:
            yield undecided(code, ID, describe.UNKNOWN_CALL, code.unknown_calls[0])
        elif fault.witness.doubt == Doubt.UNPROVEN:
            yield undecided(code, ID, describe.UNPROVEN_PATH, fault.instruction)
        else:
            yield _election(code, fault) if fault.kind == "several waves" else _finding(code, fault)
    yield from (undecided(code, ID, "the barrier's id is not a constant", each) for each in result.unknown_ids)
    yield from (
        undecided(code, ID, "run-time values decide which wave signals", each) for each in result.unknown_elections
    )
    if not result.is_complete:
        yield undecided(code, ID, describe.TOO_MANY_PATHS)


def _finding(code: KernelCode, fault: Imbalance) -> Finding:
    message, remedy = _WORDS[fault.kind]
    ending = "the kernel ends here" if fault.kind == "unawaited" else "signalled again here"
    return finding(
        ID,
        "error",
        describe.place(code, fault.instruction),
        message.format(describe.barrier_name(fault.barrier)),
        subject=fault.kind,
        related=[] if fault.kind == "unsignalled" else [at(code, fault.end, ending)],
        path=describe.path(code, fault.witness),
        remedy=remedy,
        assumptions=[describe.on_path(fault.witness.doubt), describe.on_waves(code, fault.witness)],
    )


def _election(code: KernelCode, fault: Imbalance) -> Finding:
    first, second, *_ = members(fault.witness.waves)
    return finding(
        ID,
        "error",
        describe.place(code, fault.instruction),
        f"waves {first} and {second} both signal the cluster barrier, which counts one arrival per workgroup",
        subject="signalled by several waves",
        path=describe.path(code, fault.witness),
        remedy="let one wave signal, after a workgroup barrier, and all of them wait",
        assumptions=[describe.on_path(fault.witness.doubt), describe.on_shape(code)],
    )
