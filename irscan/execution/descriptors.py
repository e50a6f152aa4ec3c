"""The LDS bytes that a matrix descriptor of PTX's `wgmma` stands for.

An operand has `rows` rows of 32 bytes, and is read in chunks of 16 bytes. The layouts are the canonical ones of the
PTX ISA. The array is taken to be aligned to its swizzle pattern, as the instruction requires.
"""

import numpy as np
from numpy.typing import NDArray

from irscan.execution.algebra import Algebra
from irscan.execution.events import Address, MemoryObject, Pointer
from irscan.symbolic.nodes import Guard, Number, Term, is_concrete
from irscan.symbolic.substitution import Substitution
from irscan.symbolic.terms import Terms, concrete

CHUNK_BYTES = 16
CHUNKS_PER_ROW = 2
_FIELD = 0x3FFF
# By the descriptor's two highest bits, the chunks in one line of the swizzle pattern.
_CHUNKS_PER_LINE = np.array([1, 8, 4, 2])


class _AtAddressZero(Substitution):
    """Moves each LDS array there, and notes which it has met."""

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms)
        self.arrays: set[MemoryObject] = set()

    def _replacement(self, leaf: Term) -> Number:
        if isinstance(leaf.identity, MemoryObject) and leaf.identity.space == "lds":
            self.arrays.add(leaf.identity)
            return 0
        return leaf


class Descriptor:
    def __init__(self, algebra: Algebra, value: Number, is_transposed: bool) -> None:
        self._algebra = algebra
        self._is_transposed = is_transposed
        moving = _AtAddressZero(algebra.terms)
        self._choices = self._known_choices(algebra.guards.true, moving.number(value))
        self._arrays = moving.arrays

    def pointer(self, chunks: NDArray[np.int64]) -> Pointer:
        """Where each thread finds the chunk with its number."""
        algebra = self._algebra
        array = next(iter(self._arrays)) if len(self._arrays) == 1 else algebra.some_lds
        addresses = []
        for when, value in self._choices:
            offsets = self._offsets(value, chunks) if is_concrete(value) and array is not algebra.some_lds else None
            offset = algebra.unknown(64) if offsets is None else algebra.terms.known(offsets.astype(np.uint64), 64)
            addresses.append(Address(when, array, offset))
        return Pointer(tuple(addresses))

    def _known_choices(self, when: Guard, value: Number) -> list[tuple[Guard, Number]]:
        if isinstance(value, int) or value.op != "select" or not value.choices:
            return [(when, value)]
        guards, (test, then, otherwise) = self._algebra.guards, value.args
        taken, left = guards.both(when, test), guards.without(when, test)
        return self._known_choices(taken, then) + self._known_choices(left, otherwise)

    def _offsets(self, value: Number, chunks: NDArray[np.int64]) -> NDArray[np.int64] | None:
        fields = np.full(len(chunks), concrete(value), np.uint64).view(np.int64)
        start, leading, stride = (fields >> shift & _FIELD for shift in (0, 16, 32))
        if (fields >> 49 & 7).any():
            # The pattern starts at another line than the first.
            return None
        line = _CHUNKS_PER_LINE[fields >> 62 & 3]
        if self._is_transposed:
            across, k = divmod(chunks, 16)
            plain = across * stride + k % 8 + k // 8 * leading
            swizzled = across % line + across // line * leading + k % 8 * line + k // 8 * stride
        else:
            row, half = divmod(chunks, CHUNKS_PER_ROW)
            plain = row % 8 + row // 8 * stride + half * leading
            swizzled = row % 8 * line + row // 8 * stride + half
        place = start + np.where(line == 1, plain, swizzled)
        offsets: NDArray[np.int64] = (place ^ (place >> 3 & line - 1)) * CHUNK_BYTES
        return offsets
