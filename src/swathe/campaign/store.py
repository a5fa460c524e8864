"""The store's folders and records: which model versions it has runs of, and what the user has asked of them.

Nothing in the store is an output of the workflow, so no rerun deletes it. docs/store.md describes the layout.
"""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swathe.files import write_json
from swathe.provenance import checked, stamped


@dataclass(frozen=True)
class Store:
    folder: Path

    def runs_folder(self, fingerprint: str) -> Path:
        return self.folder / fingerprint / "runs"

    def versions(self) -> dict[str, dict[str, Any]]:
        """What is known of each model version, by fingerprint, the last used first."""
        found = {path.parent.name: _read(path) for path in self.folder.glob("*/model.json")}
        return dict(sorted(found.items(), key=lambda item: item[1]["time"], reverse=True))

    def note_version(self, fingerprint: str, label: str, variant: str, files: dict[str, str]) -> None:
        write_json(self.folder / fingerprint / "model.json", stamped(model=label, variant=variant, files=files))

    def acceptances(self, fingerprint: str) -> list[dict[str, Any]]:
        """The recorded decisions by which runs of other versions count for this one, the nearest first."""
        found: dict[str, dict[str, Any]] = {}
        waiting = [fingerprint]
        for version in waiting:
            for path in sorted((self.folder / version / "accepted").glob("*.json")):
                if path.stem not in waiting:
                    found[path.stem] = _read(path)
                    waiting.append(path.stem)
        return list(found.values())

    def lineage(self, fingerprint: str) -> list[str]:
        """The versions whose runs count for this one, itself first."""
        return [fingerprint, *(record["accepted"] for record in self.acceptances(fingerprint))]

    def accept(self, old: str, new: str, details: dict[str, Any]) -> None:
        write_json(self.folder / new / "accepted" / f"{old}.json", stamped(accepted=old, **{"for": new}, **details))

    @property
    def retries(self) -> int:
        """How often a retry has been asked for. A failure is final until this passes the count that it was made at."""
        return len(list((self.folder / "retries").glob("*.json")))

    def request_retry(self) -> None:
        write_json(self.folder / "retries" / f"{time.time_ns()}.json", stamped())


def _read(path: Path) -> dict[str, Any]:
    return checked(json.loads(path.read_text(encoding="utf-8")), path)
