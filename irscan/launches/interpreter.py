"""Runs a host module from its entry points down to its launches, and notes the kernels that it loses sight of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from irscan.core.errors import UnsupportedError
from irscan.core.names import parameter_types
from irscan.ir.model import Instruction
from irscan.ir.module import Definition
from irscan.ir.source import Place
from irscan.launches.constraints import Constraints, joined
from irscan.launches.expressions import UNDEFINED, Address, Node, Region, Symbol, Value, choice, opaque
from irscan.launches.flow import Flow, State
from irscan.launches.instructions import Evaluator
from irscan.launches.memory import Base, Memory, is_local, merged, names_in
from irscan.launches.program import HostProgram, is_stub
from irscan.launches.runtime import DIM3_CONSTRUCTORS, INQUIRIES, RUNTIME, Operand, Request, Role, Runtime, store_sides

# Instructions run from one entry point, a few seconds, after which its callees are run apart from it.
_MAX_STEPS = 300_000
# The same for a whole module, after which no caller's values reach a function that launches.
_MAX_MODULE_STEPS = 3_000_000
# Calls within calls; templates that dispatch on a list of sizes go about this deep.
_MAX_CALL_DEPTH = 64
# The functions that one call through a pointer may reach.
_MAX_CALLEES = 64


@dataclass(frozen=True)
class Sighting:
    """A launch, with the state in which it is made and the calls that lead there, outermost first."""

    request: Request
    state: State
    stack: tuple[Place, ...]


class Interpreter:
    def __init__(self, program: HostProgram) -> None:
        self.evaluator = Evaluator(program)
        self.steps = 0
        self.lost: dict[str, Definition | None] = {}
        """The stubs and handles that went where they were not followed, each with the function that let them go."""
        self.has_run: set[Definition] = set()
        self._program = program
        self._runtime = Runtime()
        self._sightings: list[Sighting] = []
        self._stack: list[Place] = []
        self._running: list[Definition] = []
        self._entries: dict[Definition, None] = {}
        self._pending: list[Definition] = []
        self._entered_at = 0

    @property
    def is_in_a_hurry(self) -> bool:
        return self.steps - self._entered_at > _MAX_STEPS or self.steps > _MAX_MODULE_STEPS

    def checkpoint(self) -> int:
        return len(self._sightings)

    def take_back(self, checkpoint: int) -> None:
        del self._sightings[checkpoint:]

    def knows_sizes_since(self, checkpoint: int) -> bool:
        for each in self._sightings[checkpoint:]:
            values = (each.request.kernel, *each.request.block)
            cases = each.state.constraints.cases(values, _MAX_CALLEES)
            if cases is None or any(isinstance(case.resolve(value), Node) for case in cases for value in values):
                return False
        return True

    def run(self, entries: Iterable[Definition]) -> Iterable[Sighting]:
        """Runs each entry with unknown arguments, and then each function that had to be left out on the way."""
        for entry in entries:
            self._defer(entry)
        while self._pending:
            entry, self._entered_at = self._pending.pop(0), self.steps
            try:
                self._run_entry(entry)
            except UnsupportedError:
                # The functions that were under way are left unfinished, so all that they name must stand alone.
                for function in dict.fromkeys([entry, *self._running]):
                    self._lose_all([each.name for each in function.references], function)
                self._stack, self._running = [], []
            while self.evaluator.stored_away:
                self._lose(self.evaluator.stored_away.pop(), entry)
            sightings, self._sightings = self._sightings, []
            yield from sightings

    def _run_entry(self, entry: Definition) -> None:
        arguments = [Symbol(each.type.bits, is_parameter=True) for each in entry.arguments]
        state = State(Memory(self.evaluator.initial, {}), Constraints())
        may_return_kernel = entry.signature[0].endswith(" ptr ")
        if outcome := self._run(entry, arguments, state, may_return_kernel):
            self._hand_over([outcome[1]], outcome[0].memory, entry)

    def _lose_all(self, names: Iterable[str], where: Definition) -> None:
        for name in names:
            self._lose(name, where)

    def _defer(self, function: Definition) -> None:
        if function not in self._entries:
            self._entries[function] = None
            self._pending.append(function)

    def _lose(self, name: str, where: Definition | None) -> None:
        """A kernel may now be launched, or a function called, in ways that are not seen."""
        function = self._program.module.function(name)
        if name in self._program.kernels:
            self.lost.setdefault(name, where)
        elif function and function.is_defined and name in self._program.leading:
            self._defer(function)

    def _run(
        self, definition: Definition, arguments: Sequence[Value], state: State, needs_result: bool
    ) -> tuple[State, Value] | None:
        function = self._program.function(definition)
        if definition not in self.has_run:
            self.has_run.add(definition)
            unseen = function.named_in_handlers if function else [each.name for each in definition.references]
            self._lose_all(unseen, definition)
        if function is None:
            self._hand_over(arguments, state.memory, definition)
            return state, UNDEFINED
        copies = list(arguments)
        for parameter in function.arguments[: len(copies)]:
            if "byval" in parameter.attributes and parameter.pointee:
                copies[parameter.index] = Address(Region(parameter.pointee))
                state.memory.transfer(copies[parameter.index], arguments[parameter.index], parameter.pointee.size)
        self._running.append(definition)
        outcome = Flow(self, function, copies, needs_result).run(state)
        self._running.pop()
        return outcome

    def call(self, flow: Flow, call: Instruction, state: State) -> State | None:
        callee = flow.function.callee_of[call]
        if callee.startswith("@llvm."):
            flow.registers[call] = self.evaluator.intrinsic(callee.split(".")[1], call, flow.registers, state.memory)
            return state
        self._stack.append(Place(flow.function.definition, flow.function.line_of[call]))
        if callee.startswith("%"):
            outcome = self._call_through(flow.value(flow.function.values[callee]), flow, call, state)
        else:
            outcome = self._call_named(callee[1:] if callee.startswith("@") else "", flow, call, state)
        self._stack.pop()
        if outcome is None:
            return None
        flow.registers[call] = Symbol(call.type.bits) if outcome[1] is UNDEFINED else outcome[1]
        return outcome[0]

    def _call_through(self, pointer: Value, flow: Flow, call: Instruction, state: State) -> tuple[State, Value] | None:
        outcomes = []
        for case in state.constraints.cases([pointer], _MAX_CALLEES) or [state.constraints]:
            target, copy = case.resolve(pointer), State(state.memory.copy(), case)
            name = "".join(names_in(target)) if isinstance(target, Address) else ""
            if isinstance(target, Symbol) and target.region and self._program.may_be_handle(target.region.name):
                name = target.region.name
            if not name:
                self._hand_over([pointer], copy.memory, flow.function.definition)
            if outcome := self._call_named(name, flow, call, copy):
                outcomes.append(outcome)
        if len(outcomes) < 2:
            return next(iter(outcomes), None)
        constraints, join = joined([each.constraints for each, _ in outcomes])
        memory = merged([each.memory for each, _ in outcomes], join)
        return State(memory, constraints), choice(join, call.type.bits, [result for _, result in outcomes])

    def _call_named(self, name: str, flow: Flow, call: Instruction, state: State) -> tuple[State, Value] | None:
        program, values = self._program, [flow.value(each) for each in call.operands]
        if name in DIM3_CONSTRUCTORS and values:
            store_sides(values[0], values[1:], state.memory)
            return state, UNDEFINED
        callee = program.module.function(name)
        is_kernel = name in program.kernels or program.may_be_handle(name)
        is_foreign = not (callee and callee.is_defined)
        if (is_foreign and (name in RUNTIME or is_kernel)) or (callee and program.is_plain_stub(callee)):
            operands = [(each.type, value) for each, value in zip(call.operands, values, strict=True)]
            return state, self._call_runtime(name, operands, state, is_foreign)
        if callee and self._is_followed(callee, values, flow, call):
            needs_result = flow.needs_result or flow.function.may_launch_after(call)
            return self._run(callee, values, state, needs_result)
        self._lose(name, flow.function.definition)
        read_only = program.read_only_arguments(callee, len(values)) if callee else frozenset()
        pointers = [
            (value, index in read_only)
            for index, (operand, value) in enumerate(zip(call.operands, values, strict=True))
            if operand.type.holds_pointer or isinstance(value, Address)
        ]
        where = None if name.startswith(INQUIRIES) else flow.function.definition
        self._hand_over([value for value, is_kept in pointers if not is_kept], state.memory, where)
        for value in [value for value, is_kept in pointers if is_kept]:
            # What a constant struct points to, as a lambda's captures do, may still change.
            self._release(state.memory.reachable(value), state.memory, where, kept=1)
        numbers = [value for operand, value in zip(call.operands, values, strict=True) if operand.type.kind == "int"]
        return state, opaque(call.type.bits, numbers) if numbers and call.type.kind == "int" else UNDEFINED

    def _is_followed(self, callee: Definition, values: Sequence[Value], flow: Flow, call: Instruction) -> bool:
        if not callee.is_defined or callee.is_variadic or len(self._stack) > _MAX_CALL_DEPTH:
            return False
        if is_stub(callee):
            return True
        if callee in self._running:
            return False
        if callee.name in self._program.leading:
            return not self.is_in_a_hurry or self._program.is_small(callee)
        # A helper that is given a function which launches will call it.
        if any(name in self._program.leading for each in values for name in names_in(each)):
            return True
        # Much of a library's host code reports errors: after its last launch, or to a stream that is no local.
        if flow.function.definition.name in self._program.leading and call.block not in flow.function.before_launches:
            return False
        is_about_globals = call.type.kind in ("ptr", "other") and not any(map(is_local, values))
        return self._program.is_small(callee) and not (is_about_globals and self._program.calls_out(callee))

    def _hand_over(self, pointers: Sequence[Value], memory: Memory, where: Definition | None) -> None:
        """Gives pointers to code that is not followed. It is taken to keep none of them past its return."""
        for pointer in pointers:
            self._release(memory.reachable(pointer), memory, where)

    def _release(self, bases: Sequence[Base], memory: Memory, where: Definition | None, kept: int = 0) -> None:
        memory.forget(*bases[kept:])
        if where:
            for base in bases:
                if isinstance(base, Region) and base.name:
                    self._lose(base.name, where)

    def _call_runtime(self, name: str, operands: list[Operand], state: State, is_foreign: bool) -> Value:
        role = RUNTIME.get(name)
        if role is None:
            # In a call of another unit's stub, a struct in registers may shift the arguments.
            declared = parameter_types(name.strip('"')) if is_foreign else operands
            arguments = operands if declared is not None and len(declared) == len(operands) else 0
            request: Request | None = self._runtime.as_pushed(self.evaluator.address_of(name), state.memory, arguments)
        else:
            request = self._runtime.call(role, operands, state.memory)
        if request:
            snapshot = State(state.memory.copy(), state.constraints)
            self._sightings.append(Sighting(request, snapshot, tuple(self._stack)))
        return 0 if role in (Role.PUSH, Role.POP, Role.SUCCEEDS) else UNDEFINED
