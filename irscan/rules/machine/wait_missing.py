from irscan.core.findings import Finding
from irscan.machine.kernel import KernelCode
from irscan.machine.paths import Doubt
from irscan.machine.registers import members, register_name
from irscan.machine.unwaited import EarlyUse, early_uses
from irscan.rules.base import Verdicts
from irscan.rules.describe import finding
from irscan.rules.machine import describe
from irscan.rules.machine.describe import at, undecided
from irscan.rules.wait_missing import RULE

ID = RULE.id


def check(code: KernelCode) -> Verdicts:
    result = early_uses(code)
    yield from (_finding(code, use) for use in result.found)
    yield from (undecided(code, ID, describe.TOO_MANY_PATHS, load) for load in result.open)
    if code.unknown_calls:
        yield undecided(code, ID, describe.UNKNOWN_CALL, code.unknown_calls[0])


def _finding(code: KernelCode, use: EarlyUse) -> Finding:
    name, queue = register_name(next(members(use.registers))), use.load.operation.form.queues[0]
    remedy = f"wait on {queue.counter} before this"
    if not queue.order:
        remedy += ", with a count of 0: these loads finish in any order"
    elif use.younger is not None:
        remedy += f", with a count of {use.younger}{' or less' if use.younger else ''}"
    doubt = use.witness.doubt
    return finding(
        ID,
        "error",
        describe.place(code, use.user),
        f"{name} is {'read' if use.is_read else 'written'} before the load that fills it has been waited for",
        subject=f"{queue.counter}, {'read' if use.is_read else 'written'}",
        related=[at(code, use.load, f"{name} is loaded here")],
        path=describe.path(code, use.witness),
        remedy=remedy,
        assumptions=[
            "" if use.is_read or use.has_same_lanes else "this writes a lane that the load also writes",
            describe.TOGETHER if doubt > Doubt.DATA else "",
            describe.on_waves(code, use.witness),
        ],
        details={"counter": queue.counter, "load": use.load.address, "use": use.user.address},
    )
