"""Where a `return` or `break` really leads. Front ends route it through the clean-up of each scope that it leaves.

They store a number in a stack slot, on which a `switch` after the clean-up branches. Without following that number, a
block that reports an error and returns seems to lead to every later launch.
"""

import re
from collections.abc import Container, Mapping, Sequence

from irscan.ir.model import Block
from irscan.ir.module import Definition
from irscan.ir.scanner import NAME

_DISPATCH = re.compile(rf"  (%{NAME}) = load i32, ptr (%{NAME}),.*\n  switch i32 \1,")
_CASE = re.compile(r"i32 (-?\d+), label ")


def scope_exits(
    function: Definition, blocks: Sequence[Block], texts: Mapping[Block, str], stops: Container[Block]
) -> dict[Block, Block]:
    """For blocks that store such a number, the furthest block that is sure to follow with none of `stops` between."""
    dispatches = {
        block: found[2]
        for block in blocks
        if block.terminator.opcode == "switch" and (found := _DISPATCH.search(texts[block]))
    }
    exits: dict[Block, Block] = {}
    for slot in dict.fromkeys(dispatches.values()):
        if not _is_plain_slot(function.body, slot):
            continue
        store = re.compile(rf"  store (?:i32 )?(.*), ptr {re.escape(slot)},")
        stored = {block: store.findall(texts[block])[-1:] for block in blocks if f" {slot}," in texts[block]}
        for block, numbers in stored.items():
            if numbers and numbers[0].isdigit() and len(block.successors) == 1:
                ahead, passed = block.successors[0], {block}
                while ahead not in passed and ahead not in stops and not stored.get(ahead):
                    passed.add(ahead)
                    if dispatches.get(ahead) == slot:
                        cases = dict(zip(_CASE.findall(ahead.terminator.text), ahead.successors[1:], strict=True))
                        ahead = exits[block] = cases.get(numbers[0], ahead.successors[0])
                    elif len(ahead.successors) == 1:
                        ahead = ahead.successors[0]
    return exits


def _is_plain_slot(body: str, slot: str) -> bool:
    """Whether it is only loaded and stored, so that nothing else can change it."""
    uses = re.findall(rf"{re.escape(slot)}(?![-\w$.])", body)
    return f"  {slot} = alloca i32," in body and len(uses) == 1 + body.count(f", ptr {slot}, align ")
