"""The method, against posteriors that are known."""

import numpy as np
import pandas as pd
import pytest
from projects import swathe as command
from scipy import stats

import swathe
from swathe import SwatheError
from swathe.calibration import counts, terms
from swathe.calibration.analysis import analyse
from swathe.calibration.data import Data
from swathe.calibration.options import CalibrationOptions
from swathe.calibration.rounds import Evidence, next_round
from swathe.calibration.sampling import Particles
from swathe.report.calibration_words import answers
from swathe.space.region import read_space

UNIT = {"min": 0, "max": 1}
ENDS = ["low", "median", "high"]


def calibrated(parameters, model, observed, runs=250, seed=0, constraints=(), **keys):
    """The rounds without the store. `model` takes columns and a generator, and may give a `status`."""
    space, options = read_space(parameters, constraints), CalibrationOptions(observed=observed, runs=runs, **keys)
    rounds, evidence, random = [], None, np.random.default_rng(seed)
    for number, size in enumerate(options.round_sizes, 1):
        rows = next_round(space, evidence, number, seed)[:size]
        rounds.append(rows.assign(**{"status": "ok", "seed": 0} | model(rows, random)))
        evidence = Evidence.of(space, Data(options.observed, options.noise), pd.concat(rounds))
    return analyse(evidence, 2000, seed)


def ends(tables, row=0):
    return tables["summary"].loc[row, ENDS].to_numpy(float)


def quantiles_on(grid, density):
    return np.interp([0.025, 0.5, 0.975], density.cumsum() / density.sum(), grid)


def noisy(rows, random):
    return {"y": random.normal(rows["a"], 0.05)}


def test_forward_selection_gives_the_least_squares_fit_of_the_terms_that_matter():
    random = np.random.default_rng(0)
    values, weights = np.vstack([np.ones(200), random.normal(size=(30, 200))]), random.uniform(0.5, 2, 200)
    target = 1 + 2 * values[7] - values[20] + 0.1 * random.normal(size=200)
    line, _, left_out = terms.select(values, target, weights)
    assert list(line.rows) == [0, 7, 20]

    def plain(rows):
        return np.linalg.lstsq((values[line.rows] * weights**0.5).T[rows], (target * weights**0.5)[rows])[0]

    assert line.coefficients == pytest.approx(plain(slice(None)))
    assert left_out[0] == pytest.approx(plain(slice(1, None)) @ values[line.rows, 0])


def test_the_law_of_counts_is_binomial_poisson_or_negative_binomial():
    values = np.arange(10.0)
    laws = {-1 / 20: stats.binom(20, 0.15), 0: stats.poisson(3), 0.5: stats.nbinom(2, 0.4)}
    for dispersion, law in laws.items():
        assert counts._log_chance(values, 3.0, np.array(dispersion)) == pytest.approx(law.logpmf(values), abs=1e-4)


def test_the_sampler_weighs_two_modes_rightly():
    def log_likelihood(columns):
        a, b = columns.values()
        return np.logaddexp(stats.norm.logpdf(a, 0.2, 0.002), np.log(3) + stats.norm.logpdf(a, 0.6, 0.02)) + np.log(b)

    a, b = Particles(read_space({"a": UNIT, "b": UNIT}), log_likelihood, 1000, 0).draw(4000).T
    assert (a < 0.4).mean() == pytest.approx(0.25, abs=0.03) and stats.kstest(b**2, "uniform").statistic < 0.03


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 1e-3), (1e12, 0)])
def test_a_normal_posterior_is_found_in_any_units(unit, origin):
    tables = calibrated(
        {"a": {"normal": {"mean": 0, "sd": 1}}},
        lambda rows, random: {"y": origin + unit * random.normal(rows["a"], 0.5)},
        {"y": origin + unit},
    )
    assert ends(tables) == pytest.approx(stats.norm(0.8, 0.2**0.5).ppf([0.025, 0.5, 0.975]), abs=0.2)
    assert tables["checks"]["passed"].all()


