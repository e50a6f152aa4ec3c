"""Seeded checks of the symbolic layer and the solver against plain evaluation."""

import random
from itertools import product

import numpy as np
import pytest
from random_terms import OPERATIONS, THREADS, Builder

from irscan.analysis.memory.footprint import Footprint
from irscan.analysis.memory.layouts import Relation
from irscan.program.solver import solve
from irscan.symbolic.arithmetic import compute, signed
from irscan.symbolic.model import CautiousModel, terms_in
from irscan.symbolic.nodes import DATA, is_input
from irscan.symbolic.ranges import value_range
from irscan.symbolic.subterms import Subterms
from irscan.symbolic.witness import NoWitness, Witness, find_witness

MASK = 0xFFFF_FFFF
SEEDS = range(40)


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
        if relation is Relation.OTHER_THREAD:
            partners = {(ours, theirs) for theirs, ours in enumerate(a.partners_of(b).tolist()) if ours >= 0}
            assert partners <= listed and {theirs for _, theirs in partners} == {theirs for _, theirs in listed}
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


@pytest.mark.parametrize("seed", SEEDS)
def test_subterms_are_those_that_a_plain_search_finds(seed):
    builder = Builder(seed)
    sums = Subterms(lambda term: term.op == "add", is_input)
    for _ in range(8):
        roots = builder.condition(2)[0], builder.number(3)[0]
        expected = [term for term in terms_in(roots) if term.op == "add"]
        assert sums.under(*roots) == sorted(expected, key=lambda term: term.serial)
        assert sums.bitset(*roots) == sums.bitset(*expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_guard_surely_holds_for_an_array_of_values_if_it_does_for_each(seed):
    builder = Builder(seed)
    guards, (a, b) = builder.terms.guards, builder.inputs
    on_data = builder.terms.compare("eq", 32, builder.terms.leaf("data", 32, DATA), 0)
    for _ in range(8):
        (first, f), (second, g) = builder.condition(2), builder.condition(2)
        for values in ([0], [5, 6], range(9)):
            model = CautiousModel(THREADS, {a: np.array(values, np.uint64), b: 3}, 5)
            assert model.surely_holds(first) == all(f(each, 3, 5) for each in values)
            is_sure = all(f(each, 3, 5) and g(each, 3, 5) for each in values)
            assert is_sure or not model.surely_holds(guards.choose(on_data, first, second))
