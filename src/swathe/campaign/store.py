"""The store's folders and records: which model versions it has runs of, and what the user has asked of them.

Nothing in the store is an output of the workflow, so no rerun deletes it. docs/store.md describes the layout.
"""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError
from swathe.files.atomic import write_json
from swathe.files.digests import digest
from swathe.files.provenance import checked, stamped


@dataclass(frozen=True)
class Store:
    folder: Path

    def runs_folder(self, version: str) -> Path:
        return self.folder / version / "runs"

    def run_files(self, version: str) -> list[Path]:
        return sorted(self.runs_folder(version).glob("*/*.parquet"), key=str)

    def receipt(self, path: Path) -> Path:
        """An empty file outside the store, which shows that this one was written, and when it was last seen whole."""
        return self.folder.parent / "work" / "receipts" / path.relative_to(self.folder)

    def give_receipt(self, path: Path) -> None:
        self.receipt(path).parent.mkdir(parents=True, exist_ok=True)
        self.receipt(path).touch()

    def versions(self) -> dict[str, dict[str, Any]]:
        """What is known of each model version, by name, the last used first."""
        records = {path.parent.name: _read(path) for path in self.folder.glob("*/model.json")}
        return dict(sorted(records.items(), key=lambda item: item[1]["time"], reverse=True))

    def note_version(self, version: str, about: dict[str, Any]) -> None:
        self._write(self.folder / version / "model.json", stamped(**about))

    def dependencies(self, version: str) -> list[dict[str, Any]]:
        return [
            entry for path in sorted((self.folder / version / "uses").glob("*.json")) for entry in _read(path)["uses"]
        ]

    def note_dependencies(self, version: str, entries: Sequence[dict[str, Any]]) -> None:
        """Named by content, so that the many jobs that see the same things leave one file."""
        entries = sorted(entries, key=digest)
        self._write(self.folder / version / "uses" / f"{digest(entries)}.json", stamped(uses=entries))

    def acceptances(self, versions: Sequence[str]) -> list[dict[str, Any]]:
        """The recorded decisions by which runs of other versions count for these, the nearest first."""
        records: dict[str, dict[str, Any]] = {}
        waiting = list(versions)
        for version in waiting:
            for path in sorted((self.folder / version / "accepted").glob("*.json")):
                if path.stem not in waiting:
                    records[path.stem] = _read(path)
                    waiting.append(path.stem)
        return list(records.values())

    def accept(self, old: str, new: str, details: dict[str, Any]) -> None:
        self._write(self.folder / new / "accepted" / f"{old}.json", stamped(accepted=old, **{"for": new}, **details))

    def refusal_file(self, version: str) -> Path:
        """It exists if this version's runs were seen to depend on each other."""
        return self.folder / version / "refused.json"

    def refuse(self, version: str, reason: str) -> None:
        self._write(self.refusal_file(version), stamped(reason=reason))

    def refusal(self, version: str) -> str:
        """Why none of this version's runs counts; empty if they do."""
        return _read(path)["reason"] if (path := self.refusal_file(version)).exists() else ""

    @property
    def retries(self) -> int:
        """How often a retry has been asked for. A failure is final until this passes the count that it was made at."""
        return len(list((self.folder / "retries").glob("*.json")))

    def request_retry(self) -> None:
        write_json(self.folder / "retries" / f"{time.time_ns()}.json", stamped())

    def _write(self, path: Path, record: dict[str, Any]) -> None:
        write_json(path, record | {"checksum": digest(record)})
        self.give_receipt(path)


def _read(path: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        if record.pop("checksum", None) == digest(record) or record["format"] != 2:
            return checked(record, path)
    except SwatheError:
        raise
    except (ValueError, KeyError):
        pass
    raise lost_record(path, "is damaged")


def lost_record(path: Path, fate: str) -> SwatheError:
    version = path.parent if path.name in ("model.json", "refused.json") else path.parent.parent
    return SwatheError(
        f"{path} {fate}, and it tells which model made the runs beside it. Restore it, or delete {version} to have "
        "those runs made again."
    )
