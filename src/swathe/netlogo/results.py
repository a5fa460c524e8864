"""The runs in the tables that BehaviorSpace wrote, found by their seeds and values."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from swathe.campaign.workers.messages import signature_of
from swathe.errors import SwatheError
from swathe.files.contents import inner_ending, read_text
from swathe.files.tables import Sheet, read_sheet
from swathe.files.tables.behaviorspace import ERROR, RUN_NUMBER, STEP
from swathe.models.outputs import RunFailedError
from swathe.netlogo.language import Value, constant, number_in, tokens
from swathe.netlogo.protocol import NAME_PATTERN, PROTOCOL_FILE, SEED, TABLES, Protocol, read_protocol
from swathe.run_tables.layout import Layout
from swathe.run_tables.outputs import all_outputs
from swathe.run_tables.roles import codes_of, combined
from swathe.run_tables.unfinished import last_to_write
from swathe.schema import at

UNFINISHED = "unfinished: NetLogo was stopped during this run"


class Record(NamedTuple):
    seed: int
    place: str
    cells: dict[str, str | float]  # Its inputs.
    outputs: dict[str, Any]
    error: str

    def differs_in(self, values: Mapping[str, Value]) -> str | None:
        names = [*values, *(name for name in self.cells if name not in values)]
        return next(
            (n for n in names if n not in self.cells or n not in values or _differ(self.cells[n], values[n])), None
        )


class Table(NamedTuple):
    name: str
    reported: dict[str, Sheet]  # By output, its reporter's column.
    layout: Layout
    records: list[Record]  # For each run of the layout.


def _parts(value: Value) -> list[str | float]:
    """What is left of a value in any table: NetLogo drops the quotes in a list, and writes 1e-05 as 1.0E-5."""
    if isinstance(value, int | float):
        return [float(value)]
    words = re.findall(r'[\[\]]|[^\s"\\\[\]]+', value if isinstance(value, str) else constant(value))
    numbers = (number_in({"true": "1", "false": "0"}.get(word.lower(), word)) for word in words)
    return [word if number is None else float(number) for word, number in zip(words, numbers, strict=True)]


def _differ(cell: str | float, value: Value) -> bool:
    if cell == value:
        return False
    in_table, in_study = _parts(cell), _parts(value)
    return len(in_table) != len(in_study) or any(
        one != other if isinstance(one, str) or isinstance(other, str) else not math.isclose(one, other, rel_tol=1e-9)
        for one, other in zip(in_table, in_study, strict=True)
    )


def table_files(folder: Path) -> list[Path]:
    return sorted(path for path in (folder / TABLES).rglob("[!.]*") if path.is_file())


class Results:
    """Tables of another version of the model stay where they are, and count again if the change is undone."""

    def __init__(self, protocol: Protocol, folder: Path) -> None:
        self.protocol = protocol
        self.passed_over: list[str] = []
        self._by_seed: dict[int, list[Record]] = defaultdict(list)
        tables = []
        for path in table_files(folder):
            with at(name := path.relative_to(folder).as_posix()):
                if isinstance(table := _read_table(path, name, protocol), str):
                    self.passed_over.append(f"{name} is not used, since {table}.")
                else:
                    tables.append(table)
        with at(" or ".join(table.name for table in tables)):
            outputs = _outputs(tables, protocol) if tables else {}
        for run, record in enumerate(record for table in tables for record in table.records):
            record.outputs.update({name: values[run] for name, values in outputs.items()})
            self._by_seed[record.seed].append(record)

    def __bool__(self) -> bool:
        return bool(self._by_seed)

    def find(self, values: Mapping[str, Value], seed: int) -> Record | None:
        """A run that is listed twice counts once, and a finished one before one that failed."""
        matches = [record for record in self._by_seed.get(seed, ()) if not record.differs_in(values)]
        finished = [record for record in matches if not record.error]
        for other in finished[1:]:
            if not _same_outputs(finished[0].outputs, other.outputs):
                raise SwatheError(
                    f"{finished[0].place} and {other.place} have the same values and seed but other results, so "
                    "something else decides them, such as a new seed or a value left from an earlier run. Keep one."
                )
        return next(iter(finished or matches), None)

    def outputs(self, params: Mapping[str, Any], seed: int) -> dict[str, Any]:
        if record := self.find(values := self.protocol.values(params), seed):
            if record.error:
                raise RunFailedError(f"{record.error} ({record.place})")
            return record.outputs
        reasons = [
            f"{near.place} has its seed, with another value of '{near.differs_in(values)}'."
            for near in self._by_seed.get(seed, [])[:1]
        ]
        advice = "`swathe export --missing` writes an experiment with all such runs."
        raise RunFailedError(" ".join(["no table holds this run.", advice, *reasons, *self.passed_over[:3]]))


def _same_outputs(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return all(pd.Series(one.get(name), dtype=object).equals(pd.Series(other.get(name), dtype=object)) for name in one)


def _read_table(path: Path, name: str, protocol: Protocol) -> Table | str:
    """The table, or why it does not count."""
    if inner_ending(path) != ".csv":
        return "it is no .csv file"
    if not (experiments := NAME_PATTERN.findall(text := read_text(path))):
        return "its first lines name no experiment that swathe exported"
    if other := next((stamp for stamp, _ in experiments if stamp not in (protocol.stamp, *protocol.accept)), None):
        return (
            f"the model's code or world, or {PROTOCOL_FILE}, has changed since it was made; if that alters no "
            f"result, add accept: [{other}] to {PROTOCOL_FILE}"
        )
    if not re.search(r'^\W*\d+"?[,;\t]', text.partition(RUN_NUMBER)[2], re.MULTILINE):
        return "it holds no run in table form"
    del text
    sheet = read_sheet(path, [SEED, *protocol.metrics.values()])
    # As NetLogo tells code apart: `a - b` is not `a-b`, and "S" is not "s".
    columns = {tuple(tokens(column.removesuffix(" (reported)"))): column for column in sheet.names}
    if absent := next((code for code in (SEED, *protocol.metrics.values()) if (*tokens(code),) not in columns), None):
        return f"it has no column '{absent}'"
    sheet, layout = _sorted_into_runs(sheet)
    reported = {}
    for output, code in protocol.metrics.items():
        reported[output] = Sheet(sheet.cells[columns[*tokens(code),]].to_frame(output), sheet.delimiter, whole=sheet)
    exported = max(int(count) for _, count in experiments)
    return Table(name, reported, layout, list(_records(sheet, layout, protocol, name, exported)))


def _sorted_into_runs(sheet: Sheet) -> tuple[Sheet, Layout]:
    """Without rows that are listed twice."""
    experiment = np.searchsorted(sheet.experiments, sheet.cells.index, side="right")
    if len(rows := np.flatnonzero(~sheet.cells.assign(**{" ": experiment}).duplicated())) < len(sheet):
        sheet, experiment = sheet.take(rows), experiment[rows]
    runs = combined(experiment, codes_of(sheet, RUN_NUMBER), codes_of(sheet, SEED))
    layout = Layout.as_listed(runs, sheet.numbers(STEP)).by_time()
    if (twice := (np.diff(layout.times) == 0) & ~layout.is_first[1:]).any():
        one, other = sheet.cells.index[layout.rows[twice.argmax() :][:2]]
        raise SwatheError(f"lines {one} and {other} are of one run and step, but differ; keep one.")
    return sheet, layout


def _records(sheet: Sheet, layout: Layout, protocol: Protocol, table: str, exported: int) -> Iterator[Record]:
    """As yet without outputs."""
    finals = sheet.take(layout.rows[layout.lasts])
    errors = _errors(finals, layout, protocol, exported)
    inputs = {
        name: _cells(finals, name)
        for name in sheet.names[: sheet.names.index(STEP)]
        if name not in (RUN_NUMBER, *protocol.seeded) and protocol.netlogo.find(name)
    }
    for run, (line, seed) in enumerate(zip(finals.cells.index, finals.numbers(SEED), strict=True)):
        if not np.isfinite(seed):
            raise SwatheError(f"line {line} has no {SEED}.")
        cells = {name: column[run] for name, column in inputs.items()}
        yield Record(int(seed), f"{table}, line {line}", cells, {}, errors[run])


def _cells(sheet: Sheet, name: str) -> list[str | float]:
    numbers = sheet.lenient_numbers(name)[0].tolist()
    return [number if math.isfinite(number) else text for number, text in zip(numbers, sheet.texts(name), strict=True)]


def _errors(finals: Sheet, layout: Layout, protocol: Protocol, exported: int) -> list[str]:
    """For each run. Where only the end is measured, a run that has a row has ended."""
    errors, ends = np.full(len(layout), "", object), layout.times[layout.lasts]
    if protocol.every_step:
        short = ends < protocol.steps
        if protocol.can_stop_early:
            first, last = (extreme.reduceat(layout.rows, layout.firsts) for extreme in (np.minimum, np.maximum))
            under_way = last_to_write(first, last)[0]
            aborted = finals.cut_off or finals.numbers(RUN_NUMBER).max() < exported
            # In a whole table, the last runs are in doubt only where no earlier run has met a stop condition.
            short &= under_way & (aborted or (not under_way.all() and not (short & ~under_way).any()))
        errors[short] = UNFINISHED
        errors[layout.lengths != ends + 1] = "the table lacks some of this run's steps"
    for run in np.flatnonzero(finals.texts(ERROR) != "") if finals.find(ERROR) else ():
        errors[run] = f"{finals.texts(ERROR).iloc[run]} {f'in step {ends[run]:.0f}' if ends[run] else 'in setup'}"
    return errors.tolist()


def _outputs(tables: list[Table], protocol: Protocol) -> dict[str, list[Any]]:
    """By output, each run's value, or its series where every step was measured.

    Words and lists are judged in all tables together, since a few runs may show `none` and no other word.
    """
    layouts = [table.layout for table in tables]
    starts = np.cumsum([0, *(len(each.rows) for each in layouts[:-1])])
    rows = np.concatenate([start + each.rows for start, each in zip(starts, layouts, strict=True)])
    layout = Layout(rows, np.concatenate([each.is_first for each in layouts]), np.zeros(len(rows)))
    outputs: dict[str, list[Any]] = {}
    for name, code in protocol.metrics.items():
        sheets = [table.reported[name] for table in tables]
        numbers, unreadable = map(np.concatenate, zip(*(sheet.lenient_numbers(name) for sheet in sheets), strict=True))
        joined = replace(sheets[0], cells=pd.concat([sheet.cells for sheet in sheets]))
        parts = all_outputs(joined, [name]) if unreadable.any() else {name: numbers}
        if not parts and (joined.texts(name) != "[]").any():
            raise SwatheError(f"'{code}' gives no number, word or short flat list; drop '{name}' from the reporters.")
        for part, values in parts.items():
            if protocol.every_step and isinstance(values, np.ndarray):
                outputs[part] = np.split(values[layout.rows], layout.firsts[1:])
            else:
                outputs[part] = [None if pd.isna(value) else value for value in values[layout.rows[layout.lasts]]]
    return outputs


class _Snapshot:
    """A folder's results, with the dates of its tables. Listing it for each run would take most of the time."""

    latest: ClassVar["_Snapshot | None"] = None

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths = [folder / PROTOCOL_FILE, folder / TABLES, *(folder / TABLES).rglob("*")]
        self._signatures = list(map(signature_of, self._paths))
        self.results = Results(read_protocol(folder), folder)
        if not self.results:
            advice = f"`swathe export` writes the experiment for NetLogo, whose table goes in the folder {TABLES}."
            raise SwatheError(
                " ".join(["NetLogo has made no run of this study yet.", advice, *self.results.passed_over])
            )

    def holds_for(self, folder: Path) -> bool:
        return folder == self._folder and self._signatures == list(map(signature_of, self._paths))


def look_up(params: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """Workers make their runs in the study's folder."""
    if not (_Snapshot.latest and _Snapshot.latest.holds_for(Path.cwd())):
        _Snapshot.latest = _Snapshot(Path.cwd())
    return _Snapshot.latest.results.outputs(params, seed)
