"""Groups, vectors and shares."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import swathe
from swathe.calibration.checks import prior_check
from swathe.campaign.workers.dispatch import task_of
from swathe.campaign.workspace import Workspace
from swathe.design.build import build
from swathe.design.kinds import KINDS
from swathe.space.region import read_space
from swathe.space.sampling import random_quantiles
from swathe.study.loading import study_from

UNIT = {"min": 0, "max": 1}
AGES = {"shares": ["young", "adult", "old"]}
STUDY = {
    "parameters": {"disease": {"beta": UNIT}, "contacts": UNIT | {"length": 2}, "ages": AGES},
    "fixed": {"disease": {"gamma": 0.25}},
    "derived": {"disease.r0": "disease.beta / disease.gamma"},
    "constraints": ["contacts.1 <= contacts.2", "ages.old < 0.9"],
}
SETTING = {"disease": {"beta": 0.5}, "contacts": [0.125, 0.75], "ages": {"young": 0.125, "adult": 0.25, "old": 0.625}}
FLAT = {"disease.beta": 0.5, "contacts.1": 0.125, "contacts.2": 0.75, "ages.young": 0.125, "ages.adult": 0.25}
GIVEN = SETTING | {"disease": {"gamma": 0.25, "beta": 0.5, "r0": 2.0}}


def echo(params, seed):
    return {"got": json.dumps(params)}


def read(folder, model=echo, **keys):
    return study_from(STUDY | {"model": model} | keys, "study", folder)


def simulated(study, folder):
    """At `FLAT`, in this process."""
    params = study.params_for({name: np.array([value]) for name, value in FLAT.items()}, 0)
    return task_of(Workspace(study, folder)).simulator()(params, 1).outputs


def rows(parameters, **design):
    space = read_space(parameters)
    return pd.DataFrame(space.with_derived(build(KINDS[design["kind"]].model_validate(design), "main", space, 1, {})))


def test_rows_in_any_shape_are_one_run_whose_model_gets_dicts_and_lists(tmp_path):
    pd.DataFrame([FLAT | {"ages.old": 0.625}]).to_csv(tmp_path / "rows.csv", index=False)
    columns = {"disease": {"beta": [0.5]}, "contacts": np.array([SETTING["contacts"]]), "ages": [SETTING["ages"]]}
    with swathe.Campaign(STUDY | {"model": echo}, tmp_path, cores=1) as campaign:
        shapes = [SETTING, [SETTING], pd.DataFrame([SETTING]), columns, FLAT, tmp_path / "rows.csv"]
        [run] = pd.concat(map(campaign.evaluate, shapes)).drop_duplicates().to_dict("records")
        assert json.loads(run["got"]) == GIVEN and run.items() >= (FLAT | {"ages.old": 0.625}).items()
        for wrong, message in [
            (FLAT | {"ages.old": 0.5}, "'ages' sum to 0.875, not 1"),
            (FLAT | {"ages.young": 0.9}, "breaks the constraint"),
            (SETTING | {"contacts": [0, 1, 1]}, "'contacts.3' is no parameter"),
            (SETTING | {"disease.beta": 0.1}, "given twice"),
        ]:
            with pytest.raises(swathe.SwatheError, match=message):
                campaign.evaluate([wrong])


def test_a_program_gets_nested_json_and_any_part_by_its_name(tmp_path):
    (tmp_path / "template").write_text("{disease.gamma} {contacts.2} {ages.old} {contacts} {place.size}")
    script = "import json, sys; print(json.dumps(dict(file=open(sys.argv[1]).read(), filled=open('filled').read())))"
    model = {"command": ["python", "-c", script, "{params}"], "templates": {"filled": "template"}}
    study = read(tmp_path, model, fixed=STUDY["fixed"] | {"place": {"size": 9}})
    file, filled = simulated(study, tmp_path).values()
    assert json.loads(file) == GIVEN | {"place": {"size": 9}} and filled == "0.25 0.75 0.625 [0.125, 0.75] 9"
    read(tmp_path, {"command": ["echo", "{disease}", "{contacts}", "{ages}"]})
    with pytest.raises(swathe.SwatheError, match=r"contacts\.2: the model never receives it"):
        read(tmp_path, {"command": ["echo", "{disease}", "{contacts.1}", "{ages}"]})


def test_a_batch_gets_a_row_of_each_vector_for_each_run(tmp_path):
    def model(params, seeds):
        return {"y": params["contacts"][:, 1] * params["disease"]["r0"] * params["disease"]["gamma"]}

    assert simulated(read(tmp_path, {"python": model, "batch": True}), tmp_path) == {"y": 0.375}


def test_a_mesa_model_gets_whole_groups(tmp_path):
    (tmp_path / "nested_town.py").write_text(
        "class Town:\n    def __init__(self, disease, contacts, ages):\n"
        "        self.y = disease['beta'] + contacts[1] + ages['old']\n    def step(self): pass\n"
    )
    model = {"mesa": "nested_town.py:Town", "steps": 1, "reporters": "y"}
    assert simulated(read(tmp_path, model), tmp_path) == {"y": 1.875}


def test_a_dotted_name_outside_a_group_stays_as_it_is(tmp_path):
    study = read(tmp_path, parameters=dict.fromkeys(FLAT, UNIT), derived={}, constraints=[])
    assert json.loads(simulated(study, tmp_path)["got"]) == FLAT | STUDY["fixed"]
    assert study.constants == STUDY["fixed"]


def test_a_misread_member_is_refused(tmp_path):
    def misspelt(params, seed):
        return {"y": params["disease"].get("betta", 1) + params["disease"]["r0"]}

    with pytest.raises(swathe.SwatheError, match=r"never reads 'disease\.beta'\. Did you mean 'betta'"):
        read(tmp_path, misspelt, derived={}, fixed={})
    with pytest.raises(swathe.SwatheError, match="To give it a dict, declare a group"):
        read(tmp_path, misspelt, parameters={"disease.beta": UNIT}, derived={}, fixed={}, constraints=[])


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ({"beta": {"a": 2, "b": 5}}, ["x"]),
        ({"beta": UNIT, "gamma": [1, 2]}, ["x.beta", "x.gamma"]),
        ({"gamma": {"gamma": {"shape": 2, "scale": 1}}}, ["x.gamma"]),
        ({"a": {"b": {"levels": ["u", "v"], "length": 2, "label": "Way"}}}, ["x.a.b.1", "x.a.b.2"]),
        ({"normal": {"mean": 0, "sd": 1}, "length": 2}, ["x.1", "x.2"]),
        ({"length": UNIT, "mix": {"shares": 2}}, ["x.length", "x.mix.1", "x.mix.2"]),
    ],
)
def test_a_group_is_told_from_a_distribution(tmp_path, given, names):
    assert study_from({"parameters": {"x": given}}, "study", tmp_path).space.inputs == names


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"parameters": {"x": {"normall": {"mean": 0, "sd": 1}}}}, "Did you mean 'normal'"),
        ({"parameters": {"x": {"uniform": [0, 1]}}}, "unknown key 'uniform'"),
        ({"parameters": {"x": {"a": UNIT, "b": 3}}}, "parameters.x.b: expected a list of levels"),
        ({"parameters": {"x": {"a": UNIT}, "x.a": UNIT}}, "declared twice"),
        ({"parameters": {"x": UNIT | {"length": 0}}}, "parameters.x: length"),
        ({"parameters": {"x": {"shares": ["a"]}}}, "2 to 20"),
        ({"parameters": {"x": {"shares": 3, "step": 0.3}}}, "cannot sum to 1"),
        ({"parameters": {"x": {"shares": 2}, "x.2": UNIT}}, "nothing can be added"),
        ({"parameters": {"x": UNIT | {"length": 2}, "x.more": {"a": UNIT}}}, "nothing can be added"),
        ({"fixed": {"contacts": [1, 2]}}, "also a group, a vector or shares"),
        ({"fixed": {"disease": {"gamma": 1, "beta": 1}}}, "also a parameter"),
        ({"derived": {"ages.old": "1"}}, "nothing can be added"),
        ({"common_seeds": ["ages.young"]}, "name 'ages' as a whole"),
        ({"sensitivity": {"groups": {"some": ["ages.young", "disease"]}}}, "name 'ages' as a whole"),
        ({"scenarios": {"by": "ages.young", "baseline": 0, "outputs": "y", "better": "lower"}}, "change together"),
        ({"designs": {"a": {"kind": "point", "at": FLAT | {"ages.old": 0.1}}}}, "do not sum to 1"),
    ],
)
def test_mistakes_are_named(tmp_path, keys, message):
    others = {"derived": {}, "constraints": []} if "parameters" in keys else {}
    with pytest.raises(swathe.SwatheError, match=re.escape(message)):
        read(tmp_path, **{"designs": {"a": {"kind": "sobol", "size": 50}}} | others | keys)


@pytest.mark.parametrize(("kind", "count"), [("sobol", 2), ("sobol", 4), ("latin", 3), ("random", 7), ("sobol", 20)])
def test_shares_are_uniform_on_the_simplex(kind, count):
    design = rows({"mix": {"shares": count}}, kind=kind, size=1000)
    assert design.min(axis=None) >= 0 and design.sum(axis=1).tolist() == pytest.approx([1] * 1000, abs=1e-14)
    assert min(stats.kstest(design[name], stats.beta(1, count - 1).cdf).pvalue for name in design) > 0.01 / count


def test_random_shares_with_steps_are_uniform_however_many():
    space = read_space({"mix": {"shares": 4, "step": 0.25}})
    mixtures = pd.DataFrame(space.at_quantiles(space.random_points(np.random.default_rng(0), 7000)))
    assert space.valid(dict(mixtures)).all() and len(counts := mixtures.value_counts()) == 35
    assert stats.chisquare(counts).pvalue > 0.01
    design = rows({"mix": {"shares": 16, "step": 0.1}}, kind="random", size=2000)
    assert design.mean().tolist() == pytest.approx([1 / 16] * 16, abs=0.01)


def test_shares_with_steps_make_every_mixture_exactly():
    design = rows({"mix": {"shares": 3, "step": 0.1}}, kind="factorial")
    expected = {(a / 10, b / 10, (10 - a - b) / 10) for a in range(11) for b in range(11 - a)}
    assert set(design.itertuples(index=False, name=None)) == expected


def test_a_posterior_at_the_end_of_the_last_shares_prior_is_noticed():
    space = read_space({"mix": {"shares": 3}})
    check = prior_check(space, np.full((10, 2), 0.49999), random_quantiles(space, 10_000, 0))
    assert check["about"] == "mix.3 lies at the low end of its prior"


@pytest.fixture(scope="module")
def table():
    """The last share and `x` each give half of the variance."""
    runs = rows(parameters := {"ages": AGES, "x": UNIT}, kind="sobol", size=64)
    return parameters, runs.assign(y=18**0.5 * runs["ages.old"] + 12**0.5 * runs["x"])


def test_shares_have_one_index_together(table):
    indices = swathe.sensitivity_indices(*table, cores=1).set_index("parameter")
    assert indices["total"].to_dict() == pytest.approx({"ages": 0.5, "x": 0.5}, abs=0.03)


def test_a_saved_fit_takes_shares_and_gives_them_one_importance(table, tmp_path):
    fit = swathe.fit_predictor(*table, "y", learners="forest", cores=1)
    assert set(fit.tables["importance"]["parameter"]) == {"ages", "x"}
    fit.save(tmp_path / "fit.zip")
    [answer] = swathe.predict(tmp_path / "fit.zip", {"ages": SETTING["ages"], "x": 0.5}).to_dict("records")
    assert answer["ages.old"] == 0.625 and answer["y"] == pytest.approx(4.38, abs=0.8)
    with pytest.raises(swathe.SwatheError, match=r"sum to 0\.5"):
        swathe.predict(tmp_path / "fit.zip", {"ages": SETTING["ages"] | {"old": 0.125}, "x": 0.5})
