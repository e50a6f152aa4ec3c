"""Looks for inputs under which threads pass guards: by the local search where that is quick, else by the solver."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

from irscan.analysis.control.paths import tests_in
from irscan.analysis.facts import KernelFacts
from irscan.analysis.races.inputs import Inputs, argument_of
from irscan.symbolic.arithmetic import signed
from irscan.symbolic.model import inputs_of
from irscan.symbolic.nodes import BEYOND, Guard, Term
from irscan.symbolic.solver import MAX_QUESTION_WORK, Question, Solution, Solver, Span
from irscan.symbolic.witness import NoWitness, Witness, find_witness

Demand = tuple[Guard, int]
"""A guard that must hold for a thread."""

# Z3's work for one rule on one kernel, which is about a third of a second.
_MAX_SOLVER_WORK = 1_500_000
# The local search gives the plainest inputs, but with more tests it mostly fails, and takes tens of milliseconds to.
_MAX_LOCAL_TESTS = 6
# The solver makes products of larger arguments wrap around, which no caller does.
_MAX_ARGUMENT = 1 << 20
_WRAP_MARGIN = 1 << 20


class Witnesses:
    """Each rule has one of its own, so that what it spends does not change the verdicts of another."""

    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        work, question_work = facts.scaled(_MAX_SOLVER_WORK), facts.scaled(MAX_QUESTION_WORK // 2)
        self._solver = Solver(facts.launch.threads, facts.launch.wave, work, question_work)

    def find(self, demands: Sequence[Demand], fixed: Mapping[Term, int] | None = None) -> Witness | NoWitness:
        guards, terms = self._facts.guards, self._facts.trace.terms
        by_thread: dict[int, Guard] = {}
        for guard, thread in demands:
            by_thread[thread] = guards.both(by_thread.get(thread, guards.of_threads(1 << thread)), guard)
        found: Witness | NoWitness = NoWitness.NOT_FOUND
        if len(set[Term]().union(*map(tests_in, by_thread.values()))) <= _MAX_LOCAL_TESTS:
            found = find_witness(guards, demands, fixed=fixed)
        if isinstance(found, Witness):
            unwrapped = self._unwrapped(*by_thread.values(), margin_above=_WRAP_MARGIN)
            found = found if found.holds(unwrapped, 0, found.model(guards.threads, 0)) else NoWitness.NOT_FOUND
        if isinstance(found, Witness) or found is NoWitness.IMPOSSIBLE or len(by_thread) > 2 or guards.threads < 2:
            return found
        first, second, *_ = *by_thread.values(), guards.true
        pins = (terms.compare("eq", term.bits, term, value) for term, value in (fixed or {}).items())
        solved = self.pair(reduce(guards.both, pins, first), second)
        if isinstance(solved, NoWitness):
            return solved
        return replace(solved.witness, inputs={**solved.witness.inputs, **(fixed or {})})

    def _unwrapped(self, *roots: Guard, margin_above: int) -> Guard:
        """That no `int` argument is so near its least or greatest value that `n - 32` or `n + 255` would wrap."""
        terms = self._facts.trace.terms
        arguments = (term for term in inputs_of(*roots) if term.bits == 32 and argument_of(term))
        shifted = (terms.binary("add", 32, term, (1 << 31) + margin_above) for term in arguments)
        tests = (terms.compare("uge", 32, each, _WRAP_MARGIN + margin_above) for each in shifted)
        return reduce(terms.guards.both, tests, terms.guards.true)

    def is_impossible(self, guard: Guard) -> bool:
        """Whether it is proved that no thread passes."""
        guards = self._facts.guards
        if not guard.may or guard.must or guards.threads < 2:
            return not guard.may
        question = Question(
            (guard, self._unwrapped(guard, margin_above=0)), for_all=self._facts.get(Inputs).demands_on(guard)
        )
        return self._solver.refute(question) is NoWitness.IMPOSSIBLE

    def never_meet(self, guards: tuple[Guard, Guard], spans: tuple[Span, Span]) -> bool:
        """Whether it is proved that no two different threads pass the guards with bytes that overlap."""
        if not guards[0].may or not guards[1].may:
            return True
        question = Question(guards, spans=spans, for_all=self._facts.get(Inputs).demands_on(*guards))
        return self._solver.refute(question) is NoWitness.IMPOSSIBLE

    def pair(self, first: Guard, second: Guard) -> Solution | NoWitness:
        """Any two different threads, one for each guard."""
        if not first.may or not second.may:
            return NoWitness.IMPOSSIBLE
        first = self._facts.guards.both(first, self._unwrapped(first, second, margin_above=0))
        question = Question((first, second), for_all=self._facts.get(Inputs).demands_on(first, second))
        if self._solver.refute(question) is NoWitness.IMPOSSIBLE:
            return NoWitness.IMPOSSIBLE
        first = self._facts.guards.both(first, self._unwrapped(first, second, margin_above=_WRAP_MARGIN))
        certain = self._facts.guards.certain(first), self._facts.guards.certain(second)
        solution = self._solver.find(replace(question, guards=certain)) if certain[0].may and certain[1].may else None
        if solution and any(map(_is_huge, solution.witness.inputs.items())):
            return NoWitness.NOT_FOUND
        return solution or (NoWitness.BEYOND if (first.flags | second.flags) & BEYOND else NoWitness.NOT_FOUND)


def _is_huge(setting: tuple[Term, int]) -> bool:
    term, value = setting
    return bool(argument_of(term)) and abs(signed(value, term.bits)) > _MAX_ARGUMENT
