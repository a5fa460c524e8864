"""Parquet files that carry their provenance and appear whole."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from swathe.errors import SwatheError
from swathe.files.atomic import replacing
from swathe.files.provenance import checked

KEY = b"swathe"
ROW_GROUP = 2**17
QUICK_PACKING = {"compression": "snappy", "use_dictionary": False, "write_statistics": False}
# Page checksums leave out the footer and the pages' headers. A sealed file's footer has the CRC-32 of all its bytes,
# taken with zeros in that place.
SEAL_KEY, SEAL, UNSEALED = "swathe-checksum", b"crc32=", b"00000000"


@contextmanager
def writing(
    path: Path, schema: pa.Schema, provenance: dict[str, Any], *, sealed: bool = False, quick: bool = False
) -> Iterator[pq.ParquetWriter]:
    """`quick` is for a small file that is soon rewritten. It is packed loosely, and the disk is not waited for."""
    schema = schema.with_metadata({KEY: json.dumps(provenance, default=str)})
    # Dictionaries only slow down columns whose values never repeat.
    repeating = [
        f.name for f in schema if f.name not in ("setting", "seed", "seconds") and not f.name.startswith("out:")
    ]
    packing = QUICK_PACKING if quick else {"compression": "zstd", "use_dictionary": repeating}
    with replacing(path, synced=not quick) as draft:
        with pq.ParquetWriter(draft, schema, write_page_checksum=True, **packing) as file:
            yield file
            if sealed:
                file.add_key_value_metadata({SEAL_KEY: SEAL + UNSEALED})
        if sealed:
            with draft.open("r+b") as written:
                place, checksum = _checksum(written.read())
                written.seek(place)
                written.write(checksum)


def _checksum(data: bytes) -> tuple[int, bytes]:
    """Where the seal is, and what it should be."""
    place, view = data.rfind(SEAL) + len(SEAL), memoryview(data)
    return place, b"%08x" % zlib.crc32(view[place + len(UNSEALED) :], zlib.crc32(UNSEALED, zlib.crc32(view[:place])))


def write(
    path: Path, table: pa.Table, provenance: dict[str, Any], *, sealed: bool = False, quick: bool = False
) -> None:
    with writing(path, table.schema, provenance, sealed=sealed, quick=quick) as file:
        file.write_table(table, row_group_size=ROW_GROUP)


@contextmanager
def reading(path: Path, **options: Any) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True, **options) as file:
            yield file
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):  # Arrow gives none where the bytes themselves are wrong.
            raise
        raise SwatheError(f"{path} is damaged ({error}). Restore it, or delete it to have it made again.") from None


def damage_to(data: bytes) -> str:
    """What is wrong with a file of the store; empty if nothing. Those of format 1 have no seal, and must only read."""
    place, checksum = _checksum(data)
    if data[place : place + len(checksum)] == checksum:
        return ""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        if SEAL_KEY.encode() in file.metadata.metadata or json.loads(file.metadata.metadata[KEY])["format"] > 1:
            return "its checksum is wrong"
        file.read(use_threads=False).validate(full=True)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
        return "it cannot be read"
    return ""


def provenance_of(file: pq.ParquetFile, path: Path) -> dict[str, Any]:
    return checked(json.loads(file.metadata.metadata[KEY]), path)


def read_rows(file: pq.ParquetFile, start: int, stop: int) -> pa.Table:
    """Rows of a file that `write` wrote."""
    groups = range(start // ROW_GROUP, min(-(-stop // ROW_GROUP), file.num_row_groups))
    return file.read_row_groups(groups).slice(start % ROW_GROUP, stop - start)
