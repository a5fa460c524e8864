"""Parquet files that carry their provenance and appear whole."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from swathe.errors import SwatheError
from swathe.files import replacing
from swathe.provenance import checked

KEY = b"swathe"
ROW_GROUP = 2**17


@contextmanager
def writing(path: Path, schema: pa.Schema, provenance: dict[str, Any]) -> Iterator[pq.ParquetWriter]:
    schema = schema.with_metadata({KEY: json.dumps(provenance, default=str)})
    # Dictionaries only slow down columns whose values never repeat.
    repeating = [
        f.name for f in schema if f.name not in ("setting", "seed", "seconds") and not f.name.startswith("out:")
    ]
    with (
        replacing(path) as draft,
        pq.ParquetWriter(draft, schema, compression="zstd", use_dictionary=repeating) as file,
    ):
        yield file


def write(path: Path, table: pa.Table, provenance: dict[str, Any]) -> None:
    with writing(path, table.schema, provenance) as file:
        file.write_table(table, row_group_size=ROW_GROUP)


@contextmanager
def reading(path: Path, **options: Any) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, **options) as file:
            yield file
    except pa.ArrowInvalid as error:
        raise SwatheError(f"{path} is damaged ({error}). Restore it, or delete it to have it made again.") from None


def provenance_of(file: pq.ParquetFile, path: Path) -> dict[str, Any]:
    return checked(json.loads(file.metadata.metadata[KEY]), path)


def read_rows(file: pq.ParquetFile, start: int, stop: int) -> pa.Table:
    """Rows of a file that `write` wrote."""
    groups = range(start // ROW_GROUP, min(-(-stop // ROW_GROUP), file.num_row_groups))
    return file.read_row_groups(groups).slice(start % ROW_GROUP, stop - start)
