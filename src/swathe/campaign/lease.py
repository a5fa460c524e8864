"""A claim on some work, which lapses when its holder dies. It needs no lock of the file system."""

import json
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

RENEW_SECONDS, LAPSE_SECONDS = 1, 15


def holder_of(path: Path) -> dict[str, Any] | None:
    """What a living holder said of itself."""
    try:
        with path.open(encoding="utf-8") as file:  # Opening a file makes NFS look at its date afresh.
            text, age = file.read(), time.time() - os.fstat(file.fileno()).st_mtime
    except FileNotFoundError:
        return None
    if age > LAPSE_SECONDS:
        return None
    holder: dict[str, Any] = json.loads(text) if text.endswith("}") else {}  # It may be being written.
    return None if holder.get("host") == socket.gethostname() and not _is_running(holder["process"]) else holder


def _is_running(process: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(process).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


class Lease:
    def __init__(self, path: Path, **about: Any) -> None:
        self._path = path
        identity = {"holder": uuid.uuid4().hex, "host": socket.gethostname(), "process": os.getpid()}
        self._text = json.dumps(identity | about)

    def __enter__(self) -> None:
        """For one that has been acquired."""

    def __exit__(self, *_: object) -> None:
        self.release()

    def acquire(self) -> bool:
        """False while someone else holds it."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if self._path.exists() and holder_of(self._path) is None:
            self._path.unlink(missing_ok=True)
        try:
            with self._path.open("x", encoding="utf-8") as file:
                file.write(self._text)
        except FileExistsError:
            return False
        _renewed_by(os.getpid()).add(self)
        return True

    def held(self) -> bool:
        """A holder that was suspended for long may have been replaced."""
        try:
            return self._path.read_text(encoding="utf-8") == self._text
        except FileNotFoundError:
            return False

    def release(self) -> None:
        _renewed_by(os.getpid()).discard(self)
        if self.held():
            self._path.unlink(missing_ok=True)

    def renew(self) -> None:
        with suppress(OSError):
            if self.held():
                os.utime(self._path)


@cache
def _renewed_by(process: int) -> set[Lease]:
    """The leases that this process holds. One thread renews them all, since starting one costs more than a run."""
    leases: set[Lease] = set()

    def keep_renewing() -> None:
        while True:
            time.sleep(RENEW_SECONDS)
            for lease in leases.copy():
                lease.renew()

    threading.Thread(target=keep_renewing, daemon=True).start()
    return leases
