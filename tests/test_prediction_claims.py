"""Prediction claims only what its runs support, in any units."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import swathe
from swathe import SwatheError
from swathe.models.series import SeriesOptions
from swathe.prediction import forest
from swathe.prediction.options import Outcome, PredictionOptions
from swathe.prediction.tally import Tally
from swathe.prediction.targets import Prediction, Target
from swathe.report import drawing
from swathe.report.campaign import DesignFacts, runs_section
from swathe.report.prediction_words import answer, learning_advice
from swathe.space.expressions import as_name, evaluate, evaluate_with_gaps, parse
from swathe.study.loading import load_study
from swathe.surrogates import learners, validation
from swathe.surrogates.bounds import natural_bounds

UNIT = {"min": 0, "max": 1}
NOTHING_LEFT_OUT = pd.DataFrame(columns=["output", "failed", "no_value", "runs"])


@pytest.fixture(autouse=True)
def quick_learners(monkeypatch):
    monkeypatch.setattr(forest, "TREES", 10)
    monkeypatch.setattr(forest, "QUICK_TREES", 2)
    monkeypatch.setattr(forest, "QUICK_GRID", {"max_features": [None]})
    monkeypatch.setattr(validation, "LEARNERS", {n: learners.LEARNERS[n] for n in ("Gaussian process", "quadratic")})


def settings_of(size, seed, replicates=1):
    return pd.DataFrame(np.random.default_rng(seed).random((size, 2)).repeat(replicates, axis=0), columns=["a", "b"])


class Fit:
    def __init__(self, outcomes, train, test=None, learners=("best", "forest"), **parameters):
        space, self.options = {"a": UNIT, "b": UNIT} | parameters, PredictionOptions(outcomes=outcomes)
        test = train[:1] if test is None else test
        self.predictor = swathe.fit_predictor(space, train, outcomes, tests=test, learners=learners, cores=1)
        self.tables = self.predictor.tables
        self.scores = self.tables["scores"].assign(score=lambda t: t["balanced_accuracy"].fillna(t["r_squared"]))

    def reopen(self, folder):
        self.predictor.save(folder / "fit.zip")
        self.predictor = folder / "fit.zip"

    def answers(self, learner=None, **columns):
        return swathe.predict(self.predictor, pd.DataFrame(columns), learner=learner)

    def headline(self, name):
        main = self.scores[self.scores["learner"] == self.scores["learner"].min()].set_index("outcome")
        return answer(name, self.options.outcomes[name].expand(name), main, self.tables)


@pytest.mark.slow
def test_scores_and_importances_do_not_depend_on_an_outputs_units():
    def runs(seed):
        table = settings_of(40, seed, replicates=2)
        y = np.sin(3 * table["a"]) + table["b"] / 2 + np.random.default_rng(seed).normal(0, 0.1, 80) - 0.5
        return table.assign(y=y, small=1e-8 * y, shifted=1e9 + y, tiny=1e-200 * y, huge=1e300 * y)

    fit = Fit({name: name for name in ("y", "small", "shifted", "tiny", "huge")}, runs(1), runs(2))
    for column in ("r_squared", "low", "ceiling"):
        spread = fit.scores.groupby("learner")[column].agg(np.ptp)
        assert fit.scores[column].min() > 0.3 and spread["best"] < 1e-4 and spread["forest"] < 0.03
    assert fit.tables["importance"].groupby(["learner", "method", "parameter"])["importance"].agg(np.ptp).max() < 0.1
    answers = fit.answers("forest", a=[0.1, 0.5], b=0.5)
    assert answers["tiny"].to_numpy() * 1e200 == pytest.approx(answers["y"].to_numpy())


def test_a_run_that_blows_up_spoils_no_other_answer_and_is_told_of():
    train, test = (settings_of(40, seed).assign(y=lambda t: t["a"].mask(t.index == 0, 1e300)) for seed in (1, 2))
    fit = Fit({"y": "y"}, train, test)
    assert (fit.scores["r_squared"] > 0.95).all() and "2 settings that blew up" in fit.headline("y")


def test_the_forest_does_not_depend_on_a_parameters_units(tmp_path):
    train = settings_of(60, 1).assign(y=lambda t: t["a"] + t["b"], a=lambda t: 1e9 + t["a"], b=lambda t: 1e60 * t["b"])
    fit = Fit({"y": "y"}, train, None, ["forest"], a={"min": 1e9, "max": 1e9 + 1}, b={"min": 0, "max": 1e60})
    fit.reopen(tmp_path)
    answers = fit.answers(a=1e9 + np.array([0.2, 0.8, 0.8]), b=[2e59, 2e59, 8e59])
    assert answers["y"].tolist() == pytest.approx([0.4, 1, 1.6], abs=0.2)


@pytest.mark.parametrize("values", [[1e-300, 3e-300], [-1.7e308, 1.7e308], [1e20, 1e20], [0, 0], [1e9, 1e9 + 1]])
def test_a_histogram_holds_values_of_any_size(values):
    [axes] = drawing.panels(1, 1)
    drawing.draw_distribution(axes, np.array(values, float))
    heights, edges, _ = axes.patches[0].get_data()
    assert heights.sum() == 100 and np.ptp(axes.get_xlim()) < 2 * np.ptp(edges)


RANDOM = np.random.default_rng(0)
SHARE = 1 / (1 + np.exp(-np.linspace(-6, 6, 80)))


@pytest.mark.parametrize(
    ("values", "estimate", "expected"),
    [
        (SHARE, [1.3, 1.2, 1.4], [1, 1, 1]),
        (SHARE, [-0.3, -0.4, -0.2], [0, 0, 0]),
        (100 * SHARE, [99, 90, 108], [99, 90, 100]),
        (-SHARE, [0.1, -0.1, 0.3], [0, -0.1, 0]),
        (RANDOM.poisson(20, 80), [-3, -5, -1], [0, 0, 0]),
        (np.minimum(RANDOM.uniform(200, 700, 80), 500), [510, 490, 530], [500, 490, 500]),
        (RANDOM.uniform(0.2, 0.9, 80), [0.95, 0.85, 1.05], [0.95, 0.85, 1]),
        (np.rint(98 * np.linspace(0, 1, 80) ** 0.7), [97, 90, 104], [97, 90, 100]),
        # These were only seen within a range.
        (RANDOM.uniform(0.2, 0.9, 80), [1.2, 1.15, 1.25], [1.2, 1.15, 1.25]),
        (RANDOM.uniform(2, 9, 80), [-2, -2.5, -1.5], [-2, -2.5, -1.5]),
        (RANDOM.poisson(70, 80), [101, 85, 117], [101, 85, 117]),
        (RANDOM.normal(0, 0.2, 80), [0.9, -1.5, 1.5], [0.9, -1.5, 1.5]),
        (np.linspace(0, 1, 5).repeat(16), [1.5, 1.4, 1.6], [1.5, 1.4, 1.6]),
    ],
)
def test_bounds_are_those_that_the_runs_show(values, estimate, expected):
    bounds = natural_bounds(values.astype(float), np.arange(len(values)))
    assert bounds.clip(np.array([estimate], float))[0].tolist() == expected


def test_scores_are_those_of_the_bounded_answers():
    train, test = (settings_of(50, seed).assign(y=lambda t: (3 * t["a"] - 1).clip(0, 1)) for seed in (1, 2))
    fit = Fit({"y": "y"}, train, test, ["best"])
    answers = fit.answers(a=test["a"], b=test["b"])
    assert answers["y:low"].min() == 0 and answers["y:high"].max() == 1
    assert fit.scores["rmse"][0] == pytest.approx(((answers["y"] - test["y"]) ** 2).mean() ** 0.5)


def endings(size, seed):
    runs = settings_of(size, seed, replicates=5)
    rare = np.random.default_rng(seed + 9).random(len(runs)) < 0.15
    return runs.assign(ending=np.where(rare, "cycle", np.where(runs["a"] > 0.5, "extinct", "Endemic")))


def test_text_is_predicted_as_classes_with_the_chances_of_a_run(tmp_path):
    test = endings(60, 2).assign(ending=lambda t: t["ending"].mask(t.index < 5, "boom"))
    outcomes = {"ending": "ending", "slip": 'ending in ["extinct", "endemic"]'}
    fit = Fit(outcomes, endings(80, 1), test)
    fit.reopen(tmp_path)
    for learner in ("best", "forest"):
        answers = fit.answers(learner, a=np.repeat([0.15, 0.85], 10), b=np.tile(np.linspace(0, 1, 10), 2))
        assert answers["ending"].tolist() == ["Endemic"] * 10 + ["extinct"] * 10
        assert answers["ending:pcycle"].mean() == pytest.approx(0.15, abs=0.07)
        assert answers.filter(like="ending:p").sum(axis=1).to_numpy() == pytest.approx(1)
    classes = fit.tables["classes"].query("learner == 'best'").set_index("class")
    assert classes["recall"]["extinct"] > 0.85 and classes["recall"]["(not in training)"] == 0
    assert "Did you mean 'Endemic'?" in fit.headline("slip") and "balanced accuracy" in fit.headline("ending")


@pytest.mark.parametrize(
    ("outcome", "complaint"),
    [
        ({"value": "ending", "above": 1}, "cannot be cut"),
        ("ending + 1", "needs numbers"),
        ('y == "extinct"', "text is compared with a number"),
        ("name", "more than 100 labels"),
    ],
)
def test_text_is_not_taken_for_a_number(outcome, complaint):
    with pytest.raises(SwatheError, match=complaint):
        Fit({"o": outcome}, endings(30, 1).assign(y=1.0, name=lambda t: t.index.map("run {}".format)))


def test_the_section_on_runs_counts_labels_and_tells_failures_from_missing_values():
    outputs = pd.DataFrame({"ending": ["extinct", "extinct", "$x^$", None], "time": [3, 4, np.nan, np.nan]})
    rows = [("ending", 4, 1, 0, "where a > 0.9"), ("time", 4, 1, 1, "where a > 0.5")]
    omissions = pd.DataFrame(rows, columns=["output", "runs", "failed", "no_value", "where"])
    statuses, errors = Counter(ok=3, error=1), Counter({("error", "no"): 1})
    with drawing.styled({}):
        section = runs_section(
            [DesignFacts("main", "runs", 4, {}, "", None, statuses, errors, 0, omissions, outputs)], SeriesOptions()
        )
    assert section.blocks[-1].rows == [["ending", "extinct", "2", "66.7%"], ["ending", "$x^$", "1", "33.3%"]]
    assert section.answers[1].endswith("where a > 0.9.") and "gave no value of time" in section.answers[2]


def test_a_condition_is_missing_only_where_it_turns_on_a_missing_value():
    columns = {"ending": np.array(["extinct", "endemic", np.nan], object), "end.time": np.array([3, np.nan, np.nan])}
    for text, expected in {
        'ending == "extinct" and end.time < 5': [1, 0, np.nan],
        'ending != "extinct" or end.time > 5': [0, 1, np.nan],
        "not end.time + 1 > 5": [1, np.nan, np.nan],
        "(end.time < 5) == true": [1, np.nan, np.nan],
        '2 * (ending == "endemic")': [0, 2, np.nan],
    }.items():
        np.testing.assert_array_equal(evaluate_with_gaps(parse(text), columns), expected)
    for name in ("peak.size", "in", "True", "a b", "a."):
        assert evaluate(parse(f"{as_name(name)} + .5"), {name: np.ones(1)}) == 1.5


def test_unsupported_settings_are_flagged_scored_apart_and_kept_out_of_rules():
    def runs(seed, doses):
        return settings_of(120, seed).assign(doses=np.resize(doses, 120), y=lambda t: t["a"], time=lambda t: t["a"])

    train = runs(1, [1, 8]).assign(time=lambda t: t["time"].where(t["a"] < 0.7))
    test = runs(2, [1, 2, 8])
    fit = Fit({"y": "y", "late": {"value": "time", "above": 0.3}}, train, test, ["forest"], doses=[1, 2, 8])
    flags = fit.answers(a=[0.5, 0.5, 0.5, 0.9], b=0.5, doses=[1, 2, 5, 8])["outside"]
    assert flags[0] == "" and "doses" in flags[1] and "between its levels" in flags[2] and "no time" in flags[3]
    beyond = (test["doses"] == 2) | (test["a"] > train["time"].max())
    assert fit.scores["outside"].tolist() == [40, beyond.sum()] and "does not speak for all" in fit.headline("late")
    rule = parse(fit.tables["rules"].set_index("class")["rule"]["true"])
    assert evaluate(rule, {"a": np.array([0.5, 0.9]), "doses": np.ones(2)}).tolist() == [True, False]


def test_a_far_tail_is_beyond_the_runs_although_it_is_declared():
    bell = {"normal": {"mean": 5, "sd": 1}, "min": 0, "max": 50}
    train = settings_of(60, 1).assign(bell=np.random.default_rng(0).normal(5, 1, 60), y=lambda t: t["a"])
    flags = Fit({"y": "y"}, train, None, ["forest"], bell=bell).answers(a=0.5, b=0.5, bell=[5, 20])["outside"]
    assert flags[0] == "" and flags[1].startswith("bell is not within")


def test_parameters_that_move_in_step_get_no_importance():
    train, test = (
        settings_of(60, n).assign(b=lambda t: 0.98 * t["a"] + t["b"] / 50, y=lambda t: t["a"]) for n in (1, 2)
    )
    fit = Fit({"high": {"value": "y", "above": 0.5}}, train, test, ["forest"])
    assert fit.tables["importance"]["importance"].isna().all() and not len(fit.tables["rules"])
    assert "cannot show how much it turns on a and b" in fit.headline("high")


def test_a_training_setting_saved_with_fewer_digits_is_not_unseen():
    train = settings_of(40, 1).assign(y=lambda t: t["a"], plan="u")
    test = pd.concat([train.round(5), train[:7].assign(plan="v"), settings_of(9, 2).assign(y=1, plan="u")])
    scores = Fit({"y": "y"}, train, test.reset_index(drop=True), ["forest"], plan=["u", "v"]).scores
    assert scores.loc[0, ["seen_in_training", "outside", "settings"]].tolist() == [40, 7, 9]


@pytest.mark.parametrize("size", [8, 60])
def test_the_intervals_of_scores_hold_the_true_score(size):
    number, classes = Target(Outcome("y", "y", "number")), Target(Outcome("c", "y", "above", (0,)), (0,))
    random, held = np.random.default_rng(0), []
    for _ in range(300):
        signal, truth = random.normal(size=size), np.arange(size) % 4 // 3
        tallies = Tally(number), Tally(classes)
        tallies[0].add(signal + random.normal(size=size), Prediction(signal))
        tallies[1].add(truth, Prediction(np.where(random.random(size) < 0.8, truth, 1 - truth)))
        held.append([t.interval[0] <= true <= t.interval[1] for t, true in zip(tallies, (0.5, 0.8), strict=True)])
    assert (np.mean(held, axis=0) > 0.92).all()


@pytest.mark.parametrize(
    ("score", "low", "high", "words"),
    [
        (0.875, 0.45, 0.96, "too small to tell"),
        (0.5, 0.47, 0.53, "at most a little better than guessing"),
        (0.3, 0.2, 0.4, "worse than guessing"),
        (0.9998, 0.9996, 0.9999, "over 99.9% (95% interval 99.9% to 100.0%)"),
    ],
)
def test_a_headline_says_what_the_interval_allows(score, low, high, words):
    key = {"outcome": "c", "learner": "best", "test": "test"}
    row = key | {"score": score, "low": low, "high": high, "r_squared": np.nan, "ceiling": np.nan}
    main = pd.DataFrame([row | {"note": "", "unsupported": "", "outside": 0}]).set_index("outcome")
    importance = pd.DataFrame([key | {"method": "permutation", "parameter": "a", "importance": 0.4, "deviation": 0.01}])
    tables = {"classes": pd.DataFrame([key | {"settings": 5}] * 2), "importance": importance}
    text = answer("c", [Outcome("c", "y", "above", (0,))], main, tables | {"left_out": NOTHING_LEFT_OUT})
    assert words in text and ("turns most on a" in text) == (low > 0.5)


@pytest.mark.parametrize(
    ("gain", "error", "words"), [(0.1, 0.01, "probably"), (0.1, 0.08, "uncertain"), (0, 0.002, "little")]
)
def test_advice_on_more_runs_heeds_the_curves_error(gain, error, words):
    assert words in learning_advice(pd.DataFrame({"outcome": "y", "score": [0.7, 0.7 + gain], "standard_error": error}))


@pytest.mark.parametrize(
    ("size", "prediction", "complaint"),
    [
        (5, {"outcomes": {"y": "y"}, "tests": []}, "at most 4 setting"),
        (8, {"outcomes": {"y": {"value": "y", "quantiles": 9}}}, "too few for 9 classes"),
        (8, {"outcomes": {"y": "y"}, "train": "all", "tests": "train"}, "holds every setting"),
        (8, {"outcomes": {"y": 'y * (plan == "mask")'}}, "no level of 'plan'"),
        (8, {"outcomes": {"y": "plan"}}, "no output of the model"),
        (8, {"outcomes": {"y": 'endng == "extinct"'}}, "unknown name 'endng'"),
        (
            8,
            {"outcomes": {"y": 'ending == "extinct" and peak.size > 2', "ending": "ending", "p": "ending == plan"}},
            "",
        ),
    ],
)
def test_what_the_study_alone_shows_is_refused_on_loading(project, size, prediction, complaint):
    project.change(
        parameters={"x": {"min": 0, "max": 9, "step": 1}, "plan": ["none", "masks"]},
        outputs=["y", "ending", "peak.size"],
        designs={"train": {"kind": "random", "size": size}, "all": {"kind": "factorial"}},
        prediction=prediction,
    )
    if complaint:
        with pytest.raises(SwatheError, match=complaint):
            load_study(project.path)
    else:
        assert len(load_study(project.path).options.prediction.expanded) == 3
