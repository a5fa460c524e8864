"""How far a campaign has come, read from the store while jobs may still be writing to it."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from swathe.campaign.designs import Designs
from swathe.campaign.failures import absence
from swathe.campaign.lease import holder_of
from swathe.campaign.ledger import ABSENT, OK_CODE, Ledger
from swathe.campaign.rounds import calibration_rows, ledger_of
from swathe.campaign.schedule import describe_runs, first_listed
from swathe.campaign.searches import Search
from swathe.campaign.segments import Segment, stored_segments
from swathe.campaign.unfinished import SUFFIX, read_unfinished
from swathe.campaign.workers.messages import OUTPUT
from swathe.campaign.workspace import Workspace
from swathe.space.columns import OK, STATUSES

NO_RUNS = np.zeros(0, np.int64)
CALIBRATION = "(calibration)"  # It counts as one design.


@dataclass(frozen=True)
class DesignProgress:
    name: str
    rows: int
    done: int
    failed: Counter[str]
    remaining: int
    to_run: NDArray[np.int64]  # The remaining runs that no earlier design will make.
    mean_seconds: float  # NaN before any run has finished.
    example_error: str
    invalidated: int  # Remaining runs that the store has for another version of the model.
    needing_series: int  # Remaining runs that were made, but without a series that the study now wants.
    unchosen: int = 0  # Remaining runs that wait for earlier runs.

    @property
    def runs(self) -> int:
        return self.done + self.failed.total() + self.remaining

    @property
    def to_make(self) -> int:
        """The remaining runs, less those that an earlier design will make."""
        return len(self.to_run) + self.unchosen

    @property
    def counts(self) -> dict[str, object]:
        failed = self.failed.total()
        return {
            "design": self.name,
            "runs": self.runs,
            "done": self.done,
            "failed": failed,
            "remaining": self.remaining,
        }


class Progress:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.designs = workspace, Designs(workspace)

    @cached_property
    def segments(self) -> list[Segment]:
        return stored_segments(self.workspace.store, self.workspace.lineage)

    @property
    def stored_runs(self) -> int:
        return sum(segment.rows for segment in self.segments) if self.workspace.study.options.model else 0

    @property
    def has_failures(self) -> bool:
        """Among all stored runs that no retry has been asked for, those of `evaluate` too."""
        recent = [each.read(["status", "gave"]) for each in self.segments if each.retries == self.workspace.retries]
        if any(set(runs["status"].unique().to_pylist()) - {OK} for runs in recent):
            return True
        options = self.workspace.study.options
        lists = [json.loads(names) for runs in recent for names in runs["gave"].unique().to_pylist()]
        outputs = [name.removeprefix(OUTPUT) for names in lists for name in names if name.startswith(OUTPUT)]
        return any(absence(names, options.outputs or list(set(outputs)), options.series) for names in lists)

    def ledger(self, design: str) -> Ledger:
        replicates = self.workspace.study.replicates(design)
        return Ledger(self.workspace, self.designs.keys(design), 0, replicates, self.segments)

    @property
    def names(self) -> list[str]:
        study = self.workspace.study
        return [*study.simulated, *[CALIBRATION] * bool(study.round_sizes), *study.adaptive]

    def of_all(self) -> list[DesignProgress]:
        return [
            self.of(name) if name in self.workspace.study.simulated else self._of_rounds(name) for name in self.names
        ]

    def chosen(self, name: str) -> tuple[pa.Table, int]:
        """The runs that rounds have chosen so far, and how many there are to be."""
        if name == CALIBRATION:
            return calibration_rows(self.workspace), sum(self.workspace.study.round_sizes)
        return Search(self.workspace, name).progress()

    def next_runs(self, design: DesignProgress, most: int) -> pa.Table:
        """A random sample of the runs that can be made now, as rows of a schedule."""
        study, random = self.workspace.study, np.random.default_rng(0)
        if design.name in study.simulated:
            if not len(design.to_run):
                return pa.table({})
            chosen = np.sort(random.choice(design.to_run, min(len(design.to_run), most), replace=False))
            rows, replicates = np.divmod(chosen, study.replicates(design.name))
            settings, keys = self.designs.take(design.name, rows), self.designs.keys(design.name)
        else:
            ledger = ledger_of(self.workspace, table := self.chosen(design.name)[0], self.segments)
            rows, replicates = ledger.locate(np.flatnonzero(ledger.due)[:most])
            settings, keys = table.select(study.space.names).take(rows), ledger.keys
        return describe_runs(study, settings, keys[rows], replicates).take(random.permutation(len(rows)))

    def _of_rounds(self, name: str) -> DesignProgress:
        rows, runs = self.chosen(name)
        ledger = ledger_of(self.workspace, rows, self.segments)
        made, succeeded = ~ledger.due, ledger.status == OK_CODE
        failures = np.flatnonzero(made & ~succeeded)
        failed, left = Counter(STATUSES[code] for code in ledger.status[failures]), runs - int(made.sum())
        seconds = float(ledger.seconds[made].mean(dtype=float)) if made.any() else np.nan
        error = ledger.error_of(failures[0]) if len(failures) else ""
        return DesignProgress(name, runs, int(succeeded.sum()), failed, left, NO_RUNS, seconds, error, 0, 0, left)

    def of(self, design: str) -> DesignProgress:
        if not self.designs.can_generate(design):
            rows = self.workspace.study.estimated_rows(design)
            runs = rows * self.workspace.study.replicates(design)
            return DesignProgress(design, rows, 0, Counter(), runs, NO_RUNS, np.nan, "", 0, 0, runs)
        ledger = self.ledger(design)
        keys, replicates, due = ledger.keys, ledger.each, ledger.due
        failed = np.flatnonzero((ledger.status != OK_CODE) & ~due)
        made = ledger.status != ABSENT
        counts = {
            "done": int((ledger.status == OK_CODE).sum()),
            "remaining": int(due.sum()),
            "needing_series": int((ledger.unserved & ~made).sum()),
        }
        mean_seconds = float(ledger.seconds[made].mean(dtype=float)) if made.any() else np.nan
        reasons = Counter({STATUSES[code]: int(n) for code, n in enumerate(np.bincount(ledger.status[failed])) if n})
        example_error = ledger.error_of(failed[0]) if len(failed) else ""
        del ledger
        invalidated = 0
        if self.workspace.version.others and not made.all():
            older = Ledger(
                self.workspace,
                keys,
                0,
                replicates,
                stored_segments(self.workspace.store, self.workspace.version.others),
            )
            invalidated = int((~made & (older.status != ABSENT)).sum())
        return DesignProgress(
            design,
            len(keys),
            failed=reasons,
            to_run=np.flatnonzero(due & first_listed(self.workspace, self.designs, design, keys)),
            mean_seconds=mean_seconds,
            example_error=example_error,
            invalidated=invalidated,
            **counts,
        )

    def running_ranks(self) -> int:
        leases = (self.workspace.work / "schedules").glob("*/*/*.running")
        return sum((holder_of(path) or {}).get("ranks", 0) for path in leases)

    def unfinished(self, design: str) -> list[dict[str, Any]]:
        """The runs that were still going when a job ended, in chunks that no job is working on now."""
        paths = self.workspace.schedule_folder(design).parent.glob(f"*/*{SUFFIX}")
        return [run for path in paths if not holder_of(path.with_suffix(".running")) for run in read_unfinished(path)]
