"""Questions about what values are built from, for those who ask again and again about values with much in common."""

from collections.abc import Callable

from irscan.symbolic.nodes import Guard, Number, Term


class Subterms:
    """Finds the terms of one kind. Each node is looked at once, however many values it goes into.

    The arguments of the leaves that `is_end` accepts are not looked into.
    """

    def __init__(self, is_wanted: Callable[[Term], object], is_end: Callable[[Term], object]) -> None:
        self._is_wanted = is_wanted
        self._is_end = is_end
        self._wanted: list[Term] = []
        self._bitsets: dict[Term | Guard, int] = {}

    def under(self, *roots: Number | Guard) -> list[Term]:
        """Oldest first."""
        bitset, found = self.bitset(*roots), []
        while bitset:
            position = bitset.bit_length() - 1
            found.append(self._wanted[position])
            bitset ^= 1 << position
        return sorted(found, key=_serial)

    def bitset(self, *roots: Number | Guard) -> int:
        """The same terms as one bit each, which tells cheaply whether two values have any in common."""
        bitset = 0
        for root in roots:
            if not isinstance(root, int):
                bitset |= self._bitset_of(root)
        return bitset

    def _bitset_of(self, node: Term | Guard) -> int:
        bitset = self._bitsets.get(node)
        if bitset is not None:
            return bitset
        bitset = 0
        if isinstance(node, Guard):
            if not node.is_known:
                bitset = self._bitset_of(node.atom) | self._bitset_of(node.high) | self._bitset_of(node.low)
        else:
            if node.op != "leaf" or (node.args and not self._is_end(node)):
                for each in node.args:
                    if not isinstance(each, int):
                        bitset |= self._bitset_of(each)
            if self._is_wanted(node):
                bitset |= 1 << len(self._wanted)
                self._wanted.append(node)
        self._bitsets[node] = bitset
        return bitset


def _serial(term: Term) -> int:
    return term.serial
