"""Decides how many rounds of each loop are run one by one, before a summary round stands for the rest."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from irscan.execution.events import WORKGROUP, Barrier
from irscan.execution.frames import Edge, Frame
from irscan.execution.idle_loops import IdleLoops
from irscan.execution.launch import Launch
from irscan.execution.likeness import are_alike
from irscan.execution.recorder import Recorder
from irscan.ir.model import Argument, Block, Constant, Instruction, Value
from irscan.program.cfg import Loop
from irscan.program.origin import space_of
from irscan.program.sites import Sites, pointer_operands, written_operands
from irscan.symbolic.arithmetic import signed, signed_lanes
from irscan.symbolic.nodes import Number, is_concrete

# Iterations run one by one when the trip count is unknown, by how many such loops enclose this one.
# Three show both hand-overs of a double buffer.
_MAX_OPEN_ITERATIONS = (3, 2, 1)
# Iterations in which a ring of four buffers comes round, if it starts before its first.
_MAX_RING_ITERATIONS = 5
# Of a loop with a known bound that some input may leave early: each adds a test to the guards of all that follow.
_MAX_BOUNDED_ITERATIONS = 32
# Of a loop that neither touches LDS nor synchronizes, which matters only for the values that it leaves.
_MAX_QUIET_ITERATIONS = 32
# Blocks run in such loops before they are cut short.
_MAX_QUIET_BLOCKS = 2_000
# Nodes in all guards, beyond which loops of unknown length are cut short.
_MAX_OPEN_LOOP_NODES = 3_500
# The same for every loop, so that tests which pile up in a long one leave the rules room to work.
_MAX_LOOP_NODES = 20_000
# Arguments up to this are flags, widths and small sides. A larger one may count items, over which rounds only repeat.
_MAX_SMALL_CONSTANT = 16
# Accesses and barriers up to which a loop over such items is unrolled. The rules take a second for two thousand.
_MAX_UNROLLED_EVENTS = 800
# The same for basic blocks.
_MAX_UNROLLED_BLOCKS = 4_000
_ROUNDS_TO_FORESEE = 3
# A summary costs as much as a few rounds.
_MIN_ROUNDS_SAVED = 5


@dataclass(frozen=True)
class LoopLimits:
    """How far loops are run one iteration at a time, before one stands for all the rest."""

    iterations: int = 1024
    """Of one loop whose trip count is known."""
    blocks: int = 30_000
    """Run in the whole kernel."""


DEFAULT_LIMITS = LoopLimits()


class _Kind:
    """What the code alone tells of a loop."""

    def __init__(self, is_cooperative: bool, is_pointless: bool, is_innermost: bool, counts_items: bool) -> None:
        self.is_cooperative = is_cooperative
        self.is_pointless = is_pointless
        """Where threads share nothing, no rule asks which bytes a later iteration touches."""
        self.is_innermost = is_innermost
        self.counts_items = counts_items
        """Whether a large constant that the host passes may decide when it ends."""


class Progress:
    """How far one run of a loop has come."""

    def __init__(self, kind: _Kind, depth: int, first_event: int) -> None:
        self.kind = kind
        self.first_event = first_event
        self.depth = depth
        """How many loops of unknown length enclose it."""
        self.rounds = 0
        self.open_rounds = 0
        """Those after which it was not known who goes on."""
        self.has_known_bound = False
        self.round_start = (0, 0)
        """The events and blocks of the whole run when the latest round began."""
        self.early_end = (0, 0)
        """The same after the rounds that are run in any case."""


class Unrolling:
    def __init__(self, sites: Sites, launch: Launch, recorder: Recorder, limits: LoopLimits) -> None:
        self.blocks_run = 0
        self._sites = sites
        self._recorder = recorder
        self._values = recorder.values
        self._guards = recorder.values.terms.guards
        self._limits = limits
        self._counts = {each.index for each in launch.arguments if (each.span.value or 0) > _MAX_SMALL_CONSTANT}
        self._shares_memory = sites.uses_lds or sites.synchronizes or bool(sites.shared_roots)
        self._kinds: dict[Loop, _Kind] = {}
        self._idle: IdleLoops | None = None
        self._quiet_blocks = 0
        self._open_loops = 0

    def enter(self, loop: Loop) -> Progress:
        kind = self._kinds.get(loop)
        if kind is None:
            facts = self._sites.loop_facts(loop)
            is_cooperative = facts.is_cooperative or _combines_elements(self._sites, loop)
            kind = self._kinds[loop] = _Kind(
                is_cooperative,
                not (self._shares_memory or facts.divides or is_cooperative),
                all(isinstance(step, Block) for step in loop.steps),
                bool(self._counts) and _ends_by(loop, self._counts),
            )
        return Progress(kind, self._open_loops, len(self._recorder.events))

    def leave(self, progress: Progress) -> None:
        self._open_loops = progress.depth

    def begin_round(self, progress: Progress) -> None:
        progress.round_start = len(self._recorder.events), self.blocks_run

    def end_round(self, progress: Progress, frame: Frame, is_open: bool) -> None:
        progress.rounds += 1
        if progress.kind.is_innermost and not progress.kind.is_cooperative:
            self._quiet_blocks += self.blocks_run - progress.round_start[1]
        if progress.rounds == _ROUNDS_TO_FORESEE:
            progress.early_end = len(self._recorder.events), self.blocks_run
        if is_open:
            progress.open_rounds += 1
            test = self._own_test(frame)
            progress.has_known_bound = test is not None and self._values.condition(test, frame).is_known
            self._open_loops = progress.depth + 1

    def is_enough(self, progress: Progress, last: Frame, entering: list[Edge]) -> bool:
        """Whether the round after `last` is to be the summary round."""
        is_over = progress.kind.is_pointless or self._is_exhausted(progress) or self._only_repeats(progress, last)
        if not (is_over or self._is_idle(progress, last) or self._has_settled(progress, last, entering)):
            return False
        may_go_on = progress.kind.is_cooperative and progress.rounds < _MAX_RING_ITERATIONS
        return not (may_go_on and self._is_mid_ring(last, entering))

    def _is_exhausted(self, progress: Progress) -> bool:
        done, open_done, is_beyond = progress.rounds, progress.open_rounds, self._recorder.is_beyond
        most_nodes = _MAX_OPEN_LOOP_NODES if open_done else _MAX_LOOP_NODES
        if self.blocks_run > self._limits.blocks or self._guards.size > most_nodes:
            return True
        if not progress.kind.is_cooperative:
            return open_done > 0 or done >= _MAX_QUIET_ITERATIONS or self._quiet_blocks > _MAX_QUIET_BLOCKS
        if done >= self._limits.iterations:
            return True
        if progress.has_known_bound and not is_beyond:
            return open_done >= _MAX_BOUNDED_ITERATIONS
        return open_done >= _MAX_OPEN_ITERATIONS[min(progress.depth + 2 * is_beyond, 2)]

    def _has_settled(self, progress: Progress, last: Frame, entering: list[Edge]) -> bool:
        """Whether two rounds were alike, left no cooperative code out, and were parted from the next by a barrier."""
        if not progress.rounds == progress.open_rounds == 2 or progress.has_known_bound:
            return False
        events, start = self._recorder.events, progress.round_start[0]
        earlier, later = events[progress.first_event : start], events[start:]
        barriers = [each.guard for each in later if isinstance(each, Barrier) and each.id == WORKGROUP]
        if not all(any(not self._guards.without(edge.guard, each).may for each in barriers) for edge in entering):
            return False
        sites, has_run = self._sites, {each.instruction for each in later}
        left_out = [site for block in last.loop.blocks for site in sites.of_block[block] if site not in has_run]
        return not any(map(sites.is_cooperative, left_out)) and are_alike(earlier, later)

    def _is_idle(self, progress: Progress, last: Frame) -> bool:
        """Whether its further rounds cost more than their summary, and would tell no more."""
        if progress.rounds != _ROUNDS_TO_FORESEE or progress.kind.is_cooperative:
            return False
        left = self._rounds_left(last)
        if left < _MIN_ROUNDS_SAVED:
            return False
        idle = self._idle = self._idle or IdleLoops(self._sites)
        is_too_long = left + _ROUNDS_TO_FORESEE > _MAX_QUIET_ITERATIONS
        return idle.is_unwatched(last.loop) and (is_too_long or not idle.is_telling(last.loop))

    def _only_repeats(self, progress: Progress, last: Frame) -> bool:
        """Whether a loop over items would make the run long, and more than twice as long as its summary does."""
        if not progress.kind.counts_items or progress.rounds < _ROUNDS_TO_FORESEE:
            return False
        left = self._rounds_left(last)
        so_far = [len(self._recorder.events), self.blocks_run]
        for which, most in enumerate((_MAX_UNROLLED_EVENTS, _MAX_UNROLLED_BLOCKS)):
            at_end = so_far[which] + left * (so_far[which] - progress.round_start[which])
            if at_end > max(most, 2 * progress.early_end[which]):
                return True
        return False

    def _rounds_left(self, last: Frame) -> int:
        """Roughly; 0 unless the two sides of the loop's test draw nearer in equal steps."""
        test, terms = self._own_test(last), self._values.terms
        if not isinstance(test, Instruction) or test.opcode != "icmp" or test.operands[0].type.kind != "int":
            return 0
        bits, frame = test.operands[0].type.bits, last
        gaps: list[Number] = []
        while len(gaps) < _ROUNDS_TO_FORESEE and test.block in frame.entered:
            left, right = self._values.number(test.operands[0], frame), self._values.number(test.operands[1], frame)
            if not (is_concrete(left) and is_concrete(right)):
                return 0
            gaps.append(terms.binary("sub", bits, right, left))
            frame = frame.previous or frame
        if len(gaps) < _ROUNDS_TO_FORESEE or bits > 64:
            return 0
        step, gap = terms.binary("sub", bits, gaps[1], gaps[0]), gaps[0]
        if not isinstance(step, int) or not step or step != terms.binary("sub", bits, gaps[2], gaps[1]):
            return 0
        widest = abs(signed(gap, bits)) if isinstance(gap, int) else int(np.abs(signed_lanes(gap.lanes, bits)).max())
        return widest // abs(signed(step, bits))

    def _own_test(self, frame: Frame) -> Value | None:
        """The loop's own test, as opposed to that of a `break`."""
        loop = frame.loop
        latches = [block for block in self._sites.cfg.predecessors[loop.header] if block in frame.entered]
        testing = [block for block in latches if any(each not in loop.blocks for each in block.successors)]
        for block in [*testing, loop.header]:
            if block.terminator.opcode == "br" and len(block.successors) == 2:
                return block.terminator.operands[0]
        return None

    def _is_mid_ring(self, last: Frame, entering: list[Edge]) -> bool:
        """Whether a variable that will cycle has not yet come back to a value that it had."""
        if self.blocks_run > self._limits.blocks:
            return False
        for phi in self._values.variables_of(last.loop).rings:
            upcoming = self._values.phi(phi, entering, ())
            frame: Frame | None = last
            while frame and self._values.of(phi, frame) != upcoming:
                frame = frame.previous
            if frame is None and isinstance(upcoming, int):
                return True
        return False


