"""What the store holds for each run of one design. Run n is replicate n % replicates of row n // replicates."""

import json
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from swathe.campaign import parquet
from swathe.campaign.campaign import Campaign
from swathe.campaign.failures import absence
from swathe.campaign.segments import Segment
from swathe.campaign.workers.messages import OUTPUT
from swathe.errors import SwatheError
from swathe.space.columns import ERROR, OK, STATUSES, TIMEOUT
from swathe.space.keys import Keys

ABSENT = len(STATUSES)  # The status of a run that the store lacks.
OK_CODE, ERROR_CODE, TIMEOUT_CODE = map(STATUSES.index, (OK, ERROR, TIMEOUT))


class Ledger:
    def __init__(self, campaign: Campaign, design: str, keys: Keys, segments: Sequence[Segment]) -> None:
        self._campaign, self._settings = campaign, campaign.study.settings
        self.keys, self.segments, self.replicates = keys, segments, campaign.study.replicates(design)
        runs = len(keys) * self.replicates
        self.status = np.full(runs, ABSENT, np.uint8)
        self.segment = np.full(runs, -1, np.int32)
        self.row = np.zeros(runs, np.int32)
        self.seconds = np.zeros(runs, np.float32)
        self.gave = np.zeros(runs, np.int32)  # A position in `_name_lists`.
        self.unserved = np.zeros(runs, bool)  # Made once, but without a series or an output that is now wanted.
        self._name_lists: dict[tuple[str, int], int] = {}  # With the format that each was stored in.
        self.bytes_per_run = 0.0
        if segments:
            self._enter_all()
        self.outputs, self.lacking = self._find_absent_outputs()

    @property
    def due(self) -> NDArray[np.bool_]:
        """The runs to make: absent ones, failures since asked to be retried, and timeouts under a shorter limit."""
        timeout = self._settings.execution.timeout or math.inf
        retried = np.array([*(segment.retries < self._campaign.retries for segment in self.segments), True])
        hurried = np.array([*(segment.timeout < timeout for segment in self.segments), True])
        return ((self.status != OK_CODE) & retried[self.segment]) | (
            (self.status == TIMEOUT_CODE) & hurried[self.segment]
        )

    def error_of(self, run: int) -> str:
        with parquet.reading(self.segments[self.segment[run]].path) as file:
            stored = file.read(["error"])["error"][self.row[run]].as_py()
        return str(stored or self.lacking[self.gave[run]])

    def _enter_all(self) -> None:
        order = np.argsort(self.keys).astype(np.int32)
        ordered = self.keys[order]
        if (ordered[1:] == ordered[:-1]).any():
            raise SwatheError("two settings share a key, which happens about once in 10^6 campaigns; change 'seed'.")
        for number, segment in enumerate(self.segments):
            with parquet.reading(segment.path, read_dictionary=["status", "gave"]) as file:
                table = file.read(["setting", "replicate", "status", "seconds", "gave"], use_threads=False)
                size = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
            settings, replicates = table["setting"].to_numpy(), table["replicate"].to_numpy()
            rows = np.argsort(settings)  # Searching in order keeps to the cache.
            places = np.searchsorted(ordered, settings[rows]).clip(max=len(ordered) - 1)
            status = _codes(table["status"], STATUSES.index)[rows]
            wanted = (ordered[places] == settings[rows]) & (replicates[rows] < self.replicates)
            runs = order[places].astype(np.int64) * self.replicates + replicates[rows]
            if not (segment.serves(self._settings.series) and self._has_outputs(segment, table["gave"])):
                self.unserved[runs[wanted & (status == OK_CODE)]] = True
                wanted &= status != OK_CODE
            rows, runs = rows[wanted], runs[wanted]
            self.status[runs], self.segment[runs], self.row[runs] = status[wanted], number, rows
            self.seconds[runs] = table["seconds"].to_numpy()[rows]
            self.gave[runs] = _codes(table["gave"], partial(self._number_of, segment.format))[rows]
            self.bytes_per_run = max(self.bytes_per_run, size / len(table))

    def _has_outputs(self, segment: Segment, gave: pa.ChunkedArray) -> bool:
        """Format 1 kept neither text nor the last values of most series, so asking for one takes new runs."""
        if segment.format > 1:
            return True
        given = {name for chunk in gave.chunks for names in chunk.dictionary.to_pylist() for name in json.loads(names)}
        return all(OUTPUT + name in given for name in self._settings.outputs)

    def _number_of(self, stored_format: int, names: str) -> int:
        return self._name_lists.setdefault((names, stored_format), len(self._name_lists))

    @property
    def texts(self) -> set[str]:
        """The outputs that are categories."""
        used = np.flatnonzero(np.bincount(self.segment[self.status == OK_CODE], minlength=1)).tolist()
        return {name for number in used for name in self.segments[number].texts if name in self.outputs}

    def _find_absent_outputs(self) -> tuple[list[str], list[str]]:
        """The design's outputs, and for each list of names that runs gave, what is wrong with it.

        This is judged over the whole design, so that it does not depend on which run came first.
        """
        succeeded = self.status == OK_CODE
        lists = [json.loads(names) for names, _ in self._name_lists]
        formats = [stored_format for _, stored_format in self._name_lists]
        used = [lists[n] for n in np.flatnonzero(np.bincount(self.gave[succeeded], minlength=1))]
        given = [name for names in sorted(used, key=lambda names: (-len(names), names)) for name in names]
        taken = [*self._campaign.study.space.names, *self._settings.series.reduce]
        found = [name.removeprefix(OUTPUT) for name in dict.fromkeys(given) if name.startswith(OUTPUT)]
        outputs = self._settings.outputs or [name for name in found if name not in taken]
        # A run of format 1 is not to blame for an output that no run of that format has.
        older = {name for names, number in zip(lists, formats, strict=True) if number == 1 for name in names}
        required = {False: outputs, True: [name for name in outputs if OUTPUT + name in older]}
        lacking = [
            absence(names, required[number == 1], self._settings.series)
            for names, number in zip(lists, formats, strict=True)
        ]
        if any(lacking):
            self.status[succeeded & np.array(list(map(bool, lacking)))[self.gave]] = ERROR_CODE
        return outputs, lacking


def _codes(column: pa.ChunkedArray, code_of: Any) -> NDArray[np.int32]:
    chunks = column.chunks
    return np.concatenate([np.array(list(map(code_of, c.dictionary.to_pylist())), np.int32)[c.indices] for c in chunks])
