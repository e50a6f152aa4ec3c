from dataclasses import replace
from typing import Any

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.banks import LANE_GROUPS, Banks, Transfer
from irscan.analysis.memory.padding import padding_for
from irscan.core.findings import Finding, Location, Related
from irscan.execution.events import MemoryObject
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import finding, subject

ID = "bank-conflict"
# More would bury the advice; `details` lists them all.
_MAX_OTHERS_SHOWN = 3
_EXPLANATION = """
    LDS serves a group of lanes in one pass only if they ask for different banks, or for the same word. An N-way
    conflict takes N passes. The finding gives the degree of each access to an array, and the cheapest padding of the
    form "P bytes after every C contiguous bytes" that minimises the conflicts of all its reads and writes. The padding
    keeps vector accesses aligned and direct-to-LDS runs whole, and fits in the target's LDS.

    ```cpp
    __shared__ float tile[32][32];      // a column is 32 words in one bank; [32][33] spreads it over all
    out[t] = tile[t % 32][t / 32];
    ```

    Neighbouring aligned accesses of one thread are judged as the vector access that the back end makes of them. The
    banks and lane groups of each target are in `patterns/targets.irp`; the finding says when they are unverified.
"""


@rule(ID, "note", "Lanes that are served together fall on one LDS bank; says which padding helps.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    if not facts.lds_accesses:
        return
    for array, transfers in facts.get(Banks).arrays.items():
        conflicted = sorted((each for each in transfers if each.degree > 1), key=lambda each: -each.degree)
        if conflicted:
            worst = conflicted[0]
            location = facts.places.of(worst.access.event.instruction)
            message = f"{_describe(worst)} of {array.name} on {facts.target.name}"
            note = finding(ID, "note", location, message, subject=subject(worst.access))
            yield _with_advice(facts, note, array, conflicted)


def _describe(transfer: Transfer) -> str:
    return f"{transfer.degree}-way bank conflict in this {transfer.width}-byte {_kind(transfer)}"


def _kind(transfer: Transfer) -> str:
    return "write" if transfer.access.event.writes else "read"


def _with_advice(facts: KernelFacts, note: Finding, array: MemoryObject, conflicted: list[Transfer]) -> Finding:
    places: dict[tuple[Location, str], Transfer] = {}
    for transfer in {each.access.event.instruction: each for each in conflicted[::-1]}.values():
        places[replace(facts.places.of(transfer.access.event.instruction), ir=""), _kind(transfer)] = transfer
    ranked = sorted(places.items(), key=lambda item: -item[1].degree)
    worst, padding = conflicted[0], padding_for(facts, array)
    details: dict[str, Any] = {
        "array": note.subject,
        "degree": worst.degree,
        LANE_GROUPS: {"kind": _kind(worst), "width": worst.width},
        "accesses": [
            {"file": place.file, "line": place.line, "kind": kind, "width": each.width, "degree": each.degree}
            for (place, kind), each in ranked
        ],
        "padding": padding
        and {"pad": padding.pad, "every": padding.chunk, "cost": padding.cost, "degree": padding.degree},
    }
    remedy = "no padding that fits lowers the degree; consider swizzling the index"
    if padding:
        remedy = (
            f"pad {array.name} with {padding.pad} bytes after every {padding.chunk}: the highest degree falls from "
            f"{worst.degree} to {padding.degree}, for {padding.cost:,} more bytes of LDS"
        )
    others = [Related(_describe(each), place) for (place, _), each in ranked if place != replace(note.location, ir="")]
    related = tuple(others[:_MAX_OTHERS_SHOWN])
    return replace(note, remedy=remedy, details=details, related=related)
