"""Runs functions in forked processes, so that an abort inside LLVM, a hang or a runaway allocation costs one result.

A worker serves task after task, because importing LLVM takes longer than scanning a small module. Each leads its own
process group: killing the group also ends the compilers that it started.
"""

import contextlib
import faulthandler
import os
import resource
import shutil
import signal
import tempfile
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any, Generic, NoReturn, Self, TypeVar, cast

from irscan.core.errors import IrscanError
from irscan.core.limits import Limits, format_size
from irscan.core.python_runtime import keep_freed_blocks
from irscan.core.signals import STOP_SIGNALS

Tag = TypeVar("Tag")

# A process keeps much of the memory that it frees, so one that has grown this much is replaced.
_MAX_GROWTH_KIB = 512 * 1024
_OUT_OF_MEMORY_SIGNS = ("out of memory", "bad_alloc", "Cannot allocate memory", "failed to map segment")


class WorkerError(IrscanError):
    """A task crashed, raised something unforeseen or went past a limit. The caller adds which input it was."""


@dataclass
class _Worker(Generic[Tag]):
    pid: int
    connection: Connection
    log: Path
    """Its stdout and stderr, where LLVM leaves its last words."""
    tag: Tag | None = None
    deadline: float = 0.0


class WorkerPool(Generic[Tag]):
    """Up to `jobs` workers, started when needed. Leaving the `with` block ends them and removes `scratch`."""

    def __init__(self, limits: Limits, jobs: int = 1) -> None:
        self._limits = limits
        self._jobs = jobs
        self._queue: deque[tuple[Tag, Callable[..., Any], tuple[Any, ...]]] = deque()
        self._workers: list[_Worker[Tag]] = []
        self._busy: dict[Connection, _Worker[Tag]] = {}

    def __enter__(self) -> Self:
        self.scratch = Path(tempfile.mkdtemp(prefix="irscan-"))
        self._lifeline = os.pipe()
        return self

    def __exit__(self, *_: object) -> None:
        with _uninterrupted():
            for worker in list(self._workers):
                self._stop(worker)
            for end in self._lifeline:
                os.close(end)
            shutil.rmtree(self.scratch, ignore_errors=True)

    @property
    def spare_workers(self) -> int:
        return max(self._jobs - len(self._busy) - len(self._queue), 0)

    def submit(self, tag: Tag, function: Callable[..., Any], *args: Any, first: bool = False) -> None:
        """Queue `function(*args)`, which must be picklable, as must its result. `first` puts it ahead of the rest."""
        (self._queue.appendleft if first else self._queue.append)((tag, function, args))

    def results(self) -> Iterator[tuple[Tag, Any]]:
        """Yield each task's tag with its result or its IrscanError, as they finish. The loop may submit more."""
        while self._queue or self._busy:
            while self._queue and len(self._busy) < self._jobs:
                self._dispatch(*self._queue.popleft())
            patience = min(worker.deadline for worker in self._busy.values()) - time.monotonic()
            ready = wait(list(self._busy), min(max(patience, 0), 3600))
            now = time.monotonic()
            for connection, worker in list(self._busy.items()):
                if connection in ready or now >= worker.deadline:
                    del self._busy[connection]
                    yield cast(Tag, worker.tag), self._receive(worker) if connection in ready else self._expire(worker)

    def _dispatch(self, tag: Tag, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        worker = next((w for w in self._workers if w.connection not in self._busy), None) or self._start()
        worker.tag, worker.deadline = tag, time.monotonic() + self._limits.seconds
        self._busy[worker.connection] = worker
        # If the worker has died, `_receive` finds out and says how.
        with contextlib.suppress(ConnectionError):
            worker.connection.send((function, args))

    def _start(self) -> _Worker[Tag]:
        ours, theirs = Pipe()
        handle, log = tempfile.mkstemp(suffix=".log", dir=self.scratch)
        with _uninterrupted():
            pid = os.fork()
            if pid == 0:
                try:
                    ours.close()
                    _isolate(log, self._lifeline, self.scratch, self._limits)
                    _serve(theirs, self._limits)
                finally:
                    os._exit(1)
            # Both sides set the group, so that it exists whichever runs first.
            with contextlib.suppress(OSError):
                os.setpgid(pid, pid)
            self._workers.append(worker := _Worker[Tag](pid, ours, Path(log)))
        theirs.close()
        os.close(handle)
        return worker

    def _receive(self, worker: _Worker[Tag]) -> Any:
        try:
            result, retire = worker.connection.recv()
        except (EOFError, OSError):
            return self._explain_death(self._stop(worker), worker.log.read_text(errors="replace"))
        if retire:
            self._stop(worker)
        return result

    def _expire(self, worker: _Worker[Tag]) -> WorkerError:
        self._stop(worker)
        return WorkerError(f"not finished after {self._limits.seconds:g} s; --timeout raises the limit")

    def _stop(self, worker: _Worker[Tag]) -> int:
        """End a worker and its children, and return its exit code, negative for a signal."""
        with _uninterrupted():
            self._workers.remove(worker)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.connection.close()
            return os.waitstatus_to_exitcode(os.waitpid(worker.pid, 0)[1])

    def _explain_death(self, code: int, log: str) -> WorkerError:
        if any(sign in log for sign in _OUT_OF_MEMORY_SIGNS):
            return _out_of_memory(self._limits)
        how = f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
        last_words = "; ".join(line.strip()[:200] for line in log.strip().splitlines()[-3:])
        return WorkerError(f"the worker {how}: {last_words or 'the input may be corrupt'}")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C while a worker is between existing and being on record."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _isolate(log: str, lifeline: tuple[int, int], scratch: Path, limits: Limits) -> None:
    """Cut a new worker off from the terminal and put it under the limits."""
    os.setpgid(0, 0)
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 1)
    os.dup2(1, 2)
    faulthandler.disable()
    # What a killed task or compiler leaves behind then goes with the pool's folder.
    os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
    # NumPy's BLAS would reserve a thread and a buffer for each core, and irscan does no linear algebra.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    keep_freed_blocks()
    os.close(lifeline[1])
    threading.Thread(target=_die_with_parent, args=(lifeline[0],), daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    allowed = _inherited_heap() + limits.memory_bytes
    if ceiling == resource.RLIM_INFINITY or allowed < ceiling:
        resource.setrlimit(resource.RLIMIT_DATA, (allowed, ceiling))


def _inherited_heap() -> int:
    """A program that calls the Python API may be large already; that does not count against the limit."""
    statm = Path("/proc/self/statm")
    return int(statm.read_text().split()[5]) * resource.getpagesize() if statm.exists() else 0


def _die_with_parent(lifeline: int) -> None:
    """The read returns only once the parent is gone, which covers a parent that was killed outright."""
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


def _serve(connection: Connection, limits: Limits) -> NoReturn:
    size_at_start = _peak_kib()
    while True:
        function, args = connection.recv()
        os.ftruncate(2, 0)
        try:
            result = function(*args)
        except IrscanError as error:
            result = error
        except Exception as error:
            result = explain_exception(error, limits)
        connection.send((result, isinstance(result, WorkerError) or _peak_kib() - size_at_start > _MAX_GROWTH_KIB))


def _peak_kib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def explain_exception(error: Exception, limits: Limits) -> WorkerError:
    """For one that irscan did not foresee."""
    if isinstance(error, MemoryError) or any(sign in f"{error} {error.__context__}" for sign in _OUT_OF_MEMORY_SIGNS):
        return _out_of_memory(limits)
    if os.environ.get("IRSCAN_TRACEBACK"):
        return WorkerError("internal error: " + "".join(traceback.format_exception(error)))
    if isinstance(error, OSError):
        return WorkerError(str(error))
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return WorkerError(
        f"internal error: {type(error).__name__}: {str(error)[:200]} at {Path(frame.filename).name}:{frame.lineno}"
        " (IRSCAN_TRACEBACK=1 shows more)"
    )


def _out_of_memory(limits: Limits) -> WorkerError:
    return WorkerError(f"needs more than {format_size(limits.memory_bytes)} of memory; --max-memory raises the limit")
