"""Writing files so that a reader sees all of one or nothing, also on NFS and Lustre."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, *, synced: bool = True) -> Iterator[Path]:
    """Yield a hidden path to write to, which then takes the place of `path` in one rename."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
        if synced:
            with draft.open("rb") as written:
                os.fsync(written.fileno())  # Network file systems may report a full disk only here.
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1, default=str) + "\n", encoding="utf-8")
