"""How far a campaign has come, read from the store while jobs may still be writing to it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.campaign.campaign import Campaign
from swathe.campaign.designs import Designs
from swathe.campaign.lease import holder_of
from swathe.campaign.ledger import ABSENT, OK_CODE, Ledger
from swathe.campaign.schedule import own_runs
from swathe.campaign.segments import Segment, stored_segments
from swathe.campaign.unfinished import SUFFIX, read_unfinished
from swathe.space.columns import STATUSES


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
        if self.campaign.version.others and not made.all():
            older = Ledger(self.campaign, design, keys, stored_segments(self.campaign, self.campaign.version.others))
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

    def running_ranks(self) -> int:
        leases = (self.campaign.folder / "work" / "schedules").glob("*/*/*.running")
        return sum((holder_of(path) or {}).get("ranks", 0) for path in leases)

    def unfinished(self, design: str) -> list[dict[str, Any]]:
        """The runs that were still going when a job ended, in chunks that no job is working on now."""
        paths = self.campaign.schedule_folder(design).glob(f"*{SUFFIX}")
        return [run for path in paths if not holder_of(path.with_suffix(".running")) for run in read_unfinished(path)]
