"""Turns what is declared about a kernel's blocks into the launches that it is to be judged under."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from irscan.analysis.shapes import likely_shapes, named_counts, unlikely_shapes
from irscan.core.launches import MAX_ARGUMENT_VARIANTS, UNKNOWN, KernelLaunch, Span
from irscan.core.options import MAX_BLOCK_THREADS, BlockSize
from irscan.execution.launch import Declared, Launch, ShapeSource, as_shape
from irscan.program.sites import Sites


@dataclass(frozen=True)
class LaunchSet:
    """The kernel is launched in one of these ways at least; the likeliest comes first."""

    launches: tuple[Launch, ...]
    host: KernelLaunch | None = None
    """The launch in host code that they stand for."""


@dataclass(frozen=True)
class KnownLaunch(LaunchSet):
    """One launch, which is stated."""


@dataclass(frozen=True)
class Alternatives(LaunchSet):
    """The host picks among these, perhaps by the device, so some may never happen on this target."""


@dataclass(frozen=True)
class Examples(LaunchSet):
    """The host computes the block from the kernel's arguments; these are some of the results."""


@dataclass(frozen=True)
class Guess(LaunchSet):
    """Nothing states the shape."""


class LaunchSets:
    def __init__(self, declared: Declared, sites: Sites, wave: int) -> None:
        self._declared = declared
        self._sites = sites
        self._wave = wave

    @cached_property
    def all(self) -> list[LaunchSet]:
        """Never empty. A launch that the kernel's bound refuses cannot run, and is left out."""
        declared = self._declared
        usable = list(filter(declared.admits, declared.launches))
        # A kernel's launches on devices with other waves matter only if there are no others.
        usable = [each for each in usable if each.wave in (None, self._wave)] or usable
        if shape := declared.shape:
            source: ShapeSource = "attribute" if declared.required else "option"
            hosts = self._distinct([each for each in usable if each.admits(shape)])
            return [self._known(shape, source, host) for host in hosts] or [self._known(shape, source, None)]
        certain = self._distinct([each for each in usable if each.shape and each.is_certain])
        sets: list[LaunchSet] = [self._known(each.shape, "launch", each) for each in certain if each.shape]
        sets += self._alternatives([each for each in usable if each.shape and not each.is_certain])
        sets += map(self._unknown, _pooled([each for each in usable if not each.shape]))
        return sets or [self._unknown(None)]

    def further(self, launch_set: LaunchSet, rows: Iterable[int] = (), is_thorough: bool = True) -> list[Launch]:
        """The launches that a set allows beyond its likely ones. `rows` are lengths to try for a single axis."""
        if not isinstance(launch_set, Guess):
            return []
        shapes: list[BlockSize] = []
        if self._sites.axes_used == 1:
            shapes += ((count, 1, 1) for count in (*rows, *named_counts(self._sites)))
        if is_thorough:
            shapes += unlikely_shapes(self._sites)
        return [each for each in self._guesses(shapes, launch_set.host) if each not in launch_set.launches]

    def rows(self, launch_set: LaunchSet, counts: Iterable[int]) -> tuple[Launch, ...]:
        """Blocks of one axis, as far as the kernel and the host allow them."""
        return self._guesses(((count, 1, 1) for count in counts), launch_set.host)

    def in_turn(self, launch_set: LaunchSet) -> Iterator[Launch]:
        """The likely launches, then the further ones, which are worked out only if they are asked for."""
        yield from launch_set.launches
        yield from self.further(launch_set)

    def _launch(self, shape: BlockSize, source: ShapeSource, host: KernelLaunch | None) -> Launch:
        if host is None:
            return Launch(shape, self._wave, source)
        x, y, z = (each.value for each in host.grid)
        lds_bytes = host.lds_bytes.value if self._sites.uses_lds else None
        return Launch(shape, self._wave, source, (x, y, z), lds_bytes, host.arguments)

    def _known(self, shape: BlockSize, source: ShapeSource, host: KernelLaunch | None) -> LaunchSet:
        return KnownLaunch((self._launch(shape, source, host),), host)

    def _distinct(self, hosts: Sequence[KernelLaunch]) -> Iterator[KernelLaunch]:
        by_size: dict[object, dict[object, KernelLaunch]] = {}
        for host in hosts:
            by_size.setdefault((host.block, host.lds_bytes.value), {}).setdefault((host.grid, host.arguments), host)
        most = MAX_ARGUMENT_VARIANTS if self._sites.uses_lds or self._sites.synchronizes else 1
        for variants in by_size.values():
            has_constants = all(any(each.span.value is not None for each in x.arguments) for x in variants.values())
            if len(variants) <= most and has_constants:
                yield from variants.values()
            else:
                yield reduce(KernelLaunch.joined, variants.values())

    def _alternatives(self, hosts: Sequence[KernelLaunch]) -> list[LaunchSet]:
        distinct = list(self._distinct(hosts))
        # Libraries with a table of sizes for each device take the bound from the same table.
        distinct = [each for each in distinct if each.fewest_threads == self._declared.threads] or distinct
        distinct.sort(key=lambda each: -each.fewest_threads)
        launches = tuple(self._launch(each.shape, "launch", each) for each in distinct if each.shape)
        return [Alternatives(launches, distinct[0])] if launches else []

    def _unknown(self, host: KernelLaunch | None) -> LaunchSet:
        declared = self._declared
        if declared.default and (host is None or host.admits(declared.default)):
            return self._known(declared.default, "option", host)
        if declared.is_exact and self._sites.axes_used == 1:
            return self._known((declared.limit, 1, 1), "attribute", host)
        if host and (examples := self._examples(host)):
            return Examples(examples, host)
        shapes = likely_shapes(self._sites, declared, self._wave)
        if host:
            shapes = [each for shape in shapes for each in _nearest(shape, host)]
        launches = self._guesses(shapes, host) or self._guesses(unlikely_shapes(self._sites), host)
        return Guess(launches or (self._launch((declared.limit, 1, 1), "guess", host),), host)

    def _examples(self, host: KernelLaunch) -> tuple[Launch, ...]:
        """Those of several waves first, and of these the smallest, whose loops are shortest."""
        launches = [
            self._launch(each.shape, "launch", replace(host, lds_bytes=each.lds_bytes, arguments=each.arguments))
            for each in host.examples
            if self._declared.allows(each.shape)
        ]
        return tuple(sorted(launches, key=lambda each: (not each.has_several_waves, abs(each.threads - each.wave))))

    def _guesses(self, shapes: Iterable[BlockSize], host: KernelLaunch | None) -> tuple[Launch, ...]:
        allowed = (each for each in dict.fromkeys(shapes) if self._declared.allows(each))
        return tuple(self._launch(each, "guess", host) for each in allowed if host is None or host.admits(each))


