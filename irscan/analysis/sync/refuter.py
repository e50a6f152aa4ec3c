"""Rules out conditions for which the search found no witness, and no proof that there is none."""

from functools import reduce

from irscan.analysis.facts import KernelFacts
from irscan.symbolic.nodes import Guard
from irscan.symbolic.solver import MAX_QUESTION_WORK, Question, Solver
from irscan.symbolic.witness import NoWitness

# No loop with a barrier runs longer; beyond this its counter might wrap.
_MAX_ROUNDS = 1 << 30
# Z3's work on one kernel: about half a second.
_MAX_SOLVER_WORK = 2_000_000


class Refuter:
    """Each analysis has its own, since a shared budget would make a verdict depend on the rules selected."""

    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        launch = facts.launch
        self._solver = Solver(
            launch.threads, launch.wave, facts.scaled(_MAX_SOLVER_WORK), facts.scaled(MAX_QUESTION_WORK)
        )

    def is_impossible(self, *conditions: Guard) -> bool:
        """Whether it is shown that on no input each condition holds for some thread."""
        trace, guards = self._facts.trace, self._facts.guards
        together = reduce(guards.both, map(guards.someone, conditions))
        # The solver asks about two threads.
        if together.is_known or trace.launch.threads < 2:
            return not together.may
        bounds = (trace.terms.compare("ult", 32, each.rounds.count, _MAX_ROUNDS) for each in trace.summaries)
        question = Question((together, guards.true), for_all=(*guards.preconditions, *bounds))
        return self._solver.refute(question) is NoWitness.IMPOSSIBLE
