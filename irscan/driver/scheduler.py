"""Lets the steps for one input be written in order, as a coroutine, while all inputs share the workers.

asyncio would do the same, but it cannot be entered from a program that already runs it, as a notebook does.
"""

from collections import deque
from collections.abc import Callable, Coroutine, Generator, Iterable
from functools import partial
from typing import Any, Generic, ParamSpec, TypeVar, cast

from irscan.core.errors import IrscanError
from irscan.core.limits import Limits
from irscan.core.workers import WorkerPool, explain_exception

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


class Future(Generic[Result]):
    """Awaiting it gives the result, or raises the IrscanError that came in its place."""

    def __init__(self) -> None:
        self.is_done = False
        self.value: Result | IrscanError | None = None
        self.waiting: list[_Routine] = []

    def __await__(self) -> Generator["Future[Result]", None, Result]:
        if not self.is_done:
            yield self
        return self.result()

    def result(self) -> Result:
        assert self.is_done
        if isinstance(self.value, IrscanError):
            raise self.value
        return cast(Result, self.value)


_Routine = tuple[Coroutine[Any, Any, Any], Future[Any]]


class Scheduler:
    def __init__(self, pool: WorkerPool[Future[Any]]) -> None:
        self._pool = pool
        self._ready: deque[_Routine] = deque()

    @property
    def spare_workers(self) -> int:
        """Those that no running or queued task has a claim on."""
        return self._pool.spare_workers

    def call(
        self, function: Callable[Arguments, Result], *args: Arguments.args, **keywords: Arguments.kwargs
    ) -> Future[Result]:
        """Runs it in the next free worker. Finishing inputs before starting others keeps few modules on disk."""
        self._pool.submit(future := Future[Result](), partial(function, *args, **keywords), first=True)
        return future

    def call_when_idle(self, function: Callable[[], Result]) -> Future[Result]:
        """Runs it after all that is queued."""
        self._pool.submit(future := Future[Result](), function)
        return future

    def start(self, routine: Coroutine[Any, Any, Result]) -> Future[Result]:
        self._ready.append((routine, future := Future[Result]()))
        return future

    async def gather(self, routines: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
        futures = [self.start(routine) for routine in routines]
        return [await future for future in futures]

    def run(self, routine: Coroutine[Any, Any, Result]) -> Result:
        """Returns once nothing is left to do."""
        outcome = self.start(routine)
        self._advance()
        for future, value in self._pool.results():
            self._finish(future, value)
            self._advance()
        return outcome.result()

    def _advance(self) -> None:
        while self._ready:
            routine, future = self._ready.popleft()
            try:
                routine.send(None).waiting.append((routine, future))
            except StopIteration as end:
                self._finish(future, end.value)
            except IrscanError as error:
                self._finish(future, error)
            except Exception as error:
                self._finish(future, explain_exception(error, Limits()))

    def _finish(self, future: Future[Any], value: object) -> None:
        future.is_done, future.value = True, value
        self._ready += future.waiting
        future.waiting.clear()
