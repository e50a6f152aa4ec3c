"""Finds the machine pass that takes the wait away from a barrier.

The passes that place waits cannot be skipped, so this reads the function as LLVM prints it after each of them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import Location
from irscan.miscompile.job import Job
from irscan.patterns.target import Target

_DUMP = re.compile(r"^# \*\*\* IR Dump After (?:.*\(([\w-]+)\)|(.*?)(?: on .*)?) \*\*\*:?$", re.MULTILINE)
_OPCODE = re.compile(r"(?:\d+B)?\s+(?:[^;]*? = )?(?:[a-z][\w-]* )*([A-Z][A-Za-z0-9_]+)(?: (-?\d+|\.\w+))?")
_LDS_STORES = ("DS_WRITE", "DS_STORE")
_ARRIVALS = ("S_BARRIER", "S_BARRIER_SIGNAL_IMM", "S_BARRIER_SIGNAL_ISFIRST_IMM")
_LDS_COUNT_MASK = 63


@dataclass(frozen=True)
class MachinePass:
    number: int
    total: int
    name: str
    before: str
    after: str


def find_machine_pass(job: Job, optimized: Path, kernel: str, barrier: Location, target: Target) -> MachinePass:
    """The last pass before which every copy of `barrier` was still guarded by a fence or a wait."""
    printing = "-mllvm", "-print-after-all", "-mllvm", f"-filter-print-funcs={kernel}"
    dumps = list(_dumps(job.generate_code(optimized, optimized.with_suffix(".o"), *printing)))
    guarded = [number for number, (_, text) in enumerate(dumps) if _is_guarded(text, barrier, target)]
    if not guarded or guarded[-1] + 1 == len(dumps):
        raise IrscanError(f"no machine pass was seen to remove the wait before the barrier at line {barrier.line}")
    (_, before), (name, after) = dumps[guarded[-1] : guarded[-1] + 2]
    return MachinePass(guarded[-1] + 2, len(dumps), name, before, after)


def _dumps(log: str) -> Iterator[tuple[str, str]]:
    _, *parts = _DUMP.split(log)
    for flag, title, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if "# Machine code for function" in text:
            yield flag or title, text.strip() + "\n"


def _is_guarded(function: str, barrier: Location, target: Target) -> bool:
    place = re.compile(rf"{re.escape(Path(barrier.file or '').name)}:{barrier.line}(?!\d)")
    has_waited, copies = False, []
    for line in function.splitlines():
        instruction = _OPCODE.match(line)
        if instruction is None:
            has_waited &= not re.match(r"(\d+B\t)?bb\.", line)
        elif instruction[1].startswith(_LDS_STORES):
            has_waited = False
        elif instruction[1] in _ARRIVALS:
            if place.search(line):
                copies.append(has_waited)
        else:
            has_waited |= _completes_lds(instruction[1], instruction[2] or "0", target)
    return bool(copies) and all(copies)


def _completes_lds(opcode: str, operand: str, target: Target) -> bool:
    opcode = opcode.removesuffix("_soft")
    if operand.startswith("."):
        # From LLVM 23 on, the counts are spelt out.
        return re.search(r"(Lgkm|Ds)cnt_0(?!\d)", operand) is not None
    if opcode == "S_WAITCNT":
        drains = (each for each in target.effects_of("llvm.amdgcn.s.waitcnt") if each.word("counter") == "lds")
        return any(each.number("leave", lambda _: int(operand)) == 0 for each in drains)
    return opcode == "ATOMIC_FENCE" or (opcode.endswith("DSCNT") and int(operand) & _LDS_COUNT_MASK == 0)
