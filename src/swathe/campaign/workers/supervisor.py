"""The hold on one worker process: handing it runs, timing them, and replacing it when it dies or is spent."""

import os
import re
import select
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from swathe.campaign.workers import messages
from swathe.campaign.workers.messages import Assignment, Batch, Opening, Result, unpacked
from swathe.errors import SwatheError
from swathe.models.programs import OUTSIDE_SIGNALS, describe_exit, search_path
from swathe.space.columns import CRASH, STATUSES, TIMEOUT

THREAD_COUNTS = ("OMP", "OPENBLAS", "GOTO", "MKL", "NUMEXPR", "NUMBA", "JULIA")
LAUNCHER_VARIABLES = re.compile("PMIX?_|HYDRA_|HYDI_|OMPI_(?!MCA_|ALLOW_)|SLURM_STEP_NUM_TASKS")
PIPE_BYTES, LAST_WORDS = 2**16, 4000
MIN_LOAD_SECONDS = 600
QUICK_RUNS = 16  # Only quick runs come in larger batches.
LONGEST_TICK = 0.25  # A longer gap between two looks at the clock means that the job was suspended.


def _environment(scratch: str, count: int | None) -> dict[str, str]:
    # A model that uses MPI itself must not take this rank's place. Ranks already fill the cores.
    inherited = {name: value for name, value in os.environ.items() if not LAUNCHER_VARIABLES.match(name)}
    if "OMPI_COMM_WORLD_SIZE" in os.environ:  # Otherwise these are the user's own settings.
        inherited = {name: value for name, value in inherited.items() if not name.startswith("OMPI_MCA_")}
    threads = {f"{library}_NUM_THREADS": str(count) for library in THREAD_COUNTS if count}
    # A fixed hash seed makes a model that iterates over a set of strings repeatable.
    fixed = {"PATH": search_path(), "TMPDIR": scratch, "PYTHONDONTWRITEBYTECODE": "1"}
    return {"PYTHONHASHSEED": "0"} | inherited | threads | fixed


class _Worker:
    """A worker under its keeper, and the pipes from them."""

    def __init__(self, threads: int | None, watching: bool) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="swathe-worker-", ignore_cleanup_errors=True)
        pipes = [os.pipe() for _ in range(5)]
        (their_orders, orders), (self._results, their_results), (self._notes, their_notes) = pipes[:3]
        (their_lifeline, self._lifeline), (self._printed, their_printed) = pipes[3:]
        theirs = (their_orders, their_results, their_notes, their_lifeline)
        arguments = map(str, [*theirs, os.getpid(), int(watching)])
        self.keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", "swathe.campaign.workers.keeper", *arguments],
            pass_fds=theirs,
            start_new_session=True,
            env=_environment(os.path.realpath(self._scratch.name), threads),
            stdin=subprocess.DEVNULL,
            stdout=their_printed,
            stderr=their_printed,
        )
        for descriptor in (*theirs, their_printed):
            os.close(descriptor)
        self.orders = Connection(orders, readable=False)
        self.last_words, self._owner = b"", os.getpid()
        self._unread = {self._results: bytearray(), self._notes: bytearray()}
        self.open_pipes = [self._results, self._notes, self._printed]
        for descriptor in self.open_pipes:
            os.set_blocking(descriptor, False)

    def listen(self) -> list[Any]:
        """The keeper's messages and then the worker's, so that no result comes before the files that it used."""
        for descriptor, unread in self._unread.items():
            unread += self._read(descriptor)
        notes = unpacked(self._unread[self._notes])
        if endings := [note for note in notes if note[0] == messages.ENDED]:  # All it said is in the pipe by now.
            self._unread[self._results] += self._read(self._results)
        self.last_words = (self.last_words + self._read(self._printed))[-LAST_WORDS:]
        return [*(note for note in notes if note not in endings), *unpacked(self._unread[self._results]), *endings]

    def _read(self, descriptor: int) -> bytes:
        pieces: list[bytes] = []
        with suppress(BlockingIOError, ValueError):
            while len(pieces) < 256 and (not pieces or len(pieces[-1]) == PIPE_BYTES):
                pieces.append(os.read(descriptor, PIPE_BYTES))
            if not pieces[-1]:
                self.open_pipes.remove(descriptor)
        return b"".join(pieces)

    def close(self) -> None:
        """The keeper ends every process of the worker's when its lifeline closes or is pulled."""
        if os.getpid() != self._owner:  # A forked copy of the process, whose parent still needs the worker.
            return
        with suppress(BrokenPipeError):
            os.write(self._lifeline, b"\0")  # Such a copy would keep it from closing.
        for descriptor in (self._lifeline, self._results, self._notes, self._printed):
            os.close(descriptor)
        self.orders.close()
        if self.keeper.wait():
            _end_session(self.keeper.pid)
        self._scratch.cleanup()


