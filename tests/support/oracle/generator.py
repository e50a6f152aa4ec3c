"""Seeded kernels that are nearly right, so that most have one defect or none, and no finding hides a missed one."""

import random

from oracle import language as kernel

_OWN_SLOTS = ["t", "t", "t", "t + 64", "63 - t", "t ^ {a}", "(t + {a}) % 64", "t * 2", "t * 2 + 1", "(t + n) % 64"]
_OWN_SLOTS_IN_LOOPS = ["i % 2 * 64 + t", "(i + 1) % 2 * 64 + 63 - t", "(t + i) % 64", "t + i % 5 * 16", "(t + k) % 128"]
_SHARED_SLOTS = ["{a}", "t / 2", "t / 32", "t + 1", "t + {a}", "v % 64", "u % 128", "t % (m + 1)", "k % 128", "i % 128"]
_SOME_THREADS = [
    "t < {a}",
    "t >= 32",
    "t % 4 == 0",
    "g < n",
    "t < n",
    "t + 1 < n",
    "t >= i",
    "t < m",
    "v % 2 == 0",
    "v > 700",
    "t % (m + 1) == 0",
]
_ONE_THREAD = ["t == 0", "t == 0", "t == {a}", "t == n % 64", "t == u % 64", "t == i", "g + 1 == n"]
_WHOLE_BLOCK = ["n > {small}", "m == {small}", "n % 2 == 1", "f", "f", "f == 0", "u % 2 == 1", "k > {small}", "b == 0"]
_WHOLE_BLOCK_IN_LOOPS = ["i + 1 < n", "i + 1 == m", "i % 2 == 1", "i > {small}", "i == {small}"]
_VALUES = ["acc + t", "acc + t", "v + t", "t + {a}", "v", "{a}"]
_BLOCK_SLOTS = ["g", "g", "g", "b * 64 + 63 - t", "b * 64 + (t ^ {a})", "b * 64 + (t + 1) % 64"]
_GRID_SLOTS = ["g + 1", "b * 64", "b * 64 + t / 2", "{a}", "t"]


