"""One chunk job, as its lead rank sees it: what is left to run, and when to stop."""

import logging
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.campaign import Campaign
from swathe.campaign.dependencies.tracker import Tracker
from swathe.campaign.failures import all_failed, failure_of
from swathe.campaign.lease import RENEW_SECONDS, Lease
from swathe.campaign.recorder import Recorder
from swathe.campaign.segments import SegmentWriter
from swathe.campaign.unfinished import SUFFIX, Unfinished, describe_longest, read_unfinished
from swathe.campaign.workers.dispatch import Dispatcher, Finished
from swathe.campaign.workers.messages import PARAMETER, Batch
from swathe.campaign.workers.ranks import Crew, Stopped
from swathe.errors import SwatheError
from swathe.space.stored import to_columns
from swathe.study.study import Study

log = logging.getLogger(__name__)

HOPELESS_FAILURES = 10
LONG_SECONDS = 30  # A run this long is noted as it goes, in case the job is killed without warning.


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
        dealt = file.read_row_group(chunk, use_threads=False) if chunk < file.num_row_groups else None
    if dealt is None:
        if chunk == 0 and not campaign.version.dependencies():
            _record_loading(campaign, crew)
        return
    folder = campaign.store.runs_folder(campaign.fingerprint) / about["token"]
    lease = Lease(schedule.with_name(f"{chunk}.running"), ranks=crew.size)
    while not lease.acquire():  # A job that outlived its workflow is still at work on these runs.
        crew.heed_signals()
        time.sleep(RENEW_SECONDS / 4)
    try:
        job = _Job(campaign, schedule, chunk, _still_to_run(dealt, folder, chunk), folder, crew)
        job.run(_Prognosis(campaign.study, folder, schedule.parent, about["proven"], len(dealt) - len(job.runs)), lease)
    finally:
        lease.release()


def _record_loading(campaign: Campaign, crew: Crew) -> None:
    """Runs of format 1 have no record of what they used. What the model needs to load is watched from now on."""
    tracker = Tracker(campaign.version, campaign.study.known_files(campaign.study.model))
    with suppress(SwatheError):  # No run is needed, so the model need not work on this machine.
        while campaign.study.model.watched and not crew.supervisor.ready:
            tracker.add(opening for report in crew.reports() for opening in report.openings)
        tracker.record()


class _Job:
    def __init__(
        self, campaign: Campaign, schedule: Path, chunk: int, runs: pa.Table, folder: Path, crew: Crew
    ) -> None:
        self._schedule, self._notes = schedule, schedule.with_name(f"{chunk}{SUFFIX}")
        self._unfinished = Unfinished(self._notes, runs)
        self.runs = runs = self._unfinished.runs
        self._recorder = Recorder(campaign, runs, SegmentWriter(campaign, folder, chunk))
        self._dispatcher = Dispatcher(crew, len(runs), lambda start, stop: batch_of(campaign.study, runs[start:stop]))

    def run(self, prognosis: "_Prognosis", lease: Lease) -> None:
        dispatcher, checked, noted = self._dispatcher, time.monotonic(), time.monotonic()
        try:
            for finished in dispatcher.run():
                self._add(finished)
                if dispatcher.cautious and finished:
                    dispatcher.cautious = not prognosis.works(finished)
                self._recorder.save_if_due()
                if (now := time.monotonic()) - checked > RENEW_SECONDS:
                    checked = now
                    if not (lease.held() and self._schedule.exists()):
                        raise SwatheError(
                            "a newer job has taken over these runs, so this one stops. Its finished runs are kept."
                        )
                if now - noted > LONG_SECONDS:
                    noted = now
                    self._unfinished.note({n: age for n, age in dispatcher.running().items() if age > LONG_SECONDS})
            self._unfinished.note({})
        except Stopped as stop:
            self._add(dispatcher.stop())
            self._recorder.drop_failures()
            self._recorder.save()
            if stop.signal == signal.SIGTERM:
                self._unfinished.note(dispatcher.running())
                if entries := read_unfinished(self._notes):
                    log.warning(describe_longest(entries))
            raise
        except SwatheError:
            self._add(dispatcher.stop())
            raise
        finally:
            self._recorder.save()

    def _add(self, finished: Finished) -> None:
        self._recorder.add(finished, self._dispatcher.take_openings())
        self._unfinished.forget(finished)


def _still_to_run(runs: pa.Table, folder: Path, chunk: int) -> pa.Table:
    """Without the runs that earlier attempts at this chunk finished."""
    paths = [path for path in folder.glob(f"{chunk}-*.parquet") if not parquet.damage_to(path)]
    if not paths:
        return runs
    done = pa.concat_tables(map(_read_identities, paths))
    numbered = runs.select(done.column_names).append_column("order", [np.arange(len(runs))])
    return runs.take(np.sort(numbered.join(done, done.column_names, join_type="left anti")["order"]))


def _read_identities(path: Path) -> pa.Table:
    with parquet.reading(path) as file:
        return file.read(["setting", "replicate"])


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
