"""The ranks of one chunk job. Rank 0 leads, and every rank, that one too, keeps one worker busy.

Ranks sleep between looks at their messages, because MPI's own waiting spins and would take a core from a worker.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from swathe.campaign.messages import Assignment, Batch, Report, Result
from swathe.campaign.supervisor import Supervisor
from swathe.errors import SwatheError

LEAD_PAUSE, IDLE_PAUSE, BUSY_PAUSE = 0.002, 0.0003, 0.05
REPORT_SECONDS = 1.0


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


def follow(world: Any, supervisor: Supervisor) -> None:
    """Do as rank 0 says, until it says None."""
    results: list[Result] = []
    reported, working = time.monotonic(), True
    while True:
        if world.iprobe(source=0):
            order = world.recv(source=0)
            if order is None:
                world.send(Report(world.rank, results, last=True), dest=0)
                return
            supervisor.assign(order) if isinstance(order, Assignment) else supervisor.submit(order)
        if supervisor.idle or not working:
            time.sleep(IDLE_PAUSE if time.monotonic() - reported < BUSY_PAUSE else 10 * IDLE_PAUSE)
            continue
        problem = ""
        try:
            results += supervisor.poll(BUSY_PAUSE)
        except SwatheError as error:
            problem, working = str(error), False
        if problem or supervisor.idle or (results and time.monotonic() - reported > REPORT_SECONDS):
            world.send(Report(world.rank, results, problem), dest=0)
            results, reported = [], time.monotonic()


class Crew:
    """All ranks as rank 0 sees them."""

    def __init__(self, world: Any, supervisor: Supervisor) -> None:
        self._world, self._supervisor = world, supervisor
        self.size = world.size if world else 1
        self._followers = set(range(1, self.size))

    def assign(self, assignment: Assignment) -> None:
        for rank in self._followers:
            self._world.send(assignment, dest=rank)
        self._supervisor.assign(assignment)

    def submit(self, rank: int, batch: Batch) -> None:
        self._world.send(batch, dest=rank) if rank else self._supervisor.submit(batch)

    def reports(self) -> Iterator[Report]:
        yield Report(0, self._supervisor.poll(LEAD_PAUSE if self._world else BUSY_PAUSE))
        while self._world and self._world.iprobe():
            yield self._world.recv()

    def dismiss(self) -> Iterator[Report]:
        """Send the other ranks home, and yield what they still had."""
        leaving, self._followers = self._followers, set()
        # Not waited for, since a rank may be blocked in sending its own report.
        requests = [self._world.isend(None, dest=rank) for rank in leaving]
        while leaving:
            report = self._world.recv()
            if report.last:
                leaving.remove(report.rank)
            yield report
        for request in requests:
            request.wait()


@contextmanager
def crew_of(ranks: int) -> Iterator[Crew | None]:
    """On rank 0, the crew. Every other rank works until it is dismissed, and only then gets None."""
    with Supervisor() as supervisor:
        world = join_world(ranks)
        if world and world.rank:
            try:
                follow(world, supervisor)
            except BaseException:
                _abort_on_exit()
                raise
            yield None
            return
        crew = Crew(world, supervisor)
        try:
            yield crew
        except (SystemExit, KeyboardInterrupt):
            if world:
                _abort_on_exit()  # The signal has probably ended the other ranks too.
            raise
        except BaseException:
            list(crew.dismiss())
            raise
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
