"""Effect curves, interactions, tipping points, regimes and indices over time, against known answers."""

import numpy as np
import pandas as pd
import pytest

import swathe
from swathe.design.saltelli import saltelli_plan
from swathe.report import effects_words
from swathe.report.sensitivity_words import answers
from swathe.space.region import read_space
from swathe.space.sampling import random_quantiles
from swathe.surrogates import learners, validation
from swathe.surrogates.averages import Averages
from swathe.surrogates.tipping import independent_cases, tipping_points

CUBE = {name: {"min": 0, "max": 1} for name in "abc"}


def settings(count, replicates=1, seed=0):
    rows = np.random.default_rng(seed).random((count, 3)).repeat(replicates, axis=0)
    return pd.DataFrame(rows, columns=list(CUBE))


def noise(runs, size):
    return size * np.random.default_rng(1).normal(size=len(runs))


def curve(tables, parameter):
    return tables["effects"].query("parameter == @parameter").astype({"value": float})


def share_held(rows, truth):
    return ((rows["low"] <= truth) & (truth <= rows["high"])).mean()


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 5e-7)])
def test_curves_and_second_order_indices_are_those_of_the_function(unit, origin):
    runs = settings(150).eval("y = 12 * (a - 0.5) * (b - 0.5) + 3 * c ** 2")
    tables = swathe.sensitivity_tables(CUBE, runs.assign(y=origin + unit * (runs["y"] + noise(runs, 0.2))))
    rows = curve(tables, "c")
    assert np.allclose((rows["mean"] - origin) / unit, 3 * rows["value"] ** 2, atol=0.12)
    assert share_held(rows, origin + unit * 3 * rows["value"] ** 2) >= 0.9
    assert (rows["high"] - rows["low"]).median() < 0.3 * unit
    assert np.allclose(tables["interactions"]["second"], [1 / 1.8, 0, 0], atol=0.03)
    assert set(zip(tables["maps"]["parameter"], tables["maps"]["other"], strict=True)) == {("a", "b")}


def test_a_curve_averages_over_valid_settings_only():
    runs = settings(300).query("a + b < 1").eval("y = b + 0.3 * c")
    rows = curve(swathe.sensitivity_tables(CUBE, runs, constraints=["a + b < 1"]), "a")
    assert len(rows) == 20 and np.allclose(rows["mean"], (1 - rows["value"]) / 2 + 0.15, atol=0.01)


@pytest.fixture
def only_chaos(monkeypatch):
    monkeypatch.setattr(validation, "LEARNERS", {"sparse chaos": learners.LEARNERS["sparse chaos"]})


def mixtures(space, count):
    return space.with_remainders(space.at_quantiles(random_quantiles(space, count, 0)))


def test_the_last_share_gets_what_the_others_do(only_chaos):
    space = read_space(parameters := {"m": {"shares": 4}, "x": CUBE["a"]})
    runs = pd.DataFrame(mixtures(space, 120))
    runs["last"], runs["y"] = runs["m.4"], runs["m.4"] * runs["x"]
    runs["lost"] = runs["y"].where(runs["m.4"] < 0.55)
    tables = swathe.sensitivity_tables(parameters, runs, ["y", "lost"], boundaries={"big": "last > 0.2"}, cores=1)
    for name, truth in {"m.4": lambda value: value / 2, "m.1": lambda value: (1 - value) / 6}.items():
        rows = curve(tables, name)
        assert len(rows) == 21 and np.allclose(rows["mean"], truth(rows["value"]), atol=0.02)
    assert set(zip(tables["maps"]["parameter"], tables["maps"]["other"], strict=True)) == {("m.4", "x")}
    [tip] = tables["tipping"].itertuples()
    assert tip.parameter == "m.4" == tables["boundaries"]["y"][0] and tip.low <= 0.2 <= tip.high
    assert "of the runs where `m.4` > 0.5" in tables["fits"]["note"][1]


@pytest.mark.parametrize("shares", [{"shares": 2}, {"shares": 10}, {"shares": 4, "step": 0.25}])
def test_the_other_shares_divide_the_rest_uniformly(shares):
    space, count = read_space({"m": shares}), shares["shares"]
    averages = Averages(space, lambda columns: columns["m.1"][:, None] ** [1, 2], mixtures(space, 50), {})
    values = averages.grid(f"m.{count}", 5)
    rest, others = 1 - values, count - 1
    # The moments of a beta distribution, or with steps of a beta-binomial one.
    square = rest * (2 * rest + (others - 1) * shares.get("step", 0)) / (others * (others + 1))
    assert np.allclose(averages.at({f"m.{count}": values}, 2048).mean.T, [rest / others, square], atol=0.003)


