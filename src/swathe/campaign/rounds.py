"""The settings chosen for a calibration's rounds.

They are kept in the store. Choosing them afresh after an upgrade, a retry or a move to another machine could give
other settings, and so spend the whole budget again.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.workspace import Workspace
from swathe.space.expressions import Columns
from swathe.space.stored import to_columns


def _path(workspace: Workspace, version: str, number: int) -> Path:
    return workspace.store.folder / version / "rounds" / f"{workspace.data_digest}-{number}.parquet"


def chosen_rows(workspace: Workspace, number: int) -> pa.Table | None:
    for path in (_path(workspace, version, number) for version in workspace.lineage):
        if path.exists() and not parquet.damage_to(path.read_bytes()):
            with parquet.reading(path) as file:
                return file.read()
    return None


def keep_rows(workspace: Workspace, number: int, rows: pa.Table) -> None:
    workspace.version.note()
    about = workspace.provenance(with_dependencies=False)
    parquet.write(_path(workspace, workspace.fingerprint, number), rows, about, sealed=True)


def by_replicate(workspace: Workspace, rows: pa.Table | None, part: slice) -> Iterator[tuple[Columns, range, pa.Table]]:
    """Some of a round's rows, in the groups that one call of `evaluate` can make."""
    if rows is not None:
        replicates = (rows := rows[part])["replicate"].to_numpy()
        for replicate in np.unique(replicates).tolist():
            group = rows.filter(replicates == replicate)
            yield to_columns(workspace.study.space, group), range(replicate, replicate + 1), group
