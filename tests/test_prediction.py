import zipfile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from projects import Project
from projects import swathe as command
from scipy import stats

import swathe
from swathe import SwatheError
from swathe.prediction import forest
from swathe.prediction.ceiling import ceiling
from swathe.prediction.combinations import frequency_differences
from swathe.prediction.options import OutcomeOptions
from swathe.prediction.targets import fix_target
from swathe.space.expressions import evaluate, parse
from swathe.space.region import read_space
from swathe.space.sampling import random_quantiles
from swathe.stages import tables
from swathe.surrogates.omissions import Omissions
from swathe.surrogates.runs import RunReader, RunTable, Value

KIND = "<b>=kind $x^$"
PARAMETERS = {"a": {"min": 0, "max": 1}, "b": {"min": 0, "max": 1}, "idle": {"min": 0, "max": 1}, KIND: ["=u", "<i>v"]}
SPACE = read_space(PARAMETERS)
OUTCOMES = {
    "low": {"value": "y", "below": [1, 1.5, 2], "share": [0.5, 1]},
    "fourths": {"value": "y", "quantiles": 4},
    "level": "y",
    "never": {"value": "y", "above": 99},
}
NOISE = 0.3


def signal(settings):
    return 3 * settings["a"] + settings["b"] ** 2 + 0.3 * (settings[KIND] == "=u")


def made_runs(size, seed):
    random = np.random.default_rng(seed)
    runs = pd.DataFrame(SPACE.at_quantiles(random.random((size, 4)))).loc[np.arange(size).repeat(4)]
    return runs.assign(status="ok", y=signal(runs) + NOISE * random.normal(size=len(runs))).reset_index(drop=True)


def samples_of(runs):
    return RunReader(SPACE, {"y": Value(parse("y"), "y")}, 0).read("runs", RunTable.of("runs", runs, SPACE))


def with_tables(project, prediction, **designs):
    for name, runs in designs.items():
        runs.to_parquet(project.folder / f"{name}.parquet")
    designs = {name: {"kind": "runs", "path": f"{name}.parquet"} for name in designs}
    project.change(model=None, parameters=PARAMETERS, designs=designs, prediction=prediction).run()
    for name in project.stages:
        if name.partition("-")[0] in ("search", "fit", "score"):
            project.stage(name)
    return project


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    train, test = made_runs(290, 1), made_runs(3000, 2)
    train.loc[train["b"] > 0.95, ["status", "error"]] = "error", "<script>alert(1)</script>"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "BLOCK_RUNS", 4999)  # Blocks that end within a setting's replicates.
        project = Project(tmp_path_factory.mktemp("fit"))
        with_tables(project, {"outcomes": OUTCOMES}, train=train, test=pd.concat([test, train[:40]]))
    return project, train, test


def test_scores_are_those_of_the_predictions_on_unseen_rows(fitted):
    project, train, test = fitted
    settings, scores = test[::4][list(PARAMETERS)], project.table("prediction/scores").set_index(["outcome", "learner"])
    values = test["y"].to_numpy().reshape(-1, 4)
    means = train[train["status"] == "ok"]["y"].to_numpy().reshape(-1, 4).mean(axis=1)
    truths = {
        "low_1.5_50": (values < 1.5).mean(axis=1) >= 0.5,
        "low_1_100": (values < 1).all(axis=1),
        "fourths": 1 + np.searchsorted(np.quantile(means, [0.25, 0.5, 0.75]), values.mean(axis=1)),
    }
    for learner in ("best", "forest"):
        answers = swathe.predict(project.path, settings, learner=learner, results=project.results)
        beyond = settings["b"].to_numpy() > train[train["status"] == "ok"]["b"].max()  # Where training runs failed.
        assert (answers["outside"][beyond] != "").all()
        for name, truth in truths.items():
            row, right = scores.loc[name, learner], answers[name] == truth
            assert row["balanced_accuracy"] == pytest.approx(right[~beyond].groupby(truth[~beyond]).mean().mean())
            assert (row["settings"], row["outside"], row["seen_in_training"]) == (sum(~beyond), sum(beyond), 10)
        for column, rows in (("r_squared", ~beyond), ("score_outside", beyond)):
            level = values.mean(axis=1)[rows]
            error = ((answers["level"][rows] - level) ** 2).mean() / level.var()
            assert scores.loc["level", learner][column] == pytest.approx(1 - error)


