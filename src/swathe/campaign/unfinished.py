"""The runs that were still going when their job ended. They go last in the next attempt, and are named."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from swathe.campaign.units import duration
from swathe.campaign.workers.dispatch import Finished
from swathe.campaign.workers.messages import PARAMETER
from swathe.files.atomic import write_json

SUFFIX = ".unfinished"


class Unfinished:
    def __init__(self, path: Path, runs: pa.Table) -> None:
        """`runs` are those of a chunk that are left to make."""
        self._path = path
        earlier = {(entry["setting"], entry["replicate"]): entry for entry in read_unfinished(path)}
        suspects = np.flatnonzero(np.isin(runs["setting"], np.array([key[0] for key in earlier], np.uint64)))
        seconds = np.zeros(len(runs))
        for row, run in zip(suspects, runs.take(suspects).to_pylist(), strict=True):
            seconds[row] = earlier.get((run["setting"], run["replicate"]), {}).get("seconds", 0)
        order = np.argsort(seconds, kind="stable")
        self.runs = runs.take(order) if earlier else runs
        self._seconds = {int(position): seconds[order[position]] for position in np.flatnonzero(seconds[order])}

    def forget(self, finished: Finished) -> None:
        for position, _ in finished if self._seconds else ():
            self._seconds.pop(position, None)

    def note(self, running: Mapping[int, float]) -> None:
        self._seconds |= {
            position: max(seconds, self._seconds.get(position, 0)) for position, seconds in running.items()
        }
        entries = [
            self.runs[position : position + 1].to_pylist()[0] | {"seconds": seconds}
            for position, seconds in self._seconds.items()
        ]
        if entries and self._path.parent.exists():
            write_json(self._path, entries)
        else:
            self._path.unlink(missing_ok=True)


def read_unfinished(path: Path) -> list[dict[str, Any]]:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return []


def describe_longest(entries: list[dict[str, Any]]) -> str:
    run = max(entries, key=lambda entry: entry["seconds"])
    values = ", ".join(f"{name.removeprefix(PARAMETER)} = {run[name]}" for name in run if name.startswith(PARAMETER))
    return (
        f"The run with seed {run['seed']} ({values}) was still going after {duration(run['seconds'])} when its job "
        "ended. It is tried again after the others. If it can outlast a job, give jobs more 'minutes', or set a "
        "'timeout' under 'execution' to count it as failed."
    )
