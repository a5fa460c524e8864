"""An adaptive design's rounds through the store, the stages, Snakemake and the other analyses."""

import os
import shutil

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from projects import Project, jobs_in, snakemake

import swathe
from swathe import SwatheError

BOWL = "x = (x - 3) ** 2"  # The model's y adds a uniform draw.
SOBOL = {"kind": "sobol", "size": 40}


def adaptive(project, runs=24, goal=None, others=(), **keys):
    design = {"kind": "adaptive", "runs": runs, "goal": goal or {"boundary": "y > 5"}} | keys
    return project.change(parameters={"x": {"min": 0, "max": 9}}, designs={"train": design, **dict(others)})


def run(project):
    with swathe.run(project.path, project.results, cores=1) as campaign:
        return campaign


def rows(project):
    return project.runs("train")


@pytest.mark.slow
def test_raising_the_budget_extends_a_design_to_what_it_would_have_been(project, tmp_path):
    assert "train   19    0" in adaptive(project, 19).swathe("status")[1]
    first = run(project).table("runs/train")
    assert len(project.calls()) == 19 and list(first["round"].value_counts()) == [16, 3]
    campaign = run(adaptive(project, 30))
    assert len(project.calls()) == 11 and "train   30   30" in project.swathe("status")[1]
    run(direct := adaptive(Project(tmp_path / "direct"), 30))
    assert_frame_equal(rows(project), rows(direct))
    assert {"adaptive_runs-train.svg", "adaptive_rounds-train.pdf"} <= set(os.listdir(campaign.folder / "figures"))
    assert "no fair sample" in (campaign.folder / "report.html").read_text()
    y = rows(project)["y"][20]
    assert f"y = {y}" in project.swathe("replay", "--run", 20)[1]

    for analysis in (swathe.sensitivity_indices, lambda *given: swathe.fit_predictor(*given, "y", tests=given[1])):
        with pytest.raises(SwatheError, match="no fair sample"):
            analysis(project.path, campaign.table("runs/train"))


@pytest.mark.slow
def test_an_optimum_is_confirmed_on_fresh_seeds_and_every_budget_keeps_the_runs_made(project):
    made = set()
    for runs in (30, 31, 50):
        campaign = run(adaptive(project.model(BOWL), runs, {"minimise": "y"}))
        table, best = campaign.table("runs/train"), campaign.table("adaptive/train/best").iloc[0]
        assert not made & set(calls := project.calls()) and (made := made | set(calls)) == set(table["seed"])
        fresh = table[-best.fresh_runs :]
        assert len(made) == runs and (fresh.x == best.x).all() and best["mean"] == pytest.approx(fresh.y.mean())
        assert best.fresh_runs == (4 if runs == 31 else 3) and best.x == pytest.approx(3, abs=0.5)
    assert len(run(adaptive(project, 25, {"minimise": "y"})).table("runs/train")) == 25 and len(project.calls()) <= 3
    assert_frame_equal(run(adaptive(project, 50, {"minimise": "y"})).table("runs/train"), table)
    shutil.rmtree(project.results / "study/work")
    assert_frame_equal(run(project).table("runs/train"), table)
    assert not project.calls()


@pytest.mark.slow
def test_until_stops_early_and_a_finer_one_goes_on(project):
    first = run(adaptive(project.model(BOWL), 200, {"minimise": "y"}, until=0.3)).table("runs/train")
    assert len(project.calls()) == len(first) < 70 and "All runs are made" in project.swathe("status")[1]
    assert "and stopped" in (project.results / "study/report.html").read_text()
    later = run(adaptive(project, 200, {"minimise": "y"}, until=1e-4)).table("runs/train")
    assert len(project.calls()) == 200 - len(first) and list(later["seed"][: len(first)]) == list(first["seed"])


@pytest.mark.slow
def test_stored_runs_are_a_warm_start_unless_they_are_a_test_or_of_other_values(project):
    with swathe.Campaign(
        project.change(parameters={"x": {"min": 0, "max": 99}}, designs={}).path, project.results
    ) as earlier:
        earlier.evaluate({"x": [n / 2 for n in range(40)]})
    with swathe.Campaign(project.change(seed=2).path, project.results) as earlier:
        earlier.evaluate({"x": [0.25]})
    outcomes = {"big": {"value": "y", "above": 2}}
    campaign = run(
        adaptive(project.change(seed=1, prediction={"outcomes": outcomes}), 8, {"boundary": "y > 2"}, {"test": SOBOL})
    )
    assert sorted(campaign.table("adaptive/train/warm_start").x) == [n / 2 for n in range(19)]
    assert campaign.table("runs/train").x.between(0.5, 2.5).mean() > 0.8
    share = campaign.table("prediction/balance").set_index("class")["share"]["true"]
    assert share == (campaign.table("runs/test").y > 2).mean() and campaign.table("prediction/learning").empty
    assert list(swathe.predict(project.path, {"x": [0.5, 2.5, 8.5]}, results=project.results)["big"]) == [0, 1, 1]


