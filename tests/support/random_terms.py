"""Random terms and guards, each with a plain function that computes the same."""

import random
from itertools import product

import numpy as np

from irscan.symbolic.model import Model
from irscan.symbolic.terms import Terms

THREADS = 8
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
