"""A series keeps the steps that its model gives it, wherever steps are read."""

import numpy as np
import pandas as pd
import pytest

import swathe
from swathe.models.printed import read_outputs

TOWN = """
import mesa

class Walker(mesa.Agent):
    walked = 0
    def step(self):
        self.walked += self.model.speed * (self.model.steps > {idle})

class Town(mesa.Model):
    def __init__(self, speed=1, seed=None):
        super().__init__(seed=seed)
        self.speed, self.total, self.walkers = speed, 0, Walker.create_agents(self, {agents})
        self.datacollector = mesa.DataCollector({{"walked": lambda m: m.total + sum(a.walked for a in m.agents)}})
        {init}
    def collect(self):
        self.datacollector.collect(self)
    def walk(self):
        self.agents.do("step")
        self.total += self.speed * (not self.agents)
    def step(self):
        {step}
"""


@pytest.mark.parametrize("agents", [0, 1])
@pytest.mark.parametrize(
    ("init", "step", "steps"),
    [
        ("self.collect()", "self.walk(); self.collect()", [0, 1, 2, 3, 4]),
        ("", "self.walk(); self.collect()", [1, 2, 3, 4]),
        ("", "self.collect(); self.walk()", [0, 1, 2, 3]),
        ("self.collect()", "self.collect(); self.walk()", [0, 0, 1, 2, 3]),
        ("", "self.collect(); self.walk(); self.collect()", [0, 1, 1, 2, 2, 3, 3, 4]),
        ("", "self.walk(); self.steps % 2 or self.collect()", [2, 4]),
        ("", "self.walk()", [4]),
    ],
)
def test_a_mesa_row_has_the_step_that_it_describes(tmp_path, agents, init, step, steps):
    (tmp_path / "town.py").write_text(TOWN.format(init=init, step=step, agents=agents, idle=0))
    run = swathe.simulate({"mesa": f"{tmp_path}/town.py:Town", "steps": 4})
    assert run.series["walked"].tolist() == run.steps["walked"].tolist() == steps


def test_counting_before_a_row_is_not_mistaken_for_the_steps_work(tmp_path):
    step = "self.noise = self.random.random(); self.collect(); self.walk()"
    (tmp_path / "town.py").write_text(TOWN.format(init="", step=step, agents=1, idle=2))
    run = swathe.simulate({"mesa": f"{tmp_path}/town.py:Town", "steps": 5})
    assert run.steps["walked"].tolist() == [0, 1, 2, 3, 4]


def test_a_mesa_model_may_change_an_array_in_place(tmp_path):
    init = "import numpy; self.total = numpy.zeros(())"
    (tmp_path / "town.py").write_text(TOWN.format(init=init, step="self.walk(); self.collect()", agents=0, idle=0))
    assert swathe.simulate({"mesa": f"{tmp_path}/town.py:Town", "steps": 2}).steps["walked"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("printed", "steps"),
    [
        ("day,ill\n1,5\n2,6\n", [1, 2]),
        ("year,step,ill\n2020,0,5\n2021,12,6\n", [0, 12]),
        ("day,state,n\n7,ill,5\n0,well,1\n7,well,1\n14,ill,6\n", [0, 7, 14]),
        ('[{"Time": 0.1, "ill": 5}, {"Time": 0.30000000000000004, "ill": 6}]', [0.1, 0.3]),
        ('{"time": [3, 1], "ill": [5, 6]}', None),
        ('{"day": [1, 2, 3], "ill": [5, 6]}', None),
    ],
)
def test_a_program_tells_its_steps_in_a_column(printed, steps):
    np.testing.assert_equal(read_outputs(printed.encode()).steps.get("ill"), steps)


def weekly(params, seed):
    days = np.arange(7, 43, 7)
    return {"day": days, "ill": params["rate"] * days + np.random.default_rng(seed).normal(0, 0.1, len(days))}


@pytest.mark.slow
def test_reductions_and_analyses_use_the_models_steps(tmp_path):
    reduce = {
        "fortnight": {"series": "ill", "statistic": "at", "step": 14},
        "peak": {"series": "ill", "statistic": "step_of_max"},
        "takeoff": {"series": "ill", "statistic": "first_above", "level": 25, "within": 50},
    }
    study = {"model": weekly, "parameters": {"rate": {"min": 1, "max": 3}}}
    for folder, earlier in (("made", {"reduce": reduce}), ("kept", {"keep": ["ill"]})):
        for series in (earlier, {"reduce": reduce}):
            with swathe.Campaign(study | {"series": series}, results=tmp_path / folder) as campaign:
                run = campaign.evaluate([{"rate": 2}]).iloc[0]
        assert (round(run["fortnight"]), run["peak"], run["takeoff"]) == (28, 42, 14)

    study |= {"designs": {"main": {"kind": "sobol", "size": 32}}, "sensitivity": {"outputs": ["ill"]}}
    study["calibration"] = {"observed": {"ill": {14: 28, 35: 70}}, "runs": 50, "draws": 500}
    campaign = swathe.run(study, results=tmp_path)
    assert campaign.table("calibration/summary")["median"].item() == pytest.approx(2, abs=0.02)
    assert campaign.table("sensitivity/over_time")["step"].tolist() == [*range(7, 43, 7)]
    assert pd.read_csv(tmp_path / "study/figures/series.csv")["step"].tolist() == [*range(7, 43, 7)]

    study["calibration"]["observed"] = {"ill": [0, 14, 28]}
    with pytest.raises(swathe.SwatheError, match=r"at step 0, and no run has.* 7, 14, 21, \.\.\., 42"):
        swathe.run(study, results=tmp_path)
