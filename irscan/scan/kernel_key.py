"""A digest of all that decides a kernel's verdict, apart from source positions and the name of the target."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from irscan.core.findings import Location
from irscan.core.serialization import encode
from irscan.ir.module import Definition, Variable
from irscan.ir.outline import Outline, digest_of, outline_of
from irscan.ir.scanner import NODE, call_of, statement_of
from irscan.scan.cache_key import scan_fingerprint
from irscan.scan.unit import Unit

Member = Definition | Variable

# Which instructions a target has shows in the calls that a kernel makes. These features change what code means.
_MEANINGFUL_FEATURE = re.compile(r"[+-](?:wavefrontsize\d+|cumode|tgsplit|precise-memory)")
_TARGET_ATTRIBUTE = re.compile(r' "target-(?:cpu|features)"="[^"]*"')
# Clang numbers types of equal names, and linking the device library numbers them again.
_TYPE_NUMBER = re.compile(r'(?:\.\d+)+"?$|"$')
_DEBUG_NODE = re.compile(r"(?:distinct )?!DI")


def is_debug_node(text: str) -> bool:
    return _DEBUG_NODE.match(text) is not None


class KernelKeys:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._module = module = unit.module
        self._outlines = unit.skeletons.outlines
        self._digests: dict[Member, str] = {}
        self._successors: dict[Member, tuple[Member, ...]] = {}
        self._meanings: dict[str, str] = {}
        # The lane groups matter only to kernels with certain accesses, so each entry lists those that it rests on.
        model = {
            key: value for key, value in vars(unit.target).items() if key[0] != "_" and key not in ("arch", "lanes")
        }
        facts = (module.triple, module.layout, module.producer, module.has_alias_scopes, module.is_opencl, model)
        # Outlines tell clang's names for types from those of values. The few other types count for every kernel.
        others = [f"{name} {text}" for name, text in module.types.definitions.items() if not outline_of(name).names]
        self._common = digest_of(
            [scan_fingerprint(unit.options), repr(facts), *self._meaning(outline_of("".join(others)))]
        )

    def members(self, kernel: Definition) -> list[Member]:
        """The kernel, and the functions and variables that it reaches."""
        found, seen = list[Member]([kernel]), set[Member]([kernel])
        for member in found:
            if (successors := self._successors.get(member)) is None:
                indirect = member.callees if isinstance(member, Definition) else ()
                successors = self._successors[member] = tuple(dict.fromkeys((*member.references, *indirect)))
            if not seen.issuperset(successors):
                found += [each for each in successors if each not in seen]
                seen.update(successors)
        return found

    def key(self, kernel: Definition) -> str:
        declared = self._unit.declared(kernel)
        places = [launch.location for launch in declared.launches]
        launches = tuple(replace(each, location=_unplaced(each.location, places)) for each in declared.launches)
        stated = [encode(replace(declared, launches=launches)), self._module.annotations.get(kernel.name)]
        # Literals are numbered through the module, so their order must not count.
        digests = sorted({self._digests.get(each) or self._digest(each) for each in self.members(kernel)})
        return digest_of([self._common, kernel.name, json.dumps(stated), *digests])

    def _digest(self, member: Member) -> str:
        if isinstance(member, Variable):
            name, contents = self._outlines.lasting_name(member), outline_of(member.definition)
            parts = [name, repr((member.space, member.kind, member.external)), *self._meaning(contents)]
        else:
            parts = [*self._meaning(self._outlines.of(member)), *self._calls_made(member)]
        # A verdict from another target has that target's name replaced, which would spoil such a symbol.
        if self._unit.target.name in member.name:
            parts.append(self._unit.target.name)
        self._digests[member] = digest = digest_of(parts)
        return digest

    def _calls_made(self, function: Definition) -> Iterator[str]:
        """What the target's patterns say of the function and its assembly, and where its pointers may lead."""
        unit = self._unit
        yield repr(unit.target.effects_of(function.symbol))
        yield from [target.name for targets in function.indirect_targets.values() for target in targets]
        if " asm " in self._outlines.of(function).template:
            for call in filter(None, [call_of(statement_of(line)) for line in function.lines if " asm " in line]):
                if call.assembly:
                    yield repr(unit.call_graph.effects_of_assembly(call.assembly))

    def _meaning(self, outline: Outline) -> list[str]:
        numbers, known = dict[str, int](), self._meanings
        return [outline.template, *[known.get(name) or self._meaning_of(name, numbers) for name in outline.names]]

    def _meaning_of(self, name: str, numbers: dict[str, int]) -> str:
        """`numbers` tells apart the metadata nodes of one function that have equal contents, as alias scopes do."""
        if NODE.fullmatch(name):
            if name in numbers:
                return f"!{numbers[name]}"
            text = self._module.metadata.node(name)
            if is_debug_node(text):
                return "!"
            if NODE.search(text) or text.startswith("distinct"):
                numbers[name] = len(numbers)
                return NODE.sub(lambda found: f"({self._meaning_of(found[0], numbers)})", text)
            meaning = text
        elif name[0] == "#":
            group = self._module.attribute_groups.get(name, "")
            meaning = " ".join([_TARGET_ATTRIBUTE.sub("", group), *_MEANINGFUL_FEATURE.findall(group)])
        elif name[0] == "%":
            meaning = _TYPE_NUMBER.sub("", name) + self._outlines.layout_of(name)
        else:
            variable = self._module.variables.get(name[1:]) if name[0] == "@" else None
            meaning = self._outlines.lasting_name(variable) if variable else name
        self._meanings[name] = meaning
        return meaning


def _unplaced(location: Location, all_places: list[Location]) -> Location:
    """In place of the line stands which of the launches share it."""
    return Location(location.file, all_places.index(location), function=location.function)
