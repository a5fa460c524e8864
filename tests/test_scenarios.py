"""Policies compared at the same settings with the same seeds."""

import numpy as np
import pandas as pd
import pytest
from projects import swathe as command
from scipy import stats

import swathe
from swathe import SwatheError
from swathe.stages.report import _over_prior

SPACE = {"risk": {"min": 0, "max": 1}, "plan": ["wait", "act", "close"]}


def made_runs(loss, settings=60, seed=0):
    """`loss` gives a row for each plan, from the risks and a generator."""
    random = np.random.default_rng(seed)
    risks = random.random(settings)
    plans = np.repeat(SPACE["plan"], settings)
    return pd.DataFrame({"risk": np.tile(risks, 3), "plan": plans, "loss": np.ravel(loss(risks, random))})


def compared(runs, **options):
    return swathe.scenario_tables(SPACE, runs, "loss", **{"by": "plan", "better": "lower"} | options)


def test_differences_are_paired_whatever_the_order_of_the_rows():
    runs = made_runs(lambda risk, random: 100 * risk + random.normal([[0], [-2], [1]], 1, (3, 60)))
    tables = compared(runs.sample(frac=1, random_state=0))
    by_plan, row = runs.pivot(index="risk", columns="plan", values="loss"), tables["contrasts"].iloc[1]
    test = stats.ttest_rel(by_plan["act"], by_plan["wait"])
    assert row["difference"] == pytest.approx((by_plan["act"] - by_plan["wait"]).mean())
    assert np.allclose([row["low"], row["high"]], test.confidence_interval(), atol=0.05)
    assert row["p_best"] > 0.999 and row["regret"] == pytest.approx((by_plan["act"] - by_plan.min(axis=1)).mean())
    assert tables["winners"]["settled"][0] and not len(tables["flips"])
    assert compared(runs, better="higher", baseline="act")["winners"]["best"][0] == "close"


@pytest.mark.slow
def test_intervals_cover_a_skewed_difference():
    def loss(risk, random):
        return np.outer([1, 2, 3], random.exponential(size=len(risk)))

    rows = pd.DataFrame(compared(made_runs(loss, 20, seed))["contrasts"].iloc[1] for seed in range(60))
    assert ((rows["low"] <= 1) & (rows["high"] >= 1)).mean() >= 0.93


def test_a_rule_says_where_the_ranking_flips():
    runs = made_runs(
        lambda risk, random: np.array([risk, 0 * risk + 0.3, risk + 1]) + random.normal(0, 0.01, (3, 200)), 200
    )
    [flip] = compared(runs)["flips"].itertuples()
    assert (flip.level, flip.instead_of) == ("wait", "act") and flip.rule.startswith("risk <= ")
    assert float(flip.rule.split()[-1]) == pytest.approx(0.3, abs=0.04)


def test_an_open_race_says_how_many_more_runs_it_takes():
    def loss(risk, random):
        noise = random.normal(size=(3, len(risk)))
        return noise - noise.mean(axis=1, keepdims=True) + [[0], [-0.15], [5]]

    winner = compared(made_runs(loss))["winners"].iloc[0]
    assert not winner["settled"] and 0.6 < winner["p_best"] < 0.9
    assert 180 + winner["more_runs"] == pytest.approx(3 * 2 * (2.8 / 0.15) ** 2, rel=0.5)


def test_the_saving_from_pairing_is_that_of_the_shared_noise():
    random = np.random.default_rng(0)
    runs = made_runs(lambda risk, _: 3 * random.normal(size=2000) + random.normal([[0], [-1], [1]], 1, (3, 2000)), 2000)
    assert compared(runs.assign(risk=runs["risk"].round(1)))["winners"]["pairing_saves"][0] == pytest.approx(
        10, rel=0.15
    )


def test_equal_levels_share_the_chance_of_being_best():
    tables = compared(made_runs(lambda risk, random: [risk, risk, risk + 1]))
    assert list(tables["contrasts"]["p_best"]) == [0.5, 0.5, 0] and not tables["winners"]["settled"][0]


def test_a_level_does_not_win_by_failing_where_it_does_badly():
    runs = made_runs(lambda risk, random: [risk, np.where(risk > 0.92, np.nan, risk - 0.05), risk + 1], 200)
    winner = compared(runs)["winners"].iloc[0]
    assert not winner["settled"] and "no value" in winner["caveat"]


def test_failures_that_all_levels_have_do_not_hide_those_of_one():
    def loss(risk, random):
        return np.where(risk < 0.05, np.nan, [risk, np.where(risk > 0.985, np.nan, risk - 0.01), risk + 1])

    assert not compared(made_runs(loss, 1000))["winners"]["settled"][0]


