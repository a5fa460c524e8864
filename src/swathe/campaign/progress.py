"""How far a campaign has come, read from the store while jobs may still be writing to it."""

import json
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from swathe.campaign.campaign import Campaign
from swathe.campaign.designs import Designs
from swathe.campaign.ledger import ABSENT, OK_CODE, Ledger
from swathe.campaign.schedule import own_runs
from swathe.campaign.segments import Segment, stored_segments
from swathe.columns import STATUSES
from swathe.sources import file_digest

SILENT_SECONDS = 30  # A running job touches its lease every second.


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

    @property
    def runs(self) -> int:
        return self.done + self.failed.total() + self.remaining


class Progress:
    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.designs = campaign, Designs(campaign)

    @cached_property
    def segments(self) -> list[Segment]:
        return stored_segments(self.campaign, self.campaign.lineage)

    @cached_property
    def other_versions(self) -> list[str]:
        """The versions of the model that have runs which do not count now, the last used first."""
        store = self.campaign.store
        variant, lineage = self.campaign.study.model.variant, self.campaign.lineage
        unused = [n for n, about in store.versions().items() if n not in lineage and about["variant"] == variant]
        return [version for version in unused if any(store.runs_folder(version).glob("*/*.parquet"))]

    def ledger(self, design: str) -> Ledger:
        return Ledger(self.campaign, design, self.designs.keys(design), self.segments)

    def of(self, design: str) -> DesignProgress:
        ledger = self.ledger(design)
        keys, due = ledger.keys, ledger.due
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
        if self.other_versions and not made.all():
            older = Ledger(self.campaign, design, keys, stored_segments(self.campaign, self.other_versions))
            invalidated = int((~made & (older.status != ABSENT)).sum())
        return DesignProgress(
            design,
            len(keys),
            failed=reasons,
            to_run=np.flatnonzero(due & own_runs(self.campaign, self.designs, design, keys)),
            mean_seconds=mean_seconds,
            example_error=example_error,
            invalidated=invalidated,
            **counts,
        )

    def changed_files(self, version: str) -> list[str]:
        """How the model's files differ from those of an older version."""
        then = self.campaign.store.versions()[version]["files"]
        now = {name: file_digest(path) for name, path in self.campaign.study.model.sources().items()}
        return sorted(name for name in then | now if then.get(name) != now.get(name))

    def running_ranks(self) -> int:
        total = 0
        for lease in (self.campaign.folder / "work" / "schedules").glob("*/*/*.running"):
            with suppress(FileNotFoundError):
                if time.time() - lease.stat().st_mtime < SILENT_SECONDS:
                    total += json.loads(lease.read_text())["ranks"]
        return total