def _combines_elements(sites: Sites, loop: Loop) -> bool:
    """Whether it writes a buffer that it also reaches through another pointer, as `x[t] += x[t + s]` does.

    Atomic updates alone hand nothing over.
    """
    inside, origins = [site for block in loop.blocks for site in sites.of_block[block]], sites.origins
    written = {root for site in inside for pointer in written_operands(site) for root in origins.roots(pointer)}
    written = {root for root in written if space_of(root) == "global"}
    plain = [pointer for site in inside if site.opcode != "atomicrmw" for pointer in pointer_operands(site)]
    written &= {root for pointer in plain for root in origins.roots(pointer)} if written else set()
    pointers = {pointer for site in inside for pointer in pointer_operands(site)} if written else set()
    uses = Counter([root for pointer in pointers for root in origins.roots(pointer) & written])
    return any(count > 1 for count in uses.values())


def _ends_by(loop: Loop, arguments: set[int]) -> bool:
    """Whether any of these arguments may go into a test that ends the loop."""
    pending: list[Value] = [each.terminator for each in loop.blocks if not loop.blocks.issuperset(each.successors)]
    seen = set(pending)
    while pending:
        value = pending.pop()
        if isinstance(value, Argument) and value.index in arguments:
            return True
        if not isinstance(value, Instruction):
            continue
        if value.opcode == "alloca":
            return True
        sources = list(value.operands)
        # Front ends route a `break` through a variable, whose value other branches pick.
        is_inner_phi = value.opcode == "phi" and value.block in loop.blocks
        if is_inner_phi and all(isinstance(each, Constant) for each in value.operands):
            sources += [block.terminator for block in loop.blocks]
        pending += [each for each in sources if each not in seen]
        seen.update(sources)
    return False
