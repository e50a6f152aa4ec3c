"""Why an input that was read still does not count as checked."""

from dataclasses import dataclass
from typing import Literal

GapKind = Literal["unchecked", "undecided", "optimized", "unlinked", "uncalled"]
"""
- `unchecked`: no rule saw the kernels.
- `undecided`: a rule that must decide left a question open.
- `optimized`: the IR has been through passes that erase a selected rule's evidence.
- `unlinked`: the kernels call a function that another unit defines.
- `uncalled`: no kernel of the module calls the functions. In a whole program they are dead code, and this is no gap.
"""


@dataclass(frozen=True)
class Gap:
    """One reason for which an input is `incomplete`."""

    kind: GapKind
    cause: str
    """What is wrong with the kernels, as a clause that names none of them."""
    remedy: str
    kernels: tuple[str, ...] = ()
    """The symbols of the kernels, or for `uncalled` of the functions."""
    rule: str = "*"
    """The rule whose verdict is missing, or "*" for all of them."""

    @property
    def needs_link(self) -> bool:
        """Whether only linking the device code can settle it, so that the unit is not to blame."""
        return self.kind in ("unlinked", "uncalled")
