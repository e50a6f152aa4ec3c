"""The guarded workers in which compilers and comparisons run, and the folder for the IR that passes between them."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from irscan.core.cache import Cache
from irscan.core.errors import IrscanError
from irscan.core.limits import Limits
from irscan.core.options import ScanOptions
from irscan.core.workers import WorkerPool

_Result = TypeVar("_Result")
Progress = Callable[[int, str], AbstractContextManager[Callable[[], None]]]


def _no_progress(_total: int, _description: str) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


@dataclass(frozen=True)
class Settings:
    options: ScanOptions = field(default_factory=ScanOptions)
    kernels: tuple[str, ...] = ()
    """Globs over kernel names; empty means all."""
    archs: tuple[str, ...] = ()
    toolchain: Path | None = None
    limits: Limits = field(default_factory=Limits)
    jobs: int = 1
    cache: Cache | None = None


@dataclass
class Session:
    """Each call has the time and memory limits to itself. Its function and arguments must be picklable."""

    settings: Settings
    pool: WorkerPool[int]
    progress: Progress = _no_progress
    show_failure: Callable[[IrscanError], None] = lambda _: None
    """Passes on what a compiler said, for a failure that does not end the run."""
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    @property
    def cache(self) -> Cache:
        """Even without the user's cache, the steps of one bisection share their verdicts."""
        return self.settings.cache or Cache(self.pool.scratch / "verdicts")

    def file(self, suffix: str = ".ll") -> Path:
        """A name that has not been used. Workers remember files by name, so none is written twice."""
        return self.pool.scratch / f"{next(self._numbers)}{suffix}"

    def call(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        return self.all([(function, *arguments)])[0]  # type: ignore[no-any-return]

    def all(self, calls: Sequence[tuple[Any, ...]], description: str = "") -> list[Any]:
        """Like `each`, but the first failure is raised."""
        results = self.each(calls, description)
        if failure := next((result for result in results if isinstance(result, IrscanError)), None):
            raise failure
        return results

    def each(self, calls: Sequence[tuple[Any, ...]], description: str = "") -> list[Any]:
        """Runs functions with their arguments side by side. A call that fails gives its IrscanError as its result."""
        results: list[Any] = [None] * len(calls)
        for number, (function, *arguments) in enumerate(calls):
            self.pool.submit(number, cast(Callable[..., Any], function), *arguments)
        with self.progress(len(calls) if description else 0, description) as advance:
            for number, result in self.pool.results():
                results[number] = result
                advance()
        return results


@contextmanager
def open_session(settings: Settings) -> Iterator[Session]:
    with WorkerPool[int](settings.limits, settings.jobs) as pool:
        yield Session(settings, pool)
