"""Getting finished runs safely into the store."""

import time

import numpy as np
import pyarrow as pa

from swathe.campaign.campaign import Campaign
from swathe.campaign.dependencies.tracker import Tracker
from swathe.campaign.segments import SegmentWriter
from swathe.campaign.workers.dispatch import Finished
from swathe.campaign.workers.messages import Opening, Signature, signature_of
from swathe.files.digests import file_digest
from swathe.space.columns import OK

SAVE_SECONDS = 1, 10  # The least and the most time between saves.
SAVE_COST = 0.02  # Between those, the fraction of the time that saving may take.
SAVE_RUNS = 100_000
SAVE_SERIES_BYTES = 2**26


class Recorder:
    """Holds results for a few seconds, and saves them only if the model and its inputs are what they were."""

    def __init__(self, campaign: Campaign, runs: pa.Table, writer: SegmentWriter) -> None:
        self._campaign, self._runs, self._writer = campaign, runs, writer
        self._unsaved: Finished = []
        self._series_bytes, self._keeps_series = 0, bool(campaign.study.settings.series.keep)
        self._due = time.monotonic() + SAVE_SECONDS[0]
        self._watched = campaign.study.known_files(campaign.study.model)
        self._tracker = Tracker(campaign.version, self._watched)
        self._verified: list[Signature] | None = None

    def add(self, finished: Finished, openings: list[Opening]) -> None:
        self._unsaved += finished
        self._tracker.add(openings)
        if self._keeps_series:
            self._series_bytes += sum(8 * np.size(value) for _, result in finished for value in result[4].values())

    def save_if_due(self) -> None:
        if time.monotonic() > self._due or len(self._unsaved) > SAVE_RUNS or self._series_bytes > SAVE_SERIES_BYTES:
            self.save()

    def drop_failures(self) -> None:
        """The signal that ends a job also reaches the model, whose failure then says nothing of the run."""
        self._unsaved = [(position, result) for position, result in self._unsaved if result[0] == OK]

    def save(self) -> None:
        if self._unsaved:
            began = time.monotonic()
            self._require_unchanged()
            self._tracker.record()
            positions, results = zip(*self._unsaved, strict=True)
            self._writer.save(self._runs.take(np.array(positions)), results)
            self._unsaved, self._series_bytes = [], 0
            now = time.monotonic()
            self._due = now + float(np.clip((now - began) / SAVE_COST, *SAVE_SECONDS))

    def _require_unchanged(self) -> None:
        signatures = list(map(signature_of, self._watched))
        if signatures != self._verified:
            campaign, study = self._campaign, self._campaign.study
            same = None not in signatures and study.model.fingerprint() == campaign.version.source
            same = same and all(
                study.file_contents[name][text].endswith(file_digest(path))
                for name, paths in study.inputs.files.items()
                for text, path in paths.items()
            )
            campaign.require_unchanged(same)
            self._verified = signatures
