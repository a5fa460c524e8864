from pathlib import Path

import civil_violence_oracle
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import swathe
from swathe.models.civil_violence.model import outbursts

REFERENCE = pd.read_csv(Path(__file__).parent / "data" / "civil_violence_reference.csv", comment="#")
NAMES = (
    *("lattice_size", "citizens", "citizen_vision", "leo_vision", "leo_speed", "max_jail_term", "leo_density"),
    *("always_active_ratio", "never_active_ratio", "days"),
)
CASES = [
    (24, 380, 3.5, 2.9, 4, 6, 0.03, 0.05, 0.3, 26),
    (20, 250, 2, 5, 1, 0, 0.02, 0.1, 0.5, 12),  # No time in jail.
    (6, 33, 9, 4, 3, 3, 0.09, 0.2, 0.1, 25),  # Full, with discs that reach around the torus.
    (9, 40, 0, 0, 2, 9, 0.1, 0.02, 0.5, 10),
    (12, 100, 4, 4, 4, 9, 0, 0.02, 0.5, 5),  # No officer.
    (44, 200, 20, 20, 2, 5, 0.002, 0.1, 0.2, 4),  # Counts too large to share 32 bits.
]


@pytest.mark.parametrize("case", CASES)
def test_the_trajectory_equals_that_of_a_plain_scan(case):
    params = dict(zip(NAMES, case, strict=True))
    series = swathe.simulate("civil_violence", params, seed=7).series
    daily, arrests, unarrested = civil_violence_oracle.simulate(params, 7)
    assert daily[:, :2].any()
    assert [series[name].tolist() for name in ("actives", "arrests", "jailed")] == (daily.T * 1000 / case[1]).tolist()
    assert series["citizen_arrests"].tolist() == arrests
    if params["days"] <= 25:  # Only the last day is sampled.
        assert series["citizen_unarrested"] == pytest.approx(unarrested, abs=1e-6)


def test_outbursts_are_stretches_above_the_threshold():
    outputs = outbursts(np.array([60, 50, 0, 51, 90, 70, 0, 0, 0, 120]), 50)
    assert outputs == {"outbursts_per_year": 3 * 36.5, "peak_actives_per_1000": 90, "waiting_time": 4.5}
    outputs = outbursts(np.zeros(9), 50)
    assert outputs["peak_actives_per_1000"] == 0 and np.isnan(outputs["waiting_time"])


def test_more_agents_than_cells_is_an_error_and_in_a_campaign_one_failed_run(project):
    with pytest.raises(swathe.SwatheError, match="40,000 citizens and 400 officers are more agents than the 40,000"):
        swathe.simulate("civil_violence", {"lattice_size": 200})
    project.change(model="civil_violence", fixed={"lattice_size": 10, "days": 2}, parameters={"citizens": [50, 100]})
    assert project.run()["status"].tolist() == ["ok", "error"]


@pytest.mark.parametrize("row", REFERENCE.to_dict("records"), ids=["outbursts", "lasting violence"])
@pytest.mark.slow
def test_mean_outputs_agree_with_a_second_implementation(row):
    """The margin is 0.4% to 3.3% of a mean, except for the number and the peaks of outbursts."""
    params, ours, theirs = {name: row[name] for name in NAMES if name in row}, 120, 1000
    outputs = pd.DataFrame(swathe.simulate("civil_violence", params, seed).outputs for seed in range(ours))
    names = [name for name in outputs if f"{name}_mean" in row]
    limit = stats.norm.isf(0.001 / 2 / (len(names) * len(REFERENCE)))
    assert len(names) == 9
    for name in names:
        margin = limit * row[f"{name}_std"] * np.sqrt(1 / ours + 1 / theirs)
        assert outputs[name].mean() == pytest.approx(row[f"{name}_mean"], abs=margin, rel=1e-5), name


@pytest.mark.slow
def test_the_defaults_give_the_arrests_of_a_second_implementation():
    """Twelve of its runs lay within these bounds."""
    outputs = pd.DataFrame(swathe.simulate("civil_violence", seed=seed).outputs for seed in range(3)).mean()
    assert 82.9 <= outputs["arrests_always"] <= 83.3 and 0.9985 <= outputs["unarrested_always"] <= 0.9995
