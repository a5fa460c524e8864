"""Keeping every rank busy until a list of runs is done."""

import math
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator

from swathe.campaign.workers.messages import Assignment, Batch, Opening, Report, Result
from swathe.campaign.workers.ranks import Crew, Stopped
from swathe.campaign.workers.task import Task
from swathe.errors import SwatheError
from swathe.study.study import Study

BATCH_SECONDS = 0.25
MAX_BATCH = 8192
Finished = list[tuple[int, Result]]  # With each run's position in the list.


def task_of(study: Study) -> Task:
    settings, names = study.settings, [*study.space.names, *study.space.derived]
    return Task(study.model, names, study.fixed_for_model, study.helpers, settings.outputs, settings.series)


def assignment_of(study: Study) -> Assignment:
    return Assignment(pickle.dumps(task_of(study)), study.settings.execution.timeout)


class Dispatcher:
    """Hands out runs in order, in batches that grow to a quarter of a second and shrink towards the end."""

    def __init__(self, crew: Crew, total: int, rows: Callable[[int, int], Batch]) -> None:
        self._crew, self._total, self._rows = crew, total, rows
        self._held: list[deque[int]] = [deque() for _ in range(crew.size)]
        self._heard = [0.0] * crew.size  # When each rank last finished a run, or was given one.
        self._openings: list[Opening] = []
        self._next = self._finished = 0
        self._seconds = 0.0
        self.cautious = True  # One run at a time, while the model may turn out always to fail.

    def run(self) -> Iterator[Finished]:
        """Yields what has finished, at least every twentieth of a second."""
        for rank in range(self._crew.size):
            self._supply(rank)
        while self._finished < self._total:
            for report in self._crew.reports():
                finished = self._enter(report)
                if not (report.problem or report.signal or self._held[report.rank]):
                    self._supply(report.rank)
                yield finished
                if report.signal:
                    raise Stopped(report.signal)
                if report.problem:
                    raise SwatheError(report.problem)

    def finish_early(self) -> None:
        """Hand out no more runs, and let those that have been handed out finish."""
        self._total = self._next

    def take_openings(self) -> list[Opening]:
        """The files that any rank's model has opened since this was last asked."""
        openings, self._openings = self._openings, []
        return openings

    def running(self) -> dict[int, float]:
        """By position, how long each rank's present run has taken so far."""
        return {held[0]: time.monotonic() - heard for held, heard in zip(self._held, self._heard, strict=True) if held}

    def stop(self) -> Finished:
        """What the ranks had finished but not yet reported."""
        return [item for report in self._crew.dismiss() for item in self._enter(report)]

    def _enter(self, report: Report) -> Finished:
        held = self._held[report.rank]
        self._openings += report.openings
        if report.results:
            self._heard[report.rank] = time.monotonic()
        self._finished += len(report.results)
        self._seconds += math.fsum([result[2] for result in report.results])
        return [(held.popleft(), result) for result in report.results]

    def _supply(self, rank: int) -> None:
        left = self._total - self._next
        if left:
            by_time = BATCH_SECONDS * self._finished / max(self._seconds, 1e-9)
            size = min(by_time, self._finished, left / (4 * self._crew.size), MAX_BATCH)
            stop = self._next + (1 if self.cautious else max(1, int(size)))
            self._heard[rank] = time.monotonic()
            self._held[rank].extend(range(self._next, stop))
            self._crew.submit(rank, self._rows(self._next, stop))
            self._next = stop
