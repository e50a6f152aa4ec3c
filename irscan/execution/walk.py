"""Runs a kernel for all threads of a block at once.

Both sides of an undecided branch run, one after the other, each under its guard, so the trace is a single list.
A loop whose trip count is known is unrolled. Any other runs a few iterations one by one, which yield witnesses,
and then one that stands for all the rest.
"""

from dataclasses import dataclass
from typing import Any

from irscan.execution.events import Access, Barrier, Branch, Event, Exit, MemoryEvent, NoaliasCall
from irscan.execution.frames import Edge, Frame, Summary
from irscan.execution.launch import Launch
from irscan.execution.recorder import Recorder
from irscan.execution.unrolling import DEFAULT_LIMITS, LoopLimits, Unrolling
from irscan.execution.values import Values
from irscan.ir.model import Block, constant_int
from irscan.program.cfg import Loop
from irscan.program.sites import Sites
from irscan.symbolic.nodes import VARYING, Guard
from irscan.symbolic.rounds import LaterRounds
from irscan.symbolic.terms import Terms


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
    all_frames: list[Frame]

    def release(self) -> None:
        """Cuts the cycles that hold most of its memory, which takes a fraction of the time of a garbage collection."""
        for frame in self.all_frames:
            frame.incoming.clear()
            frame.exits.clear()
            frame.values.clear()
            frame.repeated = None
            frame.entered.clear()
        for event in self.events:
            if isinstance(event, MemoryEvent):
                event.forget_accesses()
        for summary in self.summaries:
            summary.leaving = None
            summary.rounds.release()
        self.events.clear()
        self.values.release()
        self.terms.release()

    def lds_accesses(self) -> list[Access]:
        events = [event for event in self.events if isinstance(event, MemoryEvent) and event.space == "lds"]
        return [access for event in events for access in event.accesses]


