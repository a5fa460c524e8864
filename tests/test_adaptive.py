"""Adaptive designs on tables alone: where their runs go, and whether their answers are right."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import ndtr

from swathe import SwatheError
from swathe.adaptive.batches import Interest, Plan, choose_batch
from swathe.adaptive.beliefs import Beliefs, read_samples
from swathe.adaptive.rounds import Evidence, has_settled
from swathe.adaptive.settings import NO_KEYS, Sampler
from swathe.design.kinds import Adaptive
from swathe.design.replicates import next_replicates
from swathe.design.sampled import take
from swathe.report.adaptive_words import _outlook
from swathe.space.region import read_space
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.process import Process
from swathe.surrogates.samples import Samples
from swathe.surrogates.uneven_tuning import Observations, Tuning

UNIT = {"min": 0, "max": 1}
SQUARE = read_space({"a": UNIT, "b": UNIT})
MIXED = read_space({"a": UNIT, "n": {"min": 1, "max": 30, "step": 1}, "plan": ["u", "v", 3]}, ["a * 30 <= n + 10"])


def search(model, goal, runs, space=SQUARE, seed=0):
    """The runs and the tables. The model takes a table and normal noise, and a run fails where `y` is NaN."""
    design, random = Adaptive(kind="adaptive", runs=runs, goal=goal), np.random.default_rng(seed)

    def made(columns, before):
        table = pd.DataFrame(columns).assign(replicate=next_replicates(space, columns, before if len(before) else None))
        table = table.assign(**model(table, random.normal(size=len(table))))
        table = table.astype({"plan": str}) if "plan" in table else table
        return table.assign(status=np.where(table["y"].isna(), "error", "ok"))

    table = fresh = pd.DataFrame()
    for end in design.round_ends(space):
        columns = Evidence(space, design.goal, table, len(table), seed, NO_KEYS).next_settings(end - len(table))
        table = pd.concat([table, made(columns, table)], ignore_index=True)
    evidence = Evidence(space, design.goal, table, len(table), seed, NO_KEYS)
    if count := design.confirming_runs:
        chosen = evidence.finalists(count)
        fresh = made(take(chosen, np.arange(count) % len(chosen[space.names[0]])), table)
    return table, evidence.tables(fresh) | {"answer": evidence.answer}


def process_of(space, columns, values):
    samples = Samples.of_runs(columns, {"y": values}, {})
    return Process.of(Encoder.of(space, Sampler(space, 0).spread(512)), samples, samples.values["y"])


def test_the_cost_is_the_normal_density_of_every_run_and_the_gradient_is_its_slope():
    random, columns = np.random.default_rng(0), Sampler(MIXED, 0).spread(12)
    encoder, counts = Encoder.of(MIXED, columns), random.integers(1, 4, 12)
    runs = pd.Series(random.normal(size=counts.sum())).groupby(setting := np.arange(12).repeat(counts))
    means, variances = (part.to_numpy()[:, None] for part in (runs.mean(), runs.var()))
    tuning = Tuning(encoder.bases, Observations.of(inputs := encoder(columns), means, counts, variances))

    def oracle(logs):
        kernel = tuning.kernel(logs)
        covariance = kernel(inputs[setting], inputs[setting]) + np.diag(kernel.deviations(inputs[setting])[1] ** 2)
        return -stats.multivariate_normal(cov=covariance).logpdf(runs.obj)

    one, other = tuning.logs + 0.4 * random.normal(size=(2, len(tuning.logs)))
    assert tuning.cost(one)[0] - tuning.cost(other)[0] == pytest.approx(oracle(one) - oracle(other), abs=1e-4)
    assert tuning.cost(one)[1] == pytest.approx(approx_fprime(one, oracle, 1e-6), rel=1e-3, abs=1e-3)


@pytest.mark.slow
def test_the_process_learns_uneven_noise_and_leaves_even_noise_even():
    columns, noise = Sampler(SQUARE, 1).spread(150), np.random.default_rng(0).normal(size=150)
    places, mean = {"a": np.array([0.1, 0.9]), "b": np.array([0.5, 0.5])}, np.sin(4 * columns["b"])
    uneven = process_of(SQUARE, columns, mean + 0.02 * np.exp(3 * columns["a"]) * noise)
    assert uneven.predict(places).noise[:, 0] == pytest.approx(0.02 * np.exp(3 * places["a"]), rel=0.35)
    assert process_of(SQUARE, columns, mean + 0.1 * noise).predict(places).noise == pytest.approx(0.1, rel=0.2)


def test_the_process_of_zeros_and_ones_gives_their_chances():
    columns = take(Sampler(SQUARE, 1).spread(60), np.arange(60).repeat(10))
    chances = ndtr(5 * columns["a"] - 2)
    estimate = process_of(SQUARE, columns, 1.0 * (np.random.default_rng(0).random(600) < chances)).predict(columns)
    errors = np.abs(estimate.mean[:, 0] - chances)
    assert errors.mean() < 0.04 and (errors < 2.5 * estimate.uncertainty[:, 0] + 0.005).mean() > 0.9


def test_each_run_of_a_batch_leaves_the_least_variance_given_those_before_it(monkeypatch):
    monkeypatch.setattr("swathe.adaptive.batches.REPLICATE_WORTH", 1)
    runs = pd.DataFrame(Sampler(SQUARE, 1).spread(20)).assign(y=np.random.default_rng(0).normal(size=20), status="ok")
    goal, candidates = Adaptive(kind="adaptive", runs=50, goal={"fit": "y"}).goal, Sampler(SQUARE, 2).spread(25)
    beliefs = Beliefs(SQUARE, goal, read_samples(SQUARE, goal, runs), 0, NO_KEYS)
    _, covariance, noise = joint = beliefs.processes[0].joint(candidates)

    def left(rows):
        observed = covariance[np.ix_(rows, rows)] + np.diag(noise[rows])
        return np.trace(covariance - covariance[:, rows] @ np.linalg.solve(observed, covariance[rows]))

    chosen = []
    for _ in range(5):
        chosen.append(min(range(25), key=lambda row: left([*chosen, row])))
    plan = Plan(candidates, [Interest.in_means(joint, np.arange(25), np.ones(25))], exploring=99)
    assert list(choose_batch(beliefs, plan, 5)["a"]) == list(candidates["a"][chosen])


def test_a_boundary_draws_the_runs_to_it_and_its_share_of_the_space_is_right():
    runs, tables = search(lambda t, e: {"y": 1e6 + np.hypot(t.a, t.b) + 0.03 * e}, {"boundary": "1000000.7 > y"}, 56)
    assert (abs(np.hypot(runs.a, runs.b) - 0.7)[16:] < 0.1).mean() > 0.8
    estimates, answer = tables["estimates"], tables["answer"]
    assert ((estimates["(chance that it holds)"] > 0.5) != (np.hypot(estimates.a, estimates.b) < 0.7)).mean() < 0.02
    assert answer.low < np.pi * 0.49 / 4 < answer.high < answer.low + 0.05


def test_a_count_above_zero_is_judged_by_the_share_of_runs_since_its_mean_is_above_zero_everywhere():
    model = lambda t, e: {"y": np.ceil(20 * (t.a - 0.6) + 2 * e).clip(0)}  # noqa: E731
    assert search(model, {"boundary": "y > 0"}, 48)[1]["answer"].estimate == pytest.approx(0.4, abs=0.06)


def test_a_boundary_that_no_run_has_crossed_is_not_taken_for_settled():
    answer = search(lambda t, e: {"y": t.a + 0.01 * e}, {"boundary": "y > 5"}, 24)[1]["answer"]
    assert answer.estimate < 0.001 and answer.uncertainty > 0.1 and answer.high > 0.1


def test_a_fit_spends_its_runs_where_the_noise_is():
    runs, _ = search(lambda t, e: {"y": np.sin(5 * t.a) + t.b + 0.01 * np.exp(4 * t.b) * e}, {"fit": "y"}, 64)
    assert (runs.b[16:] > 0.75).sum() > 2 * (runs.b[16:] < 0.25).sum()


def test_an_optimum_keeps_to_constraints_and_levels_and_away_from_failures():
    def model(t, e):
        y = -((t.a - 0.6) ** 2) * 4 - ((t.n - 12) / 10) ** 2 + 0.5 * (t.plan == 3) + 0.02 * e
        return {"y": y.where(t.n < 20)}

    runs, tables = search(model, {"maximise": "y"}, 80, MIXED)
    best = tables["best"].iloc[0]
    assert (runs.a * 30 <= runs.n + 10).all() and (runs.status[24:] != "ok").mean() < 0.1 < (runs.n[:24] >= 20).mean()
    assert (best.plan, best.n) in {("3", 11), ("3", 12), ("3", 13)} and best.a == pytest.approx(0.6, abs=0.05)


def test_an_optimum_keeps_a_limit_or_says_that_none_does():
    def model(t, e):
        return {"y": t.a + t.b + 0.02 * e, "risk": 1 - t.a * t.b + 0.01 * e[::-1]}

    best = search(model, {"minimise": "y", "limits": "risk <= 0.75"}, 60)[1]["best"].iloc[0]
    assert best.a * best.b >= 0.25 and best.a + best.b < 1.06 and not best.note
    best = search(model, {"minimise": "y", "limits": "risk <= -1"}, 28)[1]["best"].iloc[0]
    assert "found no setting" in best.note and "breaks the limit risk <= -1" in best.note and best.a * best.b > 0.9


def evidence_from(model, goal, space=SQUARE):
    runs, goal = pd.DataFrame(Sampler(space, 1).spread(20)), Adaptive(kind="adaptive", runs=50, goal=goal).goal
    return Evidence(space, goal, runs.assign(status="ok", **model(runs)), 20, 0, NO_KEYS)


def test_a_count_that_has_only_been_zero_or_one_is_surely_below_three():
    def model(t):
        return {"y": -t.a - t.b, "count": 1.0 * (t.a > 0.5)}

    limited, free = (evidence_from(model, {"minimise": "y"} | keys) for keys in ({"limits": "count < 3"}, {}))
    assert limited.finalists(3) == free.finalists(3)
    assert evidence_from(model, {"boundary": "count > 3"}).answer.estimate == 0


def test_an_answer_lists_the_last_of_a_set_of_shares():
    space, model = read_space({"m": {"shares": list("abc")}}), lambda t: {"y": t["m.a"]}
    fresh = pd.DataFrame({"m.a": 0.5, "m.b": 0.3, "status": "ok", "y": [0.5] * 3})
    best = evidence_from(model, {"minimise": "y"}, space).tables(fresh)["best"]
    for table in (best, evidence_from(model, {"fit": "y"}, space).tables(fresh)["estimates"]):
        assert len(table) > 1 and np.allclose(table[["m.a", "m.b", "m.c"]].sum(axis=1), 1)


@pytest.mark.parametrize("batch", [None, 1, 3, 32])
@pytest.mark.parametrize(("rate", "advice"), [(0.28, "cut it further"), (0.18, "help little")])
def test_the_advice_on_more_runs_does_not_depend_on_the_batch(batch, rate, advice):
    design = Adaptive(kind="adaptive", runs=100, batch=batch, goal={"fit": "y"})
    runs = np.array(design.round_ends(SQUARE))
    foreseen = 1 - np.diff(runs // 20, prepend=0) / np.diff(runs, prepend=0)  # Every twentieth run misses its forecast.
    rounds = pd.DataFrame({"runs": runs, "warm_runs": 0, "uncertainty": runs**-rate, "foreseen": foreseen})
    assert advice in next(_outlook(design, {"rounds": rounds}))


def test_equal_optima_tie_and_unequal_ones_do_not():
    for tilt, wells in ((0, [0.2, 0.8]), (0.5, [0.2])):
        model = lambda t, e, tilt=tilt: {"y": 9 * (abs(t.a - 0.5) - 0.3) ** 2 + tilt * (t.a > 0.5) + t.b + 0.02 * e}  # noqa: E731
        best = search(model, {"minimise": "y"}, 64)[1]["best"]
        assert sorted(best.a) == pytest.approx(wells, abs=0.05) and best["mean"].is_monotonic_increasing


def test_rare_disasters_count_in_the_mean():
    def model(t, e):
        return {"y": np.where(t.plan == "risky", 40.0 * (e > 0.8), 3 + 0.1 * e) + t.a}

    space = read_space({"a": UNIT, "plan": ["risky", "safe"]})
    assert search(model, {"minimise": "y"}, 100, space)[1]["best"].plan[0] == "safe"


@pytest.mark.parametrize("far", [lambda t: 0, lambda t: 1e9 * (t.a > 0.8)])
def test_values_over_many_orders_of_magnitude_do_not_hide_the_optimum(far):
    def model(t, e):
        return {"y": np.exp(25 * ((t.a - 0.3) ** 2 + (t.b - 0.6) ** 2)) * (1 + 0.05 * e) + far(t)}

    best = search(model, {"minimise": "y"}, 56)[1]["best"].iloc[0]
    assert np.hypot(best.a - 0.3, best.b - 0.6) < 0.06 and 0.8 < best.low < best.high < 1.4


def test_an_extreme_run_that_does_not_repeat_widens_the_answer_everywhere():
    def model(t, e):
        return {"y": 1 + t.a + np.where(t.replicate + t.index == 3, 20, 0) * (t.replicate == 0) * (len(t) == 16)}

    runs, tables = search(model, {"minimise": "y"}, 35)
    assert (runs.a == runs.a[3]).sum() > 1 and tables["answer"].uncertainty > 1 and tables["best"].high[0] > 3


def test_an_infinite_value_is_on_its_side_of_a_boundary():
    model = lambda t, e: {"y": np.where(t.a > 0.6, np.inf, t.a - 0.5 + 0.01 * e)}  # noqa: E731
    assert search(model, {"boundary": "y > 0"}, 32)[1]["answer"].estimate == pytest.approx(0.5, abs=0.03)


def test_failures_by_chance_close_no_part_of_the_space():
    def model(t, e):
        return {"y": ((t.a - 0.3) ** 2 + (t.b - 0.6) ** 2 + 0.005 * e).where(t.a * 1e6 % 1 > 0.25)}

    for seed in range(3):
        best = search(model, {"minimise": "y"}, 40, seed=seed)[1]["best"].iloc[0]
        assert np.hypot(best.a - 0.3, best.b - 0.6) < 0.06


def test_a_chance_near_one_does_not_tie_with_one_near_zero():
    model = lambda t, e: {"y": 1.0 * (ndtr(e) < t.a)}  # noqa: E731
    assert search(model, {"maximise": "y"}, 24, read_space({"a": UNIT}))[1]["best"].a.min() > 0.4


def test_a_confirmed_setting_that_the_runs_no_longer_favour_is_not_called_the_best():
    runs, goal = (
        pd.DataFrame(Sampler(SQUARE, 1).spread(30)),
        Adaptive(kind="adaptive", runs=50, goal={"minimise": "y"}).goal,
    )
    runs = runs.assign(status="ok", y=runs.a + runs.b + 0.01 * np.random.default_rng(0).normal(size=30))
    fresh = pd.DataFrame({"a": 0.5, "b": 0.5, "status": "ok", "y": [0.99, 1, 1.01]})
    best = Evidence(SQUARE, goal, runs, 30, 0, NO_KEYS).tables(fresh)["best"]
    assert "favour another setting" in best.note[0] and best["mean"][1] == pytest.approx(0, abs=0.05)


@pytest.mark.slow
def test_the_best_of_many_equal_settings_is_reported_without_its_luck():
    space = read_space({"plan": list("abcdefghijkl")})
    bests = pd.concat(search(lambda t, e: {"y": e}, {"minimise": "y"}, 24, space, n)[1]["best"][:1] for n in range(40))
    assert abs(bests["mean"].mean()) < 2.5 / (3 * 40) ** 0.5 and ((bests.low < 0) & (bests.high > 0)).mean() >= 0.9


def test_two_objectives_give_their_front():
    def model(t, e):
        return {"y": t.a + 0.01 * e, "gain": t.a**2 - 2 * (t.b - 0.3) ** 2 + 0.01 * e[::-1]}

    front = search(model, {"minimise": "y", "maximise": "gain"}, 75)[1]["best"]
    assert front.a.is_monotonic_increasing and len(front) == 5 and np.diff([0, *front.a, 1]).max() < 0.45
    assert (2 * (front.b - 0.3) ** 2 < 0.02).all()  # Within two deviations of the noise from the true front.
    assert list(front.gain) == pytest.approx(list(front.a**2), abs=0.03)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_units_do_not_matter_and_nor_does_a_lack_of_noise(scale):
    best = search(lambda t, e: {"y": scale * ((t.a - 0.3) ** 2 + t.b)}, {"minimise": "y"}, 35)[1]["best"].iloc[0]
    assert best.low <= best["mean"] <= best.high and 0 <= best["mean"] / scale < 0.002


def test_a_flat_response_is_spread_over_and_claims_no_precision():
    runs, tables = search(lambda t, e: {"y": 7.0}, {"fit": "y"}, 32)
    assert np.isnan(tables["answer"].uncertainty) and np.histogram(runs.a, 4, (0, 1))[0].tolist() == [8] * 4


@pytest.mark.parametrize(
    ("outputs", "words"),
    [({"y": "high"}, "is text"), ({"y": np.inf}, "no run so far gave a finite"), ({"y": 1, "round": 2}, "rename")],
)
def test_an_output_that_cannot_be_followed_is_refused_after_one_round(outputs, words):
    with pytest.raises(SwatheError, match=words):
        search(lambda t, e: outputs, {"minimise": "y"}, 1000)


def test_a_precision_counts_once_it_has_held_while_the_runs_doubled_and_the_last_round_was_foreseen():
    def settled(uncertainties, foreseen=1.0):
        runs = [16, 24, 32, 48, 64][: len(uncertainties)]
        return has_settled(pd.DataFrame({"runs": runs, "uncertainty": uncertainties, "foreseen": foreseen}), 0.1)

    assert settled([0.5, 0.1, 0.1, 0.05]) and settled([0.1] * 3, np.nan) and settled([np.nan, 9, 0.1, 0.1, 0.1])
    assert not any(map(settled, [[], [0.05, 0.05], [0.5, 0.05, 0.05], [0.05, 0.5, 0.05], [0.05, np.nan, 0.05]]))
    assert not settled([0.1] * 3, 0.5)


@pytest.mark.parametrize("batch", [None, 5, 32])
def test_a_larger_budget_has_a_smaller_ones_rounds_and_they_are_whole_batches(batch):
    small, large = (
        Adaptive(kind="adaptive", runs=n, batch=batch, goal={"fit": "y"}).round_ends(MIXED) for n in (99, 640)
    )
    assert small[:-1] == large[: len(small) - 1] and small[-1] == 99 and not any(n % (batch or 8) for n in large)


def test_a_response_that_is_exactly_additive_keeps_a_finite_cost():
    columns = Sampler(SQUARE, 0).spread(12)
    encoder, values = Encoder.of(SQUARE, columns), (columns["a"] + columns["b"])[:, None]
    tuning = Tuning(encoder.bases, Observations.of(encoder(columns), values, np.ones(12), 0 * values))
    cost, gradient = tuning.cost(np.where(np.isin(np.arange(len(tuning.logs)), [2, 3]), -60, tuning.logs))
    assert np.isfinite([cost, *gradient]).all()
