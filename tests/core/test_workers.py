"""Workers contain crashes, hangs and runaway memory, and never outlive their parent."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from artifacts import ABORTS_LLVM, is_running, wait_until

from irscan.core.errors import IrscanError, PatternError
from irscan.core.files import write_atomically
from irscan.core.limits import Limits, parse_size
from irscan.core.programs import run_program
from irscan.core.workers import WorkerError, WorkerPool
from irscan.llvm.reader import read_ir


def run_guarded(function, *args, limits=None):
    with WorkerPool(limits or Limits()) as pool:
        pool.submit(None, function, *args)
        _, result = next(pool.results())
    if isinstance(result, IrscanError):
        raise result
    return result


def refuse():
    raise PatternError("a.irp:1:2: no")


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


def start_sleeper(record):
    run_program(["sh", "-c", f"echo $$ $PPID > {record}.tmp; mv {record}.tmp {record}; exec sleep 60"])


def test_results_and_errors_come_back():
    assert run_guarded(divmod, 7, 2) == (3, 1)
    assert run_guarded(os.getpid) != os.getpid()
    with pytest.raises(PatternError, match="1:2: no"):
        run_guarded(refuse)
    with pytest.raises(WorkerError, match="internal error: ZeroDivisionError"):
        run_guarded(divmod, 7, 0)


def test_an_abort_in_llvm_is_reported_with_its_last_words():
    with pytest.raises(WorkerError, match=r"crashed \(Abort.*Broken module"):
        run_guarded(read_ir, ABORTS_LLVM)


def test_memory_is_limited():
    limits = Limits(memory_bytes=parse_size("200M"))
    assert len(run_guarded(bytearray, 1 << 20, limits=limits)) == 1 << 20
    with pytest.raises(WorkerError, match=r"200 MiB.*--max-memory"):
        run_guarded(bytearray, 1 << 30, limits=limits)


def test_a_crash_or_time_out_costs_only_its_own_task(tmp_path):
    with WorkerPool(Limits(seconds=2), jobs=2) as pool:
        pool.submit("hang", start_sleeper, tmp_path / "pids")
        pool.submit("crash", crash)
        for number in range(5):
            pool.submit(number, abs, -number)
        results = dict(pool.results())
    assert "--timeout" in str(results.pop("hang"))
    assert "crashed" in str(results.pop("crash"))
    assert results == {number: number for number in range(5)}
    wait_until(lambda: not any(map(is_running, (tmp_path / "pids").read_text().split())))
    assert not pool.scratch.exists()


def test_a_worker_is_reused_and_tasks_can_be_added_on_the_way():
    order, pids = [], set()
    with WorkerPool(Limits()) as pool:
        pool.submit("first", os.getpid)
        pool.submit("last", os.getpid)
        for tag, pid in pool.results():
            order.append(tag)
            pids.add(pid)
            if tag == "first":
                pool.submit("urgent", os.getpid, first=True)
    assert (order, len(pids)) == (["first", "urgent", "last"], 1)


def test_workers_end_with_a_parent_that_is_killed_outright(tmp_path):
    record = tmp_path / "pids"
    program = f"from test_workers import *; run_guarded(start_sleeper, {str(record)!r})"
    environment = {**os.environ, "TMPDIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", program], cwd=Path(__file__).parent, env=environment) as parent:
        wait_until(record.exists)
        assert all(map(is_running, record.read_text().split()))
        parent.kill()
    wait_until(lambda: not any(map(is_running, record.read_text().split())))


def test_a_failed_program_is_quoted():
    with pytest.raises(IrscanError, match=r"sh failed: k\.hip:3:1: error: no"):
        run_program(["sh", "-c", "echo 'In file included from a.h:' >&2; echo 'k.hip:3:1: error: no' >&2; exit 1"])
    with pytest.raises(IrscanError, match="cannot run no-such-compiler"):
        run_program(["no-such-compiler"])


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "report").write_text("old")
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "report", b"new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report": "old"}


def test_sizes():
    assert [parse_size(text) for text in ("17", "2k", "512M", "1.5GiB", "1 GB")] == [
        17,
        2048,
        1 << 29,
        3 << 29,
        1 << 30,
    ]
    for text in ("", "G", "-1", "0", "nan", "inf", "2T"):
        with pytest.raises(ValueError):
            parse_size(text)
