"""MPI ranks: joining them, and what every rank but the first does.

Ranks sleep between looks at their messages, because MPI's own waiting spins and would take a core from a worker.
"""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from swathe.campaign.workers.messages import HALT, Assignment, Outcome, Report, Result
from swathe.campaign.workers.supervisor import Supervisor, wait_for
from swathe.errors import SwatheError

IDLE_PAUSE, BUSY_PAUSE = 0.0003, 0.05
REPORT_SECONDS = 0.5
STOP_SECONDS = 10  # How long a rank that was told to stop waits for the others. Slurm kills after 30 by default.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


class Stopped(SystemExit):
    """The user or the scheduler has ended the job."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.signal = number

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Stopped, (self.signal,)


def stop_for(number: int) -> BaseException:
    return KeyboardInterrupt() if number == signal.SIGINT else Stopped(number)


@contextmanager
def signals_deferred(received: list[int]) -> Iterator[None]:
    """Signals to stop are only listed, to be acted on between messages.

    A launcher kills all ranks as soon as one ends, so none may end before rank 0 has saved what they made.
    """
    received.clear()
    handled = [n for n in STOP_SIGNALS if signal.getsignal(n) != signal.SIG_IGN]
    handled *= threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in handled}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


def launched_ranks() -> int:
    """How many copies of this process mpiexec or srun has started. Asking MPI itself would take half a second."""
    return next((int(os.environ[name]) for name in SIZE_VARIABLES if name in os.environ), 1)


@cache
def join_world(ranks: int) -> Any:
    """The communicator, checked to have the size that was asked for; None for a single rank."""
    if ranks == 1:
        return None
    from mpi4py import MPI

    if MPI.COMM_WORLD.size != ranks:
        raise SwatheError(
            f"asked for {ranks} MPI ranks but the launcher gave {MPI.COMM_WORLD.size}, so it does not match the MPI "
            f"library ({' '.join(MPI.Get_library_version().split()[:3])}). The bundled MPI needs its own mpiexec, or "
            "'srun --mpi=pmi2'. For a workflow, change the setting 'launcher' in profiles/slurm/site.yaml."
        )
    return MPI.COMM_WORLD.Dup()  # A script's own messages must not mix with these.


def follow(world: Any, supervisor: Supervisor, signals: list[int]) -> Outcome:
    """Do as rank 0 says, until it tells how its work ended."""
    results: list[Result] = []
    reported, working, stopped = time.monotonic(), True, 0.0

    def report(problem: SwatheError | None = None, **ending: Any) -> None:
        nonlocal results, reported
        world.send(Report(world.rank, results, supervisor.take_openings(), problem, **ending), dest=0)
        results, reported = [], time.monotonic()

    while True:
        if world.iprobe(source=0):
            if isinstance(order := world.recv(source=0), Outcome):
                return order
            if order == HALT:
                results += supervisor.drain()
                report(last=True)
                supervisor.close()
                working = not stopped
            else:
                supervisor.assign(order) if isinstance(order, Assignment) else supervisor.submit(order)
        if signals and not stopped:
            results += supervisor.drain()
            working, stopped = False, time.monotonic()
            report(signal=signals[0])
        if stopped and time.monotonic() - stopped > 2 * STOP_SECONDS:
            raise stop_for(signals[0])
        if supervisor.idle or not working:
            time.sleep(IDLE_PAUSE if time.monotonic() - reported < BUSY_PAUSE else 10 * IDLE_PAUSE)
            continue
        problem = None
        try:
            wait_for([supervisor], BUSY_PAUSE)
            results += supervisor.poll()
        except SwatheError as error:
            problem, working = error, False
        news = results or supervisor.has_openings
        if problem or supervisor.idle or (news and time.monotonic() - reported > REPORT_SECONDS):
            report(problem)


def abort_on_exit() -> None:
    """Leaving MPI in good order would wait for ranks that wait for this one."""
    from mpi4py.run import set_abort_status

    set_abort_status(1)
