"""Making runs on a pool, and getting them safely into the store."""

import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from swathe.campaign.attempts import Attempt, lacked_memory
from swathe.campaign.dependencies.tracker import Tracker
from swathe.campaign.segments import Segment, SegmentWriter
from swathe.campaign.workers.dispatch import Dispatcher, Finished, assignment_of
from swathe.campaign.workers.messages import Signature, signature_of
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workers.ranks import signals_deferred
from swathe.campaign.workspace import Workspace
from swathe.files.digests import file_digest
from swathe.models.agreement import DependentRunsError
from swathe.space.columns import OK

SAVE_SECONDS = 1, 10  # The least and the most time between saves.
SAVE_COST = 0.02  # Between those, the fraction of the time that saving may take.
SAVE_RUNS = 100_000
SAVE_SERIES_BYTES = 2**26

Observer = Callable[[Finished, Dispatcher], None]


class Runner:
    """Holds results for a few seconds, and saves them only if the model and its inputs are what they were."""

    def __init__(self, workspace: Workspace, pool: Pool, *, keep_failures: bool = True) -> None:
        self._workspace, self._pool, self._keep_failures = workspace, pool, keep_failures
        self._assignment = assignment_of(workspace)
        self._watched = workspace.study.known_files
        self._tracker = Tracker(workspace.version, self._watched)
        self._verified: list[Signature] | None = None

    def make(
        self, runs: pa.Table, writer: SegmentWriter, observe: Observer, saved: list[Segment] | None = None
    ) -> None:
        """`observe` sees runs as they finish, and may raise to stop. However this ends, finished runs are saved."""
        pool, study = self._pool, self._workspace.study
        unsaved: Finished = []
        attempt, starved, restarts = Attempt(), list[str](), self._workspace.restarts
        due, series_bytes, stores_series = time.monotonic() + SAVE_SECONDS[0], 0, bool(study.stored_series)

        def without_starved(finished: Finished) -> Finished:
            """A run that lacked memory is left for a job that has more."""
            if not attempt.can_grow:
                return finished
            starved.extend(result[1] for _, result in finished if lacked_memory(result))
            return [item for item in finished if not lacked_memory(item[1])] if starved else finished

        def save(keep_failures: bool) -> None:
            kept = [item for item in unsaved if item[1][0] == OK or (keep_failures and self._keep_failures)]
            unsaved.clear()
            if kept or restarts.exists():  # A restart file, like a run, holds only for the inputs that it came from.
                self._record_inputs()
            if kept:
                positions, results = zip(*kept, strict=True)
                segment = writer.save(runs.take(np.array(positions)), results)
                attempt.note_progress()
                if saved is not None:
                    saved.append(segment)

        with signals_deferred(pool.signals):
            dispatcher = Dispatcher(pool, self._assignment, study, runs)
            try:
                for finished in map(without_starved, dispatcher.run()):
                    if starved:
                        dispatcher.finish_early()
                    unsaved += finished
                    pool.bar.advance(len(finished))
                    observe(finished, dispatcher)
                    if stores_series:
                        series_bytes += sum(8 * np.size(v) for _, result in finished for v in result[4].values())
                    if (
                        (began := time.monotonic()) > due
                        or len(unsaved) > SAVE_RUNS
                        or series_bytes > SAVE_SERIES_BYTES
                    ):
                        save(keep_failures=True)
                        now, series_bytes = time.monotonic(), 0
                        due = now + float(np.clip((now - began) / SAVE_COST, *SAVE_SECONDS))
            except DependentRunsError as error:
                dispatcher.stop()
                self._record_inputs()  # An edit to any of them lifts the refusal.
                self._workspace.version.refuse(str(error))
            except BaseException as error:
                attempt.note_restart_files(restarts)
                unsaved += without_starved(dispatcher.stop())
                # The signal that ends a job also reaches the model, whose failure then says nothing of the run.
                save(keep_failures=isinstance(error, Exception))
                raise
            save(keep_failures=True)
            pool.heed_signals()
        if starved:
            raise SystemExit(f"A run lacked memory ({starved[0]}), so this job ends, to be tried again with more.")

    def _record_inputs(self) -> None:
        """Refuses if the model or an input has changed."""
        signatures = list(map(signature_of, self._watched))
        if signatures != self._verified:
            workspace, study = self._workspace, self._workspace.study
            same = None not in signatures and study.model.source_digests() == workspace.version.files
            same = same and all(
                study.file_contents[name][text].endswith(file_digest(path))
                for name, paths in study.inputs.files.items()
                for text, path in paths.items()
            )
            workspace.require_unchanged(same)
            self._verified = signatures
        self._tracker.record(self._pool.openings)
