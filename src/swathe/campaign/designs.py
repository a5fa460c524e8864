"""A campaign's designs on disk."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from swathe.campaign import parquet
from swathe.campaign.workspace import Workspace
from swathe.design.build import DRAWS, build
from swathe.errors import SwatheError
from swathe.schema import at
from swathe.space.expressions import Columns
from swathe.space.keys import Keys
from swathe.space.stored import to_columns, to_stored
from swathe.study.study import refuse_too_many_runs

POSTERIOR = "calibration/posterior.parquet"


def write_design(workspace: Workspace, name: str) -> None:
    parquet.write(workspace.table("designs", name), Designs(workspace).generate(name), workspace.provenance())


def take_rows(batches: Iterable[pa.RecordBatch], rows: NDArray[np.int64]) -> pa.Table:
    """These rows, which must be in rising order."""
    parts, start = [], 0
    for batch in batches:
        first, last = np.searchsorted(rows, [start, start + len(batch)])
        parts.append(batch.take(rows[first:last] - start))
        start += len(batch)
    return pa.Table.from_batches(parts)


class Designs:
    """Reads a design where the workflow has written it and it is current, and otherwise generates it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._generated: dict[str, pa.Table] = {}

    def batches(self, name: str) -> Iterator[pa.RecordBatch]:
        workspace = self._workspace
        path = workspace.table("designs", name)
        current = workspace.stamp(f"design-{name}", workspace.design_digest(name)).exists() and path.exists()
        if current or name in workspace.study.adaptive:  # Only its rounds can make such a design.
            with parquet.reading(path) as file:
                yield from file.iter_batches(parquet.ROW_GROUP)
        else:
            yield from self.generate(name).to_batches(parquet.ROW_GROUP)

    def keys(self, name: str) -> Keys:
        study = self._workspace.study
        return np.concatenate([study.keys(to_columns(study.space, batch)) for batch in self.batches(name)])

    def take(self, name: str, rows: NDArray[np.int64]) -> pa.Table:
        return take_rows(self.batches(name), rows)

    def columns(self, name: str) -> Columns:
        return to_columns(self._workspace.study.space, pa.Table.from_batches(self.batches(name)))

    def can_generate(self, name: str) -> bool:
        """One from the posterior must wait for the calibration."""
        workspace = self._workspace
        if name not in workspace.study.forecasts:
            return True
        path, stamp = workspace.folder / POSTERIOR, workspace.stamp("calibration", workspace.calibration_digest)
        return stamp.exists() and path.exists() and path.stat().st_size > 0  # A refusal leaves an empty file.

    def _draws(self) -> Columns:
        study = self._workspace.study
        if not self.can_generate(study.forecasts[0]):
            raise SwatheError("the calibration has given no posterior to draw it from.")
        with parquet.reading(self._workspace.folder / POSTERIOR) as file:
            return to_columns(study.space, file.read())

    def generate(self, name: str) -> pa.Table:
        if name not in self._generated:
            study = self._workspace.study
            design = study.options.designs[name]
            others = {other: self.columns(other) for other in design.builds_on}
            with at(f"{study.label}: designs.{name}"):
                others |= {DRAWS: self._draws()} if name in study.forecasts else {}
                columns = build(design, name, study.space, study.options.seed, others, study.policy_of(name))
                table = pa.table(to_stored(study.space, columns))
                refuse_too_many_runs(len(table), study.replicates(name))
            self._generated[name] = table
        return self._generated[name]