def yes_or_no(waiting, acting, replicates):
    """A factorial design, from each plan's losses."""
    space = {"plan": ["wait", "act"], "risk": list(range(len(waiting) // replicates))}
    runs = pd.MultiIndex.from_product(space.values(), names=list(space)).repeat(replicates).to_frame(index=False)
    return swathe.scenario_tables(space, runs.assign(loss=waiting + acting), "loss", by="plan", better="lower")


def test_yes_or_no_pairs_that_all_differ_alike_leave_a_doubt():
    contrast = yes_or_no([1] * 10, [0] * 10, 10)["contrasts"].iloc[1]
    assert [contrast["low"], contrast["high"]] == pytest.approx([-1, -0.7])
    assert not yes_or_no([1] * 3, [0] * 3, 3)["winners"]["settled"][0]


def test_two_replicates_that_agree_by_chance_make_no_rule():
    assert not len(yes_or_no([0, 0, 1, 1, 1, 0, 1, 1], [1, 1, 0, 1, 0, 0, 0, 0], 2)["flips"])
    assert len(yes_or_no([0, 0, 1, 1, 1, 1, 1, 1], [1, 1, 0, 0, 0, 0, 0, 0], 2)["flips"]) == 1


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"risk": np.linspace(0, 1, 180)}, {}, "cannot be paired"),
        ({"loss": ["low", "high"] * 90}, {}, "it is text"),
        ({}, {"baseline": "wiat"}, "wait"),
        ({}, {"by": "risk"}, "levels"),
    ],
)
def test_what_cannot_be_compared_is_refused(change, options, words):
    with pytest.raises(SwatheError, match=words):
        compared(made_runs(lambda risk, random: [risk] * 3).assign(**change), **options)


def test_the_command_gives_the_functions_tables(project):
    runs = made_runs(lambda risk, random: random.normal([[0], [-2], [1]], 1, (3, 60)))
    runs.to_csv(table := project.folder / "runs.csv", index=False)
    project.change(parameters=SPACE, designs={"main": {"kind": "sobol", "size": 8}})
    options = ["--by", "plan", "--better", "lower", "--outputs", "loss", "-o", project.folder / "out"]
    status, printed = command("scenarios", project.path, "--runs", table, *options)
    assert status == 0 and "plan = act gives the lowest mean loss" in printed
    assert np.allclose(pd.read_csv(project.folder / "out/contrasts.csv")["low"], compared(runs)["contrasts"]["low"])


def test_every_setting_is_run_at_each_valid_level_with_the_same_seeds(project):
    parameters = {"x": {"min": 0, "max": 1}, "plan": SPACE["plan"]}
    project.model('x += params["cost"]').change(
        parameters=parameters,
        derived={"cost": '0.5 if plan == "act" else 0'},
        constraints=['plan == "close" => x > 0.25'],
        designs={"main": {"kind": "sobol", "size": 16}},
        replicates=2,
        scenarios={"by": "plan", "outputs": "y", "better": "higher"},
    )
    runs = project.run()
    sets = runs.groupby(["x", "replicate"])
    assert sets.ngroups == runs["seed"].nunique() == 32 and (sets["seed"].nunique() == 1).all()
    assert sorted(sets.size()) == [2] * 8 + [3] * 24
    project.stage("scenarios")
    assert np.allclose(project.table("scenarios/contrasts")["difference"], [0, 0.5, 0])


def test_common_seeds_are_opt_in_and_reuse_no_run_of_another_seed(project):
    project.change(parameters={"x": [1, 2], "plan": ["wait", "act"]})
    before = project.run()
    after = project.change(common_seeds=["plan"]).run()
    assert before["seed"].nunique() == 4 and after["seed"].nunique() == after["y"].nunique() == 2
    project.calls()
    pd.testing.assert_frame_equal(project.change(common_seeds=[]).run(), before)
    assert not project.calls()


def test_a_calibrated_study_says_when_its_policies_are_not_compared_on_the_posterior(project):
    policies = {"by": "policy", "outputs": ["y"], "better": "lower"}
    project.change(parameters={"x": {"min": 0, "max": 9}, "policy": ["a", "b"]}, scenarios=policies, designs={})
    assert "kind: posterior" in project.change(calibration={"observed": {"y": 3}, "runs": 50}).swathe("plan")[1]
    assert _over_prior(project.change(designs={"main": {"kind": "sobol", "size": 20}}).workspace)
    assert not _over_prior(project.change(designs={"main": {"kind": "posterior", "size": 20}}).workspace)
