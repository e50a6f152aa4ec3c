"""Shows that a long check is alive: a bar on a terminal, and elsewhere a line for each input."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from irscan.cli import common
from irscan.driver.outcome import Outcome
from irscan.driver.pipeline import OnDone


@contextmanager
def showing_progress(total: int) -> Iterator[OnDone]:
    """Yields the function to call with each of `total` inputs when it has finished."""
    if sys.stderr.isatty():
        with common.progress(total) as advance:
            yield lambda _: advance()
        return
    numbers = count(1)

    def print_line(outcome: Outcome) -> None:
        number = next(numbers)
        # A build's host units and a folder's other files take no time, and would bury the rest.
        if total > 1 and (outcome.modules or outcome.staged.code):
            common.tell(f"[{number}/{total}] {outcome.source.label} ({outcome.seconds:.1f} s)")

    yield print_line
