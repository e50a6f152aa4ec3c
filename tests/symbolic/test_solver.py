"""Seeded checks of the solver's encoding, of substitution and of the search by trial against plain evaluation."""

import random
from itertools import permutations, product

import numpy as np
import pytest
from random_terms import THREADS, Builder

from irscan.symbolic.arithmetic import compute
from irscan.symbolic.climbing import climb
from irscan.symbolic.model import Dependents, Model
from irscan.symbolic.solver import Question, Solver
from irscan.symbolic.substitution import Fixing
from irscan.symbolic.terms import Terms
from irscan.symbolic.witness import NoWitness

OPERATIONS = "add sub mul and or xor shl lshr ashr udiv sdiv urem srem umin umax smin smax umulh"
UNARY = "abs ctpop ctlz cttz bitreverse"


def solver(threads=THREADS):
    return Solver(threads, 4, work=10**8, question_work=10**7)


@pytest.mark.parametrize("seed", range(12))
def test_a_solution_is_real_and_impossible_means_impossible(seed):
    builder, asked = Builder(seed), solver()
    for _ in range(4):
        (first, f), (second, g) = builder.condition(1), builder.condition(1)
        question = Question((first, second), in_one_wave=False)
        if found := asked.find(question):
            ours, theirs = found.threads
            assert ours // 4 != theirs // 4
            assert found.witness.model(THREADS, ours).holds(first) and found.witness.model(THREADS, theirs).holds(
                second
            )
        states = product(range(6), range(6), permutations(range(THREADS), 2))
        is_possible = any(f(a, b, i) and g(a, b, j) for a, b, (i, j) in states if i // 4 != j // 4)
        assert not is_possible or (found and asked.refute(question) is not NoWitness.IMPOSSIBLE)


@pytest.mark.parametrize("op", f"{OPERATIONS} {UNARY}".split())
def test_each_operation_means_the_same_to_the_solver(op):
    rng, terms, asked = random.Random(op), Terms(THREADS), solver()
    guards, unknown = terms.guards, terms.leaf("x", 32, label="x")
    lanes = np.array([rng.randrange(300) for _ in range(THREADS)], np.uint64)
    for value in (3, 31) if "sh" in op else (3, 1000, (1 << 32) - 7):
        if op in UNARY.split():
            term, expected = terms.binary(op, 32, unknown, 0), compute(op, 32, value, 0)
        else:
            term = terms.binary(op, 32, terms.known(lanes, 32), unknown)
            expected = terms.known(compute(op, 32, lanes, value), 32)
        is_wrong = guards.both(terms.compare("eq", 32, unknown, value), terms.compare("ne", 32, term, expected))
        assert asked.find(Question((is_wrong, guards.true))) is None
        is_right = guards.both(terms.compare("eq", 32, unknown, value), terms.compare("eq", 32, term, expected))
        assert asked.find(Question((is_right, guards.true))) is not None


@pytest.mark.parametrize("threads", [2, 7, 48, 100])
def test_any_table_of_known_values_is_encoded(threads):
    terms, rng = Terms(threads), random.Random(threads)
    values, unknown = np.array(rng.sample(range(999), threads), np.uint64), terms.leaf("x", 32, label="x")
    matches, asked = terms.compare("eq", 32, terms.known(values, 32), unknown), solver(threads)
    assert asked.refute(Question((matches, matches))) is NoWitness.IMPOSSIBLE
    found = asked.find(
        Question((terms.guards.both(matches, terms.guards.of_threads(1 << threads - 1)), terms.guards.true))
    )
    assert found.witness.inputs[unknown] == values[-1]


def test_a_solver_whose_work_is_spent_proves_nothing():
    terms = Terms(THREADS)
    assert Solver(THREADS, 4, work=0).refute(Question((terms.guards.false,) * 2)) is NoWitness.NOT_FOUND


@pytest.mark.parametrize("seed", range(20))
def test_substitution_is_evaluation(seed):
    builder = Builder(seed)
    (term, plain), (guard, test) = builder.number(3), builder.condition(2)
    substitution = Fixing(builder.terms, {builder.inputs[0]: 5})
    for (_, b, thread), model in builder.models():
        assert model.value(substitution.number(term)) == plain(5, b, thread)
        assert model.holds(substitution.guard(guard)) == test(5, b, thread)


@pytest.mark.parametrize("seed", range(20))
def test_a_varied_model_is_a_fresh_one(seed):
    builder = Builder(seed)
    guard, test = builder.condition(3)
    dependents, values, rng = Dependents([guard]), [0, 0], random.Random(seed)
    model = Model(THREADS, dict(zip(builder.inputs, values, strict=True)), 3)
    for _ in range(30):
        assert model.holds(guard) == test(*values, 3)
        which = rng.randrange(2)
        values[which] = rng.randrange(9)
        model = model.varied(builder.inputs[which], values[which], dependents)


def test_an_answer_does_not_depend_on_the_questions_before_it(monkeypatch):
    builder = Builder(1)
    questions = [Question((builder.condition(2)[0], builder.condition(2)[0])) for _ in range(8)]

    def answers(order):
        monkeypatch.setattr("irscan.symbolic.solver._kept_answers", {})
        asked = solver()
        return {question: asked.find(question) for question in order}

    forward = answers(questions)
    assert any(forward.values())
    assert answers(questions[::-1]) == forward


def test_trials_get_through_products_and_quotients():
    terms = Terms(THREADS)
    a, b, c = (terms.leaf(name, 64, label=name) for name in "abc")
    share = terms.binary("sdiv", 64, terms.binary("mul", 64, a, b), c)
    guard = terms.guards.both(
        terms.compare("eq", 64, terms.binary("srem", 64, share, b), 1), terms.compare("sgt", 64, c, a)
    )
    assert Model(THREADS, climb(THREADS, [(guard, 0)], 200), 0).holds(guard)
    assert climb(THREADS, [(terms.compare("ugt", 64, terms.binary("and", 64, a, 6), 7), 0)], 20) is None
