import numpy as np
import pytest

from swathe import SwatheError
from swathe.study.loading import load_study

SERIES = [1, 4, 9, 9, 2]


def test_outputs_are_made_from_a_series_and_a_run_that_never_crosses_is_censored(project):
    project.write(
        "model.py", f"import numpy\ndef run(params, seed): return {{'s': params['x'] * numpy.array({SERIES})}}"
    )
    reductions = {
        "total": {"statistic": "sum"},
        "when": {"statistic": "step_of_max"},
        "second": {"statistic": "at", "step": 1},
        "beyond": {"statistic": "at", "step": 5},
        "past": {"statistic": "first_above", "level": 9, "within": 5},
        "under": {"statistic": "first_below", "level": 2, "within": 4},
    }
    reduce = {name: how | {"series": "s"} for name, how in reductions.items()}
    runs = project.change(parameters={"x": [1, 3]}, series={"reduce": reduce}).run()
    expected = {"total": [25, 75], "when": [2, 2], "second": [4, 12], "beyond": [np.nan] * 2}
    expected |= {"past": [5, 1], "past_censored": [1, 0], "under": [0, 4], "under_censored": [0, 1]}
    np.testing.assert_equal(runs[list(expected)].to_dict("list"), expected)
    project.stage("report")
    assert "50.0% of the runs of main, s never crosses 9" in (project.results / "study/report.html").read_text()


@pytest.mark.parametrize(
    ("how", "words"),
    [({"statistic": "first_above", "level": 1}, "within"), ({"statistic": "sum", "step": 1}, "takes no 'step'")],
)
def test_a_reduction_needs_just_its_own_keys(project, how, words):
    with pytest.raises(SwatheError, match=words):
        load_study(project.change(series={"reduce": {"y": how | {"series": "s"}}}).path)
