"""Evaluate: settings and replicates in, tables of runs out, the store asked first."""

import logging
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import count

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from swathe.campaign.collect import tables_at
from swathe.campaign.designs import Designs
from swathe.campaign.failures import failure_of
from swathe.campaign.lease import Lease, holder_of
from swathe.campaign.ledger import OK_CODE, Ledger, run_keys
from swathe.campaign.notices import describe_change, has_just_changed
from swathe.campaign.runner import Runner
from swathe.campaign.schedule import describe_runs, withdraw_schedules
from swathe.campaign.segment_index import SegmentIndex
from swathe.campaign.segments import Segment, SegmentWriter
from swathe.campaign.workers.dispatch import Dispatcher, Finished
from swathe.campaign.workers.messages import OUTPUT
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError
from swathe.files.digests import digest
from swathe.space.expressions import Columns
from swathe.space.keys import Keys
from swathe.space.stored import to_stored
from swathe.study.study import refuse_too_many_runs

log = logging.getLogger(__name__)

MAX_RESERVED = 10_000  # A call with more settings than this reserves all of them, without a list.
Replicates = range | NDArray[np.integer]  # The same for every setting; or one for each, and settings may then repeat.


class Evaluator:
    def __init__(self, workspace: Workspace, pool: Pool) -> None:
        self.workspace, self._study, self._pool = workspace, workspace.study, pool
        self._index = SegmentIndex(workspace)
        self._writers: dict[int, SegmentWriter] = {}
        self._design_keys: dict[str, Keys] = {}

    def evaluate(self, columns: Columns, replicates: Replicates) -> dict[str, pa.Table]:
        """The table `runs`, and `series` if any are kept: the replicates of each row in turn."""
        every_key = self._study.keys(columns)
        first, each = replicates, 1
        if isinstance(first, range):
            first, each = np.full(len(every_key), first.start), len(first)
        refuse_too_many_runs(len(every_key), each)
        _, distinct, positions = np.unique(run_keys(every_key, first), return_index=True, return_inverse=True)
        ledger_from = partial(Ledger, self.workspace, keys := every_key[distinct], first[distinct], each)
        settings = pa.table(to_stored(self._study.space, {name: values[distinct] for name, values in columns.items()}))
        self._index.refresh()
        ledger = ledger_from(self._index.holding(np.sort(keys)))
        if (due := ledger.due).any():
            with self._reserved(keys[due.reshape(len(keys), -1).any(axis=1)]) as writer:
                if self._index.refresh():  # Another process may have made them meanwhile.
                    ledger = ledger_from(self._index.holding(np.sort(keys)))
                saved = self._make(settings, ledger, writer)
            ledger = ledger_from([*ledger.segments, *saved])
        if not (ledger.status == OK_CODE).any():
            self._explain_failure(ledger)
        order = (positions[:, None] * each + np.arange(each)).ravel()
        return tables_at(self._study, ledger, settings, order)

    def _make(self, settings: pa.Table, ledger: Ledger, writer: SegmentWriter) -> list[Segment]:
        rows, replicates = ledger.locate(np.flatnonzero(ledger.due))
        runs = describe_runs(self._study, settings.take(rows), ledger.keys[rows], replicates)
        saved: list[Segment] = []

        def observe(finished: Finished, dispatcher: Dispatcher) -> None:
            dispatcher.cautious = False
            # Leaving out a run of a simulator under test could hide the very fault that is sought.
            for position, result in finished if self._study.records_traces else ():
                if failure := failure_of(self._study, result):
                    raise SwatheError(f"with seed {runs['seed'][position]}: {failure}")

        if len(runs):
            runner = self._runner
            self.workspace.version.note(if_new=True)
            self._pool.bar.expect(len(runs))
            runner.make(runs, writer, observe, saved)
            self._index.enter(*writer.last_written)
        return saved

    @cached_property
    def _runner(self) -> Runner:
        if has_just_changed(self.workspace) and not self._study.probe:
            log.warning("%s: %s", self._study.label, describe_change(self.workspace))
        self.workspace.version.note()
        return Runner(self.workspace, self._pool, keep_failures=not self._study.records_traces)

    def _explain_failure(self, ledger: Ledger) -> None:
        """With no successful run to name the outputs, the table takes those of other stored runs."""
        stored = (name for segment in self._index.segments for name in segment.columns if name.startswith(OUTPUT))
        not_outputs = (*self._study.space.names, *self._study.options.series.reduce)
        if not (
            names := [name for name in dict.fromkeys(n.removeprefix(OUTPUT) for n in stored) if name not in not_outputs]
        ):
            log.warning("Every run so far has failed. One error: %s", ledger.error_of(0))
        ledger.outputs = ledger.outputs or self._study.known_outputs or names

    @contextmanager
    def _reserved(self, keys: Keys) -> Iterator[SegmentWriter]:
        """Waits until no other process is making these settings. Each holder of a slot continues that slot's file."""
        self._take_from_workflow(keys)
        folder, reserved_keys = self.workspace.work / "evaluating", keys.tolist() if len(keys) <= MAX_RESERVED else None
        while True:
            slot, lease = next(
                (n, lease) for n in count() if (lease := Lease(folder / str(n), keys=reserved_keys)).acquire()
            )
            with lease:
                holders = (holder_of(path) for path in folder.iterdir() if path.name != str(slot))
                other_keys = [holder.get("keys") for holder in holders if holder is not None]
                if not any(
                    reserved_keys is None or other is None or set(reserved_keys) & set(other) for other in other_keys
                ):
                    yield self._writer(slot)
                    return
            time.sleep(random.SystemRandom().uniform(0.02, 0.2))  # Two that saw each other must not return together.

    def _writer(self, slot: int) -> SegmentWriter:
        if slot not in self._writers:
            workspace, probe = self.workspace, self._study.probe
            alike = digest(self._study.document, workspace.retries, probe and probe.name)
            folder = workspace.store.runs_folder(workspace.fingerprint) / f"evaluated-{alike}"
            self._writers[slot] = SegmentWriter(workspace, folder, slot, continuing=True)
        return self._writers[slot]

    def _take_from_workflow(self, keys: Keys) -> None:
        """A schedule that lists these settings would have them made a second time."""
        workspace = self.workspace
        if self._study.probe or not (workspace.work / "schedules").exists():
            return
        for design in self._study.simulated:
            if workspace.has_runs_table(design) or not workspace.schedule_folder(design).parent.exists():
                continue
            if design not in self._design_keys:
                self._design_keys[design] = np.sort(Designs(workspace).keys(design))
            planned = self._design_keys[design]
            if (planned[np.searchsorted(planned, keys).clip(max=len(planned) - 1)] == keys).any():
                with workspace.claim():
                    withdraw_schedules(workspace, design)
