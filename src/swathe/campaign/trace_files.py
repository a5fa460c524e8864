"""Traces in parquet, as changes of state. docs/networks.md describes the layout."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from swathe.campaign import parquet
from swathe.files import replacing
from swathe.graphs.traces import Trace

SCHEMA = pa.schema({"run": pa.int32(), "step": pa.int32(), "node": pa.int32(), "state": pa.uint8()})


def write_traces(path: Path, traces: Iterable[tuple[int, Trace]], provenance: dict[str, Any]) -> None:
    """A row group for each run, which is written with its number."""
    schema = SCHEMA.with_metadata({parquet.KEY: json.dumps(provenance, default=str)})
    options = {
        "use_dictionary": ["state"],
        "column_encoding": dict.fromkeys(("run", "step", "node"), "DELTA_BINARY_PACKED"),
    }
    with replacing(path) as draft, pq.ParquetWriter(draft, schema, compression="zstd", **options) as file:
        for run, trace in traces:
            steps, nodes, states = _rows(trace)
            file.write_table(
                pa.table([np.full(len(steps), run), steps, nodes, states], schema), row_group_size=len(steps)
            )


def _rows(trace: Trace) -> list[np.ndarray]:
    """Every node at step 0, then the changes, and at least one row at the last step, so that the rows say it all."""
    last, later = trace.shape[0] - 1, trace.steps > 0
    first = [np.zeros(trace.shape[1], np.int32), np.arange(trace.shape[1]), next(trace.frames())]
    closing = [[last], [0], np.append(np.uint8(0), trace.states[trace.nodes == 0])[-1:]]
    parts = [first, [own[later] for own in (trace.steps, trace.nodes, trace.states)]]
    return [
        np.concatenate(column)
        for column in zip(*parts, *[closing] * int(trace.steps.max(initial=0) < last), strict=True)
    ]


def read_traces(path: Path) -> Iterator[Trace]:
    with parquet.reading(path) as file:
        for group in range(file.num_row_groups):
            steps, nodes, states = (column.to_numpy() for column in file.read_row_group(group).columns[1:])
            yield Trace((int(steps[-1]) + 1, int(nodes.max()) + 1), steps, nodes, states)
