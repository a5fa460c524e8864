"""A campaign's tables, into an analysis and out of it."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError, suggest
from swathe.files.provenance import stamped
from swathe.files.tables import write_table
from swathe.models.builtin import BuiltinModel
from swathe.models.series import with_steps
from swathe.space.columns import RUN_COLUMNS, chosen_in_rounds, outputs_among
from swathe.space.region import Space
from swathe.surrogates.runs import RunTable

BLOCK_RUNS, BLOCK_SERIES = 2**18, 256


def row_count(path: Path) -> int:
    with parquet.reading(path) as file:
        return int(file.metadata.num_rows)


def output_names(path: Path, space: Space) -> list[str]:
    with parquet.reading(path) as file:
        return outputs_among(file.schema_arrow.names, space.inputs)


def run_blocks(path: Path, space: Space, wanted: Collection[str]) -> Iterator[pd.DataFrame]:
    """The parameters, `status` and the wanted columns, in blocks that keep each setting's runs together."""
    known = output_names(path, space)
    for name in wanted:
        if name not in (*known, *space.names, *space.derived, *RUN_COLUMNS):
            raise SwatheError(f"the runs of '{path.stem}' have no output '{name}'. {suggest(name, known)}")
    names = list(dict.fromkeys([*space.names, "replicate", "status", *wanted]))
    with parquet.reading(path, pre_buffer=False) as file:
        held = file.schema_arrow.empty_table().select(names)
        for batch in file.iter_batches(BLOCK_RUNS, columns=names):
            if (last := np.flatnonzero(held["replicate"].to_numpy() == 0).max(initial=0)) > 0:
                yield held[:last].to_pandas()
            held = pa.concat_tables([held[last:], pa.Table.from_batches([batch])])
        yield held.to_pandas()


def run_table(workspace: Workspace, design: str, analysis: str) -> RunTable:
    path, space = workspace.table("runs", design), workspace.study.space
    source = f"{workspace.study.label}: {analysis}: design '{design}'"
    series = {name: partial(series_blocks, workspace, design, name) for name in series_over_time(workspace)}
    with parquet.reading(path) as file:
        adaptive = chosen_in_rounds(file.schema_arrow.names, space.inputs)
    blocks = partial(run_blocks, path, space)
    return RunTable(source, blocks, row_count(path), output_names(path, space), False, series, adaptive)


def series_over_time(workspace: Workspace) -> list[str]:
    """Those that the study keeps, but for a built-in model's maps and values by agent."""
    options = workspace.study.options
    timeless = options.model.definition.timeless if isinstance(options.model, BuiltinModel) else []
    return [name for name in options.series.keep if name not in timeless]


def series_blocks(workspace: Workspace, design: str, name: str) -> Iterator[pd.DataFrame]:
    with parquet.reading(workspace.table("series", design), pre_buffer=False) as file:
        columns = [*workspace.study.space.names, *with_steps([name], file.schema_arrow.names)]
        yield from (batch.to_pandas() for batch in file.iter_batches(BLOCK_SERIES, columns=columns))


def write_result(workspace: Workspace, path: Path, table: pd.DataFrame) -> None:
    """CSV is for people. The program reads the table back from parquet, which keeps its types and every digit."""
    parquet.write(_exact(workspace, path), pa.Table.from_pandas(table, preserve_index=False), stamped())
    if path.suffix == ".csv":
        write_table(table, path)


def read_result(workspace: Workspace, path: Path) -> pd.DataFrame:
    with parquet.reading(_exact(workspace, path)) as file:
        return file.read().to_pandas()


def _exact(workspace: Workspace, path: Path) -> Path:
    copy = workspace.work / "tables" / path.relative_to(workspace.folder).with_suffix(".parquet")
    return path if path.suffix == ".parquet" else copy
