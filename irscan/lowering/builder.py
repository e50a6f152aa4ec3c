"""Makes the skeletons of a module's functions, one for all the functions that differ only in names."""

from collections.abc import Callable, Sequence

from irscan.core.closure import Closure
from irscan.ir.module import Definition, Module, Variable
from irscan.ir.outline import Outline, Outlines, digest_of, outline_of
from irscan.ir.scanner import call_of, split_list, statement_of
from irscan.lowering.adapters import define_choice, define_wrapper
from irscan.lowering.instructions import IGNORED_CALLS, Line, Rewriter
from irscan.lowering.skeleton import COPY_INTRINSICS, VARIADIC_BUFFER, CallPolicy, Role, Skeleton, declared_name

# Functions that call each other in a circle are inlined in a row until the ways through them could be this many.
_MAX_WAYS_THROUGH_CYCLE = 256
_HARMLESS_CALLS = COPY_INTRINSICS + IGNORED_CALLS

_Callees = dict[Definition, Skeleton | None]
"""None for a function that stays a call."""


class Skeletons:
    def __init__(self, module: Module, policy: CallPolicy) -> None:
        self.module = module
        self.outlines = Outlines(module)
        self.rewriter = Rewriter(module, policy)
        self._policy = policy
        self._is_inlined: dict[Definition, bool] = {}
        self._call_graph = Closure[Definition, None](lambda each: ((), filter(self.is_inlined, each.callees)))
        self._of_function: dict[tuple[Definition, frozenset[Definition]], Skeleton] = {}
        self._by_digest: dict[str, Skeleton] = {}
        self._count = 0
        self._identities: dict[str, str] = {}
        self._first_type_with_layout: dict[str, str] = {}

    def is_inlined(self, function: Definition) -> bool:
        if function not in self._is_inlined:
            self._is_inlined[function] = function.is_defined and not self._policy.is_described(function)
        return self._is_inlined[function]

    def of(self, function: Definition, callers: frozenset[Definition] = frozenset()) -> Skeleton:
        """`callers` are the running functions that it may call again. Such a call stays a call."""
        if (known := self._of_function.get((function, callers))) is None:
            cycle, running = self._call_graph.cycle_of(function), callers | {function}
            is_too_deep = len(cycle) ** (len(running) + 1) > _MAX_WAYS_THROUGH_CYCLE
            callees: _Callees = {}
            for callee in function.callees:
                is_recursive = callee in running or (callee in cycle and is_too_deep)
                if is_recursive or not self.is_inlined(callee):
                    callees[callee] = None
                else:
                    callees[callee] = self.of(callee, running if callee in cycle else frozenset())
            known = self._of_function[function, callers] = self._entry(function, callees)
        return known

    def respelled(self, text: str) -> tuple[str, list[Definition | Variable]]:
        """A type or a constant as skeletons spell it, and what it names."""
        outline = outline_of(text)
        named = [self.module.lookup(name[1:]) for name in outline.names if name[0] == "@"]
        return outline.filled(map(self._spelling, outline.names)), list(filter(None, named))

    def _shared(self, identity: Sequence[str], define: Callable[[Skeleton], None]) -> Skeleton:
        digest = digest_of(identity)
        if digest not in self._by_digest:
            self._count += 1
            skeleton = Skeleton(self._count, digest)
            define(skeleton)
            self._by_digest[digest] = skeleton
        return self._by_digest[digest]

    def _entry(self, function: Definition, callees: _Callees) -> Skeleton:
        """What a call of the function is turned into."""
        outline, is_watched = self.outlines.of(function), self._policy.is_watched(function)
        inlined = {f"@{callee.name}": skeleton.digest for callee, skeleton in callees.items() if skeleton}
        names = _without_own(outline.names)
        uses = zip(names, outline.is_called, strict=True)
        identity = [
            outline.template,
            *[(is_called and inlined.get(name)) or self._identity(name) for name, is_called in uses],
        ]
        # Which function a pointer or a marker stands for matters, and not only what that function does.
        if is_watched:
            identity.append(function.name)
        if function.indirect_targets or "...)" in outline.template:
            identity += _identities_of(callees)
        body = self._shared(
            identity, lambda new: self._define_body(new, function, Outline(outline.template, names), callees)
        )
        entry = body
        if function.restrict_arguments:
            entry = self._shared([body.digest, function.name], lambda new: self._define_wrapper(new, function, body))
        if is_watched:
            self.rewriter.watched[entry.name] = function
        return entry

    def _identity(self, name: str) -> str:
        """What a name other than that of an inlined callee contributes to the digest."""
        if (known := self._identities.get(name)) is None:
            if name[0] in "#!":
                return ""
            target = self.module.lookup(name[1:]) if name[0] == "@" else None
            known = (
                self.outlines.lasting_name(target) if isinstance(target, Variable) else self.outlines.layout_of(name)
            )
            self._identities[name] = known
        return known

    def _spelling(self, name: str) -> str:
        if name[0] in "#!":
            return f"{name[0]}0"
        if name[0] == "@":
            target = self.module.lookup(name[1:])
            return f"@{declared_name(target)}" if target else name
        return self._first_type_with_layout.setdefault(self.outlines.layout_of(name), name)

    def _define_body(self, skeleton: Skeleton, function: Definition, outline: Outline, callees: _Callees) -> None:
        rewriter, template = self.rewriter, outline.template
        spellings = []
        for name, is_called in zip(outline.names, outline.is_called, strict=True):
            target = self.module.lookup(name[1:]) if name[0] == "@" else None
            if is_called and isinstance(target, Definition):
                spellings.append(self._note_call(skeleton, target, callees[target]))
                continue
            if target:
                skeleton.declared[target] = None
            spellings.append(self._spelling(name))
        texts = outline.filled(spellings).split("\n")[1:]
        lines = list(map(rewriter.line, texts))
        for number, targets in _adapted_calls(function, callees).items():
            lines[number - 1] = self._through_choice(skeleton, texts[number - 1], {t: callees[t] for t in targets})
        body = []
        for number, (text, is_located, marker, types, moves_struct) in enumerate(lines, 1):
            if marker:
                body.append(f"call void {marker}{skeleton.location(number)}")
            body.append(text + skeleton.location(number) if is_located else text)
            skeleton.types.update(types)
            skeleton.struct_moves += moves_struct
        if "\n  fence " in template or " asm " in template:
            skeleton.is_plain = False
        if function.may_loop:
            skeleton.loop_distance = 0
        skeleton.define(*self._signature(skeleton, function), body, Role.BODY)

    def _note_call(self, skeleton: Skeleton, function: Definition, callee: Skeleton | None) -> str:
        if callee:
            skeleton.calls(callee)
            return f"@{callee.name}"
        skeleton.declared[function] = None
        skeleton.is_plain &= function.name.startswith(_HARMLESS_CALLS) or self._policy.is_pure(function)
        return f"@{function.name}"

    def _signature(self, skeleton: Skeleton, function: Definition) -> tuple[str, list[str]]:
        before, listed, _ = function.signature
        result = self.rewriter.result(self.respelled(before)[0])
        parameters = [
            f"ptr {VARIADIC_BUFFER}" if each == "..." else self.rewriter.plain(each)
            for each in split_list(self.respelled(listed)[0])
        ]
        skeleton.types.update(self.rewriter.named_types(" ".join([result, *parameters])))
        return result, parameters

    def _define_wrapper(self, wrapper: Skeleton, function: Definition, body: Skeleton) -> None:
        result, parameters = self._signature(wrapper, function)
        define_wrapper(wrapper, function, body, result, [each.rpartition(" %")[0] for each in parameters])

    def _through_choice(self, caller: Skeleton, text: str, targets: _Callees) -> Line:
        statement = statement_of(text)
        call = call_of(statement)
        assert call
        result, types = self.rewriter.result(call.returns), list(map(self.rewriter.plain_type, call.arguments))
        signature = outline_of(" ".join([result, *types]))
        pointer = f"ptr {call.space}".strip()
        identity = [pointer, signature.template, *map(self._identity, signature.names), *_identities_of(targets)]
        choice = self._shared(identity, lambda new: define_choice(new, list(targets.items()), result, types, pointer))
        caller.calls(choice)
        arguments = [*call.arguments, f"{pointer} {call.callee}" if call.is_indirect else "ptr null"]
        assignment = f"{statement.result} = " if statement.result else ""
        return self.rewriter.line(f"  {assignment}call {result} @{choice.name}({', '.join(arguments)})")


def _without_own(names: tuple[str, ...]) -> tuple[str, ...]:
    own = next(index for index, name in enumerate(names) if name[0] == "@")
    return (*names[:own], "#", *names[own + 1 :])


def _identities_of(callees: _Callees) -> list[str]:
    return [f"{function.name} {skeleton.digest if skeleton else ''}" for function, skeleton in callees.items()]


def _adapted_calls(function: Definition, callees: _Callees) -> dict[int, tuple[Definition, ...]]:
    """By line, the targets of the calls that cannot be inlined as they stand."""
    found = {number: targets for number, targets in function.indirect_targets.items() if targets}
    if variadic := {each for each, skeleton in callees.items() if skeleton and each.is_variadic}:
        calls = [(number, function.callees_at(number)) for number in range(1, len(function.lines))]
        found |= {number: targets for number, targets in calls if variadic.intersection(targets)}
    return found
