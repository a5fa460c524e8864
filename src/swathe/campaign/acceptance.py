"""Whether a changed model still gives its stored runs, judged by making some of them again."""

import getpass
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from swathe.campaign import parquet
from swathe.campaign.campaign import Campaign
from swathe.campaign.chunk import batch_of
from swathe.campaign.dependencies.states import Inspector
from swathe.campaign.dependencies.tracker import Tracker
from swathe.campaign.designs import Designs
from swathe.campaign.ledger import ERROR_CODE, OK_CODE, Ledger
from swathe.campaign.segments import Segment, stored_segments
from swathe.campaign.workers.dispatch import Dispatcher, assignment_of
from swathe.campaign.workers.messages import OUTPUT, PARAMETER, REDUCED, SERIES, TEXT, Result
from swathe.campaign.workers.ranks import crew_of
from swathe.errors import SwatheError
from swathe.space.columns import OK

FEWEST_REPLAYS, MOST_REPLAYS, FAILURES_REPLAYED = 5, 20, 2
CANDIDATES = 2000  # Of a design's settings, those among which the replays are chosen.


class Stored(NamedTuple):
    row: dict[str, Any]
    segment: Segment


class Replay(NamedTuple):
    identical: int
    mended: bool  # A run that had failed now succeeds.


def accept(campaign: Campaign, older: str, reason: str, replays: int | None) -> Replay:
    """Have the runs of an older version count for this one. With `replays` of 0, on the user's word alone."""
    version, study = campaign.version, campaign.study
    tracker = Tracker(version, study.known_files(study.model))
    replay = Replay(0, False) if replays == 0 else _replay(campaign, older, replays, tracker)
    # The runs that were not replayed may have used other files, which must go on being watched.
    inspector = Inspector(study.model.folder)
    version.note()
    version.note_dependencies(list(map(inspector.current, version.dependencies(older))))
    tracker.record()
    details = {"reason": reason, "changed_files": version.changes_since(older), "replayed": replay.identical}
    campaign.store.accept(older, version.name, details | {"user": getpass.getuser()})
    if replay.mended:
        campaign.store.request_retry()
    return replay


def _replay(campaign: Campaign, older: str, replays: int | None, tracker: Tracker) -> Replay:
    study = campaign.study
    chosen = list(_choose(campaign, older, replays))
    if not any(stored.row["status"] == OK for stored in chosen):
        raise SwatheError(f"version {older} has no successful run of the study's present designs, so none to compare.")
    runs = pa.Table.from_pylist(
        [{n: v for n, v in run.row.items() if n == "seed" or n.startswith(PARAMETER)} for run in chosen]
    )
    identical, mended = 0, False
    with crew_of(1) as crew:
        assert crew
        crew.assign(assignment_of(study))
        dispatcher = Dispatcher(crew, len(runs), lambda start, stop: batch_of(study, runs[start:stop]))
        for position, result in (item for finished in dispatcher.run() for item in finished):
            if (stored := chosen[position]).row["status"] != OK:
                mended |= result[0] == OK
            elif difference := _difference(stored, result, study.settings.outputs):
                changes = ", ".join(campaign.version.changes_since(older))
                raise SwatheError(
                    f"the change ({changes}) gives other results, so the stored runs are not accepted. With seed "
                    f"{stored.row['seed']}, {difference}. Undo the change to use them, or run snakemake to simulate "
                    "afresh. For a model that never repeats a run exactly, --runs 0 with a --reason accepts unchecked."
                )
            else:
                identical += 1
        tracker.add(dispatcher.take_openings())
    return Replay(identical, mended)


def _choose(campaign: Campaign, older: str, replays: int | None) -> Iterator[Stored]:
    lineage = [older, *(record["accepted"] for record in campaign.store.acceptances([older]))]
    segments, designs, random = stored_segments(campaign, lineage), Designs(campaign), np.random.default_rng()
    candidates, failures, tables = [], [], []
    for design in campaign.study.simulated:
        ledger = Ledger(campaign, design, designs.keys(design), segments)
        succeeded = random.permutation(np.flatnonzero(ledger.status == OK_CODE))
        runs = np.sort(succeeded[: max(CANDIDATES, replays or 0)])
        tables.append(designs.take(design, runs // ledger.replicates) if len(runs) else None)
        candidates += [(ledger, run, tables[-1][n : n + 1]) for n, run in enumerate(runs)]  # type: ignore[index]
        failed = random.permutation(np.flatnonzero(ledger.status == ERROR_CODE))[:FAILURES_REPLAYED]
        failures += [(ledger, run, designs.take(design, np.array([run // ledger.replicates]))) for run in failed]
    if candidates:
        order = _diverse(pa.concat_tables(filter(None, tables), promote_options="permissive"), replays, random)
        for ledger, run, setting in [*(candidates[n] for n in order), *failures[:FAILURES_REPLAYED]]:
            segment = ledger.segments[int(ledger.segment[run])]
            with parquet.reading(segment.path) as file:
                [row] = file.read().slice(ledger.row[run], 1).to_pylist()
            row = {name: value for name, value in row.items() if not name.startswith(PARAMETER)}
            yield Stored(row | {PARAMETER + name: value for name, value in setting.to_pylist()[0].items()}, segment)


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
