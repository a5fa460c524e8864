"""Traces on a grid, whose neighbourhood is learnt from them."""

import os
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swathe.errors import SwatheError
from swathe.files.contents import inner_ending
from swathe.files.tables import Sheet, read_sheet
from swathe.graphs.graph import MAX_NODES, Graph
from swathe.graphs.grids import STEPS, grid_graph
from swathe.verification.law import learn_law
from swathe.verification.sides import Side, load_arrays, read_side, side_of_table

COORDINATES = (("row", "column"), ("row", "col"), ("x", "y"), ("pxcor", "pycor"), ("i", "j"))
TRIED_CELLS = 5_000_000  # Of each side, in choosing the neighbourhood.
NO_GRAPH = "without a graph, traces lie on a grid"


class GridSide(NamedTuple):
    shape: tuple[int, int]
    side: Side


def read_grid_side(source: Any) -> GridSide:
    """An array (runs, steps + 1, rows, columns), a list or file of such runs, or a table with two coordinates."""
    if isinstance(source, str | os.PathLike) and inner_ending(Path(source)) in (".npy", ".npz"):
        source = load_arrays(Path(source), run_dimensions=3)
    if isinstance(source, str | os.PathLike | pd.DataFrame):
        return _from_table(read_sheet(source, ("run", "step", "state")))
    runs = list(map(np.asarray, source))
    if len(shapes := {run.shape[1:] for run in runs}) != 1 or runs[0].ndim != 3:
        raise SwatheError(
            f"{NO_GRAPH}, so every run needs the shape (steps + 1, rows, columns), with the same rows and columns. A "
            f"run has {runs[0].shape if runs else 'no shape, as there is none'}. For a network, give its graph first."
        )
    graph = grid_graph(shape := shapes.pop(), 4, wrapped=False)
    return GridSide(shape, read_side((run.reshape(len(run), -1) for run in runs), graph))


def _from_table(sheet: Sheet) -> GridSide:
    if not (names := next((pair for pair in COORDINATES if all(map(sheet.find, pair))), None)) or not len(sheet):
        raise SwatheError(f"{NO_GRAPH}, so the table needs rows with 'x' and 'y', or 'row' and 'column'.")
    places = [sheet.numbers(name) for name in names]
    for name, values in zip(names, places, strict=True):
        if (wrong := ~(values % 1 == 0)).any():
            raise sheet.complaint(name, wrong, "is not a whole number.")
    rows, columns = (values - values.min() for values in places)
    if (rows.max() + 1) * (columns.max() + 1) > min(len(sheet), MAX_NODES):
        raise SwatheError("the coordinates span more cells than the table lists; give every cell at the first step.")
    shape = int(rows.max()) + 1, int(columns.max()) + 1
    sheet = replace(sheet, cells=sheet.cells.assign(node=(rows * shape[1] + columns).astype(int)))
    return GridSide(shape, side_of_table(sheet, grid_graph(shape, 4, wrapped=False)))


def likeliest_grid(reference: GridSide, candidate: GridSide) -> tuple[Graph, str]:
    """And a note that says which. The choice is blind to the sides, so the test stays valid."""
    if (shape := reference.shape) != candidate.shape:
        raise SwatheError(
            "the reference's grid is {} x {}, and the candidate's {} x {}.".format(*shape, *candidate.shape)
        )
    states = sorted({*reference.side.states, *candidate.side.states})
    count = max(
        1, TRIED_CELLS // max(int(np.prod(run.shape)) for each in (reference, candidate) for run in each.side.runs)
    )
    runs = [run for each in (reference, candidate) for run in each.side.renumbered(states)[:count]]
    graphs = {kind: grid_graph(shape, kind[0], wrapped=kind[1]) for kind in product(STEPS, (False, True))}
    merits = {
        kind: learn_law(graph, runs, len(states), np.random.default_rng(0)).merit for kind, graph in graphs.items()
    }
    neighbours, wrapped = max(merits, key=merits.__getitem__)
    return graphs[neighbours, wrapped], (
        f"The runs are best explained on a grid of {shape[0]} x {shape[1]} with {neighbours} neighbours to a cell, "
        f"whose edges {'wrap round' if wrapped else 'do not wrap'}. Cells are named by row and column, from 0."
    )