def test_two_shares_that_sum_past_one_have_no_mean():
    space = read_space({"m": {"shares": 3}})
    averages = Averages(space, lambda columns: columns["m.2"][:, None], mixtures(space, 50), {})
    means = averages.at({"m.1": np.array([0.2, 0.3, 0.6]), "m.3": np.full(3, 0.7)}, 32).mean[:, 0]
    assert np.allclose(means, [0.1, 0, np.nan], atol=1e-3, equal_nan=True)


def test_a_curve_that_turns_twice_is_not_said_to_dip_at_its_end():
    means = np.array([0.0, 2, 1, 3])
    rows = pd.DataFrame({"parameter": "a", "value": list("0123"), "mean": means, "low": means, "high": means})
    assert effects_words.shapes(rows) == "Its mean both rises and falls with a (between 0.0 and 3.0)."


def test_a_band_allows_for_what_the_fit_misses():
    runs = settings(120).eval("y = (a + b > 1) * 1.0")
    rows = curve(swathe.sensitivity_tables(CUBE, runs), "a")
    assert share_held(rows, rows["value"]) >= 0.9


def test_a_tipping_point_is_found_along_its_own_parameter(only_chaos):
    runs = settings(300)
    runs["y"] = runs["a"] + noise(runs, 0.05)
    row, namesake = swathe.sensitivity_tables(CUBE, runs, boundaries={"big": "y > 0.3", "y": "y > 0.3"})[
        "tipping"
    ].itertuples()
    assert (namesake.condition, namesake.point) == ("y (y > 0.3)", row.point)
    assert (row.parameter, row.direction) == ("a", "rises") and row.low <= 0.3 <= row.high < row.low + 0.1


def test_the_variants_of_a_saltelli_row_give_no_inert_parameter_a_tipping_point():
    space = read_space({f"p{n}": CUBE["a"] for n in range(10)})
    for seed in range(3):
        columns = saltelli_plan(space, space.units, 128, seed).columns(space)
        happens = columns["p0"] + 0.3 * np.sin(40 * columns["p1"]) > 0.5
        rows = tipping_points(space, columns, 1.0 * happens, independent_cases(space, columns))
        assert {row["parameter"] for row in rows} - {"p1"} == {"p0"}
    grid = dict(zip("abc", np.indices((5, 5, 5)).reshape(3, -1) / 4, strict=True))
    assert (independent_cases(read_space(CUBE), grid) == 1).all()


@pytest.mark.slow
def test_a_condition_that_only_drifts_past_a_half_still_gets_a_sentence():
    runs = settings(3000)[["a"]]
    runs["y"] = runs["a"] + noise(runs, 1.5)
    tables = swathe.sensitivity_tables({"a": CUBE["a"]}, runs, boundaries={"big": "y > 0.5"})
    assert len(tables["tipping"]) == 1 and any(sentence.startswith("big (y > 0.5)") for sentence in answers(tables))


def test_two_regimes_are_told_from_a_long_tail_and_from_a_jump_between_settings(only_chaos):
    runs, random = settings(60, replicates=6), np.random.default_rng(2)
    runs["outbreak"] = 100 * (random.random(360) < runs["a"]) + random.poisson(5, 360)
    runs["tail"], runs["jump"] = random.lognormal(runs["a"]), 20 * (runs["a"] > 0.5) + noise(runs, 1)
    [row] = swathe.sensitivity_tables(CUBE, runs, cores=1)["regimes"].itertuples()
    assert row.output == "outbreak" and row.lower < 10 and row.upper > 100


def test_indices_follow_a_series_from_one_parameter_to_another():
    runs = settings(80, replicates=50).assign(step=np.tile(range(50), 80))
    runs["y"] = runs.eval("(49 - step) * a + step * b")
    study = {"parameters": CUBE, "model": lambda params, seed: {}, "series": {"keep": "y"}}
    totals = swathe.sensitivity_tables(study, runs)["over_time"].pivot(index="step", columns="parameter")["total"]
    steps = np.arange(50)
    assert np.allclose(totals["b"], steps**2 / (steps**2 + (49 - steps) ** 2), atol=0.01)
    assert totals["c"].max() < 0.005


@pytest.mark.slow
def test_a_saltelli_design_with_common_seeds_keeps_noise_out_of_its_indices(tmp_path):
    def model(params, seed):
        return {"y": 2 * params["a"] + params["b"] + 0.5 * np.random.default_rng(seed).normal()}

    study = {"model": model, "parameters": CUBE, "common_seeds": ["c"], "replicates": 3, "sensitivity": {}}
    campaign = swathe.run(study | {"designs": {"d": {"kind": "saltelli", "size": 1024}}}, name="s", results=tmp_path)
    assert np.allclose(campaign.table("sensitivity/indices")["total"], [0.8, 0.2, 0], atol=0.08)
    rows = curve({"effects": campaign.table("sensitivity/effects")}, "a")
    assert share_held(rows, 2 * rows["value"] + 0.5) >= 0.85
