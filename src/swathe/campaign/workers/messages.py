"""What passes between the lead rank, the other ranks and their workers."""

import os
import pickle
import struct
from typing import Any, NamedTuple

PARAMETER, OUTPUT, TEXT, REDUCED, SERIES = "in:", "out:", "text:", "reduced:", "series:"  # Prefixes of stored columns.

# A finished run: status, error, seconds, outputs, and series and reductions by their column names (None for a series
# that was given but is not kept). A plain tuple, because pickling anything else costs more than a trivial run does.
Result = tuple[str, str, float, dict[str, Any], dict[str, Any]]

# What a worker says in place of a status. One that is spent is replaced, and its next run is made by the new one.
READY, FATAL, KILLED, MEMORY, GROWN, SPENT = "ready", "fatal", "killed", "memory", "grown", "spent"
RENEWED = "renewed"  # The timeout starts again, before and after work that is no part of a run.
# What a keeper says: a file was opened; a program needs rights that watching takes away; the worker has ended.
OPENED, PRIVILEGED, ENDED = "opened", "privileged", "ended"
READ, UPDATE, WRITE, RUN, LIST = "read", "update", "write", "run", "list"
LENGTH = struct.Struct("Q")

Signature = tuple[int, int, int] | None  # A file's size and dates, which any edit changes. None if it is absent.


class Opening(NamedTuple):
    path: str
    purpose: str
    signature: Signature


class Assignment(NamedTuple):
    task: bytes  # A pickled `task.Task`, which only the worker has to import the means to read.
    timeout: float | None
    version: str  # A worker may hold on to data that it has read, so another version needs another worker.
    threads: int | None  # None leaves them to the model.
    cores: int  # That one run takes.
    batched: bool  # Whether the model makes a whole batch in one call.


Batch = list[tuple[Any, ...]]  # For each run, the parameters' values and then the seed.


HALT = "halt"  # Tells a rank to end its runs in progress.


class Outcome(NamedTuple):
    """How rank 0's work ended."""

    value: Any
    error: BaseException | None


class Report(NamedTuple):
    worker: int
    results: list[Result]
    openings: list[Opening]
    problem: Exception | None = None  # Why this rank cannot go on.
    signal: int = 0  # The signal that told it to stop.
    last: bool = False


def signature_of(path: str | os.PathLike[str]) -> Signature:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def packed(*messages: tuple[object, ...]) -> bytes:
    data = pickle.dumps(messages, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


def unpacked(unread: bytearray) -> list[Any]:
    """The whole messages at the start of these bytes, which are removed."""
    messages, start = [], 0
    while len(unread) >= start + LENGTH.size:
        end = start + LENGTH.size + LENGTH.unpack_from(unread, start)[0]
        if len(unread) < end:
            break
        messages += pickle.loads(unread[start + LENGTH.size : end])
        start = end
    del unread[:start]
    return messages