def test_best_nears_the_ceiling_and_is_calibrated(fitted):
    scores = fitted[0].table("prediction/scores").set_index(["learner", "outcome"])
    best = scores.loc["best"].drop("never")
    assert (best["balanced_accuracy"] - best["ceiling"]).dropna().between(-0.04, 0.02).all()
    assert best["balanced_accuracy"].mean() > scores.loc["forest"]["balanced_accuracy"].mean()
    assert best["interval_coverage"].between(0.85, 0.95).all() and (best["calibration_error"].dropna() < 0.03).all()
    assert scores.loc["best", "never"]["note"].startswith("single class") and np.isnan(
        scores.loc["best", "never"]["balanced_accuracy"]
    )


def test_explanations_find_what_matters_and_where_runs_failed(fitted):
    project, _, test = fitted
    importance = project.table("prediction/importance").pivot(
        index=["outcome", "learner", "method"], columns="parameter", values="importance"
    )
    assert (importance.idxmax(axis=1) == "a").all() and importance.xs("permutation", level="method")[
        "idle"
    ].abs().max() < 0.02
    rule = project.table("prediction/rules").query("outcome == 'low_1.5_50'").iloc[-1]
    inside = evaluate(parse(rule["rule"]), {name: test[name].to_numpy()[::4] for name in PARAMETERS})
    truth = (test["y"].to_numpy().reshape(-1, 4) < 1.5).mean(axis=1) >= 0.5
    inside &= test["b"].to_numpy()[::4] <= fitted[1].query("status == 'ok'")["b"].max()
    assert rule["precision"] == pytest.approx((truth[inside] == (rule["class"] == "true")).mean())
    left_out = project.table("prediction/left_out").iloc[0]
    assert left_out["failed"] == (fitted[1]["b"] > 0.95).sum() and left_out["where"].startswith("where b > 0.9")
    assert project.table("prediction/learning").query("outcome == 'level'")["score"].is_monotonic_increasing


def test_failures_at_random_are_given_no_region():
    places = set()
    for seed in range(20):
        random, omissions = np.random.default_rng(seed), Omissions(SPACE, 600)
        failed = random.random(600) < 0.03 if seed % 2 else (random.random(200) < 0.03).repeat(3)
        omissions.add(SPACE.at_quantiles(random.random((200, 4)).repeat(3, axis=0)), failed, {"y": failed})
        places.add(omissions.table()["where"][0])
    assert places == {"in no clear region"}


def test_the_command_flags_settings_outside_the_space(fitted):
    project = fitted[0]
    rows = project.write("new.csv", "A;B\n0,1;0,1\n1,5;0,1\n")
    assert "no column 'idle'" in project.swathe("predict", rows)[1]
    saved = project.results / "study/prediction/predictor.zip"
    answers = swathe.predict(saved, rows, values={"idle": 0.5, KIND: "<i>v"})
    assert answers["outside"].tolist() == ["", "a is not within 0 to 1"]
    assert answers["low_1_50"].tolist() == [True, False] and answers["level:low"][0] < 0.31 < answers["level:high"][0]
    rows = project.write("new.csv", f"a,b,{KIND}\n2,0,=u\n")
    status, printed = command("predict", saved, rows, "--set", "idle=0")
    assert status == 0 and "fourths:p4" in printed and "1 setting(s) lie outside" in printed


@pytest.mark.parametrize("content", ['{"Popen": {"args": "true"}}', '{"Predictor": {}}', "{"])
def test_a_file_that_holds_no_predictor_is_refused(tmp_path, content):
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as file:
        file.writestr("about.json", '{"format": 2}')
        file.writestr("content.json", content)
    with pytest.raises(SwatheError, match="is not a predictor that swathe saved"):
        swathe.predict(tmp_path / "p.zip", {"a": 0})


