"""What the store holds for each run at some settings. Runs are numbered by setting, and then by replicate."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from swathe.campaign.failures import absence
from swathe.campaign.segments import ENTRY, FEW_ROWS, Segment
from swathe.campaign.workers.messages import OUTPUT, TEXT
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError
from swathe.models.base import UserModel
from swathe.space.columns import ERROR, OK, STATUSES, TIMEOUT
from swathe.space.keys import Keys, scramble

ABSENT = len(STATUSES)  # The status of a run that the store lacks.
OK_CODE, ERROR_CODE, TIMEOUT_CODE = map(STATUSES.index, (OK, ERROR, TIMEOUT))


def run_keys(keys: Keys, replicates: NDArray[np.integer]) -> Keys:
    return scramble(keys) + replicates.astype(np.uint64)


class Ledger:
    def __init__(
        self, workspace: Workspace, keys: Keys, first: int | NDArray[np.integer], each: int, segments: Sequence[Segment]
    ) -> None:
        """Each key has `each` replicates from its `first` on. Keys may repeat where their replicates differ."""
        self._study, self._options, self._retries = workspace.study, workspace.study.options, workspace.retries
        self.keys, self.segments, self.each = keys, segments, each
        self._first = np.broadcast_to(first, len(keys))
        runs = len(keys) * self.each
        self.status = np.full(runs, ABSENT, np.uint8)
        self.segment = np.full(runs, -1, np.int32)
        self.row = np.zeros(runs, np.int32)
        self.seconds = np.zeros(runs, np.float32)
        self.gave = np.zeros(runs, np.int32)  # A position in `_name_lists`.
        self.unserved = np.zeros(runs, bool)  # Made once, but without a series or an output that is now wanted.
        self._name_lists: dict[tuple[str, int], int] = {}  # With the format that each was stored in.
        if segments:
            self._enter_all()
        self.outputs, self.lacking = self._find_absent_outputs()

    @property
    def due(self) -> NDArray[np.bool_]:
        """The runs to make: absent ones, failures since asked to be retried, and timeouts under a shorter limit."""
        timeout = self._options.execution.timeout or math.inf
        retried = np.array([*(segment.retries < self._retries for segment in self.segments), True])
        hurried = np.array([*(segment.timeout < timeout for segment in self.segments), True])
        return ((self.status != OK_CODE) & retried[self.segment]) | (
            (self.status == TIMEOUT_CODE) & hurried[self.segment]
        )

    def locate(self, runs: NDArray[np.integer]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The row among the keys, and the replicate, of each of these runs."""
        rows, offsets = np.divmod(runs.astype(np.int64), self.each)
        return rows, self._first[rows] + offsets

    def error_of(self, run: int) -> str:
        stored = self.segments[self.segment[run]].read(["error"])["error"][self.row[run]].as_py()
        return str(stored or self.lacking[self.gave[run]])

    def _enter_all(self) -> None:
        """A setting's runs have consecutive keys, so a stored run belongs to the last start at or below its own."""
        starts = run_keys(self.keys, self._first)
        order = np.argsort(starts).astype(np.int32)
        starts = starts[order]
        if (np.diff(starts) < self.each).any():
            raise SwatheError("two settings share a key, which happens about once in 10^6 campaigns; change 'seed'.")
        for numbers in self._bundles():
            tables = [self.segments[number].read(ENTRY) for number in numbers]
            table, sizes = pa.concat_tables(tables).combine_chunks(), list(map(len, tables))
            stored = run_keys(settings := table["setting"].to_numpy(), table["replicate"].to_numpy())
            # Searching in order keeps to the cache. Of two entries of a run, the later must stay so.
            rows = np.argsort(stored, kind="stable" if len(numbers) > 1 else None)
            places = np.searchsorted(starts, stored[rows], "right") - 1  # The sums wrap round, and so does -1.
            offsets, positions = stored[rows] - starts[places], order[places].astype(np.int64)
            status, first = _codes(table["status"], STATUSES.index)[rows], self.segments[numbers[0]]
            matches = (offsets < self.each) & (self.keys[positions] == settings[rows])
            runs = positions * self.each + offsets.astype(np.int64)
            if not (first.serves(self._study.wanted_series) and self._has_outputs(first, table["gave"])):
                self.unserved[runs[matches & (status == OK_CODE)]] = True
                matches &= status != OK_CODE
            rows, runs = rows[matches], runs[matches]
            self.status[runs], self.segment[runs] = status[matches], np.repeat(numbers, sizes)[rows]
            self.row[runs] = rows - np.repeat(np.cumsum(sizes) - sizes, sizes)[rows]
            self.seconds[runs] = table["seconds"].to_numpy()[rows]
            self.gave[runs] = _codes(table["gave"], partial(self._number_of, first.format))[rows]

    def _bundles(self) -> Iterator[list[int]]:
        """Small neighbouring segments that are judged alike are entered together."""

        def kind(number: int) -> object:
            segment = self.segments[number]
            alone = segment.table is None or segment.rows > FEW_ROWS or (segment.format == 1 and self._options.outputs)
            return number if alone else (segment.format, segment.recorded)

        return (list(numbers) for _, numbers in groupby(range(len(self.segments)), kind))

    def _has_outputs(self, segment: Segment, gave: pa.ChunkedArray) -> bool:
        """Format 1 kept no text, no steps of a series, and few last values, so asking for one takes new runs."""
        if segment.format > 1:
            return True
        if isinstance(self._options.model, UserModel) and (
            self._options.series.uses_steps or self._study.observed_series
        ):
            return False
        given = {name for names in gave.unique().to_pylist() for name in json.loads(names)}
        return all(OUTPUT + name in given for name in self._options.outputs)

    def _number_of(self, stored_format: int, names: str) -> int:
        return self._name_lists.setdefault((names, stored_format), len(self._name_lists))

    @property
    def texts(self) -> set[str]:
        """The outputs that one of these runs gave as text. Other runs in the same files have no say."""
        succeeded, texts = self.status == OK_CODE, set[str]()
        for number in np.flatnonzero(np.bincount(self.segment[succeeded], minlength=1)).tolist():
            for name in set(self.segments[number].texts).intersection(self.outputs) - texts:
                rows = self.row[succeeded & (self.segment == number)]
                if self.segments[number].read([TEXT + name])[0].take(rows).null_count < len(rows):
                    texts.add(name)
        return texts

    def _find_absent_outputs(self) -> tuple[list[str], list[str]]:
        """The outputs, and for each list of names that runs gave, what is wrong with it.

        This is judged over all the settings, so that it does not depend on which run came first.
        """
        succeeded = self.status == OK_CODE
        lists = [json.loads(names) for names, _ in self._name_lists]
        formats = [stored_format for _, stored_format in self._name_lists]
        used = [lists[n] for n in np.flatnonzero(np.bincount(self.gave[succeeded], minlength=1))]
        given = [name for names in sorted(used, key=lambda names: (-len(names), names)) for name in names]
        not_outputs = [*self._study.space.names, *self._options.series.reduce]
        returned = [name.removeprefix(OUTPUT) for name in dict.fromkeys(given) if name.startswith(OUTPUT)]
        outputs = self._options.outputs or [name for name in returned if name not in not_outputs]
        # A run of format 1 is not to blame for an output that no run of that format has.
        older = {name for names, number in zip(lists, formats, strict=True) if number == 1 for name in names}
        required = {False: outputs, True: [name for name in outputs if OUTPUT + name in older]}
        lacking = [
            absence(names, required[number == 1], self._options.series)
            for names, number in zip(lists, formats, strict=True)
        ]
        if any(lacking):
            self.status[succeeded & np.array(list(map(bool, lacking)))[self.gave]] = ERROR_CODE
        return outputs, lacking


def _codes(column: pa.ChunkedArray, code_of: Any) -> NDArray[np.int32]:
    chunks = column.dictionary_encode().chunks
    return np.concatenate([np.array(list(map(code_of, c.dictionary.to_pylist())), np.int32)[c.indices] for c in chunks])
