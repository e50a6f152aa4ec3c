from irscan.core.findings import Finding
from irscan.machine.handover import Handover, handovers
from irscan.machine.kernel import KernelCode
from irscan.machine.paths import Doubt
from irscan.rules.base import Verdicts
from irscan.rules.describe import finding
from irscan.rules.machine import describe
from irscan.rules.machine.describe import at, undecided

ID = "barrier-unfenced"
_NOT_KNOWN = "a write of LDS is in flight at a barrier or a read, and it is not known whether its bytes are needed"


def check(code: KernelCode) -> Verdicts:
    result = handovers(code)
    for handover in result.shown:
        if handover.witness.doubt == Doubt.UNPROVEN:
            yield undecided(code, ID, describe.UNPROVEN_PATH, handover.write)
        else:
            yield _finding(code, handover, "")
    for handover in result.unaimed:
        is_copy = bool(handover.write.operation.form.copy)
        if handover.witness.doubt == Doubt.UNPROVEN or (is_copy and not handover.is_only_write):
            yield undecided(code, ID, _NOT_KNOWN, handover.write)
        else:
            yield _finding(code, handover, "" if is_copy else "another wave reads bytes that the store writes")
    yield from (undecided(code, ID, _NOT_KNOWN, write) for write in result.open)
    if code.kernel.lds_bytes and code.unknown_calls:
        yield undecided(code, ID, describe.UNKNOWN_CALL, code.unknown_calls[0])


def _finding(code: KernelCode, handover: Handover, assumption: str) -> Finding:
    form, overlap = handover.write.operation.form, handover.overlap
    what = "a copy into LDS" if form.copy else "a store to LDS"
    writing, reading = "issued here", "LDS is read here"
    if overlap:
        target = "LDS" if overlap.byte is None else f"byte {overlap.byte} of LDS"
        writing, reading = f"wave {overlap.writer} writes {target} here", f"wave {overlap.reader} reads it here"
    elif handover.is_only_write:
        reading += ", and nothing else has written it"
    is_at_signal = handover.barrier is not None and handover.barrier.operation.form.barrier == "signal"
    moment = "the read" if handover.barrier is None else "the signal" if is_at_signal else "the barrier"
    counter = form.queues[-1].counter
    return finding(
        ID,
        "error",
        describe.place(code, handover.barrier or handover.write),
        f"{what} may still be in flight {'at this barrier' if handover.barrier else 'when its bytes are read'}",
        subject=counter,
        related=[at(code, handover.write, writing), at(code, handover.read, reading)],
        path=describe.path(code, handover.witness),
        remedy=f"wait on {counter} before {moment}, with a count that leaves only later operations in flight; "
        "if the source has a fence there, the code generator has lost it, and `irscan verify` shows that",
        assumptions=[
            assumption,
            describe.on_path(handover.witness.doubt),
            describe.ON_DATA if overlap and overlap.rests_on_data else "",
            describe.on_shape(code) if handover.barrier or (overlap and overlap.reader) else "",
        ],
        details={"counter": counter, "write": handover.write.address, "read": handover.read.address},
    )