@pytest.mark.slow
def test_the_function_gives_the_tables_and_answers_of_the_workflow(project):
    project.change(
        parameters={"x": {"min": 0, "max": 1}},
        derived={"twice": "2 * x"},
        replicates=2,
        designs={"train": {"kind": "random", "size": 25}},
        prediction={"outcomes": {"high": {"value": "y - twice", "above": 0}}},
    ).run()
    project.stage("fit")
    project.stage("score")
    fit = swathe.fit_predictor(project.path, pd.read_parquet(project.results / "study/runs/train.parquet"))
    assert set(fit.tables) == {path.stem for path in (project.results / "study/prediction").glob("*.csv")}
    for name, table in fit.tables.items():
        numbers = table.select_dtypes("number")
        assert_frame_equal(numbers, project.table(f"prediction/{name}")[numbers.columns], check_dtype=False)
    rows = {"x": [0.1, 0.9]}
    assert_frame_equal(swathe.predict(fit, rows), swathe.predict(project.path, rows, results=project.results))


@pytest.mark.slow
def test_the_report_shows_in_a_browser_with_users_text_as_text(fitted, browse):
    fitted[0].stage("report")
    path = fitted[0].results / "study/report.html"
    page = path.read_text()
    assert "<script>alert" not in page and "<b>" not in page
    assert "http" not in page.replace("http-equiv", "").split("base64")[0]
    shown = browse(path)
    assert "&lt;script&gt;alert(1)" in shown and shown.count("<img") >= 10
    assert "fourths (4 classes of y) is predicted with a balanced accuracy of" in shown


def test_the_papers_search_fans_out_and_without_a_test_rows_are_held_out(project, monkeypatch):
    monkeypatch.setattr(forest, "PAPER_CANDIDATES", 4)
    monkeypatch.setitem(forest.PAPER_GRID, "n_estimators", [3, 5])
    settings = {
        "outcomes": {"C": OUTCOMES["fourths"]},
        "learners": "forest",
        "forest_search": "paper",
        "search_jobs": 2,
    }
    with_tables(project, settings, train=made_runs(200, 1))
    searched = pd.concat(
        [pd.read_parquet(project.results / f"study/work/search/C-{part}.parquet") for part in range(2)]
    )
    assert sorted(searched["candidate"]) == [0, 1, 2, 3] and searched["score"].between(0.5, 1).all()
    assert project.table("prediction/scores").loc[0, ["test", "settings"]].tolist() == ["holdout", 38]
    assert project.table("prediction/balance")["settings"].tolist() == [41, 40, 40, 41]


@pytest.mark.slow
def test_pure_noise_scores_at_chance_although_replicates_agree(project):
    runs = made_runs(90, 3).assign(y=np.random.default_rng(0).random(90).repeat(4))
    test = made_runs(1000, 4).assign(y=np.random.default_rng(1).random(1000).repeat(4))
    with_tables(project, {"outcomes": {"half": {"value": "y", "quantiles": 2}}}, train=runs, test=test)
    assert project.table("prediction/scores")["balanced_accuracy"].between(0.44, 0.56).all()
    assert project.table("prediction/learning")["score"].max() < 0.68


def test_too_many_failures_are_refused(project):
    runs = made_runs(200, 1)
    runs.loc[runs["a"] > 0.7, "status"] = "timeout"
    with pytest.raises(SwatheError, match=r"more than max_failed_share \(0.2\).* where a > 0\.[67]"):
        with_tables(project, {"outcomes": {"y": "y"}}, train=runs)


@pytest.mark.parametrize("rule", [{"below": 2, "share": 0.5}, {"above": 1, "share": 1}, {"quantiles": 4}])
def test_the_ceiling_is_the_score_of_one_who_knows_the_truth(rule):
    runs = made_runs(20_000, 5)
    samples = samples_of(runs)
    target = fix_target(OutcomeOptions(value="y", **rule).expand("o")[0], samples)
    truth, true_means = target.truth(samples)[1], signal(samples.columns)
    if "share" in rule:  # The best decision is a cut on the true mean.
        best = max(
            abs(((true_means > cut) == truth)[truth == 0].mean() + ((true_means > cut) == truth)[truth == 1].mean() - 1)
            for cut in np.arange(0, 4, 0.02)
        )
        expected = (1 + best) / 2
    else:
        expected = (target.labels(true_means) == truth).mean()
    assert ceiling(target, samples) == pytest.approx(expected, abs=0.01)


