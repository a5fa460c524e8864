"""The ranks of one chunk job. Rank 0 leads, and every rank, that one too, keeps one worker busy.

Ranks sleep between looks at their messages, because MPI's own waiting spins and would take a core from a worker.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from swathe.campaign.workers.messages import Assignment, Batch, Report, Result
from swathe.campaign.workers.supervisor import Supervisor
from swathe.errors import SwatheError

LEAD_PAUSE, IDLE_PAUSE, BUSY_PAUSE = 0.002, 0.0003, 0.05
REPORT_SECONDS = 0.5
STOP_SECONDS = 10  # How long a rank that was told to stop waits for the others. Slurm kills after 30 by default.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(SystemExit):
    """The user or the scheduler has ended the job."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.signal = number


@contextmanager
def _signals_deferred() -> Iterator[list[int]]:
    """Signals to stop are only listed, to be acted on between messages.

    A launcher kills all ranks as soon as one ends, so none may end before rank 0 has saved what they made.
    """
    received: list[int] = []
    handled = [n for n in STOP_SIGNALS if signal.getsignal(n) != signal.SIG_IGN]
    handled *= threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in handled}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)


def join_world(ranks: int) -> Any:
    """The communicator, checked to have the size that was asked for; None for a single rank."""
    if ranks == 1:
        return None
    from mpi4py import MPI

    if MPI.COMM_WORLD.size != ranks:
        raise SwatheError(
            f"asked for {ranks} MPI ranks but the launcher gave {MPI.COMM_WORLD.size}, so it does not match the MPI "
            f"library ({' '.join(MPI.Get_library_version().split()[:3])}). Change the setting 'launcher': for Slurm "
            "it is in profiles/slurm/site.yaml, and the bundled MPI needs 'srun --mpi=pmi2'."
        )
    return MPI.COMM_WORLD


def follow(world: Any, supervisor: Supervisor, signals: list[int]) -> None:
    """Do as rank 0 says, until it says None."""
    results: list[Result] = []
    reported, working, stopped = time.monotonic(), True, 0.0

    def report(problem: str = "", **ending: Any) -> None:
        nonlocal results, reported
        world.send(Report(world.rank, results, supervisor.take_openings(), problem, **ending), dest=0)
        results, reported = [], time.monotonic()

    while True:
        if world.iprobe(source=0):
            if (order := world.recv(source=0)) is None:
                results += supervisor.drain()
                return report(last=True)
            supervisor.assign(order) if isinstance(order, Assignment) else supervisor.submit(order)
        if signals and not stopped:
            results += supervisor.drain()
            working, stopped = False, time.monotonic()
            report(signal=signals[0])
        if stopped and time.monotonic() - stopped > 2 * STOP_SECONDS:
            raise Stopped(signals[0])
        if supervisor.idle or not working:
            time.sleep(IDLE_PAUSE if time.monotonic() - reported < BUSY_PAUSE else 10 * IDLE_PAUSE)
            continue
        problem = ""
        try:
            results += supervisor.poll(BUSY_PAUSE)
        except SwatheError as error:
            problem, working = str(error), False
        if problem or supervisor.idle or (results and time.monotonic() - reported > REPORT_SECONDS):
            report(problem)


class Crew:
    """All ranks as rank 0 sees them."""

    def __init__(self, world: Any, supervisor: Supervisor, signals: list[int]) -> None:
        self._world, self.supervisor, self._signals = world, supervisor, signals
        self.size = world.size if world else 1
        self._followers = set(range(1, self.size))

    def heed_signals(self) -> None:
        if self._signals:
            raise Stopped(self._signals[0])

    def assign(self, assignment: Assignment) -> None:
        for rank in self._followers:
            self._world.send(assignment, dest=rank)
        self.supervisor.assign(assignment)

    def submit(self, rank: int, batch: Batch) -> None:
        self._world.send(batch, dest=rank) if rank else self.supervisor.submit(batch)

    def reports(self) -> Iterator[Report]:
        self.heed_signals()
        results = self.supervisor.poll(LEAD_PAUSE if self._world else BUSY_PAUSE)
        yield Report(0, results, self.supervisor.take_openings())
        while self._world and self._world.iprobe():
            yield self._world.recv()

    def dismiss(self) -> Iterator[Report]:
        """Send the other ranks home, and yield what every rank still had."""
        leaving, self._followers = self._followers, set()
        # Not waited for, since a rank may be blocked in sending its own report.
        requests = [self._world.isend(None, dest=rank) for rank in leaving]
        yield Report(0, self.supervisor.drain(), self.supervisor.take_openings())
        began = time.monotonic()
        while leaving:
            if self._world.iprobe():
                if (report := self._world.recv()).last:
                    leaving.remove(report.rank)
                yield report
            elif self._signals and time.monotonic() - began > STOP_SECONDS:
                return _abort_on_exit()
            else:
                time.sleep(IDLE_PAUSE)
        for request in requests:
            request.wait()
        return None


@contextmanager
def crew_of(ranks: int) -> Iterator[Crew | None]:
    """On rank 0, the crew. Every other rank works until it is dismissed, and only then gets None."""
    with Supervisor() as supervisor:
        world = join_world(ranks)
        with _signals_deferred() as signals:
            if world and world.rank:
                try:
                    follow(world, supervisor, signals)
                except BaseException:
                    _abort_on_exit()
                    raise
                yield None
                return
            crew = Crew(world, supervisor, signals)
            try:
                yield crew
            finally:
                list(crew.dismiss())


@contextmanager
def lockstep(ranks: int) -> Iterator[Any]:
    """The communicator, for ranks that all do the same steps. An error on one ends them all."""
    world = join_world(ranks)
    try:
        yield world
    except BaseException:
        if world:
            _abort_on_exit()
        raise


def _abort_on_exit() -> None:
    """Leaving MPI in good order would wait for ranks that wait for this one."""
    from mpi4py.run import set_abort_status

    set_abort_status(1)
