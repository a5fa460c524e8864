import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from projects import Project
from threadpoolctl import threadpool_limits

import swathe
from swathe.campaign.trace_files import read_traces, write_traces
from swathe.verification import detector, images
from swathe.verification.orders import effectiveness, order_of

DATA = Path(__file__).parent / "data" / "networks"


@pytest.mark.parametrize(
    "row", pd.read_csv(DATA / "seriation.csv").to_dict("records"), ids="{0[graph]}-{0[method]}".format
)
def test_orders_are_as_effective_as_rs(row):
    graph = swathe.read_graph(DATA / f"{row['graph']}.edges")
    with threadpool_limits(1):  # On a busy machine, waiting threads make a small eigenproblem take seconds.
        order = order_of(graph, row["method"])
    matrix = graph.adjacency.toarray()[order][:, order]
    assert sorted(order) == list(range(graph.node_count))
    assert effectiveness(graph, order) == (matrix[1:] * matrix[:-1]).sum() + (matrix[:, 1:] * matrix[:, :-1]).sum()
    assert effectiveness(graph, order) >= 0.98 * max(row["ME_mean"], row["ME_sym_mean"])


@pytest.mark.parametrize("model", ["sir", "cascade"])
def test_a_picture_is_the_coloured_matrix_scaled_down(model):
    graph = swathe.read_graph(nx.watts_strogatz_graph(24, 4, 0.3, seed=1))
    trace, order = swathe.simulate(model, {"graph": graph, "initial": 3, "steps": 8}, 1).trace, order_of(graph, "PCA")
    step = 8 if model == "sir" else 1
    one, other = np.meshgrid(*[np.asarray(trace)[step][order]] * 2)
    colours = one + other if model == "cascade" else np.where((one == 1) | (other == 1), 2, np.sign(one + other))
    edges = np.triu(graph.adjacency.toarray()[order][:, order])
    expected = np.dstack([(edges * (colours == colour)).reshape(4, 6, 4, 6).sum(axis=(1, 3)) for colour in range(3)])
    palette = images.FAILING if model == "cascade" else images.SPREADING
    picture = images.pictures(graph, trace, palette, images.pixels_of(graph, order, 4), 16, [step])
    assert picture.reshape(4, 4, 3).tolist() == expected.tolist() and expected.sum(axis=(0, 1)).all()


def test_stored_traces_are_changes_that_give_back_every_state(tmp_path):
    traces = [swathe.simulate("sir", {"nodes": 60, "initial": n, "steps": 9 + 90 * n}, n).trace for n in range(3)]
    write_traces(tmp_path / "t.parquet", enumerate(traces), {})
    assert all(map(np.array_equal, read_traces(tmp_path / "t.parquet"), traces))
    rows = pd.read_parquet(tmp_path / "t.parquet").query("run == 2")
    table = rows.pivot(index="step", columns="node", values="state").reindex(range(190)).ffill()
    assert np.array_equal(table, traces[2]) and len(rows) <= 181


def test_correct_against_correct_scores_at_chance_although_runs_can_be_memorised(monkeypatch):
    monkeypatch.setitem(detector.LEARNERS, "forest", {"n_estimators": [5]})
    graph = swathe.read_graph(nx.watts_strogatz_graph(80, 6, 0.1, seed=1))
    pixels = images.pixels_of(graph, np.arange(80), 6)
    runs = [swathe.simulate("sir", {"graph": graph, "steps": 30}, seed).trace for seed in range(400)]
    features = np.concatenate(
        [images.pictures(graph, run, images.SPREADING, pixels, 36, range(25, 30)) for run in runs]
    )
    run = np.arange(400).repeat(5)
    examples = detector.Examples(features, run % 2 == 1, run // 40)
    for train, held in detector.splits(examples.slots, 0):
        assert not set(run[train]) & set(run[held]) and not set(examples.slots[train]) & set(examples.slots[held])
        assert examples.faulty[train].mean() == examples.faulty[held].mean() == 0.5
    scores = detector.detect(examples, examples.take(run < 0), 1, 0, 1)
    assert scores.groupby("learner")["accuracy"].mean().between(0.43, 0.57).all()


@pytest.mark.slow
def test_the_pipeline_keeps_the_hardest_faults_and_finds_a_gross_one(tmp_path, monkeypatch):
    monkeypatch.setattr(detector, "LEARNERS", {"tree": {"max_depth": [3, 7]}})
    faults = {"lost_edges": [1e-9, 0.9, 1], "scaled_rate": [-0.6], "well_mixed": [0.01]}
    own = {"faults": faults, "hardest": 7, "withheld": 2, "runs": 6, "search_runs": 3, "jobs": 2, "frames": 4}
    project = Project(tmp_path).change(
        model={"builtin": "sir", "parts": 2},
        fixed={"nodes": 100, "steps": 16, "initial": [10, 20], "beta": 0.15},
        parameters={"graph": ["small_world"]},
        verification={"detector": own | {"orders": ["original", "BEA"]}},
    )
    project.run()
    for name in project.stages[2:]:
        project.stage(name)
    ranked = project.table("verification/hardest").set_index("fault")
    assert len(ranked) == 15 and ranked["distance"].is_monotonic_increasing
    assert ranked.loc["lost_edges 1e-09", "changed_runs"] == 0 and np.isnan(ranked.loc["lost_edges 1e-09", "slot"])
    assert sorted(ranked["slot"].dropna()) == [0, 1, 2, 3, 4, 5, 7, 8] and ranked.query("slot >= 7")["well_mixed"].all()

    files = sorted(project.results.glob("study/verification/traces/*/*.parquet"))
    replicates = [number for path in files for number in pd.read_parquet(path)["run"].unique()]
    assert len(files) == 16 and len(set(replicates)) == len(replicates) == 8 * 12 and min(replicates) == 3
    faults = [json.loads(pq.read_metadata(path).metadata[b"swathe"]).get("fault") for path in files[:2]]
    assert not faults[0] and faults[1]
    scores = project.table("verification/scores")
    temporal, pooled = scores.query("learner == 'temporal'"), project.table("verification/pooled")
    assert temporal["accuracy"].iloc[0] > 0.9 and list(pooled["runs"].unique()) == [1, 2, 5]
    assert len(scores) == 4 + len(temporal) == 6 and (scores.query("test == 'in sample'")["accuracy"] > 0.7).all()
    assert "On the withheld kind of fault" in (project.results / "study/report.html").read_text()
