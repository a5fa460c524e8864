"""What the remaining runs will cost, from a pilot of a few of them."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from swathe.campaign.chunk import HOPELESS_FAILURES
from swathe.campaign.progress import DesignProgress, Progress
from swathe.campaign.runner import Runner
from swathe.campaign.schedule import withdraw_schedules
from swathe.campaign.segments import SegmentWriter
from swathe.campaign.sizing import runs_in_chunk
from swathe.campaign.workers.dispatch import Dispatcher, Finished
from swathe.campaign.workers.messages import Result
from swathe.campaign.workers.pool import Pool
from swathe.design.kinds import MAX_CHUNKS
from swathe.space.columns import OK

PILOT_FOLDER = "pilot"
MAX_PILOT_RUNS = 4000
MIN_PILOT_RUNS = 3
GOOD_ENOUGH = 0.03  # The standard error of the mean time, as a fraction of it.
RANK_MB = 200  # A rank itself, beside its worker.


@dataclass(frozen=True)
class Cost:
    results: list[Result]  # The pilot's.
    runs: int
    run_seconds: float  # With swathe's overhead.
    uncertainty: float  # Half of the 95% interval of `run_seconds`, as a fraction of it.
    start_seconds: float
    memory_mb: int
    disk_bytes: int
    cores: int  # That one run takes.

    @property
    def core_hours(self) -> float:
        return self.runs * self.run_seconds * self.cores / 3600

    def advice(self, ranks: int) -> tuple[int, int]:
        """The number of chunks, and a time limit in minutes with room for slower nodes."""
        seconds = self.runs * self.run_seconds / ranks
        chunks = min(math.ceil(self.runs / runs_in_chunk(self.run_seconds, ranks)), MAX_CHUNKS)
        longest = max(result[2] for result in self.results)
        return chunks, max(5, math.ceil(2 * (seconds / chunks + longest + self.start_seconds) / 60))


def estimate(progress: Progress, design: DesignProgress, seconds: float) -> Cost | None:
    """Time random runs from those to come, for about this long, or less if their mean is soon clear.

    The runs that succeed are stored. A failure here may be this machine's, so the campaign tries that run itself.
    """
    workspace, study = progress.workspace, progress.workspace.study
    if not len(runs := progress.next_runs(design, MAX_PILOT_RUNS)):
        return None
    for name in study.simulated:
        withdraw_schedules(workspace, name)
    workspace.version.note()
    writer = SegmentWriter(workspace, workspace.store.runs_folder(workspace.fingerprint) / PILOT_FOLDER, 0)
    results, began, first_done, elapsed = list[Result](), time.perf_counter(), 0.0, 0.0

    def observe(finished: Finished, dispatcher: Dispatcher) -> None:
        nonlocal first_done, elapsed
        if finished:
            results.extend(result for _, result in finished)
            dispatcher.cautious = not any(result[0] == OK for result in results)
            first_done = first_done or time.perf_counter()
            elapsed = time.perf_counter() - first_done
            if _enough(results, elapsed + results[-1][2], seconds):  # The run that has just begun is left to finish.
                dispatcher.finish_early()

    with Pool() as pool, pool.bar.shown(f"pilot of {design.name}"):
        Runner(workspace, pool, keep_failures=False).make(runs, writer, observe)
    memory = pool.supervisors[0].peak_memory

    times = np.array([result[2] for result in results])
    overhead = max(0.0, elapsed - times[1:].sum()) / len(times)
    if len(times) > MIN_PILOT_RUNS and times[0] > 2 * times[1:].max():
        times = times[1:]  # The first run paid for compiling or importing, which a job does once.
    sampled = len(results) / design.to_make
    return Cost(
        results,
        design.to_make,
        float(times.mean()) + overhead,
        _uncertainty(times) * math.sqrt(1 - sampled) if sampled < 1 else 0.0,
        first_done - began - times[0],
        RANK_MB + math.ceil(memory / 2**20),
        round(_stored_bytes(writer, runs, results) * design.to_make),
        study.model.footprint.cores,
    )


def _enough(results: Sequence[Result], elapsed: float, seconds: float) -> bool:
    if not any(result[0] == OK for result in results) and len(results) >= HOPELESS_FAILURES:
        return True
    clear = len(results) >= 200 and _uncertainty(np.array([result[2] for result in results[1:]])) < 2 * GOOD_ENOUGH
    return (elapsed > seconds and len(results) + 1 >= MIN_PILOT_RUNS) or (clear and elapsed > seconds / 10)


def _uncertainty(times: NDArray[np.float64]) -> float:
    from scipy.special import stdtrit

    if len(times) < 2:
        return math.inf
    return float(stdtrit(len(times) - 1, 0.975) * times.std(ddof=1) / math.sqrt(len(times)) / times.mean())


def _stored_bytes(writer: SegmentWriter, runs: pa.Table, results: Sequence[Result]) -> float:
    """By run: in the store and the schedule, and again in the tables made from them."""
    half = len(results) // 2
    sizes = [writer.size_of(runs[:count], results[:count]) for count in (max(1, half), len(results))]
    # The difference leaves out what a file costs however few runs it holds.
    return 2 * (max(0, sizes[1] - sizes[0]) / (len(results) - half) if half else sizes[1])
