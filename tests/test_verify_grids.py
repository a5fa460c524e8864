"""Verifying a model on a grid, with no graph."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from projects import swathe as command
from scipy import ndimage

import swathe
from swathe.graphs.grids import grid_graph

CROSS, SQUARE = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]), 1 - np.pad([[1]], 1)


def contact(seed, window=SQUARE, edge="wrap", runs=8):
    random = np.random.default_rng(seed)
    states = [random.random((runs, 10, 14)) < 0.3]
    for _ in range(20):
        exposure = ndimage.correlate(states[-1].astype(int), window[None], mode=edge)
        draws = random.random(exposure.shape)
        states.append(np.where(states[-1], draws > 0.4, draws > (1 - 1 / window.sum()) ** exposure))
    return np.stack(states, axis=1)


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_grid_is_networkxs(wrapped):
    expected = swathe.read_graph(nx.to_scipy_sparse_array(nx.grid_2d_graph(4, 5, periodic=wrapped)))
    assert np.array_equal(grid_graph((4, 5), 4, wrapped=wrapped).edges, expected.edges)
    assert grid_graph((4, 5), 8, wrapped=wrapped).edge_count == (80 if wrapped else 55)


@pytest.mark.parametrize(
    ("window", "edge", "words"),
    [(CROSS, "constant", "4 neighbours.*do not wrap"), (SQUARE, "wrap", "8 neigh.*wrap round")],
)
def test_the_neighbourhood_is_learnt(window, edge, words):
    verdict = swathe.verify(None, contact(0, window, edge), contact(1, window, edge))
    assert verdict.passed and pd.Series(verdict.notes).str.contains(words).any()


def test_edges_that_should_wrap_are_found_in_arrays_files_and_tables(tmp_path):
    sides, ranks = (contact(0), contact(1, edge="constant")), np.indices((10, 14))[0] // 5
    verdict = swathe.verify(None, *sides, ranks)
    assert not verdict.passed
    tables = [
        pd.DataFrame(np.indices(side.shape).reshape(4, -1).T - [0, 0, 5, 7], columns=["run", "step", "x", "y"]).assign(
            state=side.ravel()
        )
        for side in sides
    ]
    assert swathe.verify("grid", *tables, ranks).families == verdict.families
    np.save(tmp_path / "old.npy", sides[0])
    np.savez(tmp_path / "new.npz", *sides[1])
    status, printed = command("verify", tmp_path / "old.npy", tmp_path / "new.npz", "-o", tmp_path / "suspects.csv")
    assert status == 1 and "10 x 14" in printed


def test_traces_that_lie_on_no_one_grid_are_refused():
    with pytest.raises(swathe.SwatheError, match="give its graph first"):
        swathe.verify(None, contact(0).reshape(8, 21, -1), contact(1))
    with pytest.raises(swathe.SwatheError, match="10 x 14, and the candidate's 14 x 10"):
        swathe.verify(None, contact(0), contact(1).swapaxes(2, 3))