def test_frequency_differences_match_a_count_and_ignore_a_lone_setting():
    runs = made_runs(600, 6)[::4].assign(y=lambda runs: 1.0 * ((runs["a"] > 0.8) & (runs[KIND] == "=u")))
    samples = samples_of(runs)
    target = fix_target(OutcomeOptions(value="y", above=0.5).expand("o")[0], samples)
    table = pd.DataFrame(frequency_differences(SPACE, samples, target))
    first = table[table["t"] == 2].iloc[0]
    holds = (stats.rankdata(runs["a"]) > 480) & (runs[KIND] == "=u")
    assert first["combination"].endswith(f"{KIND} = =u") and first["support"] == holds.sum()
    assert first["difference"] == pytest.approx(holds[runs["y"] == 1].mean() - holds[runs["y"] == 0].mean())
    assert set(table["t"]) == {1, 2, 3} and table["support"].min() >= 5


def test_infinities_ties_and_regions_without_a_value(project):
    runs = made_runs(80, 7).drop(index=0).assign(y=lambda runs: np.where(runs["a"] > 0.5, np.inf, runs["b"]), tie=0.1)
    outcomes = {"high": {"value": "y", "above": 0.5}, "y": "y", "tie": "tie", "over": {"value": "tie", "above": 0.1}}
    with_tables(project, {"outcomes": outcomes, "learners": "best"}, train=runs)
    rows = [{"a": a, "b": 0.1, "idle": 0.5, KIND: "=u"} for a in (0.9, 0.1)]
    answers = swathe.predict(project.path, rows, results=project.results)
    assert answers["high"].tolist() == [True, False] and answers["high:value"][0] == np.inf
    assert "gave no y" in answers["outside"][0] and answers["outside"][1] == ""
    notes = project.table("prediction/scores").set_index("outcome")["note"]
    assert notes["tie"].startswith("constant") and notes["over"] == "single class: every training setting is false"


@pytest.mark.parametrize("rule", [{"above": 0.6}, {"below": 0.4}, {"cuts": [0.3, 0.7]}, {"quantiles": 10}])
def test_rounding_neither_parts_equal_means_nor_takes_one_past_a_cut(rule):
    runs, tenths = made_runs(400, 0), np.random.default_rng(0).integers(11, size=1600)
    samples, means = samples_of(runs.assign(y=tenths / 10)), tenths.reshape(-1, 4).sum(axis=1) / 40
    target = fix_target(OutcomeOptions(value="y", **rule).expand("o")[0], samples)
    assert (target.truth(samples)[1] == target.labels(means)).all()


def test_the_last_share_is_mapped_named_in_rules_and_kept_within_its_runs():
    space = read_space(parameters := {"m": {"shares": 5}, "x": PARAMETERS["a"]})
    runs = pd.DataFrame(space.with_remainders(space.at_quantiles(random_quantiles(space, 150, 0))))
    runs["y"] = 3 * runs["m.5"] + runs["x"]
    fit = swathe.fit_predictor(parameters, runs, {"high": {"value": "y", "above": 1.1}}, learners="forest", cores=1)
    assert fit.tables["phases"].loc[0, ["parameter", "other"]].tolist() == ["m.5", "x"]
    assert "m.5" in fit.tables["rules"]["rule"][0] and fit.tables["combinations"]["combination"][0].startswith("m.5")
    [reason] = swathe.predict(fit, [{"m": [0.01, 0.01, 0.01, 0.01, 0.96], "x": 0.5}])["outside"]
    assert reason.startswith("m.5 is not within 0 to 0.")


def test_many_settings_get_the_answers_that_a_few_do(fitted):
    saved = fitted[0].results / "study/prediction/predictor.zip"
    rows = pd.DataFrame(SPACE.at_quantiles(np.random.default_rng(0).random((9000, 4))))
    many, few = swathe.predict(saved, rows)[::500], swathe.predict(saved, rows[::500])
    assert np.allclose(many[["level", "level:low", "fourths:p2"]], few[["level", "level:low", "fourths:p2"]])


@pytest.mark.slow
def test_classes_are_read_off_a_number_that_is_predicted_better(project):
    runs = made_runs(60, 3).assign(y=lambda runs: 30 * (runs["a"] - 0.5) * (runs["b"] - 0.5))
    outcomes = {"loss": {"value": "y", "below": 0}, "gain": "y"}
    with_tables(project, {"outcomes": outcomes, "learners": "best"}, train=runs)
    answers = swathe.predict(project.results / "study/prediction/predictor.zip", made_runs(50, 4))
    assert answers["loss:value"].tolist() == answers["gain"].tolist()