class _Walk:
    def __init__(self, sites: Sites, launch: Launch, recorder: Recorder, limits: LoopLimits) -> None:
        self.sites = sites
        self.recorder = recorder
        self.unrolling = Unrolling(sites, launch, recorder, limits)
        self.values = recorder.values
        self.terms = self.values.terms
        self.guards = self.terms.guards
        self.dead_ends = sites.cfg.dead_ends
        self.first_frames: dict[Block, Frame] = {}
        self.all_frames: list[Frame] = []
        self.summaries: list[Summary] = []
        self.repeated: dict[Loop, list[dict[object, Any]]] = {}
        self.clock = 0

    def run_body(self, frame: Frame) -> tuple[list[Edge], list[Edge]]:
        """Runs one iteration. Returns the edges back to the header, and those out of the loop."""
        loop, incoming = frame.loop, frame.incoming
        self.all_frames.append(frame)
        back: list[Edge] = []
        out: list[Edge] = []
        for step in loop.steps:
            if isinstance(step, Block):
                if step not in incoming:
                    continue
                edges = self.run_block(step, frame, incoming[step])
            elif step.header in incoming:
                edges = self.run_loop(step, frame, incoming[step.header])
            else:
                continue
            for edge in edges:
                target = edge.target
                if target is loop.header:
                    back.append(edge)
                elif target not in loop.blocks:
                    out.append(edge)
                elif target in incoming:
                    incoming[target].append(edge)
                else:
                    incoming[target] = [edge]
        return back, out

    def union(self, edges: list[Edge]) -> Guard:
        guard = self.guards.false
        for edge in reversed(edges):
            guard = self.guards.either(guard, edge.guard)
        return guard

    def run_block(self, block: Block, frame: Frame, entering: list[Edge]) -> list[Edge]:
        guard = entering[0].guard if len(entering) == 1 else self.union(entering)
        frame.entered[block] = self.clock, guard
        if block not in self.first_frames:
            self.first_frames[block] = frame
        self.clock += len(block.instructions)
        self.unrolling.blocks_run += 1
        for site in self.sites.of_block[block]:
            self.recorder.record(site, frame, guard)
        terminator = block.instructions[-1]
        if len(terminator.labels) == 1:
            return [Edge(block, frame, terminator.labels[0], guard)]
        if terminator.opcode == "br":
            test = self.values.condition(terminator.operands[0], frame)
            if test is self.guards.true or test is self.guards.false:
                return [Edge(block, frame, terminator.labels[0 if test is self.guards.true else 1], guard)]
        elif terminator.opcode == "ret":
            self.recorder.add(Exit(terminator, guard))
        return self.branch(block, frame, guard)

    def branch(self, block: Block, frame: Frame, guard: Guard) -> list[Edge]:
        tests = self.tests(block, frame).items()
        taken = [(target, chosen) for target, test in tests if (chosen := self.guards.both(guard, test)).may]
        # A failed assertion or an impossible case ends the program, so the code after it may ignore the test.
        if len(surviving := [target for target, _ in taken if target not in self.dead_ends]) == 1:
            self.terms.require(self.guards.negate(self.guards.without(guard, dict(taken)[surviving[0]])))
            taken = [(target, guard if target is surviving[0] else chosen) for target, chosen in taken]
        elif len(taken) > 1:
            self.recorder.add(Branch(block.terminator, guard, taken))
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
        unrolling = self.unrolling
        progress = unrolling.enter(loop)
        repeated = self.repeated.setdefault(loop, [])
        exits: list[Edge] = []
        last: Frame | None = None
        while entering:
            frame = Frame(loop, outer, last)
            frame.incoming[loop.header] = entering
            if last and unrolling.is_enough(progress, last, entering):
                exits += self.run_summary(frame, entering, exits)
                break
            unrolling.begin_round(progress)
            if loop.is_inner:
                if len(repeated) == progress.rounds:
                    repeated.append({})
                frame.share_values(repeated[progress.rounds])
            entering, left = self.run_body(frame)
            exits += left
            before = frame.entered[loop.header][1]
            is_open = bool(left and entering) and not self.guards.simplify(self.union(entering), before).is_known
            unrolling.end_round(progress, frame, is_open)
            last = frame
        unrolling.leave(progress)
        outer.exits[loop] = exits
        return exits

    def forget_slots(self, loop: Loop) -> None:
        for slot in self.sites.loop_facts(loop).slots:
            self.values.memory.forget(slot, self.clock - 1)

    def run_summary(self, frame: Frame, entering: list[Edge], earlier_exits: list[Edge]) -> list[Edge]:
        """Runs the iteration that stands for all later ones. The loop is taken to end, so everyone leaves here."""
        loop, recorder = frame.loop, self.recorder
        self.forget_slots(loop)
        sites = [site for block in loop.blocks for site in self.sites.of_block[block]]
        self.values.memory.changes.note_rounds(sites, self.clock)
        rounds, first_event = LaterRounds(self.terms, self.clock), len(recorder.events)
        self.summaries.append(summary := Summary(rounds))
        frame.summary = summary
        self.clock += 1
        was_beyond, recorder.is_beyond = recorder.is_beyond, True
        back, exits = self.run_body(frame)
        recorder.is_beyond = was_beyond
        going_on = rounds.going_on = self.union(back)
        rounds.times, summary.events = range(rounds.times.start, self.clock), range(first_event, len(recorder.events))
        # Threads that meet at a barrier in each round leave together, or the barrier is at fault.
        has_barrier = any(isinstance(event, Barrier) for event in recorder.events[first_event:])
        if not has_barrier and self.guards.simplify(going_on, self.union(entering)).flags & VARYING:
            summary.leaving = rounds.for_each_thread()
        self.forget_slots(loop)
        usable = [edge for edge in exits if edge.target not in self.dead_ends]
        if not usable:
            return exits
        usual_targets = {edge.target for edge in earlier_exits}
        last = max(usable, key=lambda edge: (edge.target in usual_targets, edge.source is loop.header))
        for_all = Edge(last.source, last.frame, last.target, self.guards.either(last.guard, going_on))
        return [for_all if edge is last else edge for edge in exits]


def run_kernel(
    sites: Sites, launch: Launch, recorder: Recorder | None = None, limits: LoopLimits = DEFAULT_LIMITS
) -> Trace:
    """A `recorder` brings its own values, which may know more of the inputs than the IR says."""
    if recorder is None:
        recorder = Recorder(sites, Values(sites, launch, Terms(launch.threads)))
        recorder.values.objects.assume(launch)
    walk = _Walk(sites, launch, recorder, limits)
    body = Frame(sites.cfg.body)
    entry = sites.cfg.entry
    body.incoming[entry] = [Edge(entry, body, entry, walk.guards.true)]
    walk.run_body(body)
    recorder.finish()
    events = recorder.events
    for event in events:
        if isinstance(event, NoaliasCall) and event.end < 0:
            event.end = len(events) - 1
    return Trace(
        events, launch, walk.terms, walk.values, walk.first_frames, walk.clock, walk.summaries, walk.all_frames
    )
