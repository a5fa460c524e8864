"""A rank's hold on its worker process: handing it runs, timing them, and replacing it when it dies."""

import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Self

from swathe.campaign.messages import FATAL, KILLED, LENGTH, MEMORY, READY, Assignment, Batch, Result
from swathe.columns import CRASH, TIMEOUT
from swathe.errors import SwatheError
from swathe.processes import OUTSIDE_SIGNALS, describe_exit

THREAD_COUNTS = ("OMP", "OPENBLAS", "GOTO", "MKL", "NUMEXPR", "NUMBA")
LAUNCHER_VARIABLES = ("PMI_", "PMIX_", "HYDRA_", "OMPI_", "HYDI_")
PIPE_BYTES = 2**16
MIN_LOAD_SECONDS = 600


def _environment(scratch: str, one_thread: bool) -> dict[str, str]:
    # A model that uses MPI itself must not take this rank's place. Ranks already fill the cores.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(LAUNCHER_VARIABLES)}
    threads = {f"{library}_NUM_THREADS": "1" for library in THREAD_COUNTS if one_thread}
    # A fixed hash seed makes a model that iterates over a set of strings repeatable.
    return {"PYTHONHASHSEED": "0"} | inherited | threads | {"TMPDIR": scratch, "PYTHONDONTWRITEBYTECODE": "1"}


class Supervisor:
    """Runs batches in a worker, one result for each run, in order."""

    def __init__(self, *, one_thread: bool = True) -> None:
        self._one_thread = one_thread
        self._assignment: Assignment | None = None
        self._waiting: deque[tuple[Any, ...]] = deque()
        self._second_try, self._fatal, self._peak_memory = False, "", 0
        self._woken = 0.0
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    @property
    def idle(self) -> bool:
        return not self._waiting

    def peak_memory(self) -> int:
        """In bytes, the most that the worker held, plus the most that a program started by it did."""
        return self._peak_memory

    def assign(self, assignment: Assignment) -> None:
        self._assignment, self._since = assignment, time.monotonic()
        with suppress(BrokenPipeError):  # `poll` finds the dead worker.
            self._orders.send_bytes(assignment.task)

    def submit(self, batch: Batch) -> None:
        self._waiting.extend(batch)
        if self._ready:
            self._send_waiting()

    def poll(self, seconds: float) -> list[Result]:
        """The runs that finished, after waiting for at most this long."""
        if self._fatal:
            raise SwatheError(self._fatal)
        results: list[Result] = []
        ended = self._process.poll() is not None  # Asked first, so that all it wrote is read below.
        while select.select([self._results], [], [], 0 if ended else seconds)[0]:
            data = os.read(self._results, PIPE_BYTES)
            self._unread += data
            if not self._take_messages(results):
                return results
            if not data:
                ended = True
                break
            if not ended:
                if self._waiting and len(data) < PIPE_BYTES // 4 and time.monotonic() - self._woken < 0.001:
                    time.sleep(0.001)  # Waking for each of many quick runs would cost more than they do.
                self._woken = time.monotonic()
                return results
        if ended:
            self._bury(results)
        elif self._waiting and self._assignment and self._assignment.timeout:
            self._enforce(self._assignment.timeout, results)
        return results

    def _take_messages(self, results: list[Result]) -> bool:
        """Returns False if the worker is gone."""
        unread, start = self._unread, 0
        while len(unread) >= start + LENGTH.size:
            end = start + LENGTH.size + LENGTH.unpack_from(unread, start)[0]
            if len(unread) < end:
                break
            message, start = pickle.loads(unread[start + LENGTH.size : end]), end
            if message[0] == FATAL:
                self._fatal = message[1]  # Raised by the next poll, so that the results before it are kept.
                return False
            if message[0] == KILLED:
                self._fail(CRASH, message[1], results, from_outside=True)
                return False
            if message[0] == READY:
                self._ready = True
                self._send_waiting()
            elif message[0] == MEMORY:
                self._peak_memory = max(self._peak_memory, message[1])
            else:
                results.append(message)
                self._waiting.popleft()
                self._second_try = False
        if start:
            del unread[:start]
            self._since = time.monotonic()
        return True

    def _bury(self, results: list[Result]) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode or 0
        size = os.fstat(self._printed.fileno()).st_size
        last_words = os.pread(self._printed.fileno(), 4000, max(0, size - 4000)).decode(errors="replace")
        reason = f"{describe_exit(status)}{_place_of_crash(last_words)}"
        if not self._ready and -status not in OUTSIDE_SIGNALS:
            raise SwatheError(f"the model's process ended while loading ({describe_exit(status)}):\n{last_words}")
        self._fail(CRASH, reason, results, from_outside=-status in OUTSIDE_SIGNALS)

    def _enforce(self, timeout: float, results: list[Result]) -> None:
        elapsed = time.monotonic() - self._since
        if not self._ready and elapsed > max(timeout, MIN_LOAD_SECONDS):
            raise SwatheError(f"the model was still loading after {elapsed:.0f} s; does importing it start a run?")
        if self._ready and elapsed > timeout:
            self._fail(TIMEOUT, f"still running after the timeout of {timeout:g} s", results, from_outside=False)

    def _fail(self, status: str, reason: str, results: list[Result], *, from_outside: bool) -> None:
        """Replace the worker. A run that was killed from outside gets a second try before it counts as crashed."""
        if from_outside and not self._second_try:
            self._second_try = True
        elif not self._ready:
            raise SwatheError(f"the model's process was twice {reason} while loading; it may need more memory.")
        elif self._waiting:
            hint = "; it may have run out of memory" if from_outside else ""
            results.append((status, reason + hint, time.monotonic() - self._since, {}, {}))
            self._waiting.popleft()
            self._second_try = False
        self._stop()
        self._start()
        if self._assignment:
            self.assign(self._assignment)

    def _send_waiting(self) -> None:
        self._since = time.monotonic()
        if self._waiting:
            self._printed.truncate(0)
            with suppress(BrokenPipeError):
                self._orders.send(list(self._waiting))

    def _start(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="swathe-worker-", ignore_cleanup_errors=True)
        self._printed = tempfile.TemporaryFile("ab+", buffering=0)  # noqa: SIM115  Closed by `_stop`.
        (their_orders, orders), (self._results, their_results), (their_lifeline, self._lifeline) = (
            os.pipe() for _ in range(3)
        )
        theirs = (their_orders, their_results, their_lifeline)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "swathe.campaign.worker", *map(str, theirs)],
            pass_fds=theirs,
            start_new_session=True,
            env=_environment(self._scratch.name, self._one_thread),
            stdin=subprocess.DEVNULL,
            stdout=self._printed,
            stderr=self._printed,
        )
        for descriptor in theirs:
            os.close(descriptor)
        self._orders = Connection(orders, readable=False)
        self._unread, self._ready = bytearray(), False
        self._since = time.monotonic()

    def _stop(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._orders.close()
        self._printed.close()
        os.close(self._results)
        os.close(self._lifeline)
        self._scratch.cleanup()


def _place_of_crash(last_words: str) -> str:
    """The innermost line of the traceback that Python prints on a fatal signal."""
    _, found, traceback = last_words.rpartition("(most recent call first):\n")
    if not found or '"' not in traceback:
        return ""
    _, file, rest = traceback.partition("\n")[0].split('"', 2)
    return f" ({os.path.basename(file)}{rest})"
