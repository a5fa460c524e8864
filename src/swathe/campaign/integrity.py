"""Finding the store's damaged and deleted files, so that their runs are made again."""

import os
import shutil
from pathlib import Path

from swathe.campaign.store import lost_record
from swathe.campaign.workspace import Workspace

SET_ASIDE = ".damaged"


def deletions(workspace: Workspace) -> dict[Path, str]:
    """The files that have a receipt and are gone."""
    store, lost = workspace.store, {}
    for version in workspace.lineage:
        receipts = store.receipt(store.folder / version)
        for folder in [*sorted(receipts.glob("runs/*")), *receipts.glob("uses")]:
            home, written = store.folder / version / folder.relative_to(receipts), set(os.listdir(folder))
            for name in sorted(written.difference(os.listdir(home) if home.is_dir() else ())):
                if name.endswith(".json") and store.run_files(version):
                    raise lost_record(home / name, "has been deleted")
                lost[home / name] = "has been deleted"
    return lost


def _damage(workspace: Workspace, *, thorough: bool) -> dict[Path, str]:
    """Unless `thorough`, only files that changed since their receipt are read."""
    store, lost = workspace.store, {}
    for path in (path for version in workspace.lineage for path in store.run_files(version)):
        receipt = store.receipt(path)
        if thorough or not receipt.exists() or path.stat().st_ctime_ns > receipt.stat().st_mtime_ns:
            from swathe.campaign.parquet import damage_to  # Arrow is slow to import, and seldom needed here.

            if damage := damage_to(path.read_bytes()):
                lost[path] = f"is damaged ({damage})"
            else:
                store.give_receipt(path)
    return lost


def mend(workspace: Workspace) -> list[str]:
    """Set damaged files aside, and outdate all that was made from the store. Returns what to tell the user."""
    current = all(map(workspace.has_runs_table, workspace.study.simulated))
    if not (lost := deletions(workspace) | _damage(workspace, thorough=not current)):
        return []
    work = workspace.work
    for folder in [work / "schedules", *(work / "stamps").glob("*")]:
        if not folder.name.startswith("design-"):
            shutil.rmtree(folder, ignore_errors=True)
    for path in lost:
        if path.exists():
            path.replace(path.with_suffix(SET_ASIDE))
        workspace.store.receipt(path).unlink(missing_ok=True)
    return describe_losses(lost)


def describe_losses(lost: dict[Path, str], most: int = 20) -> list[str]:
    lines = [f"{path} {fate}; its runs are made again." for path, fate in lost.items() if path.suffix == ".parquet"]
    return [*lines[:most], f"So it is with {len(lines) - most:,} more files."] if len(lines) > most else lines
