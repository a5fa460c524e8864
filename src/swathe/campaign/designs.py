"""A campaign's designs on disk."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from swathe.campaign import parquet
from swathe.campaign.campaign import Campaign
from swathe.design.build import build
from swathe.schema import at
from swathe.space.expressions import Columns
from swathe.space.frames import to_frame
from swathe.space.keys import Keys
from swathe.space.stored import to_columns
from swathe.study.study import refuse_too_many_runs


class Designs:
    """Reads a design where the workflow has written it and it is current, and otherwise generates it."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign = campaign
        self._generated: dict[str, pa.Table] = {}

    def write(self, name: str) -> None:
        parquet.write(self._campaign.table("designs", name), self._generate(name), self._campaign.provenance())

    def batches(self, name: str) -> Iterator[pa.RecordBatch]:
        campaign = self._campaign
        path = campaign.table("designs", name)
        if campaign.stamp(f"design-{name}", campaign.design_digest(name)).exists() and path.exists():
            with parquet.reading(path) as file:
                yield from file.iter_batches(parquet.ROW_GROUP)
        else:
            yield from self._generate(name).to_batches(parquet.ROW_GROUP)

    def keys(self, name: str) -> Keys:
        study = self._campaign.study
        return np.concatenate([study.keys(to_columns(study.space, batch)) for batch in self.batches(name)])

    def take(self, name: str, rows: NDArray[np.int64]) -> pa.Table:
        """These rows, which must be in rising order."""
        parts, start = [], 0
        for batch in self.batches(name):
            first, last = np.searchsorted(rows, [start, start + len(batch)])
            parts.append(batch.take(rows[first:last] - start))
            start += len(batch)
        return pa.Table.from_batches(parts)

    def columns(self, name: str) -> Columns:
        return to_columns(self._campaign.study.space, pa.Table.from_batches(self.batches(name)))

    def _generate(self, name: str) -> pa.Table:
        if name not in self._generated:
            study = self._campaign.study
            design = study.settings.designs[name]
            others = {other: self.columns(other) for other in design.builds_on}
            with at(f"{study.path}: designs.{name}"):
                frame = to_frame(study.space, build(design, name, study.space, study.settings.seed, others))
                refuse_too_many_runs(len(frame), study.replicates(name))
            self._generated[name] = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        return self._generated[name]
