"""Boolean algebra on guards. Equal conditions come out identical, so two branches on one test go together."""

from collections.abc import Iterator

from irscan.core.errors import UnsupportedError
from irscan.symbolic.arithmetic import ones
from irscan.symbolic.nodes import BEYOND, DATA, VARYING, Guard, Term, is_input
from irscan.symbolic.subterms import Subterms

# Nodes that may be built before a question is given up, and the further ones that each later question then gets.
_MAX_NODES = 300_000
# See above.
_MAX_FURTHER_NODES = 50_000
# The most in all, which take about 400 MB with their caches.
_MAX_TOTAL_NODES = 800_000
# Conditions on the inputs that the local search takes into account. Each makes its guards larger.
_MAX_PRECONDITIONS = 24

Literal = tuple[Term, bool]


class Guards:
    """The guards of one block of `threads` threads.

    The newest comparison is nearest the root, which makes entering a branch, and joining after it, constant time.
    """

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.everyone = ones(threads)
        self._allowed_nodes = _MAX_NODES
        self._leaves: dict[int, Guard] = {}
        self._nodes: dict[object, Guard] = {}
        self._conjunctions: dict[object, Guard] = {}
        self._disjunctions: dict[object, Guard] = {}
        self._simplified: dict[tuple[Guard, Guard], Guard] = {}
        self._lifted: dict[Guard, Guard] = {}
        self._certain: dict[Guard, Guard] = {}
        self._by_wave: dict[Guard, Guard] = {}
        self.inputs = Subterms(is_input, is_input)
        self.preconditions: list[Guard] = []
        """What assertions and assumptions say of the inputs."""
        self.demands: dict[Guard, None] = {}
        """The same, without a limit, and with those that differ between threads or depend on data."""
        self.true = self.of_threads(self.everyone)
        self.false = self.of_threads(0)

    def release(self) -> None:
        for node in self._nodes.values():
            node.negation = None
        self._nodes.clear()
        self._conjunctions.clear()
        self._disjunctions.clear()
        self._simplified.clear()
        self._lifted.clear()
        self._certain.clear()
        self._by_wave.clear()
        self.inputs = Subterms(is_input, is_input)

    def of_threads(self, threads: int) -> Guard:
        leaf = self._leaves.get(threads)
        if leaf is None:
            leaf = self._leaves[threads] = Guard(threads, threads, 0 if threads in (0, self.everyone) else VARYING)
        return leaf

    def literal(self, comparison: Term) -> Guard:
        return self._node(comparison, self.true, self.false)

    def _node(self, atom: Term, high: Guard, low: Guard) -> Guard:
        if high is low:
            return high
        key: object = atom, high, low
        node = self._nodes.get(key)
        if node is None:
            if len(self._nodes) > self._allowed_nodes:
                self._allowed_nodes = min(self._allowed_nodes + _MAX_FURTHER_NODES, _MAX_TOTAL_NODES)
                raise UnsupportedError("its branch conditions are too intricate")
            flags = atom.flags | high.flags | low.flags
            node = self._nodes[key] = Guard(high.may | low.may, high.must & low.must, flags)
            node.is_known, node.rank, node.atom, node.high, node.low = False, atom.serial, atom, high, low
        return node

    def negate(self, guard: Guard) -> Guard:
        negation = guard.negation
        if negation is None:
            if guard.is_known:
                negation = self.of_threads(self.everyone ^ guard.may)
            else:
                negation = self._node(guard.atom, self.negate(guard.high), self.negate(guard.low))
            guard.negation, negation.negation = negation, guard
        return negation

    def both(self, a: Guard, b: Guard) -> Guard:
        if a is b or b is self.true or a is self.false:
            return a
        if a is self.true or b is self.false:
            return b
        shared = a.may & b.may
        if not shared or a.negation is b:
            return self.false
        if b.must and shared == a.may and shared & b.must == shared:
            return a
        if a.must and shared == b.may and shared & a.must == shared:
            return b
        if a.rank < b.rank:
            a, b = b, a
        if a.is_known:
            return self.of_threads(shared)
        key: object = a, b
        result = self._conjunctions.get(key)
        if result is None:
            high, low = (b.high, b.low) if b.rank == a.rank else (b, b)
            result = self._conjunctions[key] = self._node(a.atom, self.both(a.high, high), self.both(a.low, low))
        return result

    def either(self, a: Guard, b: Guard) -> Guard:
        """The dual of `both`. Going through negations would build up to twice the nodes."""
        if a is b or b is self.false or a is self.true:
            return a
        if a is self.false or b is self.true:
            return b
        if a.negation is b:
            return self.true
        if b.must and a.may & b.must == a.may:
            return b
        if a.must and b.may & a.must == b.may:
            return a
        if a.rank < b.rank:
            a, b = b, a
        if a.is_known:
            return self.of_threads(a.may | b.may)
        key: object = a, b
        result = self._disjunctions.get(key)
        if result is None:
            high, low = (b.high, b.low) if b.rank == a.rank else (b, b)
            result = self._disjunctions[key] = self._node(a.atom, self.either(a.high, high), self.either(a.low, low))
        return result

    def without(self, a: Guard, b: Guard) -> Guard:
        return self.both(a, self.negate(b))

    def choose(self, condition: Guard, then: Guard, otherwise: Guard) -> Guard:
        if condition.rank > then.rank and condition.rank > otherwise.rank:
            if condition.high is self.true and condition.low is self.false:
                return self._node(condition.atom, then, otherwise)
            if condition.high is self.false and condition.low is self.true:
                return self._node(condition.atom, otherwise, then)
        return self.either(self.both(condition, then), self.without(otherwise, condition))

    def simplify(self, guard: Guard, given: Guard) -> Guard:
        """A guard, usually a smaller one, that agrees with `guard` wherever `given` holds."""
        if guard is given or not given.may & ~guard.must:
            return self.true
        if not given.may & guard.may:
            return self.false
        if guard.is_known:
            return guard
        result = self._simplified.get((guard, given))
        if result is None:
            if given.rank > guard.rank:
                result = self.simplify(guard, self.either(given.high, given.low))
            else:
                high, low = (given.high, given.low) if given.rank == guard.rank else (given, given)
                if not high.may:
                    result = self.simplify(guard.low, low)
                elif not low.may:
                    result = self.simplify(guard.high, high)
                else:
                    result = self._node(guard.atom, self.simplify(guard.high, high), self.simplify(guard.low, low))
            self._simplified[guard, given] = result
        return result

    def someone(self, guard: Guard) -> Guard:
        """Holds for the whole block on every input on which `guard` may hold for any thread."""
        if not guard.flags & VARYING:
            return guard
        if guard.must:
            return self.true
        lifted = self._lifted.get(guard)
        if lifted is None:
            high, low = self.someone(guard.high), self.someone(guard.low)
            varies = guard.atom.flags & VARYING
            lifted = self._lifted[guard] = self.either(high, low) if varies else self._node(guard.atom, high, low)
        return lifted

    def require(self, condition: Guard) -> None:
        """Notes that only inputs on which `condition` holds are valid."""
        if condition is not self.true and not condition.flags & BEYOND:
            self.demands[condition] = None
        is_about_inputs = not condition.flags & (VARYING | DATA | BEYOND) and condition is not self.true
        if is_about_inputs and condition not in self.preconditions and len(self.preconditions) < _MAX_PRECONDITIONS:
            self.preconditions.append(condition)

    def whole_waves(self, guard: Guard, wave: int) -> Guard:
        """Like `someone`, for each wave by itself."""
        if not guard.flags & VARYING:
            return guard
        if guard not in self._by_wave:
            if guard.is_known:
                waves = [ones(wave) << first & self.everyone for first in range(0, self.threads, wave)]
                self._by_wave[guard] = self.of_threads(sum(each for each in waves if each & guard.may))
            else:
                high, low = self.whole_waves(guard.high, wave), self.whole_waves(guard.low, wave)
                varies = guard.atom.flags & VARYING
                self._by_wave[guard] = self.either(high, low) if varies else self._node(guard.atom, high, low)
        return self._by_wave[guard]

    def treats_alike(self, guard: Guard) -> bool:
        """Whether all the threads that it ever admits are admitted on the same inputs."""
        return guard.is_known or guard is self.both(self.someone(guard), self.of_threads(guard.may))

    @property
    def size(self) -> int:
        return len(self._nodes)

    def certain(self, guard: Guard) -> Guard:
        """The part of `guard` that holds whatever happens in loop iterations that were not run."""
        if not guard.flags & BEYOND:
            return guard
        if guard not in self._certain:
            high, low = self.certain(guard.high), self.certain(guard.low)
            unknown = guard.atom.flags & BEYOND
            self._certain[guard] = self.both(high, low) if unknown else self._node(guard.atom, high, low)
        return self._certain[guard]

    def paths(self, guard: Guard, thread: int) -> Iterator[tuple[Literal, ...]]:
        """Each way in which `guard` can hold for `thread`, oldest comparison first."""
        if guard.must >> thread & 1:
            yield ()
        elif guard.may >> thread & 1:
            for outcome, rest in ((True, guard.high), (False, guard.low)):
                for path in self.paths(rest, thread):
                    yield (*path, (guard.atom, outcome))
