"""Traces in parquet, as changes of state. docs/networks.md describes the layout."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from swathe.campaign import parquet
from swathe.files.atomic import replacing
from swathe.graphs.traces import Trace

SCHEMA = pa.schema({"run": pa.int32(), "step": pa.int32(), "node": pa.int32(), "state": pa.uint8()})


def write_traces(path: Path, traces: Iterable[tuple[int, Trace]], provenance: dict[str, Any]) -> None:
    """A row group for each run, which is written with its number."""
    schema = SCHEMA.with_metadata({parquet.KEY: json.dumps(provenance, default=str)})
    options = {
        "write_page_checksum": True,
        "use_dictionary": ["state"],
        "column_encoding": dict.fromkeys(("run", "step", "node"), "DELTA_BINARY_PACKED"),
    }
    with replacing(path) as draft, pq.ParquetWriter(draft, schema, compression="zstd", **options) as file:
        for run, trace in traces:
            steps, nodes, states = trace.rows()
            file.write_table(
                pa.table([np.full(len(steps), run), steps, nodes, states], schema), row_group_size=len(steps)
            )


def read_traces(path: Path) -> Iterator[Trace]:
    with parquet.reading(path) as file:
        for group in range(file.num_row_groups):
            steps, nodes, states = (column.to_numpy() for column in file.read_row_group(group).columns[1:])
            yield Trace((int(steps[-1]) + 1, int(nodes.max()) + 1), steps, nodes, states)
