from collections import Counter

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

from swathe.prediction.archive import CLASSES
from swathe.prediction.packing import pack, unpack
from swathe.space.keys import setting_keys
from swathe.space.region import read_space
from swathe.surrogates import gaussian_process, learners, network, validation
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.functions import basis_values
from swathe.surrogates.learners import LEARNERS
from swathe.surrogates.samples import Samples, folds_of, held_out
from swathe.surrogates.trees import Trees
from swathe.surrogates.validation import CrossValidation, cross_validate

UNIT = {"min": 0, "max": 1}
SPACE = read_space({"a": UNIT, "b": UNIT, "k": ["x", "y", "z"]})


def settings(size, seed=0):
    return SPACE.at_quantiles(np.random.default_rng(seed).random((size, 3)))


def truth(columns):
    return np.sin(3 * columns["a"]) * columns["b"] + (columns["k"] == "y")


def validated(size, noise=lambda columns: 0, replicates=1, seed=0, **options):
    columns = {name: values.repeat(replicates) for name, values in settings(size, seed).items()}
    values = truth(columns) + noise(columns) * np.random.default_rng(seed + 99).normal(size=size * replicates)
    samples = Samples.of_runs(columns, {}, {})
    race = CrossValidation(Encoder.of(SPACE, samples.columns), samples.response(values), **options)
    cross_validate([race])
    return race


def only(monkeypatch, *names, **changes):
    monkeypatch.setattr(validation, "LEARNERS", {name: LEARNERS[name]._replace(**changes) for name in names})


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_learns_several_targets_and_gives_the_same_after_storing(name):
    columns, new = settings(200), settings(200, 1)
    encoder = Encoder.of(SPACE, columns)
    targets, expected = (1000 + np.column_stack([truth(part), part["a"]]) for part in (columns, new))
    function = learners.fit(LEARNERS[name], encoder, encoder(columns), targets, 0, {})
    assert np.abs(function(encoder(new)) - expected).mean() < 0.05
    assert (unpack(pack(function), CLASSES)(encoder(new)) == function(encoder(new))).all()


def test_trees_as_arrays_answer_as_scikit_learn_does_even_at_their_thresholds():
    inputs = np.random.default_rng(0).random((200, 2))
    forest = RandomForestRegressor(5, random_state=0).fit(inputs, inputs.sum(axis=1))
    boosted = HistGradientBoostingRegressor(max_iter=5).fit(inputs, inputs.sum(axis=1))
    for model, trees in (
        (forest, Trees.of_trees([tree.tree_ for tree in forest])),
        (boosted, Trees.of_boosting(boosted)),
    ):
        edges = np.concatenate([trees.thresholds, np.nextafter(trees.thresholds, 2)])
        new = np.column_stack([edges, edges])
        assert trees(new)[:, 0] == pytest.approx(model.predict(new), abs=1e-12)


def test_the_gradients_of_the_gaussian_processes_are_those_of_their_costs():
    random, encoder = np.random.default_rng(0), Encoder.of(SPACE, settings(25))
    inputs, targets, law = encoder(settings(25)), random.normal(size=(25, 2)), gaussian_process.decay_law(encoder.bases)
    for cost, size, given in (
        (gaussian_process.matern_cost, 6, (inputs, targets)),
        (gaussian_process.product_cost, sum(law.shape) + 1, (basis_values(encoder.bases, inputs), targets, law)),
    ):
        at = random.normal(size=size) / 2
        numeric = [(cost(at + step, *given)[0] - cost(at - step, *given)[0]) / 2e-6 for step in 1e-6 * np.eye(size)]
        assert cost(at, *given)[1] == pytest.approx(numeric, abs=1e-5)


def test_extending_a_design_moves_no_setting_between_folds_or_out_of_the_holdout():
    keys = setting_keys(settings(2000))
    for size in (60, 61, 300):
        assert (folds_of(keys[:size], 5) == folds_of(keys, 5)[:size]).all()
        assert (held_out(keys[:size], 5) == held_out(keys, 5)[:size]).all()
    assert held_out(keys, 5).mean() == pytest.approx(0.2, abs=0.03)
    assert np.bincount(folds_of(keys[~held_out(keys, 5)], 5)).min() > 270


def test_a_small_design_has_settings_on_both_sides_whatever_its_keys():
    counts = [held_out(setting_keys(settings(10, seed)), 5).sum() for seed in range(50)]
    assert set(counts) == {2} and np.bincount(folds_of(setting_keys(settings(10)), 5)).tolist() == [2] * 5


def test_a_surrogate_tells_the_uncertainty_of_its_mean_from_the_noise_between_seeds(monkeypatch):
    only(monkeypatch, "Gaussian process")
    new, inside, ratios = settings(2000, 50), [], []
    for seed in range(5):
        race = validated(200, lambda columns: 0.05 + 0.3 * columns["a"], replicates=4, seed=seed)
        mean, uncertainty, noise = (part[:, 0] for part in race.surrogate().predict(new))
        inside.append((np.abs(mean - truth(new)) < 1.96 * uncertainty).mean())
        assert np.median(np.abs(noise / (0.05 + 0.3 * new["a"]) - 1)) < 0.2
        ratios.append(uncertainty.mean() / noise.mean())
    assert np.mean(inside) > 0.9 and np.mean(ratios) < 1 / 3  # A mean of four replicates has 1 / 2.


