"""Keeping every worker busy until a list of runs is done."""

import math
import pickle
import time
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from swathe.campaign.workers.messages import PARAMETER, Assignment, Batch, Report, Result
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workers.ranks import stop_for
from swathe.campaign.workers.task import Task
from swathe.campaign.workspace import Workspace
from swathe.space.stored import to_columns
from swathe.study.study import Study

if TYPE_CHECKING:
    import pyarrow as pa

BATCH_SECONDS = 0.25
MAX_BATCH = 8192
# For a model that makes a batch in one call, which may cost the same whatever its size.
CALL_SECONDS, FIRST_CALL = 2, 4
Finished = list[tuple[int, Result]]  # With each run's position in the list.


def task_of(workspace: Workspace) -> Task:
    study = workspace.study
    options, names = study.options, [*study.space.names, *study.space.derived]
    fixed = study.fixed_parcel or study.fixed_for_model
    return Task(
        study.model,
        study.probe,
        names,
        fixed,
        study.helpers,
        options.outputs,
        options.series,
        workspace.restarts,
        study.packed_series,
    )


def assignment_of(workspace: Workspace) -> Assignment:
    study = workspace.study
    footprint = study.model.footprint
    threads = None if study.probe and not study.probe.one_thread and footprint.threads == 1 else footprint.threads
    batched = not study.records_traces and getattr(study.model, "batch", False)
    task, timeout = pickle.dumps(task_of(workspace)), study.options.execution.timeout
    return Assignment(task, timeout, workspace.fingerprint, threads, footprint.cores, batched)


def batch_of(study: Study, runs: "pa.Table") -> Batch:
    stored = {name: runs[PARAMETER + name].to_numpy().astype(object) for name in study.space.names}
    columns = study.columns_for_model(to_columns(study.space, stored))
    return list(zip(*columns.values(), runs["seed"].to_numpy().tolist(), strict=True))


class Dispatcher:
    """Hands out runs in order, in batches that grow to a quarter of a second and shrink towards the end."""

    def __init__(self, pool: Pool, assignment: Assignment, study: Study, runs: "pa.Table") -> None:
        pool.assign(assignment, len(runs), study.options.execution.ranks)
        self._pool, self._total, self._study, self._runs = pool, len(runs), study, runs
        self._assignment = assignment
        self._pending: list[deque[int]] = [deque() for _ in range(pool.size)]
        self._heard = [0.0] * pool.size  # When each worker last finished a run, or was given one.
        self._next = self._finished = 0
        self._seconds = 0.0
        self.cautious = True  # One run at a time, while the model may turn out always to fail.

    def run(self) -> Iterator[Finished]:
        """Yields what has finished, at least every twentieth of a second."""
        for worker in range(self._pool.size):
            self._supply(worker)
        while self._finished < self._total:
            for report in self._pool.reports():
                finished = self._enter(report)
                if not (report.problem or report.signal or self._pending[report.worker]):
                    self._supply(report.worker)
                yield finished
                if report.signal:
                    raise stop_for(report.signal)
                if report.problem:
                    raise report.problem

    def finish_early(self) -> None:
        """Hand out no more runs, and let those that have been handed out finish."""
        self._total = self._next

    def running(self) -> dict[int, float]:
        """By position, how long each worker's present run has taken so far."""
        return {
            positions[0]: time.monotonic() - heard
            for positions, heard in zip(self._pending, self._heard, strict=True)
            if positions
        }

    def stop(self) -> Finished:
        """What the workers had finished but not yet reported."""
        return [item for report in self._pool.halt() if report.results for item in self._enter(report)]

    def _enter(self, report: Report) -> Finished:
        positions = self._pending[report.worker]
        if report.results:
            self._heard[report.worker] = time.monotonic()
        self._finished += len(report.results)
        self._seconds += math.fsum([result[2] for result in report.results])
        return [(positions.popleft(), result) for result in report.results]

    def _supply(self, worker: int) -> None:
        if left := self._total - self._next:
            stop = self._next + min(left, self._batch_size(left))
            self._heard[worker] = time.monotonic()
            self._pending[worker].extend(range(self._next, stop))
            self._pool.submit(worker, batch_of(self._study, self._runs[self._next : stop]))
            self._next = stop

    def _batch_size(self, left: int) -> int:
        per_second = self._finished / max(self._seconds, 1e-9)
        if self._assignment.batched:
            seconds = min(CALL_SECONDS, (self._assignment.timeout or math.inf) / 4)
            size = min(seconds * per_second, 8 * self._finished, left / self._pool.size, MAX_BATCH)
            return max(math.ceil(size), min(FIRST_CALL, max(2, left // self._pool.size)))
        size = min(BATCH_SECONDS * per_second, self._finished, left / (4 * self._pool.size), MAX_BATCH)
        return 1 if self.cautious else max(1, int(size))
