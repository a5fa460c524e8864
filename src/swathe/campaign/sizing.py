"""How many chunks a design's runs are dealt into, from the times of the runs that are stored."""

import math

import numpy as np

from swathe.campaign.workspace import Workspace
from swathe.files.atomic import write_json

CHUNK_SECONDS = 30 * 60  # Short enough to be scheduled soon, and long enough for start-up not to matter.
MAX_RUNS = 1_000_000  # A chunk's first rank holds them all in memory.
SAMPLED_FILES = 20
LOCAL_RUNS = 2**16  # Starting a chunk costs about as much as making this many runs of a quick model.


def runs_in_chunk(run_seconds: float, workers: int, job_seconds: float = math.inf) -> int:
    """With room in the job for slower nodes and slower settings."""
    seconds = min(CHUNK_SECONDS, job_seconds / 3)
    return min(workers * max(1, int(seconds / max(run_seconds, 1e-6))), MAX_RUNS)


def size_chunks(workspace: Workspace, workers: int, job_seconds: float) -> None:
    """For a cluster. Record the size for each design that has not begun, where the jobs will read it."""
    if (waiting := _waiting(workspace)) and (seconds := _mean_seconds(workspace)) is not None:
        workspace.chunk_sizes.update(dict.fromkeys(waiting, runs_in_chunk(seconds, workers, job_seconds)))
        record_sizes(workspace)


def forget_local_sizes(workspace: Workspace) -> None:
    """A design that was begun on one machine may go on elsewhere."""
    for name in _unfinished(workspace):
        if workspace.chunk_sizes.get(name) == LOCAL_RUNS:
            del workspace.chunk_sizes[name]


def size_local_chunks(workspace: Workspace) -> None:
    """On one machine each chunk takes every core, so more of them only add start-ups. This records nothing yet."""
    study = workspace.study
    for name in _waiting(workspace) if not study.options.execution.ranks else ():
        if study.estimated_rows(name) * study.replicates(name) <= (workspace.chunks(name) - 1) * LOCAL_RUNS:
            workspace.chunk_sizes[name] = LOCAL_RUNS


def record_sizes(workspace: Workspace) -> None:
    if workspace.chunk_sizes or workspace.chunk_sizes_file.exists():
        write_json(workspace.chunk_sizes_file, workspace.chunk_sizes)


def _unfinished(workspace: Workspace) -> list[str]:
    return [name for name in workspace.study.simulated if not workspace.has_runs_table(name)]


def _waiting(workspace: Workspace) -> list[str]:
    return [name for name in _unfinished(workspace) if not workspace.schedule_folder(name).exists()]


def _mean_seconds(workspace: Workspace) -> float | None:
    """Of runs at random settings, from files all over the store. An edited model has none."""
    paths = [path for version in workspace.lineage for path in workspace.store.run_files(version)]
    if not paths:
        return None
    from swathe.campaign import parquet

    seconds = []
    for path in paths[:: math.ceil(len(paths) / SAMPLED_FILES)]:
        with parquet.reading(path) as file:
            seconds.append(file.read(["seconds"])["seconds"].to_numpy())
    return float(np.concatenate(seconds).mean())
