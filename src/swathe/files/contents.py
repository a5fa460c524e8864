"""The bytes or the text in a user's file, which may be compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise SwatheError(f"the archive holds {len(names)} files; unpack it, and name the one to read.")
        return archive.open(names[0])


def _open_zstd(path: Path) -> Any:
    import pyarrow as pa

    return pa.input_stream(path, "zstd")


OPENERS: dict[str, Callable[[Path], Any]] = {".bz2": bz2.open, ".xz": lzma.open, ".zst": _open_zstd, ".zip": _open_zip}
OPENERS |= dict.fromkeys((".gz", ".graphmlz"), gzip.open)


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in OPENERS


def inner_ending(path: Path) -> str:
    """The ending of the file that was compressed, or else of the file itself."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


def read_bytes(path: Path) -> bytes:
    if inner_ending(path) == ".tar" or path.suffix.lower() == ".tgz":
        raise SwatheError("tar archives are not read; unpack it, and name the file inside.")
    try:
        with OPENERS[path.suffix.lower()](path) if is_compressed(path) else path.open("rb") as file:
            return file.read()
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise SwatheError(f"cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def read_text(path: Path) -> str:
    """Every line ends in a line feed."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), "utf-8-sig").read()
    except UnicodeDecodeError:
        fix = "unpack it, or save it" if is_compressed(path) else "save it"
        raise SwatheError(f"this is not UTF-8 text; {fix} with the encoding UTF-8.") from None
