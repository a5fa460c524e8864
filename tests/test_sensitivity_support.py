"""A sensitivity analysis speaks only of what its runs support."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

import swathe
from swathe import SwatheError, sensitivity_tables
from swathe.design.build import plan_of
from swathe.design.kinds import AnyDesign, Saltelli
from swathe.report.sensitivity_words import answers
from swathe.sensitivity.options import SensitivityOptions
from swathe.space.expressions import evaluate, parse
from swathe.space.region import read_space
from swathe.surrogates import learners, validation

UNIT = {"min": 0, "max": 1}
SQUARE = {"a": UNIT, "b": UNIT}


@pytest.fixture(autouse=True)
def only_the_quickest_metamodel(monkeypatch):
    monkeypatch.setattr(validation, "LEARNERS", {"sparse chaos": learners.LEARNERS["sparse chaos"]})


def square(size=60):
    return pd.DataFrame(np.random.default_rng(0).random((size, 2)), columns=["a", "b"]).eval("y = 2 * a + b")


def grid(count):
    return pd.DataFrame(product(np.linspace(0, 1, count), repeat=2), columns=["a", "b"])


def analyse(parameters, runs, outputs=(), **options):
    return sensitivity_tables(parameters, runs, outputs, cores=1, **options)


def holds(indices, truth):
    return ((indices["total_low"] <= truth) & (truth <= indices["total_high"])).all()


def test_a_coarse_grid_gives_indices_only_for_a_response_that_it_resolves():
    tables = analyse(SQUARE, grid(5).eval("line = 2 * a + b").eval("wave = b + sin(9 * a)"))
    assert tables["indices"]["total"][:2].tolist() == pytest.approx([0.8, 0.2], abs=0.005)
    assert tables["indices"]["total"][2:].isna().all() and "a: [0, 0.25, 0.5, 0.75, 1]" in tables["fits"]["note"][1]
    assert "do not follow the declared distribution of 'a' and 'b'" in tables["uncertainty"]["note"][0]
    with pytest.raises(SwatheError, match="declare these 4 levels"):
        analyse(SQUARE, grid(4).eval("y = a + b"))


def test_the_intervals_allow_for_what_a_finer_grid_leaves_open():
    # The spike at a = 0 is narrower than the spacing, and has a variance of 1/51 - (log(51) / 50) ** 2.
    assert holds(analyse(SQUARE, grid(11).eval("y = 1 / (1 + 50 * a) + b / 2"))["indices"], np.array([0.392, 0.608]))


def test_an_output_that_is_missing_for_a_reason_gets_no_indices_and_the_others_do():
    runs = square(120).assign(k=list("pqrstu") * 20)
    runs = pd.concat([runs] * 4, ignore_index=True)
    chance = np.random.default_rng(1).random(len(runs))
    runs["level"], runs["anywhere"] = runs["y"].where(runs["k"] != "r"), runs["y"].where(chance > 0.1)
    runs["mostly"] = runs["y"].where((runs["a"] < 0.7) | (runs.index < 120))
    tables = analyse(SQUARE | {"k": list("pqrstu")}, runs, ["level", "mostly", "anywhere"])
    fits, indices = tables["fits"].set_index("output"), tables["indices"].dropna(subset="total")
    assert "every run with k = r failed or has no value" in fits["note"]["level"]
    assert "75% of the runs where a > 0.7 " in fits["note"]["mostly"]
    assert set(indices["output"]) == {"anywhere"} and holds(indices, np.array([0.8, 0.2, 0]))


def test_a_saltelli_design_is_refused_for_failures_in_a_region_and_for_a_wild_setting():
    study = {"parameters": SQUARE, "seed": 0, "designs": {"main": {"kind": "saltelli", "size": 128}}}
    space = read_space(SQUARE)
    runs = pd.DataFrame(plan_of(Saltelli(kind="saltelli", size=128), space, 0).columns(space)).eval("y = 2 * a + b")
    runs["cut"], runs["wild"] = runs["y"].where(runs["a"] < 0.9), runs["y"].where(runs.index != 2, 1e300)
    tables = analyse(study, pd.concat([runs, runs]))
    assert tables["fits"]["metamodel"][0] == "none" and holds(tables["indices"][:2], np.array([0.8, 0.2]))
    assert "'a' above 0.8" in tables["fits"]["note"][1] and "such as 1e+300 at a = " in tables["fits"]["note"][2]


def test_the_noise_of_a_few_seeds_that_all_settings_share_is_not_taken_for_an_effect():
    runs = square(40).loc[np.arange(40).repeat(3)]
    runs["noisy"] = [0.7, 1.0, 0.8] * 40 * runs["a"] + runs["b"]
    study = {"parameters": SQUARE, "common_seeds": ["a", "b"]}
    tables = analyse(study, runs, ["y", "noisy"], boundaries={"lucky": "noisy > b + 0.4"})
    assert holds(tables["indices"][:2], np.array([0.8, 0.2])) and "from 3 seeds" in tables["fits"]["note"][1]
    assert set(tables["effects"]["output"]) == {"y"} and tables["tipping"].empty


def test_a_fraction_that_cannot_tell_two_interactions_apart_is_refused_where_that_matters():
    runs = pd.DataFrame(product([0, 1], repeat=4), columns=list("abcd")).eval("e = (a + b + c) % 2")
    tables = analyse({name: [0, 1] for name in runs}, runs.eval("added = 2 * a + b").eval("crossed = (a + b) % 2"))
    assert holds(tables["indices"][:5], np.array([0.8, 0.2, 0, 0, 0]))
    assert "interaction of 'a' and 'b' from the interaction of 'c' and 'e'" in tables["fits"]["note"][1]


def test_nothing_depends_on_an_outputs_units_and_a_wild_run_is_named():
    runs = square().eval("tiny = y * 1e-200").eval("huge = y * 5e307").eval("offset = y + 1e9")
    tables = analyse(SQUARE, runs.assign(wild=runs["y"].where(runs.index != 7, 1e300)))
    assert tables["indices"]["total"][:8].tolist() == pytest.approx([0.8, 0.2] * 4, abs=0.002)
    assert (tables["uncertainty"]["sd"][:4] / [1, 1e-200, 5e307, 1]).tolist() == pytest.approx([runs["y"].std()] * 4)
    assert tables["indices"]["total"][8:].isna().all() and "such as 1e+300" in tables["fits"]["note"][4]


@pytest.mark.parametrize(("origin", "size"), [(0, 1e-200), (0, 1e200), (1e9, 1)])
def test_nothing_depends_on_a_parameters_units(origin, size):
    runs = square().assign(b=lambda runs: origin + size * runs["b"])
    tables = analyse(SQUARE | {"b": {"min": origin, "max": origin + size}}, runs, boundaries={"high": "y > 1.5"})
    assert tables["indices"]["dgsm_l2"].tolist() == pytest.approx(np.array([0.8, 0.2]) * 12 / np.pi**2, rel=0.01)
    assert (float(tables["reduction"]["value"][0]) - origin) / size == pytest.approx(0.5)
    assert (evaluate(parse(tables["boundaries"]["formula"][0]), runs) == (runs["y"] > 1.5)).mean() > 0.95


def test_a_text_output_is_analysed_by_class_and_may_be_compared_with_a_label():
    runs = square(120).drop(columns="y")
    runs["phase"], runs["file"] = np.where(runs["a"] > 0.5, "high", "low"), [f"run{n}" for n in range(120)]
    conditions = {"up": "phase == 'high'", "typo": "phase == 'hihg'"}
    tables = analyse(SQUARE, runs, ["phase", "file"], boundaries=conditions)
    high, _, file, tips, *_, up, typo = answers(tables)
    assert "has a tipping point at a = 0." in tips
    assert high.startswith("phase = high depends most on a (") and "text with 120 different values" in file
    assert "is best told by a > 0.5" in up and "No run has phase = hihg" in typo
    assert tables["uncertainty"]["mean"][0] == pytest.approx((runs["a"] > 0.5).mean())


def test_the_indices_of_one_output_need_no_other_column():
    study = {"parameters": SQUARE, "sensitivity": {"outputs": ["y", "peak"], "boundaries": {"overload": "peak > 1"}}}
    assert holds(swathe.sensitivity_indices(study, square(), "y", cores=1), np.array([0.8, 0.2]))


def test_a_baseline_and_a_tolerance_can_be_given_from_python():
    baseline = pd.DataFrame({"a": 0.5, "b": 0.5, "y": [1.0, 2.0, 3.0]})
    tables = analyse(SQUARE, square(), baseline=baseline, tolerance=0.3)
    assert tables["uncertainty"].loc[1, ["design", "runs", "mean", "sd"]].tolist() == ["baseline", 3, 2, 1]
    assert tables["reduction"]["fixable"].tolist() == [True]


def test_a_headline_names_a_leader_only_if_its_interval_is_above_the_rest():
    runs = square().assign(noise=np.random.default_rng(1).normal(0, 0.1, 60)).eval("tied = a + b + noise")
    clear, tied = answers(analyse(SQUARE, runs, ["y", "tied"]))
    assert clear.startswith("y depends most on a (0.80, from 0.79 to 0.81). It also depends on b")
    assert tied.startswith("The runs cannot tell whether tied depends most on")


@pytest.mark.parametrize(
    ("parameters", "design", "message"),
    [
        ({f"p{n}": UNIT for n in range(101)}, {"kind": "sobol", "size": 500}, "101 parameters"),
        ({"k": [f"level {n}" for n in range(101)]}, {"kind": "factorial"}, "'k' has 101 named levels"),
        (SQUARE, {"kind": "latin", "size": 11}, "11 settings are too few"),
        (SQUARE | {"k": list("abcdefghijklmnopqrst")}, {"kind": "sobol", "size": 99, "sample": 19}, "at least 24"),
        (SQUARE, {"kind": "point", "at": {"a": 0, "b": 0}}, "one setting shows no"),
        ({"a": [1, 2, 3], "b": [1, 2, 3]}, {"kind": "covering", "strength": 1}, "raise the strength"),
    ],
)
def test_a_hopeless_design_is_refused_before_any_run(parameters, design, message):
    designs, space = {"main": TypeAdapter(AnyDesign).validate_python(design)}, read_space(parameters)
    with pytest.raises(SwatheError, match=message):
        SensitivityOptions().check(designs, None, space)
    SensitivityOptions().check({"main": Saltelli(kind="saltelli", size=64)}, None, space)
