"""The files that hold finished runs. Each has one writer at a time, and only ever grows."""

import json
import logging
import math
import tempfile
import time
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from swathe.campaign import parquet
from swathe.campaign.store import Store
from swathe.campaign.workers.messages import OUTPUT, REDUCED, SERIES, TEXT, Result, Signature, signature_of
from swathe.campaign.workspace import Workspace
from swathe.models.series import STEPS, SeriesOptions

log = logging.getLogger(__name__)

ENTRY = ["setting", "replicate", "status", "seconds", "gave"]  # What a ledger notes of each run.
FEW_ROWS = 1024
SERIES_TYPE = pa.large_list(pa.float64())
# A file is full at the second size, or at the first if saves follow so quickly that rewriting it would be felt.
FULL_BYTES, BYTES_PER_SECOND = (2**16, 2**22), 2**21
SYNC_SECONDS = 1  # Runs that took less in all are not worth a wait for the disk at every call.


@dataclass(frozen=True, eq=False)
class Segment:
    path: Path
    format: int
    retries: int
    timeout: float
    recorded: frozenset[str]  # The series and reductions that were asked for when it was written.
    columns: Sequence[str]
    rows: int
    size: int  # In bytes, unpacked.
    table: pa.Table | None = None  # Its rows, with those columns that are in memory.

    @property
    def texts(self) -> list[str]:
        """The outputs that some run gave as text."""
        return [name.removeprefix(TEXT) for name in self.columns if name.startswith(TEXT)]

    def read(self, columns: Sequence[str]) -> pa.Table:
        if self.table is not None and set(columns) <= set(self.table.column_names):
            return self.table.select(columns)
        with parquet.reading(self.path, read_dictionary=["status", "gave"]) as file:
            return file.read(columns, use_threads=False)

    def serves(self, series: SeriesOptions) -> bool:
        """Whether its successful runs have all that the study now asks of their series."""
        reducible = ({REDUCED + r.formula, SERIES + r.series} & self.recorded for r in series.reduce.values())
        return all(SERIES + name in self.recorded for name in series.keep) and all(reducible)


def stored_segments(store: Store, lineage: Sequence[str]) -> list[Segment]:
    """The segments of these model versions. Where two hold one run, the later in this list has the better claim."""
    whole = filter(None, (describe(path) for version in lineage for path in store.run_files(version)))
    return sorted(whole, key=lambda segment: claim_order(segment, lineage))


def claim_order(segment: Segment, lineage: Sequence[str]) -> tuple[float, ...]:
    return -lineage.index(segment.path.parts[-4]), segment.retries, segment.timeout, segment.format


def describe(path: Path) -> Segment | None:
    if damage := parquet.damage_to(data := path.read_bytes()):
        log.warning("%s is damaged (%s); its runs are made again.", path, damage)
        return None
    file = pq.ParquetFile(pa.BufferReader(data))
    rows, groups = file.metadata.num_rows, map(file.metadata.row_group, range(file.num_row_groups))
    size = sum(group.total_byte_size for group in groups)
    segment = _segment(path, parquet.provenance_of(file, path), file.schema_arrow, rows, size)
    # Opening a small file again would cost more than reading it.
    return replace(segment, table=file.read(ENTRY, use_threads=False)) if rows <= FEW_ROWS else segment


def _segment(path: Path, about: dict[str, Any], schema: pa.Schema, rows: int, size: int) -> Segment:
    timeout, recorded = about["timeout"] or math.inf, frozenset(about["recorded"])
    return Segment(path, about["format"], about["retries"], timeout, recorded, schema.names, rows, size)


