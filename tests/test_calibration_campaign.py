"""A calibration's rounds through the store, the stages and Snakemake."""

import os
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from projects import CHECKOUT, Project, jobs_in, snakemake
from scipy import stats

import swathe
from swathe import SwatheError


def with_calibration(project, runs=75, **keys):
    """The model's y is x plus a uniform draw."""
    section = {"observed": {"y": 5}, "runs": runs, "draws": 500}
    return project.change(**{"parameters": {"x": {"min": 0, "max": 9}}, "designs": {}, "calibration": section} | keys)


def run(project):
    with swathe.run(project.path, project.results, cores=1) as campaign:
        return campaign


@pytest.mark.slow
def test_raising_the_budget_extends_a_calibration_to_what_it_would_have_been(project, tmp_path):
    assert "(calibration)   60    0" in with_calibration(project, 60).swathe("status")[1]
    first = run(project).table("calibration/runs")
    assert len(project.calls()) == len(first) == 60
    campaign = run(with_calibration(project, 100))
    assert len(project.calls()) == 40 and "(calibration)  100  100" in project.swathe("status")[1]
    posterior = campaign.table("calibration/posterior")
    assert list(posterior) == ["x"] and len(posterior) == 500 and posterior["x"].between(3.6, 5.4).mean() > 0.9
    assert_frame_equal(
        posterior, run(with_calibration(Project(tmp_path / "direct"), 100)).table("calibration/posterior")
    )
    assert {"fitted_outputs.svg", "posterior.pdf"} <= set(os.listdir(campaign.folder / "figures"))


@pytest.mark.slow
def test_other_designs_runs_count_and_a_retry_does_not_spend_the_budget_again(project):
    project.model("if x > 8 and not os.path.exists('mended'): raise ValueError")
    with_calibration(project, 40, designs={"main": {"kind": "sobol", "size": 60}})
    campaign = run(project)
    assert list(campaign.table("calibration/rounds")["runs"]) == [60, 25, 15] and len(project.calls()) == 100
    assert campaign.table("calibration/runs")["x"].between(3, 6).mean() > 0.7
    failed = campaign.table("calibration/rounds")["failed"].sum()
    project.write("mended", "")
    project.swathe("retry")
    assert not run(project).table("calibration/rounds")["failed"].any() and len(project.calls()) == failed > 0


@pytest.mark.slow
def test_a_setting_that_comes_again_gets_a_new_seed(project):
    runs = run(with_calibration(project, parameters={"x": [3, 4.5, 6]})).table("calibration/runs")
    assert runs["seed"].nunique() == len(project.calls()) == 75


@pytest.mark.parametrize(
    ("observed", "words"),
    [({"why": 5}, "no output 'why'"), ({"y": [1, 2]}, "series.* 'y'"), ({"y": "five"}, "gives numbers")],
)
def test_data_that_the_model_does_not_return_are_refused_early(project, observed, words):
    with pytest.raises(SwatheError, match=words):
        run(with_calibration(project, calibration={"observed": observed, "runs": 1000}))
    assert len(project.calls()) <= 25


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"calibration": {"observed": {"y": 1}}}, "give the budget"),
        ({"calibration": None, "designs": {"d": {"kind": "posterior", "size": 5}}}, "needs a 'calibration'"),
        ({"designs": {"d": {"kind": "posterior", "size": 501}}}, "raise 'draws'"),
        ({"model": None}, "no model to run"),
        ({"model": "sir", "parameters": {"beta": [0.1, 0.2]}}, "no output 'y'"),
    ],
)
def test_a_study_that_cannot_be_calibrated_is_refused_on_loading(project, keys, words):
    with pytest.raises(SwatheError, match=words):
        swathe.Campaign(with_calibration(project, **keys).path)


@pytest.mark.slow
def test_runs_made_elsewhere_are_calibrated_with_no_model(project):
    x = np.linspace(0, 9, 300)
    pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(x, 0.5)}).to_csv(
        project.folder / "runs.csv", index=False
    )
    keys = {"designs": {"old": {"kind": "runs", "path": "runs.csv"}}, "calibration": {"observed": {"y": 5}}}
    summary = run(with_calibration(project, model=None, **keys)).table("calibration/summary")
    assert list(summary.loc[0, ["low", "high"]]) == pytest.approx([4, 6], abs=0.25)


POLICIES = {
    "parameters": {"x": {"min": 0, "max": 9}, "plan": ["act", "wait"]},
    "designs": {"forecast": {"kind": "posterior", "size": 30}},
    "scenarios": {"by": "plan", "baseline": "wait", "outputs": "y", "better": "lower"},
}


