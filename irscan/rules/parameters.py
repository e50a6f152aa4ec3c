"""Names a noalias parameter in a finding, with what `--fix` needs to find it in the source."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from irscan.analysis.facts import KernelFacts
from irscan.analysis.noalias.exchanges import Exchange
from irscan.analysis.noalias.runs import Run
from irscan.analysis.sync.message_passing import MessagePass, message_passes
from irscan.core.findings import Draft, Finding, Location, Mention, Related, Severity
from irscan.core.names import bare_name, parameter_types, pointer_positions, short_name
from irscan.execution.events import Barrier, Event, Fence
from irscan.ir.source import (
    Place,
    counts_as_source,
    inlined_subprogram,
    parameter_name,
    source_checksum,
    source_position,
    subprogram_location,
)
from irscan.rules.describe import at, finding, sides, verb

# The first and the last calls say where a pointer comes from and goes; a library has up to thirty between.
_MAX_CALLS_SHOWN = 4

Sentence = str | tuple[str | Mention, ...]


@dataclass(frozen=True)
class Parameter:
    """`index` counts from 0, as the source lists the parameters; it is None where the IR does not tell."""

    function: str
    name: str
    index: int | None
    location: Location
    details: dict[str, Any]

    @property
    def mention(self) -> str | Mention:
        """As a part of a sentence. Where the IR gives only the position, the source may yet give the name."""
        if self.name:
            return f"parameter `{self.name}`"
        if self.index is None:
            return f"argument {self.details['ir_parameter'] + 1} (as numbered after optimization)"
        return Mention(self.index, self.details["ir_parameter"])

    @property
    def text(self) -> str:
        return str(self.mention)

    @property
    def removal(self) -> tuple[str | Mention, ...]:
        return "remove `__restrict__` from ", self.mention, f" of `{self.function}`"

    @property
    def remedy(self) -> str:
        return "".join(map(str, self.removal))

    def finding(
        self,
        rule: str,
        severity: Severity,
        message: Sentence,
        *,
        related: Iterable[Related] = (),
        remedy: Sentence = "",
        assumptions: Iterable[str] = (),
        details: Mapping[str, Any] | None = None,
    ) -> Finding:
        draft = Draft(_parts(message), _parts(remedy))
        found = finding(
            rule,
            severity,
            self.location,
            "".join(map(str, draft.message)),
            subject=(self.name or self.text) if self.index is None else f"parameter {self.index + 1}",
            related=related,
            remedy="".join(map(str, draft.remedy)),
            assumptions=assumptions,
            details={**self.details, **(details or {})},
        )
        lacks_names = any(isinstance(part, Mention) for part in (*draft.message, *draft.remedy))
        return replace(found, draft=draft) if lacks_names else found


def _parts(sentence: Sentence) -> tuple[str | Mention, ...]:
    return (sentence,) if isinstance(sentence, str) else sentence


def parameter_of(facts: KernelFacts, run: Run) -> Parameter:
    noalias_call, metadata = run.noalias_call, facts.kernel.module.metadata
    details: dict[str, Any] = {"function_name": bare_name(noalias_call.symbol), "ir_parameter": noalias_call.parameter}
    name, index = run.name, None
    if function := noalias_call.function:
        argument, subprogram = function.arguments[noalias_call.parameter], function.attached("dbg")
        index, count = source_position(function, argument)
        name, location = parameter_name(function, argument), Place(function, 0).frames[0]
        name = name or ("this" if index is None else "")
        details |= {"parameter_index": index, "parameter_count": count}
        details["noalias_parameters"] = [each.index for each in function.restrict_arguments]
        details["counts_as_source"] = counts_as_source(function)
    else:
        stacks = (facts.kernel.stack(access.event.instruction) for access in run.accesses)
        subprogram = next(
            filter(None, (inlined_subprogram(each[0], noalias_call.symbol) for each in stacks if each)), ""
        )
        location = subprogram_location(metadata, subprogram, short_name(noalias_call.symbol))
        # Unused parameters may have been dropped before inlining, so the scope's number need not be the source's.
        pointers = pointer_positions(noalias_call.symbol)
        index = pointers[0] if len(pointers) == 1 else None
        details |= {"parameter_index": index, "parameter_count": len(parameter_types(noalias_call.symbol) or ())}
    details |= {"parameter": name, "source_md5": source_checksum(metadata, subprogram)}
    return Parameter(short_name(noalias_call.symbol), name, index, location, details)


def call_chain(facts: KernelFacts, run: Run, target: str) -> tuple[Related, ...]:
    """The calls that bring the pointer from the kernel to the function, outermost first."""
    if run.noalias_call.function is None:
        return ()
    calls = [frame for place in facts.kernel.stack(run.noalias_call.instruction) for frame in place.frames][::-1]
    callees = [*(call.function for call in calls[1:]), short_name(run.noalias_call.symbol)]
    chain = [
        Related(f"`{call.function}` calls `{callee}`", call) for call, callee in zip(calls[:-1], callees, strict=False)
    ]
    chain += [Related(f"`{call.function}` passes {target} here", call) for call in calls[-1:]]
    return tuple(chain if len(chain) <= _MAX_CALLS_SHOWN else chain[:2] + chain[-2:])


def sync_name(event: Event) -> str:
    return "barrier" if isinstance(event, Barrier) else "fence" if isinstance(event, Fence) else "wave barrier"


def exchange_places(facts: KernelFacts, exchange: Exchange) -> tuple[Related, ...]:
    """The first access, the barrier, and the second access."""
    barrier = at(facts, exchange.sync, f"this {sync_name(exchange.sync)} lies between")
    if exchange.conflict:
        before, after = sides(facts, exchange.conflict)
        return (*before, barrier, *after)
    first, later = exchange.first.event, exchange.second.event
    name = exchange.first.object.name
    return (
        at(facts, first, f"a thread {verb(first)} {name} here"),
        barrier,
        at(facts, later, f"one {verb(later)} it here"),
    )


def message_pass_findings(facts: KernelFacts, rule: str, run: Run) -> Iterator[Finding]:
    """For each hand-over by flag in which one side uses the parameter, and the flag, before the function returns."""
    for message_pass in facts.get(message_passes):
        ends = message_pass.release, message_pass.acquire
        if message_pass.is_evident and any(run.holds(side.flag) and side.data in run.accesses for side in ends):
            yield _message_pass_finding(facts, rule, run, message_pass)


def _message_pass_finding(facts: KernelFacts, rule: str, run: Run, message_pass: MessagePass) -> Finding:
    parameter, release, acquire = parameter_of(facts, run), message_pass.release, message_pass.acquire
    means = "a flag" if message_pass.steering else "the cluster barrier"
    return parameter.finding(
        rule,
        "error",
        (
            f"data is handed over behind {means} through `__restrict__` ",
            parameter.mention,
            f" of `{parameter.function}`",
        ),
        related=(
            *call_chain(facts, run, release.data.object.name),
            at(facts, release.data.event, "one thread writes the data here"),
            at(facts, release.flag, "and then signals here"),
            at(facts, acquire.flag, "another waits here"),
            at(facts, acquire.data.event, "and then reads; this load may be moved above the wait, or be reused"),
        ),
        remedy=parameter.removal,
    )
