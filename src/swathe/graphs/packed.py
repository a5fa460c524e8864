"""Files of graphs and traces that may be compressed."""

from pathlib import Path

import pyarrow as pa

from swathe.errors import SwatheError

CODECS = {".gz": "gzip", ".graphmlz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in CODECS


def inner_ending(path: Path) -> str:
    """The ending of the file that was compressed, or the file's own."""
    return (Path(path.stem) if is_packed(path) else path).suffix.lower()


def unpacked(path: Path) -> bytes:
    if inner_ending(path) in (".tar", ".tgz", ".zip", ".xz"):
        raise SwatheError("this kind of archive is not read; unpack it, and name the file inside.")
    try:
        with path.open("rb") as file, pa.input_stream(file, CODECS.get(path.suffix.lower())) as stream:
            return stream.read()
    except OSError as error:
        raise SwatheError(f"cannot be read: {error.strerror or error}.") from None
