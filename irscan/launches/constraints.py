"""What the tests on a path say of the unknowns, and the cases into which values fall."""

from collections.abc import Iterator, Mapping, Sequence

from irscan.launches import intervals
from irscan.launches.expressions import (
    COMPARISONS,
    TRUE,
    UNDEFINED,
    Address,
    Choice,
    Join,
    Node,
    Operation,
    Value,
    choice,
    rebuilt,
)
from irscan.launches.intervals import Intervals, complement, every, intersection, only, single

Subject = Node | Join
# An unknown with no more possible values than this, as behind the cases of a `switch`, is tried with each.
_MAX_LISTED_VALUES = 8
# An unknown with no more possible values than this has each held against the tests of what is computed from it.
_MAX_SIFTED_VALUES = 256


class Constraints(dict[Subject, Intervals]):
    """The values that each subject can still have; for a join, its arms. `restrict` is False if none are left."""

    def restrict(self, value: Value, allowed: Intervals) -> bool:
        if isinstance(value, int):
            return intervals.contains(allowed, value)
        if isinstance(value, Address) or value is UNDEFINED or allowed == every(value.bits):
            return bool(allowed)
        if isinstance(value, Operation) and (implied := _implied(value, allowed)) is not None:
            return all(self.restrict(operand, values) for operand, values in implied)
        if not (left := intersection(self.get(value) or every(value.bits), allowed)):
            return False
        if left == self.get(value):
            return True
        self[value] = left
        return self._restrict_arms(value, left) if isinstance(value, Choice) else True

    def _restrict_arms(self, value: Choice, allowed: Intervals) -> bool:
        arms = [arm for arm in self.open_arms(value) if _may_be(value.arms[arm], allowed)]
        if len(arms) == 1:
            return self.take(value.join, arms[0]) and self.restrict(value.arms[arms[0]], allowed)
        if arms:
            self[value.join] = intervals.union((arm, arm) for arm in arms)
        return bool(arms)

    def open_arms(self, value: Choice) -> list[int]:
        join = value.join
        arms = intervals.members(self[join]) if join in self else range(len(join.arms))
        return [
            arm
            for arm in arms
            if value.arms[arm] is not UNDEFINED
            and all(intersection(self.get(subject, each), each) for subject, each in join.arms[arm].items())
        ]

    def take(self, join: Join, arm: int) -> bool:
        """Supposes that the path came by this arm."""
        if self.get(join) == only(arm):
            return True
        self[join] = only(arm)
        return all(self._add(subject, allowed) for subject, allowed in join.arms[arm].items())

    def _add(self, subject: Subject, allowed: Intervals) -> bool:
        if isinstance(subject, Node):
            return self.restrict(subject, allowed)
        left = intersection(self.get(subject, allowed), allowed)
        if (arm := single(left)) is not None:
            return self.take(subject, arm)
        self[subject] = left
        return bool(left)

    def given(self, value: Value, allowed: Intervals) -> "Constraints | None":
        narrowed = Constraints(self)
        return narrowed if narrowed.restrict(value, allowed) else None

    def is_consistent(self) -> bool:
        """Applies each constraint again, to what its subject has become by the others."""
        known: dict[Node, Value] = {}
        for subject, allowed in list(self.items()):
            if isinstance(subject, Operation | Choice):
                simpler = self._from_parts(subject, known)
                if simpler is not subject and not self.restrict(simpler, allowed):
                    return False
        return True

    def sift(self) -> bool:
        """Drops the values of an unknown that fail a test of something computed from it, as `n / 2 >= 256` is."""
        tests: dict[Node, list[Operation]] = {}
        for subject in self:
            if isinstance(subject, Operation) and len(subject.symbols) == 1:
                tests.setdefault(next(iter(subject.symbols)), []).append(subject)
        for symbol, computed in tests.items():
            if not 1 < intervals.count(self.get(symbol, ())) <= _MAX_SIFTED_VALUES:
                continue
            passing = [each for each in intervals.members(self[symbol]) if self._passes(symbol, each, computed)]
            if not self.restrict(symbol, intervals.union((each, each) for each in passing)):
                return False
        return True

    def _passes(self, symbol: Node, value: int, tests: Sequence[Operation]) -> bool:
        pinned = Constraints({symbol: only(value)})
        return all(_may_be(pinned.resolve(each), self[each]) for each in tests)

    def resolve(self, value: Value, known: dict[Node, Value] | None = None) -> Value:
        """The value with all that is settled filled in."""
        if not isinstance(value, Node):
            return value
        known = {} if known is None else known
        if value not in known:
            settled = single(self.get(value, ()))
            simpler = self._from_parts(value, known) if settled is None else settled
            settled = single(self.get(simpler, ())) if isinstance(simpler, Node) else None
            known[value] = simpler if settled is None else settled
        return known[value]

    def _from_parts(self, value: Node, known: dict[Node, Value]) -> Value:
        if isinstance(value, Operation):
            operands = tuple([self.resolve(each, known) for each in value.operands])
            return value if operands == value.operands else rebuilt(value, operands)
        if isinstance(value, Choice):
            arms = self.open_arms(value)
            if len(arms) > 1:
                arms = [arm for arm in arms if self._may_pass(value.join.arms[arm], known)]
            if arms and all(value.arms[arm] == value.arms[arms[0]] for arm in arms):
                return self.resolve(value.arms[arms[0]], known)
        return value

    def _may_pass(self, tests: Mapping[Subject, Intervals], known: dict[Node, Value]) -> bool:
        """False if a test is of something computed from values that have been settled since."""
        computed = [each for each in tests if isinstance(each, Operation)]
        return all(_may_be(self.resolve(each, known), tests[each]) for each in computed)

    def cases(self, values: Sequence[Value], most: int) -> "list[Constraints] | None":
        """Splits until the values hold no choice; None if that takes more than `most` cases."""
        done, pending, steps = [], [self], 0
        while pending:
            current, steps = pending.pop(), steps + 1
            known: dict[Node, Value] = {}
            resolved = [current.resolve(each, known) for each in values]
            subject = next(current._splittable(resolved, set()), None)
            if subject is None:
                done.append(current)
            else:
                pending += reversed(list(current._split(subject)))
            if len(done) > most or steps > 8 * most:
                return None
        return done

    def _splittable(self, values: Sequence[Value], seen: set[Node]) -> Iterator[Node]:
        for value in values:
            if not isinstance(value, Node) or value in seen:
                continue
            seen.add(value)
            if isinstance(value, Choice) or 1 < intervals.count(self.get(value, ())) <= _MAX_LISTED_VALUES:
                yield value
            elif isinstance(value, Operation) and value.name != "opaque":
                yield from self._splittable(value.operands, seen)
            elif value.bits == 1:
                yield value

    def _split(self, subject: Node) -> Iterator["Constraints"]:
        if isinstance(subject, Choice):
            for arm in self.open_arms(subject):
                case = Constraints(self)
                if case.take(subject.join, arm) and case.is_consistent():
                    yield case
            return
        for value in intervals.members(self.get(subject) or every(subject.bits)):
            if (narrowed := self.given(subject, only(value))) is not None and narrowed.is_consistent():
                yield narrowed


