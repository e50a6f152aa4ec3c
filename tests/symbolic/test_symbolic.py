"""Seeded checks of the symbolic layer and the solver against plain evaluation."""

import random
from itertools import product

import numpy as np
import pytest

from irscan.analysis.memory.footprint import Footprint, Relation
from irscan.program.solver import solve
from irscan.symbolic.arithmetic import compute, signed
from irscan.symbolic.model import Model
from irscan.symbolic.ranges import value_range
from irscan.symbolic.terms import Terms
from irscan.symbolic.witness import NoWitness, Witness, find_witness

THREADS, MASK = 8, 0xFFFF_FFFF
SEEDS = range(40)
# The algebra takes index arithmetic not to wrap or go negative, so these trees do neither.
OPERATIONS = {
    "add": lambda a, b: a + b,
    "mul": lambda a, b: a * b,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "umin": min,
    "smax": max,
}
BY_CONSTANT = {
    "udiv": lambda a, b: a // b,
    "sdiv": lambda a, b: a // b,
    "urem": lambda a, b: a % b,
    "srem": lambda a, b: a % b,
    "lshr": lambda a, b: a >> b,
    "mul": lambda a, b: a * b,
    "and": lambda a, b: a & b,
}
PREDICATES = {"eq": int.__eq__, "ne": int.__ne__, "ult": int.__lt__, "sle": int.__le__, "ugt": int.__gt__}


class Builder:
    """Builds each value twice: as a term, and as a function of the two inputs and the thread."""

    def __init__(self, seed):
        self.rng, self.terms = random.Random(seed), Terms(THREADS)
        self.inputs = [self.terms.leaf(name, 32, label=name) for name in "ab"]

    def number(self, depth):
        rng, terms = self.rng, self.terms
        kind = rng.randrange(6 if depth else 3)
        if kind == 0:
            value = rng.randrange(9)
            return value, lambda *_: value
        if kind == 1:
            return terms.known(np.arange(THREADS, dtype=np.uint64), 32), lambda *state: state[2]
        if kind == 2:
            which = rng.randrange(2)
            return self.inputs[which], lambda *state: state[which]
        (a, f), (b, g) = self.number(depth - 1), self.number(depth - 1)
        if kind == 3:
            op = rng.choice(list(OPERATIONS))
            return terms.binary(op, 32, a, b), lambda *state: OPERATIONS[op](f(*state), g(*state))
        if kind == 4:
            op, constant = rng.choice(list(BY_CONSTANT)), rng.choice([1, 2, 3, 4, 7, 8])
            return terms.binary(op, 32, a, constant), lambda *state: BY_CONSTANT[op](f(*state), constant)
        guard, test = self.condition(depth - 1)
        return terms.select(guard, 32, a, b), lambda *state: f(*state) if test(*state) else g(*state)

    def condition(self, depth):
        guards = self.terms.guards
        if depth and self.rng.random() < 0.6:
            (a, f), (b, g) = self.condition(depth - 1), self.condition(depth - 1)
            combine, plain = self.rng.choice(
                [(guards.both, bool.__and__), (guards.either, bool.__or__), (guards.without, bool.__gt__)]
            )
            return combine(a, b), lambda *state: plain(f(*state), g(*state))
        (a, f), (b, g), name = self.number(depth), self.number(0), self.rng.choice(list(PREDICATES))
        return self.terms.compare(name, 32, a, b), lambda *state: PREDICATES[name](f(*state), g(*state))

    def models(self):
        for a, b, thread in product((0, 1, 5, 8), (0, 3), (0, 3, 7)):
            yield (a, b, thread), Model(THREADS, dict(zip(self.inputs, (a, b), strict=True)), thread)


@pytest.mark.parametrize("seed", SEEDS)
def test_folded_terms_keep_their_value_and_their_range(seed):
    builder = Builder(seed)
    for term, plain in (builder.number(3) for _ in range(15)):
        low, high = value_range(term, 32)
        for state, model in builder.models():
            assert low <= model.value(term) == plain(*state) <= high