def test_without_replicates_the_noise_is_unknown_and_counts_as_uncertainty(monkeypatch):
    only(monkeypatch, "sparse chaos")
    estimate = validated(200, lambda columns: 0.2).surrogate().predict(settings(100, 1))
    assert np.isnan(estimate.noise).all() and estimate.uncertainty.mean() == pytest.approx(0.2, abs=0.04)


def test_a_learner_that_has_lost_stops_and_no_fit_is_made_twice(monkeypatch):
    made = Counter()

    def counted(learner, encoder, inputs, *rest):
        made[learner.train, inputs.tobytes()] += 1
        return learners.fit(learner, encoder, inputs, *rest)

    only(monkeypatch, "Gaussian process", "quadratic", most_rows=100)
    monkeypatch.setattr(validation, "fit", counted)
    race = validated(400)
    list(race.learning_curve(1))
    assert race.best == "Gaussian process" and race.tested(race.best).all()
    assert len(set(race.fold[race.tested("quadratic")])) == 1 and set(made.values()) == {1}


def test_polynomials_do_not_explode_beyond_the_declared_range():
    columns = settings(100)
    encoder = Encoder.of(SPACE, columns)
    kinked = (columns["b"] + np.abs(columns["a"] - 0.5))[:, None]
    for name in ("sparse chaos", "product-kernel process"):
        function = learners.fit(LEARNERS[name], encoder, encoder(columns), kinked, 0, {})
        beyond = encoder({"a": np.array([1.5, 0.9]), "b": np.array([0.5, 3]), "k": np.array(["x", "x"], object)})
        assert function(beyond)[:, 0] == pytest.approx([1, 3.4], abs=0.2)


def test_the_compiled_trainer_takes_the_steps_of_plain_adam():
    random = np.random.default_rng(0)
    inputs, targets = (random.normal(size=(30, width)).astype(np.float32) for width in (3, 2))
    layers, batches = network.new_layers([3, 5, 5, 5, 2], 10, random), random.integers(30, size=(20, 10))
    weights = [layer.weights.astype(float) for layer in layers]
    means, squares = ([0 * matrix for matrix in weights] for _ in range(2))
    for step, rows in enumerate(batches, 1):
        values = [inputs[rows]]
        for matrix in weights:
            values.append((values[-1].clip(0) if len(values) > 1 else values[0]) @ matrix[:-1] + matrix[-1])
        slopes = (values[-1] - targets[rows]) / 10
        for n in (3, 2, 1, 0):
            below = values[n].clip(0) if n else values[0]
            gradient = np.vstack([below.T @ slopes + 0.01 * weights[n][:-1], slopes.sum(axis=0)])
            slopes = slopes @ weights[n][:-1].T * (values[n] > 0)
            means[n], squares[n] = 0.9 * means[n] + 0.1 * gradient, 0.999 * squares[n] + 0.001 * gradient**2
            weights[n] -= 0.02 * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step) * means[n] / (squares[n] ** 0.5 + 1e-8)
    network.train(layers, inputs, targets, batches, 0.02, 0.01)
    for layer, expected in zip(layers, weights, strict=True):
        assert layer.weights == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["Gaussian process", "product-kernel process"])
def test_a_process_on_noisy_runs_keeps_few_centres_and_loses_no_accuracy(monkeypatch, name):
    columns, new, tunings = settings(1200), settings(2000, 1), {}
    encoder, noisy = Encoder.of(SPACE, columns), truth(columns) + np.random.default_rng(1).normal(0, 0.1, 1200)
    sparse = learners.fit(LEARNERS[name], encoder, encoder(columns), noisy[:, None], 0, tunings)
    monkeypatch.setattr(gaussian_process, "NEGLIGIBLE", 1e-12)
    whole = learners.fit(LEARNERS[name], encoder, encoder(columns), noisy[:, None], 0, tunings)
    errors = [(function(encoder(new))[:, 0] - truth(new)).std() for function in (sparse, whole)]
    assert len(sparse.parts[0].weights) < 200 and errors[0] < 1.1 * errors[1]


def test_for_effects_the_reserve_enters_only_where_something_is_left_to_explain():
    assert "boosted trees" not in validated(100, lambda columns: 0.02, first=validation.FIRST_FOR_EFFECTS).predictions
    samples = Samples.of_runs(columns := settings(200), {}, {})
    race = CrossValidation(
        Encoder.of(SPACE, columns), samples.response(1.0 * (columns["a"] > 0.3)), first=["sparse chaos"]
    )
    cross_validate([race])
    assert race.best == "boosted trees"
