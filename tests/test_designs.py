import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.stats import qmc

import swathe
from swathe.design import saltelli
from swathe.design.build import build
from swathe.design.kinds import KINDS
from swathe.design.sobol_points import SobolPoints
from swathe.space.region import extended, read_space

PARAMETERS = {
    "plain": {"min": -1, "max": 3},
    "scale": {"min": 0.01, "max": 100, "log": True},
    "bell": {"normal": {"mean": 5, "sd": 2}},
    "tail": {"exponential": {"mean": 3}},
    "whole": {"min": 1, "max": 4, "step": 1},
    "name": ["a", "b"],
}


def rows(space, seed=1, others=None, **design):
    return pd.DataFrame(build(KINDS[design["kind"]](**design), "d", space, seed, others or {}))


@pytest.mark.parametrize("kind", ["sobol", "latin", "random"])
def test_samples_follow_their_distributions(kind):
    design = rows(read_space(PARAMETERS), kind=kind, size=2000)
    laws = [stats.uniform(-1, 4), stats.loguniform(0.01, 100), stats.norm(5, 2), stats.expon(scale=3)]
    for name, law in zip(PARAMETERS, laws, strict=False):
        assert stats.kstest(design[name], law.cdf).pvalue > 0.001
    assert stats.chisquare(design.value_counts(["whole", "name"])).pvalue > 0.001


@pytest.mark.parametrize("kind", ["sobol", "latin", "random"])
@pytest.mark.parametrize("seed", range(3))
def test_constrained_samples_are_valid_distinct_and_uniform(kind, seed):
    space = read_space({"a": {"min": 0, "max": 1}, "b": {"min": 0, "max": 1}, "k": ["x", "y"]}, ["a < b"])
    design = rows(space, seed, kind=kind, size=1000)
    assert len(design.drop_duplicates()) == 1000 and (design["a"] < design["b"]).all()
    assert stats.kstest(design["a"] / design["b"], "uniform").pvalue > 0.001
    assert stats.kstest(design["b"] ** 2, "uniform").pvalue > 0.001


def test_a_latin_hypercube_has_a_row_in_every_slice():
    design = rows(read_space({"a": {"min": 0, "max": 50}, "b": {"min": 0, "max": 50}}), kind="latin", size=50)
    assert np.sort(design.astype(int), axis=0).T.tolist() == [list(range(50))] * 2


def test_a_factorial_design_has_every_valid_setting_and_a_sample_cannot_exceed_it():
    space = read_space({"a": {"min": 0, "max": 0.4, "step": 0.1}, "k": [True, False], "b": [0.1, 0.3]}, ["k => a < b"])
    wanted = {(a, k, b) for a in (0, 0.1, 0.2, 0.3, 0.4) for k in (True, False) for b in (0.1, 0.3) if not k or a < b}
    for design in ({"kind": "factorial"}, {"kind": "random", "size": 500}):
        assert sorted(rows(space, **design).itertuples(index=False, name=None)) == sorted(wanted)


@pytest.mark.parametrize(("dimensions", "bits"), [(1, 48), (7, 30), (300, 48)])
def test_sobol_points_are_those_of_scipy(dimensions, bits):
    ours = SobolPoints(dimensions, bits, np.random.default_rng(dimensions))
    theirs = qmc.Sobol(dimensions, bits=bits, rng=np.random.default_rng(dimensions))
    assert (np.vstack([ours.draw(count) for count in (1, 700, 323)]) == theirs.random(1024)).all()


def test_a_saltelli_plan_redraws_many_shares():
    space = read_space({"mix": {"shares": 12}, "x": {"min": 0, "max": 1}}, ["mix.1 + x <= 1.99"])
    plan = saltelli.saltelli_plan(space, space.units, 1024, 1)
    values = plan.columns(space)["mix.2"].reshape(1024, -1)
    for base, variant in ((0, plan.variants["mix"][0]), (1, plan.variants["x"][1])):
        assert abs(np.corrcoef(values[:, base], values[:, variant])[0, 1]) < 0.1


def test_a_saltelli_plan_redraws_partners_where_rejection_fails(monkeypatch):
    monkeypatch.setattr(saltelli, "MAX_TRIES", 1)
    space = read_space({name: {"min": 0, "max": 1} for name in "abcde"}, ["a < b < c < d < e"])
    plan = saltelli.saltelli_plan(space, {"a": ["a"]}, 1024, 1)
    columns = plan.columns(space)
    second, mixed = columns["c"].reshape(1024, -1)[:, [1, plan.variants["a"][1]]].T
    assert space.valid(columns).all() and stats.kstest(mixed, stats.beta(3, 3).cdf).pvalue > 0.01
    # The first-order index of the least of five uniform numbers, for their median.
    assert np.corrcoef(second, mixed)[0, 1] == pytest.approx(1 / 5, abs=0.09)


def test_a_rounded_value_beyond_whole_numbers_keeps_its_size():
    space = extended(read_space({"moles": [1, 2]}), [], {"atoms": "round(moles * 6e23)"}, {})
    assert space.with_derived({"moles": np.array([1, 2])})["atoms"].tolist() == [6e23, 12e23]


def test_a_conditional_constrains_a_covering_array():
    rows = swathe.cover({"a": [1, 2, 3], "b": [1, 2, 3], "c": ["u", "v"]}, constraints=['(a if c == "u" else b) > 1'])
    assert (rows["a"].where(rows["c"] == "u", rows["b"]) > 1).all() and len(rows.drop_duplicates(["a", "b"])) == 8