def test_counts_with_zeros_give_the_exact_posterior():
    def means(rate):
        return 30 * np.exp(-3 * np.outer(rate, np.arange(6)))

    observed, grid = [28, 9, 3, 0, 1, 0], np.linspace(0, 1, 2000)
    tables = calibrated(
        {"a": UNIT}, lambda rows, random: {"n": list(random.poisson(means(rows["a"])))}, {"n": observed}
    )
    exact = quantiles_on(grid, stats.poisson.pmf(observed, means(grid)).prod(axis=1))
    assert ends(tables) == pytest.approx(exact, abs=0.03)


def test_both_of_two_modes_are_kept():
    tables = calibrated({"a": UNIT}, lambda rows, random: {"y": random.normal(abs(rows["a"] - 0.5), 0.02)}, {"y": 0.3})
    draws = tables["posterior"]["a"]
    assert 0.35 < (draws < 0.5).mean() < 0.65 and (abs(abs(draws - 0.5) - 0.3) < 0.07).mean() > 0.95


def test_the_posterior_does_not_drift_to_where_runs_fail():
    def failing(rows, random):
        return {"y": random.normal(rows["a"], 0.2), "status": np.where(rows["a"] > 0.5, "error", "ok")}

    tables = calibrated({"a": UNIT}, failing, {"y": 0.8}, runs=350)
    assert (tables["posterior"]["a"] > 0.52).mean() < 0.01 and "failed, which counts against" in answers(tables)[-1]


@pytest.mark.slow
def test_a_regime_and_a_label_count_as_evidence():
    def outbreak(rows, random):
        large = random.random(len(rows)) < rows["a"]
        return {
            "size": random.poisson(2 + 300 * large),
            "end": np.where(random.random(len(rows)) < rows["a"], "x", "y"),
        }

    # The low end rests on the few runs there, so it varies much from one calibration to the next.
    found = [ends(calibrated({"a": UNIT}, outbreak, {"size": 310, "end": "x"}, 500, seed)) for seed in range(5)]
    assert np.mean(found, axis=0) == pytest.approx(stats.beta(3, 1).ppf([0.025, 0.5, 0.975]), abs=0.1)


def test_discrete_and_constrained_parameters_keep_to_their_values():
    def model(rows, random):
        return {"y": random.normal(rows["n"] * np.where(rows["kind"] == "u", 1, 3), 0.3)}

    parameters = {"n": [1, 2, 3, 6], "kind": ["u", "v"]}
    draws = calibrated(parameters, model, {"y": 3}, constraints=["n < 6"])["posterior"].value_counts(normalize=True)
    assert [draws[3, "u"], draws[1, "v"]] == pytest.approx([0.5, 0.5], abs=0.15) and 6 not in draws


def test_noise_is_added_to_a_model_that_has_none():
    tables = calibrated({"a": UNIT}, lambda rows, _: {"y": 10 * rows["a"]}, {"y": 5}, noise={"y": {"sd": 1}})
    assert ends(tables) == pytest.approx([0.304, 0.5, 0.696], abs=0.04)


@pytest.mark.slow
def test_without_noise_a_ridge_is_kept_whole_and_named():
    tables = calibrated(dict.fromkeys("abc", UNIT), lambda rows, _: {"y": rows["a"] * rows["b"]}, {"y": 0.2}, runs=350)
    assert ends(tables) == pytest.approx(0.2 ** np.array([0.975, 0.5, 0.025]), abs=0.05)
    assert tables["undetermined"][["parameters", "how"]].values.tolist() == [
        ["c", "untouched"],
        ["a, b", "against each other"],
    ]


@pytest.mark.parametrize("observed", [{"y": 1.6, "z": 1.6}, {"y": 0.3, "z": 0.7}])
def test_data_that_the_model_cannot_produce_fail_the_check_in_the_first_sentence(observed):
    tables = calibrated({"a": UNIT}, lambda *both: noisy(*both) | {"z": noisy(*both)["y"]}, observed, runs=750)
    assert not tables["checks"].set_index("check")["passed"]["fit"]
    assert answers(tables)[0].startswith("The model cannot produce the data")


@pytest.mark.parametrize("runs", [1, 12, 40])
def test_too_small_a_budget_gives_a_wide_posterior(runs):
    low, _, high = ends(calibrated({"a": UNIT}, noisy, {"y": 0.5}, runs=runs))
    assert low < 0.42 and high > 0.58


