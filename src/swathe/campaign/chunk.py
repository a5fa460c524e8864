"""One chunk job, as its lead rank sees it: what is left to run, and when to stop."""

import logging
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.dependencies.tracker import Tracker
from swathe.campaign.failures import all_failed, failure_of
from swathe.campaign.lease import RENEW_SECONDS, Lease
from swathe.campaign.runner import Runner
from swathe.campaign.segments import SegmentWriter
from swathe.campaign.unfinished import SUFFIX, Unfinished, describe_longest, read_unfinished
from swathe.campaign.workers.dispatch import Dispatcher, Finished, assignment_of
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workers.ranks import Stopped
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError
from swathe.study.study import Study

log = logging.getLogger(__name__)

HOPELESS_FAILURES = 10
PROGRESS_SECONDS = 300
LONG_SECONDS = 30  # A run this long is noted as it goes, in case the job is killed without warning.


def run_chunk(workspace: Workspace, schedule: Path, chunk: int, pool: Pool) -> None:
    with parquet.reading(schedule) as file:
        about = parquet.provenance_of(file, schedule)
        dealt = file.read_row_group(chunk, use_threads=False) if chunk < file.num_row_groups else None
    if dealt is None:
        if chunk == 0 and workspace.study.model.watched and not workspace.version.dependencies():
            _record_loading(workspace, pool)
        return
    folder = workspace.store.runs_folder(workspace.fingerprint) / about["token"]
    lease = Lease(schedule.with_name(f"{chunk}.running"), ranks=pool.world.size if pool.world else pool.cores)
    while not lease.acquire():  # A job that outlived its workflow is still at work on these runs.
        time.sleep(RENEW_SECONDS / 4)
    with lease:
        notes = schedule.with_name(f"{chunk}{SUFFIX}")
        unfinished = Unfinished(notes, _still_to_run(dealt, folder, chunk))
        prognosis = _Prognosis(
            workspace.study, folder, schedule.parent, about["proven"], len(dealt) - len(unfinished.runs)
        )
        watch = _Watch(schedule, lease, unfinished, prognosis)
        try:
            if len(unfinished.runs):
                Runner(workspace, pool).make(unfinished.runs, SegmentWriter(workspace, folder, chunk), watch)
        except Stopped as stop:
            if stop.signal == signal.SIGTERM and watch.dispatcher:
                unfinished.note(watch.dispatcher.running())
                if entries := read_unfinished(notes):
                    log.warning(describe_longest(entries))
            raise
        unfinished.note({})


def _record_loading(workspace: Workspace, pool: Pool) -> None:
    """Runs of format 1 have no record of what they used. What the model needs to load is watched from now on."""
    pool.assign(assignment_of(workspace), 1)
    with suppress(SwatheError):  # No run is needed, so the model need not work on this machine.
        while not pool.supervisors[0].ready:
            list(pool.reports())
        Tracker(workspace.version, workspace.study.known_files).record(pool.openings)


class _Watch:
    """Follows a chunk's runs, and stops them if they are hopeless or no longer this job's to make."""

    def __init__(self, schedule: Path, lease: Lease, unfinished: Unfinished, prognosis: "_Prognosis") -> None:
        self._schedule, self._lease, self._unfinished, self._prognosis = schedule, lease, unfinished, prognosis
        self._checked = self._noted = self._told = time.monotonic()
        self._made, self._total = 0, len(unfinished.runs)
        self.dispatcher: Dispatcher | None = None

    def __call__(self, finished: Finished, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self._unfinished.forget(finished)
        if dispatcher.cautious and finished:
            dispatcher.cautious = not self._prognosis.works(finished)
        if (now := time.monotonic()) - self._checked > RENEW_SECONDS:
            self._checked = now
            if not (self._lease.held() and self._schedule.exists()):
                raise SwatheError(
                    "a newer job has taken over these runs, so this one stops. Its finished runs are kept."
                )
        self._made += len(finished)
        if now - self._told > PROGRESS_SECONDS and finished and not sys.stderr.isatty():  # A terminal has a bar.
            self._told = now
            log.info("%s of this chunk's %s runs are made.", f"{self._made:,}", f"{self._total:,}")
        if now - self._noted > LONG_SECONDS:
            self._noted = now
            self._unfinished.note({n: age for n, age in dispatcher.running().items() if age > LONG_SECONDS})


def _still_to_run(runs: pa.Table, folder: Path, chunk: int) -> pa.Table:
    """Without the runs that earlier attempts at this chunk finished."""
    paths = [path for path in folder.glob(f"{chunk}-*.parquet") if not parquet.damage_to(path.read_bytes())]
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