class _Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.uses_work = self.chance(0.2)
        self.barrier_share = self.random.choice([0.6, 0.8, 0.9])

    def chance(self, share):
        return self.random.random() < share

    def pick(self, forms):
        return self.random.choice(forms).format(a=self.random.randrange(1, 64), small=self.random.randrange(6))

    def kernel(self):
        start = [kernel.fetch("v", "g")]
        if self.chance(0.8):
            start += [kernel.store("cell", "t", "v"), kernel.store("cell", "t + 64", "t")]
            start += [kernel.when("t < 4", [kernel.store("word", "t", "0")]), kernel.barrier()]
        elif self.chance(0.3):
            fill = kernel.loop("x", "t", self.pick(["x < n", "x < m"]), "x + 64", [kernel.store("cell", "x", "v + x")])
            bound, index = self.pick(["x < n", "x < n", "x <= n"]), self.pick(["x", "x / 2"])
            first, following = self.random.choice([("t", "x + 64"), ("0", "x + 1")])
            use = kernel.loop("x", first, bound, following, [kernel.load("v", "cell", index)])
            return (*start, fill, kernel.barrier(), use)
        elif self.chance(0.8):
            condition = self.pick(_SOME_THREADS + _WHOLE_BLOCK[:3])
            start += [kernel.when(condition, [kernel.store("cell", "t", "v")]), kernel.barrier()]
        return (*start, *self.block(self.random.randint(2, 4), ""))

    def block(self, steps, loops):
        """`loops` names the counters of the loops around it."""
        statements = []
        for _ in range(steps):
            statements += self.step(loops)
        return statements

    def step(self, loops):
        kinds = {self.access: 12, self.strided: 2, self.broadcast: 2, self.flag: 2, self.cross_lane: 1, self.exit: 1}
        if len(loops) < 2:
            kinds |= {self.counted: 4 - 3 * len(loops), self.branch: 2}
        if loops:
            kinds[self.jump] = 1
        return self.random.choices(list(kinds), list(kinds.values()))[0](loops)

    def barrier(self, loops):
        if not self.chance(self.barrier_share):
            return []
        if self.chance(0.1):
            condition = self.pick(_SOME_THREADS) if self.chance(0.2) else self.whole_block(loops)
            return [kernel.when(condition, [kernel.barrier()])]
        return [kernel.barrier()]

    def whole_block(self, loops):
        return self.pick(_WHOLE_BLOCK + _WHOLE_BLOCK_IN_LOOPS * 2 if loops else _WHOLE_BLOCK)

    def access(self, loops):
        if self.uses_work and self.chance(0.7):
            array, own, shared = "work", _BLOCK_SLOTS, _GRID_SLOTS
        else:
            array, own, shared = "cell", _OWN_SLOTS + _OWN_SLOTS_IN_LOOPS * 2 if loops else _OWN_SLOTS, _SHARED_SLOTS
        condition = self.pick(_SOME_THREADS) if self.chance(0.3) else ""
        kind = self.random.choices(["load", "store", "update", "single", "atomic"], [8, 6, 1, 2, 1])[0]
        if kind == "load":
            body = [kernel.load("v", array, self.pick(own if self.chance(0.6) else shared))]
        elif kind == "store":
            body = [kernel.store(array, self.pick(own if self.chance(0.93) else shared), self.pick(_VALUES))]
        elif kind == "update":
            index = self.pick(own)
            body = [kernel.load("v", array, index), kernel.store(array, index, "v + t + 1")]
        elif kind == "single":
            condition, body = self.pick(_ONE_THREAD), [kernel.store(array, self.pick(shared), self.pick(_VALUES))]
        else:
            body = [kernel.atomic_add("v", array, self.pick(shared))]
        return ([kernel.when(condition, body)] if condition else body) + self.barrier(loops)

    def strided(self, loops):
        bound, index = self.random.choice([("128", "x"), ("100", "x"), ("n", "x % 128"), ("n && x < 128", "x")])
        access = kernel.load("v", "cell", index) if self.chance(0.5) else kernel.store("cell", index, "acc + x")
        return [
            kernel.loop("x", "t", f"x < {bound}", "x + 64", [access]),
            kernel.assign("x", "0"),
            *self.barrier(loops),
        ]

    def broadcast(self, loops):
        index = str(self.random.randrange(2))
        if self.chance(0.3):
            give = kernel.when("t == 0", [kernel.atomic_add("v", "word", "2"), kernel.store("word", index, "v + 1")])
        elif self.chance(0.3):
            give = kernel.when("v > 900", [kernel.store("word", index, "1")])
        else:
            give = kernel.when(self.pick(_ONE_THREAD), [kernel.store("word", index, "v")])
        return [give, *self.barrier(loops), kernel.load("u", "word", index), *self.barrier(loops)]

    def flag(self, loops):
        if self.chance(0.3):
            return [kernel.fetch("u", "b + i"), kernel.assign("k", "k + 1 + u % 2")]
        found = [kernel.assign("f", "1"), *([kernel.jump("break")] if self.chance(0.5) else [])]
        test = kernel.when(self.pick(["u % 4 == 0", "x == {small}", "x + 1 == n"]), found)
        search = kernel.loop("x", "0", "x < m", "x + 1", [kernel.fetch("u", "x"), test])
        return [kernel.assign("f", "0"), search, kernel.assign("x", "0"), kernel.when("f", self.access(loops))]

    def cross_lane(self, loops):
        if self.chance(0.5):
            return [kernel.shuffle(self.pick(["t ^ 1", "t + {small}", "0"])), *self.access(loops)]
        skip = [kernel.when("f", [kernel.jump("continue")])] if loops and self.chance(0.3) else []
        return [kernel.vote(self.pick(["v > 980", "t < n"])), *skip, kernel.when("f", self.access(loops)[:1])]

    def exit(self, loops):
        condition = self.pick(["g >= n", "t >= 32", "v > 900"]) if self.chance(0.5) else self.whole_block(loops)
        return [kernel.when(condition, [kernel.leave()])]

    def jump(self, loops):
        return [kernel.when(self.whole_block(loops), [kernel.jump(self.pick(["break", "continue"]))])]

    def branch(self, loops):
        return [kernel.when(self.whole_block(loops), self.access(loops) + self.block(self.random.randrange(2), loops))]

    def counted(self, loops):
        name = "ij"[len(loops)]
        start, condition, following = self.random.choice(
            [
                ("0", "# < n", "# + 1"),
                ("0", "# < m", "# + 1"),
                ("0", "# < m", "# + 1"),
                ("0", "# < 3", "# + 1"),
                ("0", "# < n", "# + 64"),
                ("m", "# > 0", "# / 2"),
                ("1", "# < 8", "# * 2"),
            ]
        )
        body = self.block(self.random.randint(1, 3 - len(loops)), loops + name)
        return [kernel.loop(name, start, condition.replace("#", name), following.replace("#", name), body)]


def random_kernel(seed):
    return _Generator(seed).kernel()