@pytest.mark.slow
def test_policies_are_compared_on_a_posterior_fitted_under_the_baseline(project):
    campaign = run(with_calibration(project.model('x *= 0.5 if params["plan"] == "act" else 1'), **POLICIES))
    forecast, posterior = campaign.table("designs/forecast"), campaign.table("calibration/posterior")
    assert set(campaign.table("calibration/runs")["plan"]) == {"wait"} and len(forecast) == 60
    assert set(forecast["x"]) == set(posterior["x"][:30])
    assert campaign.table("scenarios/contrasts")["difference"][0] == pytest.approx(-2.25, abs=0.2)


@pytest.mark.slow
def test_snakemake_shows_every_round_survives_a_kill_and_gives_the_same(project, tmp_path):
    body = "if os.path.exists('slow'): time.sleep(0.3)"
    with_calibration(project.model(body).with_workflow(), **POLICIES, execution={"chunks": 2, "ranks": 2})
    jobs = jobs_in(snakemake(project.folder, "--cores", "2", "-n"))
    assert (jobs["choose_round"], jobs["simulate_round"], jobs["infer_posterior"]) == (2, 4, 1)
    made = project.kill_and_resume("work/rounds/2.parquet")
    assert len(made) >= 25 and len(made & set(project.calls())) == 0
    direct = run(with_calibration(Project(tmp_path / "direct").model(body), **POLICIES))
    assert_frame_equal(
        pd.read_parquet(project.results / "study/calibration/posterior.parquet"), direct.table("calibration/posterior")
    )


@pytest.mark.slow
def test_the_influenza_example_is_near_its_exact_posterior(tmp_path, monkeypatch):
    folder = CHECKOUT / "examples/influenza"
    monkeypatch.syspath_prepend(folder)
    monkeypatch.delitem(sys.modules, "model", raising=False)
    infected, observed = __import__("model").infected, pd.read_csv(folder / "in_bed.csv")["in_bed"]
    grid = pd.DataFrame(
        [(b, g) for b in np.linspace(1.5, 2.1, 40) for g in np.linspace(0.35, 0.8, 40)], columns=["beta", "gamma"]
    )
    means, sizes = (
        np.array([infected(*row, 763, 14)[1:] for row in grid.values]),
        1 / np.arange(0.01, 1, 0.02)[:, None, None],
    )
    likelihoods = stats.nbinom.pmf(observed, sizes, sizes / (sizes + means)).prod(axis=2) * np.exp(-5 / sizes[:, 0])
    weights = likelihoods.sum(axis=0) * stats.norm.pdf(grid, [2, 0.4], [1, 0.5]).prod(axis=1)
    centre = np.average(grid, axis=0, weights=weights)
    spread = np.average((grid - centre) ** 2, axis=0, weights=weights) ** 0.5
    draws = swathe.run(folder / "study.yaml", tmp_path).table("calibration/posterior")[["beta", "gamma"]]
    assert (abs(draws.median() - centre) < spread).all() and (draws.std() / spread).between(0.8, 1.6).all()


def test_a_table_is_calibrated_under_the_baseline_too(project):
    x = np.tile(np.linspace(0, 9, 100), 2)
    runs = pd.DataFrame({"x": x, "plan": np.repeat(["act", "wait"], 100)})
    runs["y"] = np.random.default_rng(0).normal(np.where(runs["plan"] == "act", x / 2, x), 0.2)
    posterior = swathe.calibrate(with_calibration(project, **POLICIES).path, runs, {"y": 3})["posterior"]
    assert set(posterior["plan"]) == {"wait"} and posterior["x"].mean() == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize(
    ("study", "name"),
    [
        ({"designs": {}, "calibration": {"observed": {"y": 4}, "runs": 75}}, "(calibration)"),
        ({"designs": {"best": {"kind": "adaptive", "runs": 75, "goal": {"maximise": "y"}}}}, "best"),
    ],
)
def test_a_pilot_times_rounds_on_their_own_first_runs(project, study, name):
    project.model("").change(parameters={"x": {"min": 0, "max": 9}}, **study)
    status, printed = project.swathe("plan")
    [progress] = swathe.Campaign(project.path, project.results).status().to_dict("records")
    assert status == 0 and f"Runs to make: 75, of which the pilot has made and stored {progress['done']}\n" in printed
    assert (
        progress["design"] == name and progress["done"] == len((project.folder / "calls.log").read_text().split()) > 2
    )
