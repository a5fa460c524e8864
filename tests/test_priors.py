import numpy as np
import pytest
from scipy import stats

import swathe
from swathe import SwatheError
from swathe.space.region import read_space

LAWS = [
    ({"lognormal": {"meanlog": -1, "sdlog": 0.5}}, stats.lognorm(0.5, scale=np.exp(-1))),
    ({"lognormal": {"meanlog": 0, "sdlog": 1}, "min": 2, "max": 9}, stats.lognorm(1)),
    ({"gamma": {"shape": 3, "scale": 2}, "max": 8}, stats.gamma(3, scale=2)),
    ({"gamma": {"shape": 0.5, "rate": 4}}, stats.gamma(0.5, scale=0.25)),
    ({"beta": {"a": 2, "b": 5}}, stats.beta(2, 5)),
    ({"beta": {"a": 2, "b": 5}, "min": 10, "max": 14}, stats.beta(2, 5, 10, 4)),
    ({"triangular": {"mode": 2}, "min": 1, "max": 5}, stats.triang(0.25, 1, 4)),
]


@pytest.mark.parametrize(("given", "law"), LAWS)
def test_quantiles_are_those_of_scipy(given, law):
    shares, (start, stop) = np.linspace(0.01, 0.99, 30), law.cdf([given.get("min", 0), given.get("max", np.inf)])
    assert read_space({"x": given}).parameters["x"].quantile(shares) == pytest.approx(
        law.ppf(start + shares * (stop - start))
    )


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"gamma": {"shape": 2}}, "'scale' or 'rate'"),
        ({"gamma": {"shape": 2, "scale": 1}, "min": 900}, "leave nothing"),
        ({"lognormal": {"meanlog": 0, "sdlog": 1}, "min": -1}, "cannot be negative"),
        ({"triangular": {"mode": 9}, "min": 0, "max": 1}, "between min and max"),
        ({"triangular": {"mode": 1}}, "both 'min' and 'max'"),
        ({"beta": {"a": 1, "b": 1}, "log": True}, "do not go together"),
    ],
)
def test_an_impossible_distribution_is_refused(given, words):
    with pytest.raises(SwatheError, match=words):
        read_space({"x": given})


@pytest.mark.slow
def test_the_other_analyses_take_them(tmp_path):
    parameters = {f"x{n}": given for n, (given, _) in enumerate(LAWS[::2])}
    runs = read_space(parameters).at_quantiles(np.random.default_rng(0).random((120, 4)))
    runs["y"] = sum(runs.values())
    variances = np.var(
        list(read_space(parameters).at_quantiles(np.random.default_rng(1).random((10**5, 4))).values()), axis=1
    )
    assert np.allclose(swathe.sensitivity_indices(parameters, runs)["total"], variances / variances.sum(), atol=0.01)
    swathe.fit_predictor(parameters, runs, "y", learners="forest").save(path := tmp_path / "predictor.zip")
    assert (swathe.predict(path, {name: runs[name][:3] for name in parameters})["outside"] == "").all()
