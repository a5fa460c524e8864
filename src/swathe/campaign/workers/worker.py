"""The process in which a model runs, so that its crash, hang or leak costs at most one run and no rank."""

import faulthandler
import gc
import os
import resource
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from swathe.campaign.workers.descendants import adopt_orphans, children, end_descendants
from swathe.campaign.workers.messages import FATAL, GROWN, KILLED, MEMORY, READY, RENEWED, SPENT, Batch, Result, packed
from swathe.campaign.workers.openings import Notary, start_watching
from swathe.campaign.workers.task import ExhaustedError, Task
from swathe.errors import SwatheError
from swathe.models.agreement import DependentRunsError
from swathe.models.base import Model
from swathe.models.programs import USER_MPI_FOLDER, search_path, user_mpi_programs
from swathe.models.restarts import Restarts
from swathe.models.stopwatch import STOPWATCH
from swathe.space.columns import OK

WEIGH_SECONDS = 0.02
YOUNG_OBJECTS = 5000  # Between collections. At Python's 700, those take a tenth of a Mesa model's time.
GROWN_BYTES, LEAKED_BYTES = 2**25, 2**28  # Above what the worker held after its first run.


def work(orders_fd: int, results_fd: int, keeper: socket.socket, notary: Notary) -> None:
    faulthandler.enable()
    adopt_orphans()
    with Connection(orders_fd) as orders, open(results_fd, "wb") as results:

        def say(*messages: tuple[object, ...]) -> None:
            results.write(packed(*messages))
            results.flush()  # Each result leaves at once, so that the next run cannot take it down.

        try:
            task: Task = orders.recv()
            if task.model.wants_user_mpi():
                _uncover_user_mpi()
            start_watching(task.model.watched, keeper, notary)
            perform = task.load()
            gc.freeze()  # What is loaded stays, so no collection need look at it again.
            gc.set_threshold(YOUNG_OBJECTS)
            say((READY,))
            Restarts.present = restarts = Restarts(task.restarts)
            STOPWATCH.renew_timeout = lambda: say((RENEWED,))
            _serve(orders.recv, perform, say, restarts, task.model)
            say((SPENT,))
        except DependentRunsError as error:
            say((FATAL, error))
        except SwatheError as error:
            say((FATAL, SwatheError(str(error))))  # The rank may be unable to unpickle a model's subclass.


def _serve(
    next_batch: Callable[[], tuple[Batch, bool]],
    perform: Callable[[Batch], list[Result]],
    say: Callable[..., None],
    restarts: Restarts,
    model: Model,
) -> None:
    """Returns when the next run needs a fresh process."""
    servers, scale, fresh = children(), _Scale(say), True  # What the model started as it loaded serves every run.
    in_process, persistent = "worker" in model.watched, getattr(model, "persistent", False)
    while True:
        batch, together = next_batch()
        for rows in [batch] if together else ([row] for row in batch):
            restarts.rows = rows
            try:
                results = perform(rows)
            except ExhaustedError as error:
                if fresh and len(rows) == 1:
                    say(error.result)
                elif fresh:
                    say((KILLED, error.result[1]))
                return
            if persistent and results[0][0] == OK:  # The program, and whatever it has started, serves the next run.
                spent = False
                _bury_orphans()
            else:  # A model in this process may count on what it left running, and would find that gone.
                spent = end_descendants(servers) and in_process
            if (spent := spent or scale.leaked()) or rows[-1] is batch[-1]:
                say((MEMORY, _peak_memory()))
            say(*results)
            restarts.end_run(results[0][0] == OK)
            fresh = False
            if spent:
                return


def _bury_orphans() -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


class _Scale:
    """Weighs the worker between runs, so that a leak is stopped before a limit or another rank feels it."""

    def __init__(self, say: Callable[[tuple[object, ...]], None]) -> None:
        self._say, self._first, self._next, self._grown = say, 0, 0.0, False

    def leaked(self) -> bool:
        if (now := time.monotonic()) < self._next:
            return False
        self._next, peak = now + WEIGH_SECONDS, _peak_memory(children=False)
        self._first = self._first or peak
        if peak > self._first + GROWN_BYTES and not self._grown:
            self._grown = True
            self._say((GROWN,))
        return peak > self._first + LEAKED_BYTES


def _peak_memory(children: bool = True) -> int:
    counted = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)[: 1 + children]
    peak = sum(resource.getrusage(who).ru_maxrss for who in counted)
    return peak if sys.platform == "darwin" else 1024 * peak


def _uncover_user_mpi() -> None:
    """For the model and its scripts: a program started by another MPI's launcher runs as unrelated single ranks."""
    if programs := user_mpi_programs():
        (folder := Path(os.environ["TMPDIR"], "mpi")).mkdir()
        for name, program in programs.items():
            (folder / name).symlink_to(os.path.abspath(program))
        os.environ[USER_MPI_FOLDER] = str(folder)
        os.environ["PATH"] = search_path()