class SegmentWriter:
    """Replaces its newest file with a longer one at each save, so that frequent saves make few files.

    If `continuing`, it goes on with the file that another holder of this `number` has begun.
    """

    def __init__(self, workspace: Workspace, folder: Path, number: int, *, continuing: bool = False) -> None:
        series = workspace.study.options.series
        self._store, self._folder, self._number, self._continuing = workspace.store, folder, number, continuing
        self._series = [SERIES + name for name in workspace.study.stored_series]
        self._reduced = [REDUCED + formula for formula in series.by_formula]
        self._about = workspace.provenance(with_dependencies=False) | {
            "retries": workspace.retries,
            "timeout": workspace.study.options.execution.timeout,
            "recorded": [*self._series, *self._reduced],
        }
        self._open: tuple[Segment, Signature] | None = None
        self._saved = time.monotonic()

    def size_of(self, runs: pa.Table, results: Sequence[Result]) -> int:
        """The bytes that these runs would take."""
        with tempfile.TemporaryDirectory() as folder:
            parquet.write(path := Path(folder, "runs"), self._tabulate(runs, results), {})
            return path.stat().st_size

    def save(self, runs: pa.Table, results: Sequence[Result]) -> Segment:
        """`runs` are rows of the schedule, one for each result. Returns just these, as a segment in memory."""
        added, (path, earlier) = self._tabulate(runs, results), self._file_to_grow()
        table = pa.concat_tables([*earlier, added], promote_options="default").combine_chunks()
        quick = self._continuing and table["seconds"].to_numpy().sum() < SYNC_SECONDS
        parquet.write(path, table, self._about, sealed=True, quick=quick)
        self._store.give_receipt(path)
        segment = _segment(path, self._about, table.schema, len(table), size := table.get_total_buffer_size())
        self.last_written = replace(segment, table=table), signature_of(path)
        full = size > min(max(FULL_BYTES[0], BYTES_PER_SECOND * (time.monotonic() - self._saved)), FULL_BYTES[1])
        self._open, self._saved = None if full else self.last_written, time.monotonic()
        return replace(segment, table=added, columns=added.column_names)

    def _file_to_grow(self) -> tuple[Path, list[pa.Table]]:
        if self._open and self._open[1] == signature_of(self._open[0].path):
            return self._open[0].path, [self._open[0].table]
        paths = self._folder.glob(f"{self._number}-*.parquet") if self._continuing else ()
        for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns)[-1:]:
            if path.stat().st_size < FULL_BYTES[0] and not parquet.damage_to(path.read_bytes()):
                with parquet.reading(path) as file:
                    table = file.read(use_threads=False).replace_schema_metadata()
                if table.nbytes < 0.9 * FULL_BYTES[0]:
                    return path, [table]
        return self._folder / f"{self._number}-{uuid.uuid4().hex}.parquet", []

    def _tabulate(self, runs: pa.Table, results: Sequence[Result]) -> pa.Table:
        statuses, errors, seconds, outputs, extras = zip(*results, strict=True)
        columns = {
            "status": pa.array(statuses, pa.string()),
            "error": pa.array(errors, pa.string()),
            "seconds": pa.array(seconds, pa.float64()),
            "gave": pa.array(map(_gave, map(tuple, outputs), map(tuple, extras)), pa.string()),
        }
        for name in dict.fromkeys(name for names in dict.fromkeys(map(tuple, outputs)) for name in names):
            values = [given.get(name) for given in outputs]
            if str in set(map(type, values)):
                columns[TEXT + name] = pa.array([v if isinstance(v, str) else None for v in values], pa.string())
                values = [None if isinstance(value, str) else value for value in values]
            columns[OUTPUT + name] = pa.array(values, pa.float64())
        for name in self._reduced:
            columns[name] = pa.array([given.get(name) for given in extras], pa.float64())
        stepped = [name + STEPS for name in self._series if any(name + STEPS in given for given in extras)]
        for name in [*self._series, *stepped]:
            columns[name] = series_column(given.get(name) for given in extras)
        return pa.table({name: runs[name] for name in runs.column_names} | columns)


def names_given(outputs: Iterable[str], extras: Iterable[str]) -> list[str]:
    return [*(OUTPUT + name for name in outputs), *(name for name in extras if name.startswith(SERIES))]


@cache
def _gave(outputs: tuple[str, ...], extras: tuple[str, ...]) -> str:
    """Stored with each run, so that absent outputs can be found without reading any."""
    return json.dumps(names_given(outputs, extras))


def series_column(series: Iterable[Any]) -> pa.Array:
    return pa.array([None if values is None else np.asarray(values, float) for values in series], SERIES_TYPE)
