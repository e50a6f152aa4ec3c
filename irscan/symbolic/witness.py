"""Looks for kernel inputs under which given threads satisfy given guards."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice, product

from irscan.symbolic.arithmetic import lowest, ones, signed
from irscan.symbolic.guards import Guards
from irscan.symbolic.model import COMPARISONS, CautiousModel, Model, inputs_of
from irscan.symbolic.nodes import BEYOND, DATA, VARYING, Guard, Term, is_concrete
from irscan.symbolic.substitution import Substitution

# Ways through one guard that are listed. With more, finding no witness proves nothing.
_MAX_PATHS = 12
# Combinations of such ways for which inputs are searched.
_MAX_ATTEMPTS = 16
# Those that are looked at, contradictory ones included: all that two threads can have.
_MAX_COMBINATIONS = _MAX_PATHS * _MAX_PATHS
# Inputs of one comparison that are varied to repair it.
_MAX_INPUTS_TRIED = 6
# Inputs named in a message, which has to stay one sentence.
_MAX_NAMED_INPUTS = 4
_SMALL_VALUES = (0, 1, 2, 3, 4, 7, 64, 1024, 1 << 20)
_SMALL_COUNTS = 8
_PROBE = 1 << 12

# A comparison, the thread that evaluates it, and the outcome wanted.
_Demand = tuple[Term, int, bool]


class NoWitness(Enum):
    IMPOSSIBLE = "no input leads there"
    BEYOND = "it depends on later iterations of a loop"
    NOT_FOUND = "no input was found that leads there, nor a proof that there is none"


@dataclass(frozen=True)
class Witness:
    """Inputs that lead to a defect. `assumed` holds the outcomes of tests on data that they do not decide."""

    inputs: Mapping[Term, int] = field(default_factory=dict)
    assumed: Mapping[tuple[Term, int], bool] = field(default_factory=dict)
    default: int = 0
    data: Mapping[tuple[Term, int], int] = field(default_factory=dict)
    """What each thread finds in memory, or gets from other lanes, where that is known."""

    def model(self, threads: int, thread: int | None = None, seed: int = 0) -> Model:
        own = {leaf: value for (leaf, owner), value in self.data.items() if owner == thread}
        return Model(threads, {**self.inputs, **own} if own else self.inputs, thread, self.default, seed)

    def outcome(self, comparison: Term, thread: int, model: Model) -> bool:
        taken = self.assumed.get(_subject(comparison, thread))
        return bool(model.value(comparison)) if taken is None else taken

    def holds(self, guard: Guard, thread: int, model: Model) -> bool:
        """Whether `guard` holds for `thread`, whose model is `model`."""
        while not guard.is_known:
            guard = guard.high if self.outcome(guard.atom, thread, model) else guard.low
        return bool(guard.may >> thread & 1)

    def before(self, substitution: Substitution, terms: Iterable[Term], threads: Sequence[int]) -> "Witness":
        """With what it says of each term after the substitution also said of the term itself."""
        assumed, data = dict(self.assumed), dict(self.data)
        for term, thread in product(terms, threads):
            if term.op == "leaf" and isinstance(new := substitution.number(term), Term) and new is not term:
                value = self.data.get((new, thread), self.inputs.get(new))
                if value is not None:
                    data[term, thread] = value
            elif term.op in COMPARISONS and not (test := substitution.test(term)).is_known:
                taken = self.assumed.get(_subject(test.atom, thread))
                if taken is not None and (rest := test.high if taken else test.low).is_known:
                    assumed[_subject(term, thread)] = bool(rest.may >> thread & 1)
        return Witness(self.inputs, assumed, self.default, data)

    def describe(self) -> str:
        """Such as "`n` = 3, blockIdx.x = 1"; empty when no input matters."""
        named = sorted(
            (is_at_unknown_place(term), term.label, signed(value, term.bits))
            for term, value in self.inputs.items()
            if term.label
        )
        return ", ".join(dict.fromkeys(f"{label} = {value}" for _, label, value in named[:_MAX_NAMED_INPUTS]))


def is_at_unknown_place(term: Term) -> bool:
    """For an input, whether it is a value in memory at an offset that is not a constant."""
    return bool(term.label and term.args) and not isinstance(term.args[0], int)


def _subject(comparison: Term, thread: int) -> tuple[Term, int]:
    return comparison, thread if comparison.flags & VARYING else 0


def find_witness(
    guards: Guards, wanted: Sequence[tuple[Guard, int]], default: int = 0, fixed: Mapping[Term, int] | None = None
) -> Witness | NoWitness:
    """Inputs under which each guard holds for its thread; the search starts with every input at `default`.

    The search is local and may miss. What it returns has been evaluated, so it is never wrong.
    """
    shared = guards.true
    for guard, thread in wanted:
        shared = guards.both(shared, guards.someone(guards.both(guard, guards.of_threads(1 << thread))))
    if guards.preconditions:
        mentioned = guards.inputs.bitset(*(guard for guard, _ in wanted))
        for precondition in guards.preconditions:
            shared = guards.both(shared, precondition) if guards.inputs.bitset(precondition) & mentioned else shared
    if shared is guards.false:
        return NoWitness.IMPOSSIBLE
    shared = guards.certain(shared)
    options = []
    for guard, thread in wanted:
        paths = list(islice(guards.paths(guards.both(guards.certain(guard), shared), thread), _MAX_PATHS))
        options.append([[(atom, thread, outcome) for atom, outcome in path] for path in sorted(paths, key=len)])
    is_exhaustive, attempts = all(len(paths) < _MAX_PATHS for paths in options), 0
    assuming = None
    if len(options) > 1:
        options = [[path for path in paths if not _is_refuted(path)] for paths in options]
    for number, combination in enumerate(product(*options)):
        if number >= _MAX_COMBINATIONS:
            is_exhaustive = False
            break
        demands = _consistent([demand for path in combination for demand in path])
        if demands is None or _is_refuted(demands):
            continue
        is_exhaustive, attempts = False, attempts + 1
        assumed = {(atom, thread): outcome for atom, thread, outcome in demands if atom.flags & DATA}
        assumed |= _related_float_tests(demands)
        if assumed and assuming:
            continue
        if attempts > _MAX_ATTEMPTS:
            break
        search = _Search(guards.threads, [each for each in demands if not each[0].flags & DATA], default, fixed or {})
        if (inputs := search.run()) is not None:
            if not assumed:
                return Witness(inputs, {}, default)
            assuming = Witness(inputs, assumed, default)
    if assuming:
        return assuming
    if not is_exhaustive:
        return NoWitness.NOT_FOUND
    return NoWitness.BEYOND if any(guard.flags & BEYOND for guard, _ in wanted) else NoWitness.IMPOSSIBLE


def _related_float_tests(demands: list[_Demand]) -> dict[tuple[Term, int], bool]:
    """Tests such as `x > 0` and `x > 1` are chosen independently, so a witness that needs both only assumes them."""
    tests = [(atom, thread, outcome) for atom, thread, outcome in demands if _is_float_test(atom)]
    operands = [each for atom, _, _ in tests for each in atom.args[0].args if isinstance(each, Term) and each.label]
    is_related = len(set(operands)) < len(operands)
    return {_subject(atom, thread): outcome for atom, thread, outcome in tests if is_related}


def _is_float_test(atom: Term) -> bool:
    subject = atom.args[0]
    return isinstance(subject, Term) and subject.op == "leaf" and subject.bits == 1 and len(subject.args) == 2


def _try_small_inputs(guards: Guards, guard: Guard) -> tuple[int, Witness] | None:
    """Trip counts reach tests through chains of choices that the repair search cannot see through."""
    free = [term for term in inputs_of(guard) if not term.is_block_index]
    thread = lowest(guard.may)
    for value in range(_SMALL_COUNTS if all(term.label for term in free) else 0):
        model = CautiousModel(guards.threads, inputs := dict.fromkeys(free, value), thread)
        if all(map(model.surely_holds, (guard, *guards.preconditions))):
            return thread, Witness(inputs)
    return None


def find_thread(guards: Guards, guard: Guard, default: int = 0) -> tuple[int, Witness] | NoWitness:
    """A thread, and inputs, for which `guard` holds."""
    failure = NoWitness.IMPOSSIBLE
    threads = guard.must or guards.certain(guard).may or guard.may
    if not threads:
        return failure
    for thread in dict.fromkeys((lowest(threads), threads.bit_length() - 1)):
        found = find_witness(guards, [(guard, thread)], default)
        if isinstance(found, Witness):
            return thread, found
        failure = worse(failure, found)
    return failure if failure is NoWitness.IMPOSSIBLE else _try_small_inputs(guards, guard) or failure


def worse(a: NoWitness, b: NoWitness) -> NoWitness:
    """The failure that leaves more open."""
    return max(a, b, key=list(NoWitness).index)


def _consistent(demands: list[_Demand]) -> list[_Demand] | None:
    outcomes: dict[tuple[Term, int], bool] = {}
    for atom, thread, outcome in demands:
        if outcomes.setdefault(_subject(atom, thread), outcome) != outcome:
            return None
    return [(atom, thread, outcome) for (atom, thread), outcome in outcomes.items()]


def _is_refuted(demands: list[_Demand]) -> bool:
    """Whether comparisons of one unknown with known numbers contradict each other, as `n < 2` and `n - 1 > 4` do."""
    ranges: dict[tuple[Term, int], list[tuple[int, int]]] = {}
    for atom, thread, outcome in demands:
        left, right = atom.args
        if is_concrete(left) == is_concrete(right):
            continue
        unknown, number = (right, left) if is_concrete(left) else (left, right)
        size = 1 << atom.bits
        bound = number if isinstance(number, int) else int(number.lanes[thread])
        smallest = size // 2 if atom.op == "slt" else 0
        # Allowed values form one stretch of the circle of numbers: `length` of them from `start` on.
        if atom.op == "eq":
            start, length = bound, 1
        elif unknown is left:
            start, length = smallest, (bound - smallest) % size
        else:
            start, length = bound + 1, (smallest - bound - 1) % size
        if not outcome:
            start, length = start + length, size - length
        if unknown.op == "add" and isinstance(unknown.args[1], int):
            unknown, start = unknown.args[0], start - unknown.args[1]
        start %= size
        allowed = [(start, min(start + length, size)), (0, start + length - size)]
        key = _subject(unknown, thread)
        pieces = [(max(a, c), min(b, d)) for a, b in ranges.get(key, [(0, size)]) for c, d in allowed]
        ranges[key] = [(first, end) for first, end in pieces if first < end]
        if not ranges[key]:
            return True
    return False


class _Search:
    """Repairs one failing comparison at a time by changing one input."""

    def __init__(self, threads: int, demands: list[_Demand], default: int, fixed: Mapping[Term, int]) -> None:
        self._threads = threads
        self._demands = demands
        self._default = default
        self._fixed = fixed

    def _failing(self, inputs: Mapping[Term, int]) -> list[_Demand]:
        models = {thread: Model(self._threads, inputs, thread, self._default) for _, thread, _ in self._demands}
        return [demand for demand in self._demands if models[demand[1]].value(demand[0]) != demand[2]]

    def run(self) -> dict[Term, int] | None:
        inputs = dict(self._fixed)
        failing = self._failing(inputs)
        visited: set[frozenset[tuple[Term, int]]] = set()
        for _ in range(len(self._demands) + 4):
            if not failing:
                break
            best: tuple[dict[Term, int], list[_Demand]] | None = None
            for changed in self._changes(inputs, failing[0]):
                if frozenset(changed.items()) in visited:
                    continue
                left = self._failing(changed)
                if failing[0] not in left and (best is None or len(left) < len(best[1])):
                    best = changed, left
                    if len(left) < len(failing):
                        break
            if best is None:
                return None
            inputs, failing = best
            visited.add(frozenset(inputs.items()))
        if failing:
            return None
        model = Model(self._threads, inputs, 0, self._default)
        return {term: model.value(term) for term in inputs_of(*(atom for atom, _, _ in self._demands))} | inputs

    def _changes(self, inputs: dict[Term, int], demand: _Demand) -> Iterator[dict[Term, int]]:
        atom, thread, _ = demand

        def gap(term: Term, value: int) -> int:
            model = Model(self._threads, inputs | {term: value}, thread, self._default)
            bits = min(atom.bits, 64)
            return signed(model.value(atom.args[0]), bits) - signed(model.value(atom.args[1]), bits)

        free = [term for term in inputs_of(atom) if term not in self._fixed]
        free.sort(key=lambda term: (term.is_block_index, term.serial))
        for term in free[:_MAX_INPUTS_TRIED]:
            # Where the two sides would meet if their gap were linear in this input.
            at_zero, at_probe = gap(term, 0), gap(term, _PROBE)
            root = at_zero * _PROBE // (at_zero - at_probe) if at_zero != at_probe else 0
            for value in dict.fromkeys((root, root + 1, root - 1, 2 * root + 1, *_SMALL_VALUES)):
                if 0 <= value <= ones(min(term.bits, 32)):
                    yield inputs | {term: value}
        # A product of inputs stays zero until all of them move.
        for value in (1, 1024):
            yield inputs | {term: value for term in free if not term.is_block_index}
