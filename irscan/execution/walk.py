"""Runs a kernel for all threads of a block at once.

Both sides of an undecided branch run, one after the other, each under its guard, so the trace is a single list.
A loop whose trip count is known is unrolled. Any other runs a few iterations one by one, which yield witnesses,
and then one that stands for all the rest.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce

from irscan.execution.events import Access, Barrier, Branch, Event, Exit, MemoryEvent, NoaliasCall
from irscan.execution.frames import Edge, Frame, Summary
from irscan.execution.launch import Launch
from irscan.execution.recorder import Recorder
from irscan.execution.values import Values
from irscan.ir.model import Block, constant_int
from irscan.program.cfg import Loop
from irscan.program.origin import space_of
from irscan.program.sites import Sites, pointer_operands, written_operands
from irscan.symbolic.nodes import VARYING, Guard
from irscan.symbolic.rounds import LaterRounds
from irscan.symbolic.terms import Terms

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
_MAX_OPEN_LOOP_NODES = 5_000
# The same for every loop, so that tests which pile up in a long one leave the rules room to work.
_MAX_LOOP_NODES = 20_000


@dataclass(frozen=True)
class LoopLimits:
    """How far loops are run one iteration at a time, before one stands for all the rest."""

    iterations: int = 1024
    """Of one loop whose trip count is known."""
    blocks: int = 30_000
    """Run in the whole kernel."""
    abandon_at: int | None = None
    """With this many blocks run, the caller has no use for the trace, and gets `AbandonedError`."""


class AbandonedError(Exception):
    pass


DEFAULT_LIMITS = LoopLimits()


@dataclass
class Trace:
    events: list[Event]
    launch: Launch
    terms: Terms
    values: Values
    frames: dict[Block, Frame]
    """The frame in which each block first ran."""
    steps: int
    """The number of instructions passed."""
    summaries: list[Summary]
    """In the order in which they begin."""

    def lds_accesses(self) -> list[Access]:
        events = (event for event in self.events if isinstance(event, MemoryEvent) and event.space == "lds")
        return [access for event in events for access in event.accesses]


class _Walk:
    def __init__(self, sites: Sites, recorder: Recorder, limits: LoopLimits) -> None:
        self.limits = limits
        self.sites = sites
        self.recorder = recorder
        self.values = recorder.values
        self.terms = self.values.terms
        self.changes = self.values.memory.changes
        self.guards = self.terms.guards
        self.shares_memory = sites.uses_lds or sites.synchronizes or bool(sites.shared_roots)
        self.dead_ends = sites.cfg.dead_ends
        self.first_frames: dict[Block, Frame] = {}
        self.summaries: list[Summary] = []
        self._combines: dict[Loop, bool] = {}
        self.clock = self.steps = self.quiet_steps = self.open_loops = 0

    def run_body(self, frame: Frame) -> list[Edge]:
        """Runs one iteration, and returns the edges that leave it: to the header, or out of the loop."""
        loop, leaving = frame.loop, []
        for step in loop.steps:
            entering = frame.incoming.get(step.header if isinstance(step, Loop) else step)
            if not entering:
                continue
            edges = self.run_loop(step, frame, entering) if isinstance(step, Loop) else self.run_block(step, frame)
            for edge in edges:
                if edge.target is loop.header or edge.target not in loop.blocks:
                    leaving.append(edge)
                else:
                    frame.incoming.setdefault(edge.target, []).append(edge)
        return leaving

    def union(self, edges: list[Edge]) -> Guard:
        if len(edges) == 1:
            return edges[0].guard
        return reduce(self.guards.either, (edge.guard for edge in reversed(edges)), self.guards.false)

    def run_block(self, block: Block, frame: Frame) -> list[Edge]:
        guard = self.union(frame.incoming[block])
        frame.entered[block] = self.clock, guard
        self.first_frames.setdefault(block, frame)
        self.clock += len(block.instructions)
        self.steps += 1
        if self.steps == self.limits.abandon_at:
            raise AbandonedError
        for site in self.sites.of_block[block]:
            if site.opcode != "load":
                self.changes.note_site(site, frame.time(site), guard)
            self.recorder.record(site, frame, guard)
        terminator = block.terminator
        if len(terminator.labels) == 1:
            return [Edge(block, frame, terminator.labels[0], guard)]
        if terminator.opcode == "ret":
            self.recorder.add(Exit(terminator, guard))
        elif terminator.opcode == "br":
            test = self.values.condition(terminator.operands[0], frame)
            if test is self.guards.true or test is self.guards.false:
                return [Edge(block, frame, terminator.labels[test is self.guards.false], guard)]
        taken = [(target, self.guards.both(guard, test)) for target, test in self.tests(block, frame).items()]
        taken = [(target, chosen) for target, chosen in taken if chosen.may]
        # A failed assertion or an impossible case ends the program, so the code after it may ignore the test.
        if len(surviving := [target for target, _ in taken if target not in self.dead_ends]) == 1:
            self.terms.require(self.guards.negate(self.guards.without(guard, dict(taken)[surviving[0]])))
            taken = [(target, guard if target is surviving[0] else chosen) for target, chosen in taken]
        elif len(taken) > 1:
            self.recorder.add(Branch(terminator, guard, taken))
        return [Edge(block, frame, target, chosen) for target, chosen in taken]

    def tests(self, block: Block, frame: Frame) -> dict[Block, Guard]:
        """For each successor, when the terminator picks it."""
        terminator, guards = block.terminator, self.guards
        if not terminator.labels:
            return {}
        subject, *cases = terminator.operands
        if terminator.opcode == "br":
            test = self.values.condition(subject, frame)
            then, otherwise = terminator.labels
            return {then: guards.true} if then is otherwise else {then: test, otherwise: guards.negate(test)}
        value, bits, remaining = self.values.number(subject, frame), subject.type.bits, guards.true
        tests: dict[Block, Guard] = {}
        for case, target in zip(cases, terminator.labels[1:], strict=True):
            matches = self.terms.compare("eq", bits, value, (constant_int(case) or 0) % (1 << bits))
            tests[target] = guards.either(tests.get(target, guards.false), guards.both(remaining, matches))
            remaining = guards.without(remaining, matches)
        default = terminator.labels[0]
        return tests | {default: guards.either(tests.get(default, guards.false), remaining)}

    def run_loop(self, loop: Loop, outer: Frame, entering: list[Edge]) -> list[Edge]:
        is_cooperative, divides, slots = self.sites.loop_facts(loop)
        is_cooperative = is_cooperative or self.combines_elements(loop)
        # Where threads share nothing, no rule asks which bytes a later iteration touches.
        is_pointless = not (self.shares_memory or divides or is_cooperative)
        exits: list[Edge] = []
        frame, iteration, open_iterations, depth = None, 0, 0, self.open_loops
        has_known_bound = False
        while entering:
            is_done = is_pointless or self.is_exhausted(
                is_cooperative, iteration, open_iterations, depth, has_known_bound
            )
            may_go_on = is_cooperative and iteration < _MAX_RING_ITERATIONS
            if frame and is_done and not (may_go_on and self.is_mid_ring(frame, entering)):
                exits += self.run_summary(Frame(loop, outer, frame), entering, exits)
                for slot in slots:
                    self.values.memory.forget(slot, self.clock - 1)
                break
            frame = Frame(loop, outer, frame, incoming={loop.header: entering})
            before, started = self.union(entering), self.steps
            leaving = self.run_body(frame)
            entering = [edge for edge in leaving if edge.target is loop.header]
            left = [edge for edge in leaving if edge.target is not loop.header]
            exits += left
            iteration += 1
            if not is_cooperative and all(isinstance(step, Block) for step in loop.steps):
                self.quiet_steps += self.steps - started
            if left and not self.guards.simplify(self.union(entering), before).is_known:
                open_iterations += 1
                has_known_bound = self.has_known_bound(frame)
                self.open_loops = depth + 1
        self.open_loops = depth
        outer.exits[loop] = exits
        return exits

    def is_mid_ring(self, last: Frame, entering: list[Edge]) -> bool:
        """Whether a variable that will cycle has not yet come back to a value that it had."""
        if self.steps > self.limits.blocks:
            return False
        for phi in self.values.variables_of(last.loop).rings:
            upcoming = self.values.phi(phi, entering, ())
            frame: Frame | None = last
            while frame and self.values.of(phi, frame) != upcoming:
                frame = frame.previous
            if frame is None and isinstance(upcoming, int):
                return True
        return False

    def combines_elements(self, loop: Loop) -> bool:
        """Whether it writes a buffer that it also reaches through another pointer, as `x[t] += x[t + s]` does."""
        if loop not in self._combines:
            sites = [site for block in loop.blocks for site in self.sites.of_block[block]]
            roots = self.sites.origins.roots
            written = {root for site in sites for pointer in written_operands(site) for root in roots(pointer)}
            written = {root for root in written if space_of(root) == "global"}
            pointers = {pointer for site in sites for pointer in pointer_operands(site)} if written else set()
            uses = Counter(root for pointer in pointers for root in roots(pointer) & written)
            self._combines[loop] = any(count > 1 for count in uses.values())
        return self._combines[loop]

    def has_known_bound(self, frame: Frame) -> bool:
        """Whether the loop's own test, as opposed to a `break`, is decided for every thread."""
        header = frame.loop.header
        latches = [block for block in self.sites.cfg.predecessors[header] if block in frame.entered]
        testing = [block for block in latches if any(each not in frame.loop.blocks for each in block.successors)]
        for block in (*testing, header):
            if block.terminator.opcode == "br" and len(block.successors) == 2:
                return self.values.condition(block.terminator.operands[0], frame).is_known
        return False

    def is_exhausted(self, is_cooperative: bool, done: int, open_done: int, depth: int, has_known_bound: bool) -> bool:
        if self.steps > self.limits.blocks or self.guards.size > (
            _MAX_OPEN_LOOP_NODES if open_done else _MAX_LOOP_NODES
        ):
            return True
        if not is_cooperative:
            return bool(open_done) or done >= _MAX_QUIET_ITERATIONS or self.quiet_steps > _MAX_QUIET_BLOCKS
        if has_known_bound and not self.recorder.is_beyond:
            return open_done >= _MAX_BOUNDED_ITERATIONS or done >= self.limits.iterations
        return (
            open_done >= _MAX_OPEN_ITERATIONS[min(depth + 2 * self.recorder.is_beyond, 2)]
            or done >= self.limits.iterations
        )

    def run_summary(self, frame: Frame, entering: list[Edge], earlier_exits: list[Edge]) -> list[Edge]:
        """Runs the iteration that stands for all later ones. The loop is taken to end, so everyone leaves here."""
        loop, recorder = frame.loop, self.recorder
        frame.incoming[loop.header] = entering
        for slot in self.sites.loop_facts(loop).slots:
            self.values.memory.forget(slot, self.clock - 1)
        self.changes.note_rounds((site for block in loop.blocks for site in self.sites.of_block[block]), self.clock)
        rounds, first_event = LaterRounds(self.terms, self.clock), len(recorder.events)
        self.summaries.append(summary := Summary(rounds))
        frame.summary = summary
        self.clock += 1
        was_beyond, recorder.is_beyond = recorder.is_beyond, True
        leaving = self.run_body(frame)
        recorder.is_beyond = was_beyond
        exits = [edge for edge in leaving if edge.target is not loop.header]
        going_on = rounds.going_on = self.union([edge for edge in leaving if edge.target is loop.header])
        rounds.times, summary.events = range(rounds.times.start, self.clock), range(first_event, len(recorder.events))
        # Threads that meet at a barrier in each round leave together, or the barrier is at fault.
        has_barrier = any(isinstance(event, Barrier) for event in recorder.events[first_event:])
        if not has_barrier and self.guards.simplify(going_on, self.union(entering)).flags & VARYING:
            summary.leaving = rounds.for_each_thread()
        usable = [edge for edge in exits if edge.target not in self.dead_ends]
        if not usable:
            return exits
        usual_targets = {edge.target for edge in earlier_exits}
        last = max(usable, key=lambda edge: (edge.target in usual_targets, edge.source is loop.header))
        return [replace(e, guard=self.guards.either(e.guard, going_on)) if e is last else e for e in exits]


def run_kernel(
    sites: Sites, launch: Launch, recorder: Recorder | None = None, limits: LoopLimits = DEFAULT_LIMITS
) -> Trace:
    """A `recorder` brings its own values, which may know more of the inputs than the IR says."""
    walk = _Walk(sites, recorder or Recorder(sites, Values(sites, launch, Terms(launch.threads))), limits)
    body = Frame(sites.cfg.body)
    entry = sites.cfg.entry
    body.incoming[entry] = [Edge(entry, body, entry, walk.guards.true)]
    walk.run_body(body)
    events = walk.recorder.events
    for event in events:
        if isinstance(event, NoaliasCall) and event.end < 0:
            event.end = len(events) - 1
    return Trace(events, launch, walk.terms, walk.values, walk.first_frames, walk.clock, walk.summaries)
