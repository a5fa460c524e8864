"""From the store to a design's tables of runs and of series, in the design's order and in bounded memory."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from swathe.campaign import parquet
from swathe.campaign.designs import Designs
from swathe.campaign.failures import all_failed
from swathe.campaign.ledger import ABSENT, OK_CODE, Ledger
from swathe.campaign.segments import SERIES_TYPE, stored_segments
from swathe.campaign.workers.messages import OUTPUT, REDUCED, SERIES, TEXT
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError, counted
from swathe.models.series import SeriesOptions, courses_in, with_steps
from swathe.space.columns import STATUSES
from swathe.space.stored import to_columns
from swathe.study.study import Study

BLOCK_BYTES = 2**26


def collect(workspace: Workspace, design: str) -> None:
    study, series = workspace.study, workspace.study.options.series
    keys, segments = Designs(workspace).keys(design), stored_segments(workspace.store, workspace.lineage)
    ledger = Ledger(workspace, keys, 0, study.replicates(design), segments)
    if absent := np.count_nonzero(ledger.status == ABSENT):
        for name in [*workspace.earlier_designs(design), design]:
            shutil.rmtree(workspace.schedule_folder(name), ignore_errors=True)
        raise SwatheError(
            f"the store has lost {counted(absent, 'run')} of '{design}'; run the campaign again to make them."
        )
    if not (ledger.status == OK_CODE).any():
        raise all_failed(workspace.study, len(ledger.status), ledger.error_of(0))

    workspace.table("series", design).unlink(missing_ok=True)
    size = max(
        1, int(BLOCK_BYTES / (max(segment.size / segment.rows for segment in segments) + 8 * (len(ledger.outputs) + 8)))
    )
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix=".collect-", dir=workspace.work))
        settings = stack.enter_context(parquet.reading(workspace.table("designs", design)))
        files = {}
        for block in _in_order(stored_runs(ledger, series), size, Path(scratch) / "runs.arrow"):
            rows = ledger.locate(block["run"].to_numpy())[0]
            repeated = parquet.read_rows(settings, rows[0], rows[-1] + 1).take(rows - rows[0])
            for kind, table in tabulate(study, ledger, repeated, block).items():
                if kind not in files:
                    path = workspace.table(kind, design)
                    files[kind] = stack.enter_context(parquet.writing(path, table.schema, workspace.provenance()))
                files[kind].write_table(table)


def stored_runs(ledger: Ledger, series: SeriesOptions) -> Iterator[pa.Table]:
    """The ledger's runs, a segment at a time, each with its number in the column `run`."""
    runs = np.argsort(ledger.segment, kind="stable").astype(np.int32)
    ends = np.cumsum(np.bincount(ledger.segment, minlength=len(ledger.segments)))
    stored = {name for segment in ledger.segments for name in segment.columns}
    kept = [SERIES + name for name in series.keep]
    kinds = {OUTPUT + name: pa.float64() for name in ledger.outputs}
    kinds |= dict.fromkeys([*kept, *with_steps(kept, stored)], SERIES_TYPE)
    texts = ledger.texts
    kinds |= {TEXT + name: pa.string() for name in sorted(texts)}
    for segment, its_runs in zip(ledger.segments, np.split(runs, ends[:-1]), strict=True):
        if not len(its_runs):
            continue
        unreduced = [SERIES + r.series for f, r in series.by_formula.items() if REDUCED + f not in segment.recorded]
        needed = {*kinds, *(REDUCED + f for f in series.by_formula), *with_steps(unreduced, stored)}
        present = [name for name in segment.columns if name in needed]
        table = segment.read(["seed", "error", "seconds", *present]).take(ledger.row[its_runs])
        columns = {
            name: table[name] if name in present else pa.nulls(len(its_runs), kind) for name, kind in kinds.items()
        }
        for name in texts:
            columns[OUTPUT + name] = _as_text(columns[OUTPUT + name], columns.pop(TEXT + name))
        for formula, reduction in series.by_formula.items():
            if REDUCED + formula in present:
                columns[REDUCED + formula] = table[REDUCED + formula]
            else:
                name = SERIES + reduction.series
                courses = courses_in(table.select(with_steps([name], present)).to_pandas(), name)
                values = [reduction.apply(*course) for course in courses]
                columns[REDUCED + formula] = pa.array(values, pa.float64())
        yield pa.table({"run": its_runs, **{name: table[name] for name in ("seed", "error", "seconds")}, **columns})


