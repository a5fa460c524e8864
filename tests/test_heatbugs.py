import json
import os
import subprocess
import sys
from pathlib import Path

import heatbugs_oracle
import numba
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import swathe
from swathe.models.heatbugs.diffusion import by_blocks, by_rows
from swathe.models.heatbugs.grid import SIDE, STRIDE, cold_grid
from swathe.models.heatbugs.kernel import Parameters, unhappiness

NAMES = Parameters._fields
CASES = [
    (100, 10, 40, 5, 25, 0.01, 0.9, 0, 60),
    (201, 150, 200, 0, 3, 0.5, 1.0, 30, 60),
    (1, 0, 0, 0, 0, 0.0, 0.0, 0, 5),
    (60, 5, 5, 5, 5, 0.0, 0.0, 50, 40),  # Unhappiness of exactly 0, and ties everywhere.
    (80, 40, 10, 25, 5, 1.0, 0.3, 100, 20),
    (30, 0, 90, 0, 2, 0.97, 0.1, 5, 120),  # Heat decays to the cut-off.
    (7000, 0, 200, 1, 100, 0.2, 0.5, 10, 4),  # Crowded, on every border.
    (10000, 0, 200, 1, 100, 0.2, 0.5, 10, 2),
]


@pytest.mark.parametrize("case", CASES)
def test_the_kernel_equals_the_oracle_bit_for_bit(case):
    params, seed = dict(zip(NAMES, case, strict=True)), 2**63 + sum(map(int, case))
    series = swathe.simulate("heatbugs", params, seed=seed).series["unhappiness"]
    assert series.tolist() == heatbugs_oracle.unhappiness(params, seed).tolist()


@pytest.mark.slow
def test_every_setting_agrees_with_netlogo():
    reference = pd.read_csv(Path(__file__).parent / "data" / "heatbugs_netlogo.csv", comment="#")
    columns = ["avg_all", "avg_final", "std_final", "min_final", "max_final", "mean_temp_end"]
    ours, theirs = 32, 8
    limit = stats.t.isf(0.001 / 2 / (len(reference) * len(columns)), ours + theirs - 2)
    for row in reference.to_dict("records"):
        parameters = Parameters(*(int(row[n]) for n in NAMES[:5]), *(float(row[n]) for n in NAMES[5:8]), 600)
        values = []
        for seed in range(ours):
            grid = cold_grid()
            series = unhappiness(parameters, np.uint64(seed), grid)
            final, heat = series[-200:], grid.reshape(-1, STRIDE)[:SIDE, :SIDE].mean(dtype=float)
            values.append([series.mean(), final.mean(), final.std(), final.min(), final.max(), heat])
        for name, sample in zip(columns, np.transpose(values), strict=True):
            pooled = ((ours - 1) * sample.var(ddof=1) + (theirs - 1) * row[f"{name}_std"] ** 2) / (ours + theirs - 2)
            # Where no seed matters, what is left is float32's rounding, which builds up over 1 / evaporation ticks.
            rounding = 2.0**-24 / row["evaporation_rate"] * row[f"{name}_mean"] + 1e-6
            allowed = limit * np.sqrt(pooled * (1 / ours + 1 / theirs)) + rounding
            assert abs(sample.mean() - row[f"{name}_mean"]) <= allowed, (parameters, name)


def test_every_way_to_walk_the_grid_gives_the_oracles_bits():
    heat = np.random.default_rng(0).random((SIDE, SIDE), np.float32) ** 200
    keep, share = np.float32(0.5 * 0.75), np.float32(0.5 / 8 * 0.75)
    for walk in (by_rows, by_blocks(4), by_blocks(8)):
        grid = cold_grid()
        grid.reshape(-1, STRIDE)[:SIDE, :SIDE] = heat
        numba.njit(lambda *given: walk(*given))(grid, keep, share)  # noqa: B023
        assert (grid.reshape(-1, STRIDE)[:SIDE, :SIDE] == heatbugs_oracle.diffuse(heat, 0.5, 0.25)).all()


def test_outputs_summarise_the_final_window():
    run = swathe.simulate("heatbugs", {"bug_count": 50.0, "ticks": 90, "window": 20}, seed=3)
    series = run.series["unhappiness"]
    final = series[70:]
    assert run.outputs == {
        "avg_all": series.mean(),
        "avg_final": final.mean(),
        "std_final": final.std(),
        "min_final": final.min(),
        "max_final": final.max(),
        "unhappiness": series[-1],
    }


@pytest.mark.slow
def test_a_generic_processor_gives_the_same_bits():
    params = [dict(zip(NAMES, (*case[:-1], 300), strict=True)) for case in CASES[:6]]
    code = f"import swathe, json; print(json.dumps([swathe.simulate('heatbugs', p, 5).outputs for p in {params}]))"
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"NUMBA_CPU_NAME": "generic"})
    assert json.loads(printed) == [swathe.simulate("heatbugs", p, 5).outputs for p in params]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"bug_cont": 5}, "Did you mean 'bug_count'"),
        ({"bug_count": 10001}, "outside the model's range"),
        ({"bug_count": 2.5}, "not a whole number"),
        ({"diffusion_rate": float("nan")}, "outside the model's range"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(swathe.SwatheError, match=message):
        swathe.simulate("heatbugs", params, seed=1)
