"""The branches that lead a thread to an event, on the inputs of a witness."""

from irscan.analysis.facts import KernelFacts
from irscan.core.findings import Related
from irscan.execution.events import Branch, Event
from irscan.ir.model import Block
from irscan.symbolic.nodes import Guard, Term
from irscan.symbolic.witness import Witness

# Branches shown in a finding. Of more, the first and the last are kept.
_MAX_STEPS = 12


def path_to(facts: KernelFacts, end: Event, thread: int, witness: Witness, *reasons: Guard) -> tuple[Related, ...]:
    """Leaves out the branches that have no bearing on `end` or on the guards in `reasons`."""
    guards, model = facts.guards, witness.model(facts.launch.threads, thread)
    wanted = (end.guard, *reasons)
    tests = set[Term]().union(*map(tests_in, wanted))
    steps = []
    for event in facts.trace.events[: end.index]:
        if not isinstance(event, Branch) or not witness.holds(event.guard, thread, model):
            continue
        taken = next(((block, guard) for block, guard in event.edges if witness.holds(guard, thread, model)), None)
        if taken is None:
            continue
        choice = guards.simplify(taken[1], event.guard)
        parts_threads = choice.is_known and any(
            each.may & event.guard.may and (not each.may & ~choice.may or not each.may & choice.may) for each in wanted
        )
        if parts_threads or tests_in(choice) & tests:
            subject = facts.launch.thread_name(thread) if choice.is_known else "control"
            steps.append(Related(f"{subject} {_step(facts, event, taken[0])}", facts.places.of(event.instruction)))
    path = tuple(steps if len(steps) <= _MAX_STEPS else steps[: _MAX_STEPS // 2] + steps[-_MAX_STEPS // 2 :])
    facts.get(told_paths).append((path, end, thread, witness))
    return path


def told_paths(_: KernelFacts) -> list[tuple[tuple[Related, ...], Event, int, Witness]]:
    """Each path that `path_to` has given, with what it was made from, so that it can be drawn in full."""
    return []


def _step(facts: KernelFacts, branch: Branch, target: Block) -> str:
    cfg, terminator = facts.sites.cfg, branch.instruction
    assert terminator.block is not None
    loop = cfg.loop_of[terminator.block]
    if any(label not in loop.blocks for label in terminator.labels):
        return "stays in the loop" if target in loop.blocks else "leaves the loop"
    if terminator.opcode == "switch":
        return "takes the default case" if target is terminator.labels[0] else "takes one of the cases"
    return f"takes the {'true' if target is terminator.labels[0] else 'false'} branch"


def tests_in(guard: Guard) -> set[Term]:
    """The comparisons that a guard depends on."""
    seen, pending = {guard}, [guard]
    while pending:
        if not (node := pending.pop()).is_known:
            pending += {node.high, node.low} - seen
            seen |= {node.high, node.low}
    return {node.atom for node in seen if not node.is_known}
