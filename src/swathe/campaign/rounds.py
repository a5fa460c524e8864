"""Runs that are chosen in rounds, for a calibration or an adaptive design. A row has a setting and its `replicate`.

The rows are kept in the store. Choosing them afresh after an upgrade, a retry or a move to another machine could give
other settings, and so spend the whole budget again.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.ledger import Ledger
from swathe.campaign.segments import Segment
from swathe.campaign.workspace import Workspace
from swathe.space.region import Space
from swathe.space.stored import to_columns, to_stored


def _path(workspace: Workspace, version: str, name: str) -> Path:
    return workspace.store.folder / version / "rounds" / f"{name}.parquet"


def chosen_rows(workspace: Workspace, name: str) -> pa.Table | None:
    for path in (_path(workspace, version, name) for version in workspace.lineage):
        if path.exists() and not parquet.damage_to(path.read_bytes()):
            with parquet.reading(path) as file:
                return file.read()
    return None


def keep_rows(workspace: Workspace, name: str, rows: pa.Table) -> None:
    workspace.version.note()
    about = workspace.provenance(with_dependencies=False)
    parquet.write(_path(workspace, workspace.fingerprint, name), rows, about, sealed=True)


def no_rows(space: Space, *further: str) -> pa.Table:
    """With the parameters' types, and whole numbers in `replicate` and the further columns."""
    settings = to_stored(space, space.at_quantiles(np.full((1, len(space.names)), 0.5)))
    return pa.table(settings | {name: [0] for name in ("replicate", *further)})[:0]


def calibration_round(workspace: Workspace, number: int) -> str:
    return f"{workspace.data_digest}-{number}"


def calibration_rows(workspace: Workspace) -> pa.Table:
    parts = [empty := no_rows(workspace.study.space)]
    for number, size in enumerate(workspace.study.round_sizes, 1):
        if (rows := chosen_rows(workspace, calibration_round(workspace, number))) is not None:
            parts.append(rows[:size].select(empty.column_names).cast(empty.schema))
    return pa.concat_tables(parts)


def ledger_of(workspace: Workspace, rows: pa.Table, segments: Sequence[Segment]) -> Ledger:
    keys = workspace.study.keys(to_columns(workspace.study.space, rows))
    return Ledger(workspace, keys, rows["replicate"].to_numpy(), 1, segments if len(rows) else [])
