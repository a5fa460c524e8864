"""Dealing a design's outstanding runs into chunks.

The store is read once here, and not by every chunk job, which keeps resuming linear in the number of runs.
"""

import shutil
import time
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from swathe.campaign import parquet
from swathe.campaign.campaign import Campaign
from swathe.campaign.designs import Designs
from swathe.campaign.lease import holder_of
from swathe.campaign.ledger import OK_CODE, Ledger
from swathe.campaign.segments import stored_segments
from swathe.campaign.workers.messages import PARAMETER
from swathe.space.keys import Keys, run_seeds


def own_runs(campaign: Campaign, designs: Designs, design: str, keys: Keys) -> NDArray[np.bool_]:
    """Which of a design's runs no earlier design has."""
    own = np.ones((len(keys), campaign.study.replicates(design)), bool)
    for earlier in campaign.earlier_designs(design):
        own[pd.Index(keys).isin(designs.keys(earlier)), : campaign.study.replicates(earlier)] = False
    return own.ravel()


def shuffled(runs: NDArray[np.int64]) -> NDArray[np.int64]:
    """In random order, chunks cost alike and the first runs are a fair sample."""
    np.random.default_rng(0).shuffle(runs)
    return runs


def describe_runs(settings: pa.Table, keys: Keys, replicates: NDArray[np.integer]) -> pa.Table:
    """The columns that identify runs, in the schedule and in the store."""
    identity = {"setting": keys, "replicate": replicates.astype(np.int32), "seed": run_seeds(keys, replicates)}
    return pa.table(identity | {PARAMETER + name: settings[name] for name in settings.column_names})


def withdraw_schedules(campaign: Campaign, design: str) -> None:
    """Older schedules know nothing of the runs made since. Any job still working on one saves its runs and stops."""
    folder = campaign.schedule_folder(design)
    for path in folder.parent.glob("*/schedule.parquet"):
        path.unlink(missing_ok=True)
    while any(holder_of(path) is not None for path in folder.parent.glob("*/*.running")):
        time.sleep(0.1)
    for path in folder.parent.glob("*/*"):
        path.unlink(missing_ok=True) if path.parent == folder else shutil.rmtree(path.parent, ignore_errors=True)


def write_schedule(campaign: Campaign, design: str) -> None:
    """One parquet file, with a row group for each chunk that has work."""
    folder = campaign.schedule_folder(design)
    withdraw_schedules(campaign, design)
    campaign.version.note()

    designs = Designs(campaign)
    keys = designs.keys(design)
    ledger = Ledger(campaign, design, keys, stored_segments(campaign, campaign.lineage))
    about = {"token": f"{design}-{uuid.uuid4().hex[:12]}", "proven": bool((ledger.status == OK_CODE).any())}
    due = ledger.due
    del ledger
    due &= own_runs(campaign, designs, design, keys)

    replicates = campaign.study.replicates(design)
    needed = due.reshape(-1, replicates).any(axis=1)
    settings, position = designs.take(design, np.flatnonzero(needed)).combine_chunks(), np.cumsum(needed) - 1

    def rows_for(runs: NDArray[np.int64]) -> pa.Table:
        rows, replicate = np.divmod(runs, replicates)
        return describe_runs(settings.take(position[rows]), keys[rows], replicate)

    runs = shuffled(np.flatnonzero(due))
    with parquet.writing(
        folder / "schedule.parquet", rows_for(runs[:0]).schema, campaign.provenance(with_dependencies=False) | about
    ) as file:
        for chunk in np.array_split(runs, campaign.study.chunks(design)):
            if len(chunk):
                file.write_table(rows_for(chunk), row_group_size=len(chunk))
