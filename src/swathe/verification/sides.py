"""Users' traces, from any simulator, as runs of numbered states."""

import io
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.errors import SwatheError
from swathe.files.contents import inner_ending, is_compressed, read_bytes
from swathe.files.tables import Sheet, read_sheet
from swathe.graphs.graph import Graph, plain_name
from swathe.graphs.traces import Trace
from swathe.kernels.jit import kernel

MAX_STATES, MAX_CELLS = 100, 2**32
COLUMNS = ("run", "step", "node", "state")
NO_STATE, TRUTHS = ("", "na", "nan", "<na>", "n/a", "#n/a"), {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Side:
    """Each run lists every node at step 0, and after that only true changes."""

    runs: list[Trace]
    states: list[str]  # By number.
    labels: list[str]  # By run.
    first_step: int = 0  # As the user numbers it.
    skips_steps: bool = False  # It lists every state, but only at every second or later step.
    open_ended: frozenset[str] = frozenset()  # The runs whose last rows are changes, so that they may have gone on.

    def rows(self) -> tuple[NDArray[Any], ...]:
        """The first run's steps, nodes and states, as a table of changes would list them."""
        trace = self.runs[0]
        steps, nodes, states = trace.rows()
        if self.labels[0] not in self.open_ended and trace.steps[-1] == steps[-1]:
            # A row that is no change marks the run's end.
            still = np.setdiff1d(np.arange(trace.shape[1]), nodes[steps == steps[-1]])[:1]
            row = np.flatnonzero(np.isin(nodes, still))[-1:]
            steps = np.append(steps, steps[-1:][: len(row)])
            nodes, states = np.append(nodes, nodes[row]), np.append(states, states[row])
        return steps, nodes, states

    def renumbered(self, states: Sequence[str]) -> list[Trace]:
        numbers = np.array([states.index(name) for name in self.states], np.uint8)
        return [Trace(run.shape, run.steps, run.nodes, numbers[run.states]) for run in self.runs]


def read_side(source: Any, graph: Graph) -> Side:
    """An array (runs, steps + 1, nodes), a list of each run's array, a .npy or .npz file, or a long table."""
    if isinstance(source, str | os.PathLike) and inner_ending(Path(source)) in (".npy", ".npz"):
        source = load_arrays(Path(source))
    if isinstance(source, str | os.PathLike | pd.DataFrame):
        return side_of_table(read_sheet(source, COLUMNS), graph)
    states: dict[str, int] = {}
    runs = [_from_run(run, graph, states) for run in source]
    return Side(runs, list(states), list(map(str, range(len(runs)))))


def load_arrays(path: Path, run_dimensions: int = 2) -> Any:
    """An archive holds one array of runs, or an array for each run."""
    packed = io.BytesIO(read_bytes(path)) if is_compressed(path) else None
    try:
        loaded = np.load(packed or path, mmap_mode=None if packed else "r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return np.atleast_1d(loaded)
        with loaded:
            arrays = list(loaded.values())
    except (ValueError, EOFError, OSError, BadZipFile, zlib.error) as error:
        raise SwatheError(f"cannot be read as an array: {error}") from None
    return arrays[0] if len(arrays) == 1 and arrays[0].ndim == run_dimensions + 1 else arrays


def _from_run(run: Any, graph: Graph, states: dict[str, int]) -> Trace:
    if isinstance(run, Trace) and run.shape[1] == graph.node_count:
        steps, nodes, values = run.rows()
        return _changes(run.shape, steps, nodes, _numbered(values, states))
    return _from_array(np.asarray(run), graph, states)


def _changes(shape: tuple[int, int], steps: NDArray[Any], nodes: NDArray[Any], states: NDArray[np.uint8]) -> Trace:
    steps, nodes = steps.astype(np.int32), nodes.astype(np.int32)
    kept = _is_change(nodes, states, shape[1])
    return Trace(shape, steps[kept], nodes[kept], states[kept])


@kernel
def _is_change(nodes: NDArray[np.int32], states: NDArray[np.uint8], count: int) -> NDArray[np.bool_]:
    now, changed = np.full(count, MAX_STATES, np.uint8), np.empty(len(nodes), np.bool_)
    for row in range(len(nodes)):
        changed[row], now[nodes[row]] = now[nodes[row]] != states[row], states[row]
    return changed


def _from_array(run: NDArray[Any], graph: Graph, states: dict[str, int]) -> Trace:
    if run.ndim != 2 or run.shape[1] != graph.node_count or not len(run):
        raise SwatheError(
            f"a run has the shape {run.shape}, which does not fit the graph: expected (steps + 1, {graph.node_count}), "
            "in an array of runs. An edge list lacks any node without edges."
        )
    changed = np.concatenate([np.ones(run[:1].shape, bool), run[1:] != run[:-1]])
    steps, nodes = np.divmod(np.flatnonzero(changed), graph.node_count)
    return Trace(run.shape, steps.astype(np.int32), nodes.astype(np.int32), _numbered(run[steps, nodes], states))


def _numbered(values: Any, states: dict[str, int]) -> NDArray[np.uint8]:
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    names = [TRUTHS.get(str(name).lower(), plain_name(name)) for name in distinct[: 2 * MAX_STATES].tolist()]
    if pd.isna(distinct).any() or set(NO_STATE) & {name.lower() for name in names}:
        raise SwatheError("a state is missing. If runs end at different steps, give each its own array, or a table.")
    numbers = [states.setdefault(name, len(states)) for name in names]
    if max(len(distinct), len(states)) > MAX_STATES:
        raise SwatheError(f"it has more than {MAX_STATES} states, which is the limit; states must be discrete.")
    return np.array(numbers, np.uint8)[codes]


def _distinct(sheet: Sheet, column: str, missing: Sequence[str]) -> tuple[NDArray[np.int64], list[str]]:
    codes, distinct = pd.factorize(sheet.column(column), use_na_sentinel=False)
    names = ["" if pd.isna(name) else plain_name(name) for name in distinct]
    if (absent := np.array([name.lower() in missing for name in names])).any():
        raise sheet.complaint(column, absent[codes], f"is no {column}; leave out the rows that have none.")
    return codes, names


def _states_of(sheet: Sheet, states: dict[str, int]) -> NDArray[np.uint8]:
    codes, names = _distinct(sheet, "state", NO_STATE)
    last = codes == codes[-1]
    if last.sum() == 1 and names[-1].isalpha() and any(name.startswith(names[-1]) for name in names[:-1]):
        raise sheet.complaint("state", last, "occurs only there; is the file cut off?")
    return _numbered(np.array(names, object), states)[codes]


def _runs_of(sheet: Sheet) -> tuple[NDArray[np.int64], list[str]]:
    """Labels stay text, since seeds can be too long for a float."""
    codes, names = _distinct(sheet, "run", [""])
    labels = sorted(set(names), key=lambda name: (len(name), name) if name.isdecimal() else (np.inf, name))
    return pd.Index(labels).get_indexer(names)[codes], labels


def side_of_table(sheet: Sheet, graph: Graph) -> Side:
    if not len(sheet):
        raise SwatheError("the table has no rows.")
    times, states = sheet.numbers("step"), dict[str, int]()
    if (wrong := ~(times % 1 == 0)).any():
        raise sheet.complaint("step", wrong, "is not a whole number.")
    codes, names = pd.factorize(sheet.column("node"), use_na_sentinel=False)
    nodes, numbers = graph.numbers_of(names.to_numpy())[codes], _states_of(sheet, states)
    runs, run_names = _runs_of(sheet)
    steps = (times - times.min()).astype(np.int64)
    if (steps.max() + 1) * graph.node_count > MAX_CELLS:
        raise SwatheError(
            f"{steps.max():,} steps of {graph.node_count:,} nodes pass the limit of {MAX_CELLS:,} states a run."
        )
    places = steps * graph.node_count + nodes
    order, traces, open_ended = np.lexsort([places, runs]), {}, set()
    for name, rows in zip(run_names, np.split(order, np.cumsum(np.bincount(runs))[:-1]), strict=True):
        if (clash := (np.diff(places[rows]) == 0) & (np.diff(numbers[rows]) != 0)).any():
            line = sheet.cells.index[rows[1:][clash][0]]
            raise SwatheError(f"line {line} gives a second state for one node and step.")
        if len(absent := np.setdiff1d(np.arange(graph.node_count), nodes[rows][steps[rows] == 0])):
            raise SwatheError(
                f"run {name} has no state for node '{graph.names[absent[0]]}' at the first step, {times.min():g}. "
                "List every node there; later steps need only the changes."
            )
        shape = int(steps[rows[-1]]) + 1, graph.node_count
        traces[name] = _changes(shape, steps[rows], nodes[rows], numbers[rows])
        if np.count_nonzero(steps[rows] == shape[0] - 1) == np.count_nonzero(traces[name].steps == shape[0] - 1):
            open_ended.add(name)
    recorded = np.bincount(steps[runs == 0])
    skips = np.gcd.reduce(np.flatnonzero(recorded)) > 1 and (recorded[recorded > 0] >= graph.node_count).all()
    return Side(list(traces.values()), list(states), list(traces), int(times.min()), bool(skips), frozenset(open_ended))
