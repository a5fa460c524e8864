"""What passes between the lead rank, the other ranks and their workers."""

import struct
from typing import Any, NamedTuple

PARAMETER, OUTPUT, REDUCED, SERIES = "in:", "out:", "reduced:", "series:"  # Prefixes of stored columns.

# A finished run: status, error, seconds, outputs, and series and reductions by their column names (None for a series
# that was given but is not kept). A plain tuple, because pickling anything else costs more than a trivial run does.
Result = tuple[str, str, float, dict[str, float], dict[str, Any]]

# What a worker says in place of a status.
READY, FATAL, KILLED, MEMORY = "ready", "fatal", "killed", "memory"
LENGTH = struct.Struct("Q")


class Assignment(NamedTuple):
    task: bytes  # A pickled `worker.Task`, which only the worker has to import the means to read.
    timeout: float | None


Batch = list[tuple[Any, ...]]  # For each run, the parameters' values and then the seed.


class Report(NamedTuple):
    rank: int
    results: list[Result]
    problem: str = ""  # Why this rank cannot go on.
    last: bool = False
