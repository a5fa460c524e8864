"""Reading a campaign's tables for an analysis."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from swathe.campaign import parquet
from swathe.errors import SwatheError, suggest
from swathe.files.tables import unguard_text
from swathe.space.columns import RUN_COLUMNS
from swathe.space.region import Space

BLOCK_RUNS = 2**18
TEXT_COLUMNS = {
    "outcome",
    "test",
    "class",
    "predicted_class",
    "parameter",
    "value",
    "design",
    "output",
    "note",
    "unsupported",
    "where",
    "rule",
    "meaning",
    "boundary",
    "one",
    "other",
    "condition",
    "formula",
    "curve",
    "x",
    "y",
}


def row_count(path: Path) -> int:
    with parquet.reading(path) as file:
        return int(file.metadata.num_rows)


def output_names(path: Path, space: Space) -> list[str]:
    with parquet.reading(path) as file:
        return [name for name in file.schema_arrow.names if name not in (*space.names, *space.derived, *RUN_COLUMNS)]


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


def read_result(path: Path) -> pd.DataFrame:
    """A table as it was before `write_table`."""
    missing = {name: ["", "nan"] for name in pd.read_csv(path, nrows=0).columns if name not in TEXT_COLUMNS}
    table = pd.read_csv(path, dtype=dict.fromkeys(TEXT_COLUMNS, str), keep_default_na=False, na_values=missing)
    for name in TEXT_COLUMNS.intersection(table.columns):
        table[name] = table[name].fillna("").map(unguard_text).astype(str)
    return table


def read_results(folder: Path) -> dict[str, pd.DataFrame]:
    return {path.stem: read_result(path) for path in folder.glob("*.csv") if path.stat().st_size}