def _pooled(hosts: Sequence[KernelLaunch]) -> Iterable[KernelLaunch]:
    """Launches of run-time sizes are one if they fix the same sides; examples speak for their whole statement."""
    exemplified = {each.location for each in hosts if each.examples}
    pools: dict[object, KernelLaunch] = {}
    for each in hosts:
        if each.examples or each.location not in exemplified:
            key = tuple(side.value for side in each.block), bool(each.examples)
            pool = pools.get(key, each)
            examples = {example.sides: example for example in (*each.examples, *pool.examples)}
            pools[key] = replace(pool.joined(each), examples=tuple(examples.values()))
    return pools.values()


def _nearest(shape: BlockSize, host: KernelLaunch) -> Iterator[BlockSize]:
    """The shape with the sides that the host fixes, then one with as many threads along the first open axis."""
    yield as_shape([_closest(side, span) for side, span in zip(shape, host.block, strict=True)])
    sides = [span.value or 1 for span in host.block]
    axis = next(axis for axis, span in enumerate(host.block) if span.value is None)
    sides[axis] = _closest(max(math.prod(shape) // math.prod(sides), 1), host.block[axis])
    yield as_shape(sides)


def _closest(side: int, span: Span) -> int:
    if span == UNKNOWN:
        return side
    rounded = -(-max(side, span.low or 1) // span.step) * span.step
    return min(rounded, (span.high or MAX_BLOCK_THREADS) // span.step * span.step)