def _may_be(value: Value, allowed: Intervals) -> bool:
    return not isinstance(value, int) or intervals.contains(allowed, value)


def _implied(value: Operation, allowed: Intervals) -> list[tuple[Value, Intervals]] | None:
    """The constraints on its operands that say exactly as much, if there are such."""
    name, width, first, second = value.name, value.width, value.operands[0], value.operands[-1]
    if name == "sext":
        return [(first, intersection(allowed, every(width)))]
    if name == "zext":
        return [(first, intervals.wrapped(intersection(allowed, ((0, (1 << width) - 1),)), 0, width))]
    if name == "add" and isinstance(second, int):
        return [(first, intervals.wrapped(allowed, -second, width))]
    if value.bits > 1 or (outcome := single(allowed)) is None:
        return None
    if name == "xor" and second == TRUE:
        return [(first, only(~outcome))]
    if (name == "and" and outcome) or (name == "or" and not outcome):
        return [(first, allowed), (second, allowed)]
    if name not in COMPARISONS:
        return None
    if isinstance(second, int):
        subject, passing = first, only(second) if name == "eq" else intervals.below(second, width, name == "slt")
    elif isinstance(first, int):
        at_most = intervals.union([*intervals.below(first, width, name == "slt"), (first, first)])
        subject, passing = second, complement(at_most, width)
    else:
        return None
    return [(subject, passing if outcome else complement(passing, width))]


def joined(paths: Sequence[Constraints]) -> tuple[Constraints, Join]:
    """What holds on any of the paths, and what tells them apart."""
    common = Constraints(set(paths[0].items()).intersection(*(each.items() for each in paths[1:])))
    arms = [{subject: values for subject, values in each.items() if subject not in common} for each in paths]
    merged = Constraints([(subject, values) for subject, values in paths[0].items() if subject in common])
    for subject in arms[0]:
        if all(subject in arm for arm in arms):
            values = intervals.union(run for arm in arms for run in arm[subject])
            whole = every(subject.bits) if isinstance(subject, Node) else ((0, len(subject.arms) - 1),)
            if values != whole:
                merged[subject] = values
    return merged, Join(arms)


def select(condition: Value, bits: int, then: Value, otherwise: Value) -> Value:
    sides = (Constraints().given(condition, only(TRUE)), then), (Constraints().given(condition, only(0)), otherwise)
    possible = [(known, value) for known, value in sides if known is not None]
    return choice(Join([known for known, _ in possible]), bits, [value for _, value in possible])
