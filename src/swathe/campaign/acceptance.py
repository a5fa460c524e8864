"""Whether a changed model still gives its stored runs, judged by making some of them again."""

import getpass
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from swathe.campaign.dependencies.states import Inspector
from swathe.campaign.dependencies.tracker import Tracker
from swathe.campaign.segments import Segment, stored_segments
from swathe.campaign.workers.dispatch import Dispatcher, assignment_of
from swathe.campaign.workers.messages import OUTPUT, PARAMETER, REDUCED, SERIES, TEXT, Result
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError, suggest
from swathe.space.columns import ERROR, OK
from swathe.space.stored import to_columns

FEWEST_REPLAYS, MOST_REPLAYS, FAILURES_REPLAYED = 5, 20, 2
CANDIDATES = 2000  # Of the stored runs, those among which the replays are chosen.


class Stored(NamedTuple):
    row: dict[str, Any]
    segment: Segment


class Replay(NamedTuple):
    identical: int
    mended: bool  # A run that had failed now succeeds.


def accept(workspace: Workspace, older: str | None, reason: str, replays: int | None) -> str:
    """Have the runs of an older version count for this one. Returns what to tell the user."""
    versions = workspace.version.others
    if not versions:
        raise SwatheError(f"{workspace.folder} has no runs of another version of the model, so nothing to accept.")
    if (older := older or versions[0]) not in versions:
        raise SwatheError(f"the store has no unaccepted runs of version '{older}'. {suggest(older, versions)}")
    if replays is not None and (replays < 0 or not (replays or reason)):
        raise SwatheError("the number of runs to replay cannot be negative, and 0 needs a reason (--reason).")
    changes = ", ".join(workspace.version.changes_since(older))
    with workspace.claim():
        identical, mended = _accept(workspace, older, reason, replays)
    return (
        (f"{identical} stored runs were made again, and are identical." if identical else "No run was checked.")
        + f" The runs of version {older} now count for version {workspace.fingerprint}, which differs in {changes}."
        + " This is recorded in the provenance."
        + "\nA run that had failed now succeeds, so the failed runs will be tried again." * mended
    )


def _accept(workspace: Workspace, older: str, reason: str, replays: int | None) -> Replay:
    version, study = workspace.version, workspace.study
    with Pool() as pool:
        replay = Replay(0, False) if replays == 0 else _replay(workspace, older, replays, pool)
    # The runs that were not replayed may have used other files, which must go on being watched.
    inspector = Inspector(study.model.folder)
    version.note()
    version.note_dependencies(list(map(inspector.current, version.dependencies(older))))
    Tracker(version, study.known_files).record(pool.openings)
    details = {"reason": reason, "changed_files": version.changes_since(older), "replayed": replay.identical}
    workspace.store.accept(older, version.name, details | {"user": getpass.getuser()})
    if replay.mended:
        workspace.store.request_retry()
    return replay


def _replay(workspace: Workspace, older: str, replays: int | None, pool: Pool) -> Replay:
    study = workspace.study
    chosen = list(_choose(workspace, older, replays))
    if not any(stored.row["status"] == OK for stored in chosen):
        raise SwatheError(f"version {older} has no successful run at the study's present values, so none to compare.")
    runs = pa.Table.from_pylist(
        [{n: v for n, v in run.row.items() if n == "seed" or n.startswith(PARAMETER)} for run in chosen]
    )
    identical, mended = 0, False
    dispatcher = Dispatcher(pool, assignment_of(workspace), study, runs)
    for position, result in (item for finished in dispatcher.run() for item in finished):
        if (stored := chosen[position]).row["status"] != OK:
            mended |= result[0] == OK
        elif difference := _difference(stored, result, study.options.outputs):
            changes = ", ".join(workspace.version.changes_since(older))
            raise SwatheError(
                f"the change ({changes}) gives other results, so the stored runs are not accepted. With seed "
                f"{stored.row['seed']}, {difference}. Undo the change to use them, or run the campaign to simulate "
                "afresh. For a model that never repeats a run exactly, ask for 0 runs and give a reason."
            )
        else:
            identical += 1
    return Replay(identical, mended)


