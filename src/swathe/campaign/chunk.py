"""One chunk job, as its lead rank sees it: what is left to run, and getting each result safely into the store."""

import json
import os
import time
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.campaign import Campaign
from swathe.campaign.dispatch import Dispatcher, Finished
from swathe.campaign.failures import all_failed, failure_of
from swathe.campaign.messages import PARAMETER, Batch
from swathe.campaign.ranks import Crew
from swathe.campaign.segments import SegmentWriter
from swathe.errors import SwatheError
from swathe.files import write_json
from swathe.sources import file_digest
from swathe.space.stored import to_columns
from swathe.study.study import Study

SAVE_SECONDS = 10
SAVE_RUNS = 100_000
SAVE_SERIES_BYTES = 2**26
HOPELESS_FAILURES = 10


def batch_of(study: Study, runs: pa.Table) -> Batch:
    stored = {name: runs[PARAMETER + name].to_pylist() for name in study.space.names}
    arrays = {name: np.array(values, object) for name, values in stored.items()}
    columns = study.columns_for_model(to_columns(study.space, arrays))
    return list(zip(*columns.values(), runs["seed"].to_pylist(), strict=True))


def run_chunk(campaign: Campaign, design: str, chunk: int, crew: Crew) -> None:
    """The crew must have its assignment."""
    schedule = campaign.schedule_folder(design) / "schedule.parquet"
    with parquet.reading(schedule) as file:
        about = parquet.provenance_of(file, schedule)
        if chunk >= file.num_row_groups:
            return
        dealt = file.read_row_group(chunk, use_threads=False)
    folder = campaign.store.runs_folder(campaign.fingerprint) / about["token"]
    lease = _Lease(schedule.with_name(f"{chunk}.running"), crew.size)
    try:
        runs = _still_to_run(dealt, folder, chunk)
        recorder = _Recorder(campaign, runs, SegmentWriter(campaign, folder, chunk), lease)
        dispatcher = Dispatcher(crew, len(runs), lambda start, stop: batch_of(campaign.study, runs[start:stop]))
        prognosis = _Prognosis(campaign.study, folder, schedule.parent, about["proven"], len(dealt) - len(runs))
        _run(dispatcher, recorder, prognosis)
    finally:
        lease.release()


def _run(dispatcher: Dispatcher, recorder: "_Recorder", prognosis: "_Prognosis") -> None:
    try:
        for finished in dispatcher.run():
            recorder.add(finished)
            if dispatcher.cautious and finished:
                dispatcher.cautious = not prognosis.works(finished)
    except SwatheError:
        recorder.add(dispatcher.stop())
        raise
    finally:
        recorder.save()


def _still_to_run(runs: pa.Table, folder: Path, chunk: int) -> pa.Table:
    """Without the runs that earlier attempts at this chunk finished."""
    paths = list(folder.glob(f"{chunk}-*.parquet"))
    if not paths:
        return runs
    done = pa.concat_tables(map(_read_identities, paths))
    numbered = runs.select(done.column_names).append_column("order", [np.arange(len(runs))])
    return runs.take(np.sort(numbered.join(done, done.column_names, join_type="left anti")["order"]))


def _read_identities(path: Path) -> pa.Table:
    with parquet.reading(path) as file:
        return file.read(["setting", "replicate"])


class _Lease:
    """Names the newest attempt at a chunk. A job that outlived its workflow sees that it was replaced, and stops."""

    def __init__(self, path: Path, ranks: int) -> None:
        self._path, self._holder = path, uuid.uuid4().hex
        write_json(path, {"holder": self._holder, "ranks": ranks})

    def held(self) -> bool:
        try:
            return bool(json.loads(self._path.read_text())["holder"] == self._holder)
        except FileNotFoundError:
            return False

    def renew(self) -> None:
        if not self.held():
            raise SwatheError("a newer job has taken over these runs, so this one stops. Its finished runs are kept.")
        os.utime(self._path)

    def release(self) -> None:
        if self.held():
            self._path.unlink(missing_ok=True)


class _Recorder:
    """Holds results for a few seconds, and saves them only if the model and its inputs are what they were."""

    def __init__(self, campaign: Campaign, runs: pa.Table, writer: SegmentWriter, lease: _Lease) -> None:
        self._campaign, self._runs, self._writer, self._lease = campaign, runs, writer, lease
        self._unsaved: Finished = []
        self._series_bytes, self._keeps_series = 0, bool(campaign.study.settings.series.keep)
        self._saved_at = self._renewed_at = time.monotonic()
        inputs = [path for paths in campaign.study.inputs.files.values() for path in paths.values()]
        self._watched = [*campaign.study.model.sources().values(), *inputs]
        self._verified: list[tuple[int, int] | None] | None = None

    def add(self, finished: Finished) -> None:
        self._unsaved += finished
        if self._keeps_series:
            self._series_bytes += sum(8 * np.size(value) for _, result in finished for value in result[4].values())
        now = time.monotonic()
        if (
            now - self._saved_at > SAVE_SECONDS
            or len(self._unsaved) > SAVE_RUNS
            or self._series_bytes > SAVE_SERIES_BYTES
        ):
            self.save()
        if now - self._renewed_at > 1:
            self._renewed_at = now
            self._lease.renew()

    def save(self) -> None:
        self._saved_at = time.monotonic()
        if self._unsaved:
            self._require_unchanged()
            positions, results = zip(*self._unsaved, strict=True)
            self._writer.save(self._runs.take(np.array(positions)), results)
            self._unsaved, self._series_bytes = [], 0

    def _require_unchanged(self) -> None:
        state = [(path.stat().st_ctime_ns, path.stat().st_size) if path.exists() else None for path in self._watched]
        if state != self._verified:
            campaign, study = self._campaign, self._campaign.study
            same = None not in state and study.model.fingerprint() == campaign.fingerprint
            same = same and all(
                study.file_contents[name][text].endswith(file_digest(path))
                for name, paths in study.inputs.files.items()
                for text, path in paths.items()
            )
            campaign.require_unchanged(same)
            self._verified = state


class _Prognosis:
    """Stops a campaign whose first runs have all failed.

    First means first in the shuffled order, not first to finish: failures are often much quicker than successes.
    """

    def __init__(self, study: Study, folder: Path, schedule: Path, proven: bool, earlier_failures: int) -> None:
        self._study, self._folder, self._schedule, self._proven = study, folder, schedule, proven
        self._earlier_failures = earlier_failures
        self._failed: set[int] = set()
        self._unbroken = 0

    def works(self, finished: Finished) -> bool:
        problems = [failure_of(self._study, result) for _, result in finished]
        marker = self._folder / "works"
        if not self._proven and not all(problems):
            self._folder.mkdir(parents=True, exist_ok=True)
            marker.touch()
        if self._proven or marker.exists():
            return True
        self._failed.update(position for position, _ in finished)
        while self._unbroken in self._failed:
            self._unbroken += 1
        ended = [path for done in self._schedule.glob("*.done") for path in self._folder.glob(f"{done.stem}-*.parquet")]
        failures = self._unbroken + self._earlier_failures + sum(map(len, map(_read_identities, ended)))
        if self._unbroken and failures >= HOPELESS_FAILURES:
            raise all_failed(self._study, failures, problems[-1])
        return False