@pytest.mark.parametrize("seed", SEEDS)
def test_guards_keep_their_meaning(seed):
    builder = Builder(seed)
    guards = builder.terms.guards
    for _ in range(8):
        (guard, plain), (given, is_given) = builder.condition(2), builder.condition(2)
        for state, model in builder.models():
            holds, thread = plain(*state), state[2]
            assert guard.must >> thread & 1 <= bool(model.holds(guard)) == holds <= guard.may >> thread & 1
            assert model.holds(guards.someone(guard)) or not holds
            assert not is_given(*state) or model.holds(guards.simplify(guard, given)) == holds


@pytest.mark.parametrize("seed", SEEDS)
def test_a_witness_is_real_and_impossible_means_impossible(seed):
    builder = Builder(seed)
    for _ in range(8):
        (first, f), (second, g) = builder.condition(1), builder.condition(1)
        found = find_witness(builder.terms.guards, [(first, 0), (second, 5)])
        if isinstance(found, Witness):
            assert found.model(THREADS, 0).holds(first) and found.model(THREADS, 5).holds(second)
        elif found is NoWitness.IMPOSSIBLE:
            assert not any(f(a, b, 0) and g(a, b, 5) for a, b in product(range(12), repeat=2))


@pytest.mark.parametrize("op", [*OPERATIONS, "sub", "sdiv", "srem", "ashr", "shl", "smin", "umulh", "bitreverse"])
def test_arithmetic_on_all_lanes_equals_that_on_each(op):
    rng = random.Random(op)
    left = [0, 1, MASK, 1 << 31, *(rng.getrandbits(32) for _ in range(40))]
    right = [rng.randrange(32) if "sh" in op else rng.choice([1, 3, MASK - 1, rng.getrandbits(32)]) for _ in left]
    together = compute(op, 32, np.array(left, np.uint64), np.array(right, np.uint64))
    assert together.tolist() == [compute(op, 32, a, b) for a, b in zip(left, right, strict=True)]


def test_signed_division_rounds_toward_zero():
    assert [signed(compute(op, 32, -7 & MASK, 2), 32) for op in ("sdiv", "srem", "ashr")] == [-3, -1, -2]


@pytest.mark.parametrize("seed", SEEDS)
def test_footprints_list_only_real_meetings_and_every_thread_that_has_one(seed):
    rng, wave = random.Random(seed), 4
    a, b = (
        Footprint(np.array([rng.randrange(24) for _ in range(12)]), rng.choice([1, 4, 8]), rng.randrange(1, 4096), {})
        for _ in range(2)
    )
    tests = {
        Relation.ANY: lambda i, j: True,
        Relation.SAME_THREAD: lambda i, j: i == j,
        Relation.OTHER_THREAD: lambda i, j: i != j,
        Relation.OTHER_LANE: lambda i, j: i != j and i // wave == j // wave,
        Relation.OTHER_WAVE: lambda i, j: i // wave != j // wave,
    }
    for relation, test in tests.items():
        real = {
            (i, j)
            for i, j in product(range(12), repeat=2)
            if a.threads >> i & b.threads >> j & 1 and test(i, j) and -b.size < b.starts[j] - a.starts[i] < a.size
        }
        listed = set(a.meetings(b, relation, wave))
        assert listed <= real
        assert {j for _, j in listed} == {j for _, j in real}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_solver_finds_dominators(seed):
    rng, nodes = random.Random(seed), list(range(10))
    edges = {node: rng.sample(nodes[1:], rng.randrange(1, 3)) for node in nodes}

    def reached(without):
        found, pending = set(), [0]
        while pending:
            if (node := pending.pop()) not in found and node != without:
                found.add(node)
                pending += edges[node]
        return found

    order = rng.sample(nodes, len(nodes))
    states = solve(order, edges.get, {0: frozenset()}, lambda node, state: state | {node}, frozenset.intersection)
    truth = {node: {other for other in nodes if other != node and node not in reached(other)} for node in reached(None)}
    assert states == truth