def _end_session(leader: int) -> None:
    """For when the keeper itself was killed."""
    import psutil

    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == leader:
                process.kill()


def wait_for(supervisors: Sequence["Supervisor"], seconds: float) -> None:
    """Until one of their workers says something, for at most this long."""
    if min(len(supervisor.waiting) for supervisor in supervisors) > QUICK_RUNS:
        time.sleep(0.001)  # Waking for each of many quick runs would cost more than they do.
    events = select.poll()
    for supervisor in supervisors:
        for descriptor in supervisor.worker.open_pipes:
            events.register(descriptor, select.POLLIN)
    events.poll(1000 * seconds)


class Supervisor:
    """Runs batches in a worker, one result for each run, in order."""

    def __init__(self) -> None:
        self._worker: _Worker | None = None
        self._assignment: Assignment | None = None
        self.waiting: deque[tuple[Any, ...]] = deque()
        self._openings: list[Opening] = []
        self._watching, self._second_try, self._together = True, False, False
        self._fatal: SwatheError | None = None
        self._looked: float
        self.peak_memory = 0  # In bytes, the most that the worker held, plus the most that a program started by it did.

    @property
    def worker(self) -> _Worker:
        return self._worker or self.start()

    def start(self) -> _Worker:
        """Calling this early lets the worker start while the study is read."""
        self._worker = _Worker(self._assignment.threads if self._assignment else 1, self._watching)
        self.ready = self._grown = self._blameless = False
        self._elapsed, self._looked = 0.0, time.monotonic()
        return self._worker

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = self._assignment = None
        self._openings, self._second_try, self._fatal = [], False, None
        self.waiting.clear()

    @property
    def idle(self) -> bool:
        return not self.waiting

    def assign(self, assignment: Assignment) -> None:
        if assignment != self._assignment or (self._worker and self._worker.keeper.poll() is not None):
            if self._assignment or assignment.threads != 1:
                self.close()
            self._assignment = assignment
            self._send_task()

    def _send_task(self) -> None:
        assert self._assignment
        with suppress(BrokenPipeError):  # `poll` finds the dead worker.
            self.worker.orders.send_bytes(self._assignment.task)

    def submit(self, batch: Batch) -> None:
        self.waiting.extend(batch)
        self._together = bool(self._assignment and self._assignment.batched)
        if self.ready:
            self._send_waiting()

    @property
    def has_openings(self) -> bool:
        return bool(self._openings)

    def take_openings(self) -> list[Opening]:
        """The files that the model has opened since this was last asked."""
        openings, self._openings = self._openings, []
        return openings

    def poll(self) -> list[Result]:
        """The runs that have finished since this was last asked."""
        if self._fatal:
            raise self._fatal
        worker, results = self.worker, list[Result]()
        keeper_status = worker.keeper.poll()  # Asked first, so that all it wrote is read below.
        received = worker.listen()
        now = time.monotonic()
        self._elapsed, self._looked = self._elapsed + min(now - self._looked, LONGEST_TICK), now
        for message in received:
            if message[0] in STATUSES:
                results.append(message)
                self.waiting.popleft()
                self._second_try, self._elapsed = False, 0.0
            else:
                self._heed(message, results)
                if self._fatal or worker is not self._worker:
                    return results
        if keeper_status is not None:
            self._bury(keeper_status, results)
        elif self._assignment and self._assignment.timeout and (self.waiting or not self.ready):
            self._enforce(self._assignment.timeout, results)
        return results

    def drain(self) -> list[Result]:
        """For a rank that is stopping: what has finished, with no worker replaced and no run blamed."""
        received = self._worker.listen() if self._worker else []
        self._openings += [message[1] for message in received if message[0] == messages.OPENED]
        return [message for message in received if message[0] in STATUSES]

    def _heed(self, message: tuple[Any, ...], results: list[Result]) -> None:
        match message[0]:
            case messages.OPENED:
                self._openings.append(message[1])
            case messages.MEMORY:
                self.peak_memory = max(self.peak_memory, message[1])
            case messages.READY:
                self.ready = True
                self._send_waiting()
            case messages.RENEWED:
                self._elapsed = 0.0
            case messages.GROWN:
                self._grown = True
            case messages.PRIVILEGED:
                self._watching, self._blameless = False, True
            case messages.SPENT:
                self._replace()
            case messages.FATAL:
                self._fatal = message[1]  # Raised by the next poll, so that the results before it are kept.
            case messages.KILLED:
                self._fail(CRASH, message[1], results, from_outside=True)
            case messages.ENDED:
                self._bury(message[1], results)

    def _bury(self, status: int, results: list[Result]) -> None:
        if self._blameless or (self._grown and -status not in OUTSIDE_SIGNALS):  # An earlier run's leak may be why.
            return self._replace()
        last_words = self.worker.last_words.decode(errors="replace")
        if not self.ready and -status not in OUTSIDE_SIGNALS:
            self._fatal = SwatheError(
                f"the model's process ended while loading ({describe_exit(status)}):\n{last_words}"
            )
            return None
        reason = f"{describe_exit(status)}{_place_of_crash(last_words)}"
        return self._fail(CRASH, reason, results, from_outside=-status in OUTSIDE_SIGNALS)

    def _enforce(self, timeout: float, results: list[Result]) -> None:
        if not self.ready and self._elapsed > max(timeout, MIN_LOAD_SECONDS):
            raise SwatheError(
                f"the model was still loading after {self._elapsed:.0f} s; does importing it start a run?"
            )
        if self.ready and self._elapsed > timeout:
            self._fail(TIMEOUT, f"still running after the timeout of {timeout:g} s", results, from_outside=False)

    def _fail(self, status: str, reason: str, results: list[Result], *, from_outside: bool) -> None:
        """Replace the worker. A run that was killed from outside gets a second try before it counts as crashed."""
        if self._together and self.ready and len(self.waiting) > 1:
            self._together = False  # Only one at a time shows which run is to blame.
        elif from_outside and not self._second_try:
            self._second_try = True
        elif not self.ready:
            raise SwatheError(f"the model's process was twice {reason} while loading; it may need more memory.")
        elif self.waiting:
            hint = "; it may have run out of memory" if from_outside else ""
            results.append((status, reason + hint, self._elapsed, {}, {}))
            self.waiting.popleft()
            self._second_try = False
        self._replace()

    def _send_waiting(self) -> None:
        self._elapsed, self._looked = 0.0, time.monotonic()
        if self.waiting:
            self.worker.last_words = b""
            with suppress(BrokenPipeError):
                self.worker.orders.send((list(self.waiting), self._together))

    def _replace(self) -> None:
        self.worker.close()
        self.start()
        self._send_task()


def _place_of_crash(last_words: str) -> str:
    """The innermost line of the traceback that Python prints on a fatal signal."""
    _, heading, traceback = last_words.rpartition("(most recent call first):\n")
    if not heading or '"' not in traceback:
        return ""
    _, file, rest = traceback.partition("\n")[0].split('"', 2)
    return f" ({os.path.basename(file)}{rest})"
