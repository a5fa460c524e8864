"""Which files of the store hold a setting, for a process that asks many times while the store grows."""

import os
import time
from pathlib import Path

import numpy as np

from swathe.campaign.segments import Segment, claim_order, describe
from swathe.campaign.workers.messages import Signature, signature_of
from swathe.campaign.workspace import Workspace
from swathe.space.keys import Keys

MAX_UNMERGED = 16
DATE_NANOSECONDS = 2 * 10**9  # Two changes to a folder this close together may leave it one date.


class SegmentIndex:
    """The keys of most files are in one sorted array. Those of files that changed lately are searched apart."""

    def __init__(self, workspace: Workspace) -> None:
        self._homes = [str(workspace.store.runs_folder(version)) for version in workspace.lineage]
        self._lineage = workspace.lineage
        self._folders: dict[str, tuple[Signature, set[str]]] = {}
        self._files: dict[str, tuple[Signature, Segment | None]] = {}
        self._unmerged: dict[str, Keys] = {}
        self._paths: list[str] = []
        self._keys, self._owners = np.zeros(0, np.uint64), np.zeros(0, np.int32)

    @property
    def segments(self) -> list[Segment]:
        return [segment for _, segment in self._files.values() if segment]

    def holding(self, keys: Keys) -> list[Segment]:
        """`keys` are sorted. Where two segments hold one run, the later in this list has the better claim."""
        starts, stops = np.searchsorted(self._keys, keys), np.searchsorted(self._keys, keys, "right")
        counts = stops - starts
        places = np.repeat(stops - counts.cumsum(), counts) + np.arange(counts.sum())
        paths = {self._paths[owner] for owner in np.unique(self._owners[places])}
        for path, file_keys in self._unmerged.items():
            if (keys[np.searchsorted(keys, file_keys).clip(max=len(keys) - 1)] == file_keys).any():
                paths.add(path)
        for path in paths:
            self._look_at(path)
        segments = filter(None, (self._files[path][1] for path in sorted(paths)))
        return sorted(segments, key=lambda segment: claim_order(segment, self._lineage))

    def enter(self, segment: Segment, signature: Signature) -> None:
        self._files[str(segment.path)] = signature, segment
        self._unmerged[str(segment.path)] = segment.read(["setting"])["setting"].to_numpy()

    def refresh(self) -> bool:
        """Take in what has changed on disk. Returns whether anything has."""
        changed = False
        for folder in (os.path.join(home, name) for home in self._homes for name in _names_in(home)):
            signature, (known, files) = signature_of(folder), self._folders.get(folder, (None, set[str]()))
            if signature != known:
                present = {os.path.join(folder, name) for name in _names_in(folder) if name.endswith(".parquet")}
                changed |= any([self._look_at(path) for path in present | files])  # noqa: C419
                settled = signature and time.time_ns() - signature[1] > DATE_NANOSECONDS
                self._folders[folder] = signature if settled else None, present
        if len(self._unmerged) > MAX_UNMERGED:
            self._merge()
        return changed

    def _look_at(self, path: str) -> bool:
        if (signature := signature_of(path)) == self._files.get(path, (None,))[0]:
            return False
        self._files[path] = signature, None
        if signature and (segment := describe(Path(path))):
            self.enter(segment, signature)
        return True

    def _merge(self) -> None:
        distinct = list(map(np.unique, self._unmerged.values()))
        owners = np.repeat(np.arange(len(distinct), dtype=np.int32) + len(self._paths), list(map(len, distinct)))
        keys, owners = np.concatenate([self._keys, *distinct]), np.concatenate([self._owners, owners])
        order = np.argsort(keys, kind="stable")
        self._keys, self._owners = keys[order], owners[order]
        self._paths += self._unmerged
        self._unmerged = {}


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