def _choose(workspace: Workspace, older: str, replays: int | None) -> Iterator[Stored]:
    """Among the stored runs at the study's present space and fixed values, whichever design or call made them."""
    study, random = workspace.study, np.random.default_rng()
    lineage = [older, *(record["accepted"] for record in workspace.store.acceptances([older]))]
    inputs = [PARAMETER + name for name in study.space.names]
    segments = [each for each in stored_segments(workspace.store, lineage) if set(inputs) <= set(each.columns)]
    candidates: dict[str, list[tuple[Segment, int, dict[str, Any]]]] = {OK: [], ERROR: []}
    for segment in segments:
        table = segment.read(["setting", "status", *inputs])
        rows = random.permutation(len(table))[: max(CANDIDATES, replays or 0) // len(segments) + 1]
        settings = table.select(inputs).rename_columns(study.space.names).take(rows)
        with suppress(KeyError):  # A level that the study no longer has.
            current = study.keys(to_columns(study.space, settings)) == table["setting"].to_numpy()[rows]
            statuses = table["status"].take(rows[current]).to_pylist()
            for row, status, setting in zip(rows[current], statuses, settings.filter(current).to_pylist(), strict=True):
                candidates.get(status, []).append((segment, row, setting))
    if candidates[OK]:
        order = _diverse(pa.Table.from_pylist([setting for *_, setting in candidates[OK]]), replays, random)
        for segment, row, _ in [*(candidates[OK][n] for n in order), *candidates[ERROR][:FAILURES_REPLAYED]]:
            yield Stored(segment.read(segment.columns).slice(row, 1).to_pylist()[0], segment)


def _diverse(settings: pa.Table, count: int | None, random: np.random.Generator) -> NDArray[np.int64]:
    """Rows that hold every named level and both ends of every range, since an edit often touches only one."""
    traits = []
    for column in settings.columns:
        values = column.to_numpy(zero_copy_only=False)
        levels = np.unique(values)
        traits += [
            values == level for level in (levels if len(levels) <= 10 or values.dtype == object else levels[[0, -1]])
        ]
    order = random.permutation(len(settings))
    lacking, chosen = np.array(traits)[:, order], list[int]()
    while len(lacking) and len(chosen) < (count or MOST_REPLAYS):
        chosen.append(best := int(lacking.sum(axis=0).argmax()))
        lacking = lacking[~lacking[:, best]]
    others = np.delete(np.arange(len(order)), chosen)[: max(0, (count or FEWEST_REPLAYS) - len(chosen))]
    return order[[*chosen, *others]]


def _difference(stored: Stored, result: Result, listed: list[str]) -> str:
    status, error, _, outputs, extras = result
    if status != OK:
        return f"the run now fails ({error})"
    row = stored.row
    before = {
        name.partition(":")[2]: value
        for name, value in row.items()
        if name.startswith((OUTPUT, TEXT)) and value is not None
    }
    # Format 1 kept neither text nor a series' last value.
    added = [] if listed or stored.segment.format == 1 else [name for name in outputs if name not in before]
    for name in [*before, *added]:
        if not _same(before.get(name), outputs.get(name)):
            return f"'{name}' was {before.get(name, 'absent')!r} and is now {outputs.get(name, 'absent')!r}"
    for name, values in extras.items():
        if name in stored.segment.recorded and values is not None and not _same(row.get(name), values):
            return f"the series '{name.removeprefix(SERIES).removeprefix(REDUCED)}' differs"
    return ""


def _same(before: Any, now: Any) -> bool:
    if before is None or now is None or isinstance(before, str) or isinstance(now, str):
        return type(before) is type(now) and before == now
    return np.array_equal(np.asarray(before, float), np.asarray(now, float), equal_nan=True)
