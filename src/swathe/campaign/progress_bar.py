"""One progress bar for all the runs and stages of a call."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from swathe.bars import within_campaign

QUIET_SECONDS = 1  # Quicker calls show nothing, so that an optimiser's loop is not buried in bars.


class ProgressBar:
    def __init__(self) -> None:
        self._bar: Any = None
        self._due, self._title, self._total, self._done = float("inf"), "", 0, 0

    @contextmanager
    def shown(self, title: str, quiet_seconds: float = QUIET_SECONDS) -> Iterator[None]:
        watched = sys.stderr.isatty() or "ipykernel" in sys.modules  # A log file gains nothing from a bar.
        self._due = time.monotonic() + quiet_seconds if watched else float("inf")
        self._title, self._total, self._done = title, 0, 0
        token = within_campaign.set(True)
        try:
            yield
        finally:
            within_campaign.reset(token)
            if self._bar is not None:
                self._bar.set_postfix_str("")
                self._bar.close()
            self._bar, self._due = None, float("inf")

    def expect(self, runs: int) -> None:
        self._total += runs

    def advance(self, runs: int = 0, stage: str = "") -> None:
        self._done += runs
        if self._bar is None and time.monotonic() >= self._due:
            from tqdm import tqdm

            self._bar = tqdm(desc=self._title, total=self._total, initial=self._done, unit=" runs", miniters=0)
        if self._bar is not None:
            self._bar.total = self._total
            self._bar.update(self._done - self._bar.n)
            if stage:
                self._bar.set_postfix_str(stage)