@pytest.mark.slow
def test_without_a_test_design_there_are_predictions_and_no_scores(project):
    campaign = run(adaptive(project).change(prediction={"outcomes": {"big": {"value": "y", "above": 5}}}))
    scores = campaign.table("prediction/scores")
    assert scores["balanced_accuracy"].isna().all() and scores["note"].str.contains("add a test design").all()
    assert campaign.table("prediction/balance")["share"].isna().all()
    assert list(swathe.predict(project.path, {"x": [1, 8]}, results=project.results)["big"]) == [0, 1]


@pytest.mark.slow
def test_common_seeds_do_not_make_one_seed_stand_for_the_model(project):
    series = {"series": {"keep": "path"}, "common_seeds": "x"}
    project.model('return {"y": x + random.Random(seed).random(), "path": [x, 2 * x]}')
    campaign = run(adaptive(project.change(**series), others={"spread": SOBOL}))
    runs = campaign.table("runs/train")
    assert runs["seed"].nunique() == 24 and len(campaign.table("adaptive/train/warm_start")) == 1
    assert [path[0] for path in campaign.table("series/train")["path"]] == list(runs.x)


@pytest.mark.parametrize(
    ("body", "words"), [("raise ValueError('boom')", "boom"), ("return {'z': 1}", "unknown name 'y'")]
)
def test_a_model_that_gives_nothing_to_follow_costs_one_round(project, body, words):
    with pytest.raises(SwatheError, match=words):
        run(adaptive(project.model(body), 1000))
    assert len(project.calls()) == 16


@pytest.mark.parametrize(
    ("design", "keys", "words"),
    [
        ({"goal": "minimise"}, {}, "say what to find"),
        ({"goal": {"minimize": "y"}}, {}, "Did you mean 'minimise'"),
        ({"goal": {"fit": "y", "minimise": "y"}}, {}, "one goal"),
        ({"goal": {"minimise": ["a", "b", "c"]}}, {}, "under 'limits'"),
        ({"goal": {"boundary": "y"}}, {}, "not a condition"),
        ({"goal": {"minimise": "y", "limits": "x < 3"}}, {}, "under 'constraints'"),
        ({"goal": {"fit": "z"}}, {"outputs": "y"}, "unknown name 'z'"),
        ({"runs": 3}, {}, "at least 4 runs"),
        ({"runs": 20_000, "batch": 2}, {}, "rounds, and the limit"),
        ({"until": 5}, {}, "share of the space"),
        ({"replicates": 2}, {}, "chooses its own"),
        ({}, {"parameters": {"round": [1, 2]}}, "rename"),
        ({"goal": {"minimise": "y"}}, {"parameters": {"note": [1, 2]}}, "rename"),
        ({}, {"model": None}, "required to run"),
        ({}, {"sensitivity": {}}, "indices from them would mislead"),
        ({}, {"parameters": {"x": [1, 2]}, "scenarios": {"by": "x", "outputs": "y", "better": "lower"}}, "contrasts"),
        ({}, {"prediction": {"outcomes": {"q": {"value": "y", "quantiles": 3}}}}, "give 'cuts'"),
        ({"others": {"d": SOBOL}}, {"prediction": {"outcomes": {"q": "y"}, "train": "d", "tests": "train"}}, "scores"),
        ({"others": {"d": SOBOL | {"exclude": "train"}}}, {}, "give it 'exclude: d'"),
    ],
)
def test_a_study_that_cannot_work_is_refused_on_loading(project, design, keys, words):
    with pytest.raises(SwatheError, match=words):
        swathe.Campaign(adaptive(project, **design).change(**keys).path)


@pytest.mark.slow
def test_snakemake_shows_every_round_survives_a_kill_and_gives_the_same(project, tmp_path):
    def study(project):
        body = f"{BOWL}\nif os.path.exists('slow'): time.sleep(0.5)"
        return adaptive(project.model(body), 27, {"minimise": "y"}, {"few": SOBOL | {"size": 4}})

    study(project).with_workflow().change(execution={"chunks": 2, "ranks": 2})
    jobs = jobs_in(snakemake(project.folder, "--cores", "2", "-n"))
    assert (jobs["choose_runs"], jobs["simulate_round"], jobs["answer_goal"]) == (3, 6, 1)
    made = project.kill_and_resume("work/choices/train-2/rows.parquet")
    assert len(made) >= 20 and not made & set(project.calls())
    campaign = run(direct := study(Project(tmp_path / "direct")))
    assert_frame_equal(rows(project), rows(direct))
    best = pd.read_csv(project.results / "study/adaptive/train/best.csv")
    assert best["mean"][0] == pytest.approx(campaign.table("adaptive/train/best")["mean"][0])
    assert "Nothing to be done" in snakemake(project.folder, "--cores", "2")
