"""Runs a kernel one thread at a time on concrete inputs, and notes each defect that happens."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations, islice
from typing import NamedTuple

from oracle.language import LDS_WORDS, THREADS, WAVE, as_python


class TooLong(Exception):
    """The run passed its limit of loop iterations."""


@dataclass(frozen=True)
class Inputs:
    """`in` and `work` hold what `memory` says, by buffer and index; elsewhere noise, or zeros if there is no seed."""

    n: int = 0
    m: int = 0
    blocks: tuple[int, ...] = (0,)
    seed: int | None = None
    memory: dict[tuple[str, int], int] = field(default_factory=dict)
    garbage: int = 555
    """What unwritten LDS holds."""

    def initial(self, buffer, index):
        if (buffer, index) in self.memory:
            return self.memory[buffer, index]
        return 0 if self.seed is None else hash((self.seed, index, len(buffer))) % 1009


class Touch(NamedTuple):
    block: int
    phase: int
    thread: int
    kind: str
    value: int
    changes: bool
    follows_load: bool = False
    """For a write, whether the thread has loaded from the array since its last barrier."""


@dataclass
class Run:
    """`defects` holds the rules that must not clear the kernel."""

    defects: set[str] = field(default_factory=set)
    touches: dict[tuple[str, int], list[Touch]] = field(default_factory=lambda: defaultdict(list))
    unwritten_reads: set[tuple[str, int]] = field(default_factory=set)
    """The array and the thread."""
    splits: list[dict[int, object]] = field(default_factory=list)
    """For each barrier that not all threads met at, where those waited that did wait."""
    has_stray_threads: bool = False
    """Whether a thread went past a barrier that others wait at. Nothing else that such a run shows is certain."""

    def conflict(self, array, threads=None):
        """Whether these two threads, or any, touch one word of the array with nothing to order them."""
        for (name, _), touches in self.touches.items():
            # One touch of each kind for each thread, within a phase and within the whole run.
            groups = defaultdict(dict)
            for each in touches if name == array else ():
                if threads is None or each.thread in threads:
                    for scope in (each.phase, None):
                        groups[scope][each.block, each.thread, each.kind] = each
            pairs = (pair for group in groups.values() for pair in combinations(group.values(), 2) if _collide(*pair))
            if any(threads is None or {a.thread, b.thread} == set(threads) for a, b in pairs):
                return True
        return False

    def reads_before_any_write(self, array, thread):
        """Whether it reads a word that is unwritten, only added to, or first written in a race with that read."""
        for (name, _), touches in self.touches.items():
            first = next((each for each in touches if name == array and each.thread == thread), None)
            if first and first.kind != "store":
                earlier = [each for each in touches if each.block == first.block and each.phase < first.phase]
                if all(each.kind != "store" for each in earlier):
                    return True
        return (array, thread) in self.unwritten_reads


def _collide(a, b):
    if a.block == b.block and (a.phase != b.phase or a.thread == b.thread):
        return False
    return a.kind != b.kind or a.kind == "store"


def _is_race(touches):
    """Among touches of one word that no barrier parts. Stores of one value, or of the old value, are harmless."""
    own = {(each.block, each.thread, each.value) for each in touches if each.kind != "load"}
    # Two values of each thread tell all that more would, and a long loop has thousands.
    kept = defaultdict(dict)
    for each in touches:
        kept[each._replace(value=0)].setdefault(0 if each.kind == "load" else each.value, each)
    touches = [each for values in kept.values() for each in islice(values.values(), 2)]
    stores = [each for each in touches if each.kind != "load"]
    for a in stores:
        for b in touches:
            if not _collide(a, b):
                continue
            if a.kind == b.kind:
                is_harmful = a.value != b.value
            elif b.kind == "load":
                # Lanes run in step, so a store that needs a load comes after that load in every lane of the wave.
                is_in_step = a.follows_load and (a.block, a.thread // WAVE) == (b.block, b.thread // WAVE)
                is_harmful = a.changes and (b.block, b.thread, a.value) not in own and not is_in_step
            else:
                is_harmful = True
            if is_harmful:
                return True
    return False


class _Block:
    def __init__(self, run, number, inputs, buffers, max_iterations):
        self.run, self.number, self.inputs = run, number, inputs
        self.memory = {"work": buffers} | {array: {} for array in LDS_WORDS}
        self.phase, self.iterations_left = 0, max_iterations
        self.early_reads, self.loaders = [], set()
        self.in_phase = defaultdict(list)

    def tick(self):
        self.iterations_left -= 1
        if self.iterations_left < 0:
            raise TooLong
        return True

    def data(self, index):
        return self.inputs.initial("in", index)

    def peek(self, thread, array, index):
        value = self.memory[array].get(index)
        if value is not None:
            return value
        if array == "work":
            return self.inputs.initial(array, index)
        self.early_reads.append((array, index, thread))
        return self.inputs.garbage

    def load(self, thread, array, index):
        value = self.peek(thread, array, index)
        self.in_phase[array, index].append(Touch(self.number, self.phase, thread, "load", value, False))
        self.loaders.add((array, thread))
        return value

    def store(self, thread, array, index, value):
        old = self.memory[array].get(index, self.inputs.initial(array, index) if array == "work" else None)
        self.memory[array][index] = value = value & 0xFFFF_FFFF
        touch = Touch(self.number, self.phase, thread, "store", value, value != old, (array, thread) in self.loaders)
        self.in_phase[array, index].append(touch)

    def increment(self, thread, array, index):
        old = self.peek(thread, array, index)
        self.memory[array][index] = old + 1
        touch = Touch(self.number, self.phase, thread, "atomic", old, True, (array, thread) in self.loaders)
        self.in_phase[array, index].append(touch)
        return old

    def end_phase(self):
        for array, index, thread in self.early_reads:
            self.run.unwritten_reads.add((array, thread))
            # Another thread's store in the same phase might have come first: that is a race instead.
            if not any(each.kind == "store" and each.thread != thread for each in self.in_phase[array, index]):
                self.run.defects.add("lds-uninit")
        for place, touches in self.in_phase.items():
            self.run.touches[place] += touches
            if len(touches) > 1 and _is_race(touches):
                self.run.defects.add("global-race" if place[0] == "work" else "lds-race")
        self.phase, self.early_reads, self.in_phase = self.phase + 1, [], defaultdict(list)
        self.loaders.clear()

    def execute(self, function):
        inputs, hooks = self.inputs, (self.data, self.load, self.store, self.increment, self.tick)
        threads = [function(t, self.number, inputs.n, inputs.m, *hooks) for t in range(THREADS)]
        ready, waiting, furthest_exit = dict.fromkeys(range(THREADS)), {}, 0
        while ready:
            lanes = defaultdict(dict)
            for thread, answer in ready.items():
                try:
                    kind, site, operand = threads[thread].send(answer)
                except StopIteration as end:
                    furthest_exit = max(furthest_exit, end.value or math.inf)
                    continue
                if kind == "barrier":
                    waiting[thread] = site
                else:
                    lanes[kind, site, thread // WAVE][thread] = operand
            ready = _exchange(lanes)
            if waiting and not ready:
                self.meet(waiting, furthest_exit)
                ready, waiting, furthest_exit = dict.fromkeys(sorted(waiting)), {}, 0
        self.end_phase()

    def meet(self, waiting, furthest_exit):
        """The hardware counts arrivals at any barrier, and does not wait for threads that have ended."""
        are_apart = len(set(waiting.values())) > 1
        self.end_phase()
        if are_apart or len(waiting) < THREADS:
            # Threads that race for a word may each find another value in it, and part for that reason alone.
            if self.run.defects.isdisjoint(("lds-race", "global-race")):
                self.run.defects.add("barrier-divergent")
            self.run.splits.append(waiting)
            self.run.has_stray_threads |= are_apart or furthest_exit > min(waiting.values())[0]


def _exchange(lanes):
    """What each thread gets from the shuffle or vote that it waits at. A lane that is not there gives 0."""
    answers = {}
    for (kind, _, wave), operands in lanes.items():
        if kind == "vote":
            answers |= dict.fromkeys(operands, int(any(operands.values())))
        else:
            for thread, (_, lane) in operands.items():
                answers[thread] = operands.get(wave * WAVE + lane % WAVE, (0,))[0]
    return answers


class Interpreter:
    def __init__(self, statements):
        namespace = {}
        exec(as_python(statements), namespace)
        self._function = namespace["thread"]

    def run(self, inputs, max_iterations=5_000):
        run, buffers = Run(), {}
        for number in inputs.blocks:
            _Block(run, number, inputs, buffers, max_iterations).execute(self._function)
        for (array, index), touches in list(run.touches.items()):
            if array == "work" and len({each.block for each in touches}) > 1 and _is_race(touches):
                run.defects.add("global-race")
            if array in LDS_WORDS and index >= LDS_WORDS[array]:
                run.defects.add("lds-bounds")
        if run.has_stray_threads:
            run.defects &= {"barrier-divergent"}
        return run
