"""What it means for a finding that the launch is not known. Rules take each launch as true; this alone doubts it.

A finding is an error if no allowed launch acquits the kernel of it, that is, lacks it and has no other error in its
place. One of a single wave acquits only if nothing in the kernel points to more.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

from irscan.analysis.facts import KernelFacts
from irscan.analysis.launch_sets import Alternatives, Examples, Guess, KnownLaunch, LaunchSet
from irscan.analysis.shapes import block_strides, reads_thread_id
from irscan.analysis.unrun import Cause, unrun_sites
from irscan.core.errors import UnsupportedError
from irscan.core.findings import Finding, Location, Related, Undecided
from irscan.execution.launch import Launch
from irscan.rules import Rule, catalog
from irscan.scan.trial import Answers, Trial, defect

_NO_SUCH_BLOCK = "the kernel is made for more threads than a block can have"
_LARGEST_WAVE = 64
_UNRUN_CODE = "no block size that was tried runs this code; --block-size gives the real one"
# Basic blocks run for one kernel, beyond which only its likely shapes are tried: a second or two.
_MAX_SEARCH_WORK = 400_000
# Shapes tried in search of one that runs code which the first left out. Size tests rarely have more cases.
_MAX_SHAPES_FOR_UNRUN_CODE = 7


@cache
def _shape_tests() -> list[Rule]:
    """They run whether they are selected or not, so that selecting a rule does not change its findings."""
    return [rule for rule in catalog().values() if rule.traits.refutes_shape]


def assuming(finding: Finding, assumption: str) -> Finding:
    severity = "warning" if finding.severity == "error" else finding.severity
    return replace(finding, severity=severity, assumptions=(assumption, *finding.assumptions))


class Judgement:
    """The answers of the rules for one set of launches."""

    def __init__(self, facts: KernelFacts, launch_set: LaunchSet, rules: Sequence[Rule]) -> None:
        self._facts = facts
        self._set = launch_set
        self._rules = [rule for rule in rules if not rule.traits.holds_at_any_shape]
        self._trials: dict[Launch, Trial] = {}
        self._is_exhaustive = True
        first = self.main = self._trial(facts.likeliest(launch_set))
        """The run that the findings are taken from."""
        self.judged = [first.launch]
        shape_free = [rule for rule in rules if rule.traits.holds_at_any_shape]
        self.answers = Answers(first.findings(shape_free), first.undecided(shape_free))
        if isinstance(launch_set, Examples) and launch_set.host and shape_free:
            # These rules get no further examples, so they also see the arguments unpinned.
            general = self._trial(replace(first.launch, lds_bytes=None, arguments=launch_set.host.arguments))
            self.answers.findings += general.findings(shape_free)
            self.answers.undecided += general.undecided(rule for rule in shape_free if not first.findings([rule]))
        if isinstance(launch_set, KnownLaunch):
            self.answers.findings += first.findings(self._rules)
            self.answers.undecided += first.undecided(self._rules)
        elif facts.declared.is_for_larger_blocks and isinstance(launch_set, Guess):
            self._leave_open(_NO_SUCH_BLOCK, facts.places.definition)
        elif self._rules:
            self._judge_unknown()

    def under_example(self, finding: Finding) -> Finding | None:
        """The same defect, if a known launch shows it with arguments that pass the host's tests."""
        if not isinstance(self._set, KnownLaunch) or not self._set.host:
            return None
        launch, rules = self.main.launch, [each for each in self._rules if each.id == finding.rule]
        examples = (each for each in self._set.host.examples if each.shape == launch.shape)
        trials = (self._trial(replace(launch, arguments=each.arguments)) for each in examples)
        return next(
            (each for trial in trials for each in trial.findings(rules) if defect(each) == defect(finding)), None
        )

    def _trial(self, launch: Launch) -> Trial:
        if launch not in self._trials:
            self._trials[launch] = Trial(self._facts.under(launch))
        return self._trials[launch]

    def _judge_unknown(self) -> None:
        suspects = self.main.findings(_shape_tests())
        if suspects and self._may_fit_better:
            self.main = min(self._allowed, key=self._rank, default=self.main)
        self.judged = [self.main.launch]
        weighed = (self._weighed(finding) for finding in self.main.findings(self._rules))
        self.answers.findings += filter(None, weighed)
        self.answers.undecided += self.main.undecided(self._rules)
        if isinstance(self._set, Alternatives):
            for trial in self._allowed:
                self._add_other(trial)
        elif self._facts.sites.uses_lds or self._facts.sites.has_barrier:
            self._cover_unrun_code()

    @property
    def _may_fit_better(self) -> bool:
        """With one axis, an array that is larger than the block is only room for larger blocks."""
        fit = self.main.facts.fit
        return not fit.is_sound or (fit.unused > 0 and self._facts.sites.axes_used > 1)

    @cached_property
    def _allowed(self) -> list[Trial]:
        """The runs under all the launches that the kernel's assertions let through, as far as the work allows."""
        facts, likely = self._facts, dict.fromkeys([self.main.launch, *self._set.launches])
        allowed = [trial for launch in likely for trial in self._if_allowed(launch)]
        # The first thread that leaves an array tells a size that no custom suggests.
        hints = [each.facts.fit.first_astray for each in allowed]
        for launch in facts.launch_sets.further(self._set, hints, is_thorough=self._may_fit_better):
            if facts.work > facts.scaled(_MAX_SEARCH_WORK):
                self._is_exhaustive = False
                break
            if launch not in likely and not any(self._overruns_too(launch, each) for each in allowed):
                allowed += self._if_allowed(launch)
        return allowed

    def _if_allowed(self, launch: Launch) -> Iterator[Trial]:
        trial = self._trial(launch)
        try:
            is_idle = bool(self.main.facts.lds_accesses) and not trial.facts.lds_accesses
            if not trial.facts.fit.is_refused and not is_idle:
                yield trial
        except UnsupportedError:
            self._is_exhaustive = False

    @staticmethod
    def _overruns_too(launch: Launch, known: Trial) -> bool:
        is_larger = all(ours >= theirs for ours, theirs in zip(launch.shape, known.launch.shape, strict=True))
        return is_larger and known.facts.fit.overrun > 0

    def _rank(self, trial: Trial) -> tuple[bool, bool, int]:
        """Lower is a better fit. One wave hides every race, so it wins only where the arrays are made for it."""
        fit = trial.facts.fit
        is_small = not trial.launch.has_several_waves and not fit.fills_array
        is_excuse = is_small and (self._admits_several_waves or bool(trial.errors(_shape_tests())))
        # A block one thread wide hides every collision within a row.
        is_excuse |= trial.launch.shape[0] == 1 < self.main.launch.shape[0]
        return is_excuse, not fit.is_sound, fit.misplaced + fit.unused

    @cached_property
    def _admits_several_waves(self) -> bool:
        return any(each.launch.has_several_waves and not each.facts.fit.overrun for each in self._allowed)

    def _weighed(self, finding: Finding) -> Finding | None:
        rule = next(each for each in self._rules if each.id == finding.rule)
        if finding.severity != "note" and not rule.traits.refutes_shape:
            for trial in self._at_block_stride:
                if defect(finding) not in map(defect, trial.findings([rule])) and not self._has_other_error(trial):
                    return None
        if finding.severity != "error":
            return assuming(finding, self._assumption(self.main.launch))
        small: list[Trial] = []
        is_everywhere = True
        for trial in self._allowed:
            # Under a shape that fits, it does not matter what those that overrun an array show besides.
            if self.main.facts.fit.is_sound and trial.facts.fit.overrun and self._has_other_error(trial):
                continue
            if defect(finding) in trial.errors([rule]):
                continue
            is_everywhere &= not trial.launch.has_several_waves
            if self._has_other_error(trial):
                continue
            if trial.launch.threads == 1 and not reads_thread_id(self._facts.sites):
                return None
            if trial.launch.has_several_waves:
                return assuming(finding, self._assumption(self.main.launch))
            small.append(trial)
        # A shape that does not fit may have caused the finding, and the right one may not have been tried.
        tried_all = self._is_exhaustive and self._facts.sites.axes_used == 1
        is_shown = is_everywhere or tried_all or self.main.facts.fit.is_sound
        if not is_shown or (small and not self._points_to_more(small)):
            return assuming(finding, self._assumption(self.main.launch))
        if len(self._allowed) == 1:
            return finding
        others = "other block of several waves" if small else "other block"
        reason = f"shown with {self.main.launch.text} threads per block; no {others} that fits is free of defects"
        return replace(finding, related=(*finding.related, Related(reason, self._facts.places.definition)))

    @cached_property
    def _at_block_stride(self) -> list[Trial]:
        """The runs with the N of a `blockIdx.x * N` below the guess: it fits global memory as a shape fits an array."""
        sites, main = self._facts.sites, self.main.launch
        if not isinstance(self._set, Guess) or sites.axes_used > 1:
            return []
        # One wave would excuse every fault of a barrier.
        least = main.wave + 1 if sites.has_barrier else main.wave // 2
        strides = sorted({each for each in block_strides(sites) if least <= each < main.threads})
        # Of a tile's two sides, either may be the block's.
        launches = self._facts.launch_sets.rows(self._set, strides[-2:])
        return [trial for launch in launches for trial in self._if_allowed(launch)]

    def _has_other_error(self, trial: Trial) -> bool:
        return any(trial.errors([test]) - self.main.errors([test]) for test in _shape_tests())

    def _points_to_more(self, small: Sequence[Trial]) -> bool:
        """Whether the kernel is meant for several waves, though these runs of at most one show no error."""
        facts, fit, wave = self.main.facts, self.main.facts.fit, self.main.launch.wave
        if any(each.facts.fit.misplaced < fit.misplaced for each in small):
            return False
        if (facts.declared.threads or 0) > wave or all(each.facts.fit.unused > fit.unused for each in small):
            return True
        if isinstance(self._set, Examples) and facts.sites.has_barrier:
            return True
        # A host that picks between 32 and 64 threads may only mean one wave of either size.
        if isinstance(self._set, Alternatives) and self.main.launch.threads > _LARGEST_WAVE:
            return True
        whole = [each for each in self._allowed if each.launch.threads == wave]
        is_wrong_as_one = any(each.findings(_shape_tests()) for each in whole)
        return is_wrong_as_one and (facts.sites.has_barrier or facts.trace.values.builtins.reads_shape)

    def _assumption(self, launch: Launch) -> str:
        if not isinstance(self._set, Guess):
            reason = "one of the sizes that the host code can choose"
        elif launch.threads == self._facts.declared.threads:
            reason = "which its launch bound allows; set --block-size to be sure"
        else:
            reason = "a guess; set --block-size to be sure"
        return f"the kernel is launched with {launch.text} threads per block ({reason})"

    def _add_other(self, trial: Trial) -> None:
        """What only another launch than the main one shows rests on that launch."""
        if trial.launch not in self.judged:
            self.judged.append(trial.launch)
            seen = {defect(finding) for finding in self.answers.findings}
            fresh = (each for each in trial.findings(self._rules) if defect(each) not in seen)
            self.answers.findings += (assuming(each, self._assumption(trial.launch)) for each in fresh)
            self.answers.undecided += trial.undecided(self._rules)

    def _cover_unrun_code(self) -> None:
        sites, main = self._facts.sites, self.main.launch
        host = self._set.host if isinstance(self._set, Examples) else None
        tied = {each.index for each in host.arguments if each.is_tied} if host else set()
        sizes = [each for each in sites.kernel.function.arguments if each.index in tied]
        left = unrun_sites(sites, self.main.facts.trace, sites.is_cooperative, sizes)
        largest = main
        for launch in self._set.launches[:_MAX_SHAPES_FOR_UNRUN_CODE]:
            has_more = any(ours > theirs for ours, theirs in zip(launch.shape, main.shape, strict=True))
            if not any(has_more or cause is Cause.BLOCK_SIZE for cause in left.values()):
                continue
            largest = max(largest, launch, key=lambda each: each.threads)
            trial = self._trial(launch)
            fit, reached = trial.facts.fit, [site for site in left if site.block in trial.facts.trace.frames]
            is_as_good = not fit.is_refused and fit.misplaced <= self.main.facts.fit.misplaced
            if reached and is_as_good:
                self._add_other(trial)
            if is_as_good or fit.is_refused or fit.overrun:
                left = {site: cause for site, cause in left.items() if site not in reached}
        # What the longest row of threads does not reach by its ids, none does.
        is_settled = sites.axes_used == 1 and largest.threads == max(each.threads for each in self._set.launches)
        if places := [site for site, cause in left.items() if cause is Cause.BLOCK_SIZE or not is_settled]:
            self._leave_open(_UNRUN_CODE, self._facts.places.of(places[0]))

    def _leave_open(self, reason: str, location: Location) -> None:
        tests = (rule for rule in self._rules if rule.traits.refutes_shape)
        self.answers.undecided += (Undecided(rule.id, reason, location=location) for rule in tests)