def wandering(rows, random):
    shocks = random.normal(size=(len(rows), 200)) * (0.2 + rows["b"].to_numpy()[:, None])
    return {"path": list(np.cumsum(shocks + rows["a"].to_numpy()[:, None], axis=1))}


@pytest.mark.slow
def test_a_long_series_with_gaps_tells_its_drift_and_its_noise():
    [path] = wandering(pd.DataFrame({"a": [0.6], "b": [0.3]}), np.random.default_rng(7))["path"]
    tables = calibrated({"a": UNIT, "b": UNIT}, wandering, {"path": np.where(np.arange(200) % 10, path, np.nan)})
    for row, exact in enumerate([np.diff(path).mean(), np.diff(path).std() - 0.2]):  # The likeliest, given this path.
        low, median, high = ends(tables, row)
        assert low < exact < high < low + 0.35 and median == pytest.approx(exact, abs=0.04)
    assert len(tables["fitted"]) == 180


@pytest.mark.slow
def test_intervals_hold_truths_from_the_prior():
    held = []
    for seed in range(50):
        truth = pd.DataFrame((random := np.random.default_rng(1000 + seed)).random((1, 2)), columns=["a", "b"])
        observed = {"path": wandering(truth, random)["path"][0][:60]}
        summary = calibrated({"a": UNIT, "b": UNIT}, wandering, observed, runs=150, seed=seed)["summary"]
        held += list((summary["low"] <= truth.values[0]) & (truth.values[0] <= summary["high"]))
    assert np.mean(held) >= 0.92


def table_of_runs(top=1):
    runs = pd.DataFrame({"a": np.random.default_rng(0).uniform(0, top, 300)})
    return runs.assign(**noisy(runs, np.random.default_rng(1)))


def test_a_table_is_calibrated_by_the_command_as_by_the_function(project):
    table_of_runs().to_csv(runs := project.folder / "runs.csv", index=False)
    data, out = project.write("data.csv", "\ufeffy;\r\n0,5;\r\n"), project.folder / "out"
    status, printed = command(
        "calibrate", project.change(parameters={"a": UNIT}).path, "--runs", runs, "--observed", data, "-o", out
    )
    tables = swathe.calibrate({"a": UNIT}, runs, {"y": 0.5})
    assert status == 0 and "a = 0.5" in printed and ends(tables) == pytest.approx([0.402, 0.5, 0.598], abs=0.025)
    pd.testing.assert_frame_equal(pd.read_parquet(out / "posterior.parquet"), tables["posterior"])


def test_a_tables_series_are_matched_by_their_own_steps():
    runs = table_of_runs().merge(pd.DataFrame({"step": [1, 2, 3]}), how="cross").eval("y = y * step")
    assert ends(swathe.calibrate({"a": UNIT}, runs, {"y": {2: 1.0}}))[1] == pytest.approx(0.5, abs=0.02)


def test_a_table_that_leaves_out_part_of_the_prior_is_refused():
    with pytest.raises(SwatheError, match="all over the prior"):
        swathe.calibrate({"a": UNIT}, table_of_runs(top=0.5), {"y": 0.5})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"observed": {}}, "by name"),
        ({"observed": {"y": float("nan")}}, "no finite number"),
        ({"observed": {"y": [None]}}, "has no value"),
        ({"observed": {"y": {1.5: 2}}}, "whole number"),
        ({"observed": {"a": 1}}, "is a parameter"),
        ({"observed": {"y": "high"}}, "gives numbers"),
        ({"observed": {"y": 1}, "noise": {"why": {"sd": 1}}}, "not observed"),
        ({"observed": pd.DataFrame({"y": [1, 2]})}, "needs a column 'step'"),
        ({"observed": pd.DataFrame({"step": [1, 1], "y": [1, 2]})}, "comes twice"),
    ],
)
def test_data_that_cannot_be_meant_are_refused(keys, words):
    with pytest.raises(SwatheError, match=words):
        swathe.calibrate({"a": UNIT}, table_of_runs(), **keys)