def _as_text(numbers: pa.Array, texts: pa.Array) -> pa.Array:
    """Where only some runs gave text, the others' numbers are categories too."""
    return pc.coalesce(texts, pc.if_else(pc.is_nan(numbers), None, numbers).cast(pa.string()))


def _in_order(tables: Iterable[pa.Table], size: int, spill: Path) -> Iterator[pa.Table]:
    """A distribution sort: the same rows in blocks of `size` consecutive runs."""
    pieces: dict[int, list[int]] = {}
    with ExitStack() as stack:
        writer, written = None, 0
        for table in _bundled(tables):
            table = table.sort_by("run").combine_chunks()
            writer = writer or stack.enter_context(pa.ipc.new_file(str(spill), table.schema))
            blocks, starts = np.unique(table["run"].to_numpy() // size, return_index=True)
            for block, start, stop in zip(blocks.tolist(), starts, [*starts[1:], len(table)], strict=True):
                writer.write_batch(table.to_batches()[0][start:stop])
                pieces.setdefault(block, []).append(written)
                written += 1
    with pa.OSFile(str(spill)) as source:
        reader = pa.ipc.open_file(source)
        for block in sorted(pieces):
            yield pa.Table.from_batches(map(reader.get_batch, pieces[block])).sort_by("run")


def _bundled(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    bundle: list[pa.Table] = []
    size = 0
    for table in tables:
        bundle.append(table)
        size += table.nbytes
        if size > BLOCK_BYTES:
            yield pa.concat_tables(bundle)
            bundle, size = [], 0
    if bundle:
        yield pa.concat_tables(bundle)


def tables_at(study: Study, ledger: Ledger, settings: pa.Table, runs: NDArray[np.integer]) -> dict[str, pa.Table]:
    """Of these runs, in memory. The store must have all of the ledger's, and `settings` a row for each of its keys."""
    stored = pa.concat_tables(stored_runs(ledger, study.wanted_series))
    block = stored.take(np.argsort(stored["run"].to_numpy())[runs])
    return tabulate(study, ledger, settings.take(runs // ledger.each), block)


def tabulate(study: Study, ledger: Ledger, settings: pa.Table, block: pa.Table) -> dict[str, pa.Table]:
    """The tables that users see, from stored runs and a row of `settings` for each."""
    series, runs = study.wanted_series, block["run"].to_numpy()
    identity = {name: settings[name] for name in settings.column_names}
    if (space := study.space).derived:
        identity |= {n: v for n, v in space.with_derived(to_columns(space, settings)).items() if n in space.derived}
    identity |= {"replicate": ledger.locate(runs)[1], "seed": block["seed"]}
    succeeded = ledger.status[runs] == OK_CODE
    lacking = pa.array(ledger.lacking, pa.string()).take(ledger.gave[runs])
    outcome = {
        "status": pa.array(STATUSES).take(ledger.status[runs]),
        "error": pc.if_else(pc.equal(block["error"], ""), lacking, block["error"]),
        "seconds": block["seconds"],
    }
    stored = {name: OUTPUT + name for name in ledger.outputs}
    stored |= {name: REDUCED + reduction.formula for name, reduction in series.reduce.items()}
    outputs = {name: pc.if_else(succeeded, block[column], None) for name, column in stored.items()}
    tables = {"runs": pa.table(identity | outcome | outputs)}
    if series.keep:
        kept = {name.removeprefix(SERIES): block[name] for name in block.column_names if name.startswith(SERIES)}
        tables["series"] = pa.table(identity | kept)
    return tables
