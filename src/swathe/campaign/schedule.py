"""Dealing a design's outstanding runs into chunks.

The store is read once here, and not by every chunk job, which keeps resuming linear in the number of runs.
"""

import shutil
import time
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from swathe.campaign import parquet
from swathe.campaign.designs import Designs
from swathe.campaign.lease import holder_of
from swathe.campaign.ledger import OK_CODE, Ledger
from swathe.campaign.segments import stored_segments
from swathe.campaign.workers.messages import PARAMETER
from swathe.campaign.workspace import Workspace
from swathe.space.keys import Keys, run_seeds
from swathe.space.stored import to_columns
from swathe.study.study import Study


def first_listed(workspace: Workspace, designs: Designs, design: str, keys: Keys) -> NDArray[np.bool_]:
    """Which of a design's runs no earlier design has."""
    first = np.ones((len(keys), workspace.study.replicates(design)), bool)
    for earlier in workspace.earlier_designs(design):
        first[pd.Index(keys).isin(designs.keys(earlier)), : workspace.study.replicates(earlier)] = False
    return first.ravel()


def shuffled(runs: NDArray[np.int64]) -> NDArray[np.int64]:
    """In random order, chunks cost alike and the first runs are a fair sample."""
    np.random.default_rng(0).shuffle(runs)
    return runs


def describe_runs(study: Study, settings: pa.Table, keys: Keys, replicates: NDArray[np.integer]) -> pa.Table:
    """The columns that identify runs, in the schedule and in the store."""
    shared = study.probe or study.space.common_seeds
    seeds = run_seeds(study.seed_keys(to_columns(study.space, settings)) if shared else keys, replicates)
    identity = {"setting": keys, "replicate": replicates.astype(np.int32), "seed": seeds}
    return pa.table(identity | {PARAMETER + name: settings[name] for name in settings.column_names})


def withdraw_schedules(workspace: Workspace, design: str) -> None:
    """Older schedules know nothing of the runs made since. Any job still working on one saves its runs and stops."""
    folder = workspace.schedule_folder(design)
    for path in folder.parent.glob("*/schedule.parquet"):
        path.unlink(missing_ok=True)
    while any(holder_of(path) is not None for path in folder.parent.glob("*/*.running")):
        time.sleep(0.1)
    shutil.rmtree(folder.parent, ignore_errors=True)


def write_schedule(workspace: Workspace, design: str, path: Path, chunks: int) -> int:
    """One parquet file, with a row group for each chunk that has work. Returns the number of runs."""
    withdraw_schedules(workspace, design)
    workspace.version.note()

    designs = Designs(workspace)
    keys, replicates = designs.keys(design), workspace.study.replicates(design)
    ledger = Ledger(workspace, keys, 0, replicates, stored_segments(workspace.store, workspace.lineage))
    about = {"token": f"{design}-{uuid.uuid4().hex[:12]}", "proven": bool((ledger.status == OK_CODE).any())}
    due = ledger.due
    del ledger
    due &= first_listed(workspace, designs, design, keys)

    needed = due.reshape(-1, replicates).any(axis=1)
    settings, position = designs.take(design, np.flatnonzero(needed)).combine_chunks(), np.cumsum(needed) - 1

    def rows_for(runs: NDArray[np.int64]) -> pa.Table:
        rows, replicate = np.divmod(runs, replicates)
        return describe_runs(workspace.study, settings.take(position[rows]), keys[rows], replicate)

    runs = shuffled(np.flatnonzero(due))
    with parquet.writing(
        path, rows_for(runs[:0]).schema, workspace.provenance(with_dependencies=False) | about
    ) as file:
        for chunk in np.array_split(runs, chunks):
            if len(chunk):
                file.write_table(rows_for(chunk), row_group_size=len(chunk))
    return len(runs)
