"""The workers that make runs: several beside this process, or one beside each MPI rank."""

import time
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

from swathe.campaign.progress_bar import ProgressBar
from swathe.campaign.workers import ranks
from swathe.campaign.workers.messages import HALT, Assignment, Batch, Opening, Outcome, Report
from swathe.campaign.workers.supervisor import Supervisor, wait_for
from swathe.errors import SwatheError

LEAD_PAUSE = 0.002
Value = TypeVar("Value")


def usable_cores() -> int:
    """Within the process's affinity and its container's quota."""
    from joblib import cpu_count  # Slow to import, and most jobs are told their cores.

    return int(cpu_count())


class Pool:
    """Workers start when there are runs for them, and keep their model loaded until it changes."""

    def __init__(self, cores: int = 1, world: Any = None) -> None:
        self.world, self.cores = world, cores  # With MPI ranks, the cores are only for analyses.
        self.supervisors = [Supervisor() for _ in range(cores)]
        self.size = 0  # The workers that the present runs are spread over.
        self.openings: list[Opening] = []  # Every file that the present model was seen to open.
        self.signals: list[int] = []
        self.bar = ProgressBar()
        self._assignment: Assignment | None = None

    @classmethod
    def of_this_job(cls, cores: int | None = None) -> Self:
        """The ranks of mpiexec or srun if one started this process, and else the cores that it may use."""
        return cls(cores or usable_cores(), ranks.join_world(ranks.launched_ranks()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for supervisor in self.supervisors:
            supervisor.close()
        self._assignment = None

    def warm_up(self, most: int | None) -> None:
        """Let this process's workers start while it prepares their runs."""
        for supervisor in self.supervisors[: 1 if self.world else most]:
            _ = supervisor.worker

    @property
    def leads(self) -> bool:
        return not (self.world and self.world.rank)

    def lead(self, work: Callable[[], Value], *, tell_all: bool = True) -> Value:
        """Every rank calls this. Rank 0 does the work while the others serve it, and all get its result or error.

        Unless `tell_all`, the others get None, so that a command prints its error once.
        """
        if not self.world:
            return work()
        if self.leads:
            outcome = Outcome(None, SwatheError("rank 0 has failed."))
            try:
                outcome = Outcome(work(), None)
            except (SwatheError, SystemExit, KeyboardInterrupt) as error:
                outcome = Outcome(None, error)
            finally:
                for rank in self._followers:
                    self.world.send(outcome if tell_all else Outcome(None, None), dest=rank)
        else:
            try:
                with ranks.signals_deferred(self.signals):
                    outcome = ranks.follow(self.world, self.supervisors[0], self.signals)
            except BaseException:
                ranks.abort_on_exit()
                raise
        if outcome.error:
            raise outcome.error
        return outcome.value

    def agree(self, read: Callable[[], Value]) -> Value:
        """What every rank reads for itself. If one fails or they differ, all raise, so that none is left waiting."""
        if not self.world:
            return read()
        from swathe.models.user_values import digest_of

        try:
            outcome = digest_of(value := read()), ""
        except SwatheError as error:
            outcome = "", str(error)
        digests, errors = zip(*self.world.allgather(outcome), strict=True)
        if any(errors) or len(set(digests)) > 1:
            raise SwatheError(
                max(errors) or "the MPI ranks were given different rows; seed whatever chooses them alike."
            )
        return value

    def assign(self, assignment: Assignment, runs: int, most: int | None = None) -> None:
        if assignment != self._assignment:
            self._assignment, self.openings = assignment, []
        for rank in self._followers:  # Each time, since a rank may have closed its worker.
            self.world.send(assignment, dest=rank)
        self.size = self.world.size if self.world else min(max(1, self.cores // assignment.cores), runs, most or runs)
        for supervisor in self._active:
            supervisor.assign(assignment)

    def submit(self, worker: int, batch: Batch) -> None:
        self.world.send(batch, dest=worker) if self.world and worker else self.supervisors[worker].submit(batch)

    def heed_signals(self) -> None:
        if self.signals:
            raise ranks.stop_for(self.signals[0])

    def reports(self) -> Iterator[Report]:
        """After a wait of at most a twentieth of a second."""
        self.heed_signals()
        wait_for(supervisors := self._active, LEAD_PAUSE if self.world else ranks.BUSY_PAUSE)
        for worker, supervisor in enumerate(supervisors):
            yield self._noted(Report(worker, supervisor.poll(), supervisor.take_openings()))
        while self.world and self.world.iprobe():
            yield self._noted(self.world.recv())

    def halt(self) -> list[Report]:
        """End the runs in progress, and return what every worker had finished."""
        leaving = set(self._followers)
        # Not waited for, since a rank may be blocked in sending its own report.
        requests = [self.world.isend(HALT, dest=rank) for rank in leaving]
        reports = [Report(n, each.drain(), each.take_openings()) for n, each in enumerate(self.supervisors)]
        began = time.monotonic()
        while leaving and not (self.signals and time.monotonic() - began > ranks.STOP_SECONDS):
            if self.world.iprobe():
                reports.append(report := self.world.recv())
                leaving -= {report.worker} if report.last else set()
            else:
                time.sleep(ranks.IDLE_PAUSE)
        if leaving:
            ranks.abort_on_exit()
        for request in () if leaving else requests:
            request.wait()
        self.close()
        return list(map(self._noted, reports))

    @property
    def _active(self) -> list[Supervisor]:
        return self.supervisors[: 1 if self.world else self.size]

    @property
    def _followers(self) -> range:
        return range(1, self.world.size if self.world else 1)

    def _noted(self, report: Report) -> Report:
        self.openings += report.openings
        return report
