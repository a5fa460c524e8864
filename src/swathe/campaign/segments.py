"""The files that hold finished runs. Each is written by one attempt at one chunk, and only ever grows."""

import json
import logging
import math
import tempfile
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.campaign import Campaign
from swathe.campaign.workers.messages import OUTPUT, REDUCED, SERIES, TEXT, Result
from swathe.models.series import SeriesSettings

log = logging.getLogger(__name__)

SERIES_TYPE = pa.large_list(pa.float64())
FULL_BYTES = 2**22


@dataclass(frozen=True)
class Segment:
    path: Path
    format: int
    texts: frozenset[str]  # The outputs that some run gave as text.
    retries: int
    timeout: float
    recorded: frozenset[str]  # The series and reductions that were asked for when it was written.

    def serves(self, wanted: SeriesSettings) -> bool:
        """Whether its successful runs have all that the study now asks of their series."""
        reducible = ({REDUCED + r.formula, SERIES + r.series} & self.recorded for r in wanted.reduce.values())
        return all(SERIES + name in self.recorded for name in wanted.keep) and all(reducible)


def stored_segments(campaign: Campaign, lineage: Sequence[str]) -> list[Segment]:
    """The segments of these model versions. Where two hold one run, the later in this list has the better claim."""
    segments = []
    for version in reversed(lineage):
        whole = filter(None, map(_describe, campaign.store.run_files(version)))
        segments += sorted(whole, key=lambda segment: (segment.retries, segment.timeout, segment.format))
    return segments


def _describe(path: Path) -> Segment | None:
    if damage := parquet.damage_to(path):
        log.warning("%s is damaged (%s); its runs are made again.", path, damage)
        return None
    with parquet.reading(path) as file:
        about = parquet.provenance_of(file, path)
    texts, recorded = frozenset(about.get("texts", ())), frozenset(about["recorded"])
    return Segment(path, about["format"], texts, about["retries"], about["timeout"] or math.inf, recorded)


class SegmentWriter:
    """Replaces its newest file with a longer one at each save, so that frequent saves make few files."""

    def __init__(self, campaign: Campaign, folder: Path, chunk: int) -> None:
        series = campaign.study.settings.series
        self._store, self._folder, self._chunk = campaign.store, folder, chunk
        self._series = [SERIES + name for name in series.keep]
        self._reduced = [REDUCED + formula for formula in series.by_formula]
        self._about = campaign.provenance(with_dependencies=False) | {
            "retries": campaign.retries,
            "timeout": campaign.study.settings.execution.timeout,
            "recorded": [*self._series, *self._reduced],
        }
        self._start_file()

    def _start_file(self) -> None:
        self._path = self._folder / f"{self._chunk}-{uuid.uuid4().hex}.parquet"
        self._parts: list[pa.Table] = []

    def size_of(self, runs: pa.Table, results: Sequence[Result]) -> int:
        """The bytes that these runs would take."""
        with tempfile.TemporaryDirectory() as folder:
            parquet.write(path := Path(folder, "runs"), self._tabulate(runs, results), {})
            return path.stat().st_size

    def save(self, runs: pa.Table, results: Sequence[Result]) -> None:
        """`runs` are rows of the schedule, one for each result."""
        table = pa.concat_tables([*self._parts, self._tabulate(runs, results)], promote_options="default")
        texts = [name.removeprefix(TEXT) for name in table.column_names if name.startswith(TEXT)]
        parquet.write(self._path, table, self._about | {"texts": texts}, sealed=True)
        self._store.give_receipt(self._path)
        self._parts = [table]
        if table.nbytes > FULL_BYTES:
            self._start_file()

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
        for name in self._series:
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
