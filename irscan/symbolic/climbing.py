"""Looks for inputs by trial, which gets through the products and quotients that stall a solver."""

import random
from collections import deque
from collections.abc import Sequence
from functools import cache

from irscan.symbolic.arithmetic import ones, signed
from irscan.symbolic.model import Dependents, Model, inputs_of
from irscan.symbolic.nodes import BEYOND, DATA, Guard, Term

_VALUES = (0, 1, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 32, 64, 100, 256, 512, 1024, 4096)
# The share of steps that are taken although they make matters worse, to get out of a dead end.
_NOISE = 0.1
# A comparison, and the thread for which it goes the wrong way.
_Failure = tuple[Term, int]


def climb(threads: int, wanted: Sequence[tuple[Guard, int]], steps: int) -> dict[Term, int] | None:
    """Inputs on which each guard holds for its thread, if the tests on data go the right way.

    Each step changes one input of a comparison that fails. The choices are seeded, so the result is always the same.
    """
    choose = random.Random(0)
    free = sorted(inputs_of(*(guard for guard, _ in wanted)), key=lambda term: term.serial)
    inputs = {term: 0 if term.is_block_index else min(4, ones(term.bits)) for term in free}
    dependents, own_inputs = Dependents([guard for guard, _ in wanted]), cache(inputs_of)
    models = {thread: Model(threads, inputs, thread) for _, thread in wanted}
    failing = _failures(wanted, models)
    for _ in range(steps):
        if not failing:
            break
        atom, thread = choose.choice(failing)
        if not (own := own_inputs(atom)):
            return None
        term = choose.choice(own)
        nudge = choose.randint(-1, 1)
        value = -1 if choose.random() < 0.6 else _balancing(atom, models[thread], term, dependents) + nudge
        if not 0 <= value < 1 << 20:
            value = choose.choice(_VALUES)
        value = min(value, ones(term.bits))
        if value == inputs[term]:
            continue
        changed = {thread: model.varied(term, value, dependents) for thread, model in models.items()}
        left = _failures(wanted, changed)
        if len(left) <= len(failing) or choose.random() < _NOISE:
            inputs, models, failing = inputs | {term: value}, changed, left
    return None if failing else inputs


def _balancing(atom: Term, model: Model, term: Term, dependents: Dependents) -> int:
    """Where the two sides of a comparison would meet if their gap were linear in one input."""

    def gap(value: int) -> int:
        varied, bits = model.varied(term, value, dependents), min(atom.bits, 64)
        return signed(varied.value(atom.args[0]), bits) - signed(varied.value(atom.args[1]), bits)

    near, far = gap(0), gap(_VALUES[-1])
    return near * _VALUES[-1] // (near - far) if near != far else -2


def _failures(wanted: Sequence[tuple[Guard, int]], models: dict[int, Model]) -> list[_Failure]:
    return [(atom, thread) for guard, thread in wanted for atom in _fewest_failing(guard, thread, models[thread])]


def _fewest_failing(guard: Guard, thread: int, model: Model) -> tuple[Term, ...]:
    """The fewest comparisons that would have to turn for the guard to hold."""
    queue: deque[tuple[Guard, tuple[Term, ...]]] = deque([(guard, ())])
    seen: set[Guard] = set()
    while queue:
        node, failing = queue.popleft()
        if node.must >> thread & 1:
            return failing
        if node in seen or not node.may >> thread & 1:
            continue
        seen.add(node)
        if node.atom.flags & (DATA | BEYOND):
            queue.extendleft(((node.low, failing), (node.high, failing)))
        else:
            taken, other = (node.high, node.low) if model.value(node.atom) else (node.low, node.high)
            queue.appendleft((taken, failing))
            queue.append((other, (*failing, node.atom)))
    raise AssertionError("the guard cannot hold for this thread")
