"""What the remaining runs will cost, from a pilot of a few of them."""

import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tqdm import tqdm

from swathe.campaign.chunk import HOPELESS_FAILURES, batch_of
from swathe.campaign.dispatch import Dispatcher, assignment_of
from swathe.campaign.messages import Result
from swathe.campaign.progress import DesignProgress, Progress
from swathe.campaign.ranks import Crew
from swathe.campaign.schedule import describe_runs
from swathe.campaign.segments import SegmentWriter
from swathe.campaign.supervisor import Supervisor
from swathe.columns import OK
from swathe.design.settings import MAX_CHUNKS

MAX_PILOT_RUNS = 4000
MIN_PILOT_RUNS = 3
GOOD_ENOUGH = 0.03  # The standard error of the mean time, as a share of it.
CHUNK_SECONDS = 30 * 60  # Short enough to be scheduled soon, and long enough for start-up not to matter.
RANK_MB = 200  # A rank itself, beside its worker.


@dataclass(frozen=True)
class Cost:
    results: list[Result]  # The pilot's.
    runs: int
    run_seconds: float  # With swathe's own share.
    uncertainty: float  # Half of the 95% interval of `run_seconds`, as a share of it.
    start_seconds: float
    memory_mb: int
    disk_bytes: int

    @property
    def core_hours(self) -> float:
        return self.runs * self.run_seconds / 3600

    def advice(self, ranks: int) -> tuple[int, int]:
        """The number of chunks, and a time limit in minutes with room for slower nodes."""
        seconds = self.core_hours * 3600 / ranks
        chunks = min(max(1, math.ceil(seconds / CHUNK_SECONDS)), math.ceil(self.runs / ranks), MAX_CHUNKS)
        longest = max(result[2] for result in self.results)
        return chunks, max(5, math.ceil(2 * (seconds / chunks + longest + self.start_seconds) / 60))


def estimate(progress: Progress, design: DesignProgress, seconds: float) -> Cost:
    """Time random runs from those to come, for about this long, or less if their mean is soon clear."""
    runs = _pilot_runs(progress, design)
    study = progress.campaign.study
    results: list[Result] = []
    began = time.perf_counter()
    with Supervisor() as supervisor, tqdm(desc=f"pilot of {design.name}", unit="run", leave=False, disable=None) as bar:
        crew = Crew(None, supervisor)
        crew.assign(assignment_of(study))
        dispatcher = Dispatcher(crew, len(runs), lambda start, stop: batch_of(study, runs[start:stop]))
        first_done = 0.0
        for finished in dispatcher.run():
            results += [result for _, result in finished]
            bar.update(len(finished))
            if results:
                dispatcher.cautious = not any(result[0] == OK for result in results)
                first_done = first_done or time.perf_counter()
                if finished and _enough(results, time.perf_counter() - first_done, seconds):
                    break
        elapsed = time.perf_counter() - first_done
        memory = supervisor.peak_memory()

    times = np.array([result[2] for result in results])
    overhead = max(0.0, elapsed - times[1:].sum()) / len(times)
    if len(times) > MIN_PILOT_RUNS and times[0] > 2 * times[1:].max():
        times = times[1:]  # The first run paid for compiling or importing, which a job does once.
    sampled = len(results) / len(design.to_run)
    return Cost(
        results,
        len(design.to_run),
        float(times.mean()) + overhead,
        _uncertainty(times) * math.sqrt(1 - sampled) if sampled < 1 else 0.0,
        first_done - began - times[0],
        RANK_MB + math.ceil(memory / 2**20),
        round(_stored_bytes(progress, runs, results) * len(design.to_run)),
    )


def _pilot_runs(progress: Progress, design: DesignProgress) -> pa.Table:
    random, replicates = np.random.default_rng(0), progress.campaign.study.replicates(design.name)
    chosen = np.sort(random.choice(design.to_run, min(len(design.to_run), MAX_PILOT_RUNS), replace=False))
    rows, replicate = np.divmod(chosen, replicates)
    runs = describe_runs(progress.designs.take(design.name, rows), progress.designs.keys(design.name)[rows], replicate)
    return runs.take(random.permutation(len(runs)))


def _enough(results: Sequence[Result], elapsed: float, seconds: float) -> bool:
    if not any(result[0] == OK for result in results) and len(results) >= HOPELESS_FAILURES:
        return True
    clear = len(results) >= 200 and _uncertainty(np.array([result[2] for result in results[1:]])) < 2 * GOOD_ENOUGH
    return (elapsed > seconds and len(results) >= MIN_PILOT_RUNS) or (clear and elapsed > seconds / 10)


def _uncertainty(times: NDArray[np.float64]) -> float:
    from scipy.special import stdtrit

    if len(times) < 2:
        return math.inf
    return float(stdtrit(len(times) - 1, 0.975) * times.std(ddof=1) / math.sqrt(len(times)) / times.mean())


def _stored_bytes(progress: Progress, runs: pa.Table, results: Sequence[Result]) -> float:
    """By run: in the store and the schedule, and again in the tables made from them."""
    sizes, half = [], len(results) // 2
    for count in (max(1, half), len(results)):
        with tempfile.TemporaryDirectory() as folder:
            SegmentWriter(progress.campaign, Path(folder), 0).save(runs[:count], results[:count])
            sizes.append(sum(path.stat().st_size for path in Path(folder).iterdir()))
    # The difference leaves out what a file costs however few runs it holds.
    return 2 * (max(0, sizes[1] - sizes[0]) / (len(results) - half) if half else sizes[1])
