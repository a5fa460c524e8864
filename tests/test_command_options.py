"""A command's options do what the arguments of the same names do in Python."""

import numpy as np
import pandas as pd
from projects import swathe as command

import swathe


def runs_in(path, seed, count=60):
    random = np.random.default_rng(seed)
    runs = pd.DataFrame({"a": np.tile([0, 1], count // 2), "b": np.repeat([0, 1], count // 2)})
    runs.assign(y=random.normal(size=count), z=random.normal(size=count)).to_csv(path, index=False)
    return path


def test_compare_takes_a_seed_and_names_with_commas(tmp_path):
    sides = [runs_in(tmp_path / f"{seed}.csv", seed) for seed in (1, 2)]
    verdicts = [str(swathe.compare(*sides, ["a", "b"], outputs=["y", "z"], seed=seed)) for seed in (0, 7)]
    printed = command("compare", *sides, "--parameters", "a,b", "--outputs", "y,z", "--seed", 7)[1]
    assert verdicts[1] in printed and verdicts[0] not in printed


def test_verify_takes_a_seed(tmp_path):
    sides = [tmp_path / f"{side}.npy" for side in range(2)]
    for seed, path in enumerate(sides):
        np.save(path, np.random.default_rng(seed).integers(2, size=(8, 6, 5, 5)))
    verdicts = [str(swathe.verify(None, *sides, seed=seed)) for seed in (0, 7)]
    printed = command("verify", *sides, "--seed", 7)[1]
    assert verdicts[1] in printed and verdicts[0] not in printed


def test_sensitivity_takes_a_baseline_and_a_tolerance(project):
    study = project.change(parameters={name: {"min": 0, "max": 1} for name in "ab"}).path
    runs = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"]).eval("y = 3 * a + b")
    runs.to_csv(table := project.folder / "runs.csv", index=False)
    runs[:1].to_csv(baseline := project.folder / "baseline.csv", index=False)
    options = ["--baseline", baseline, "--tolerance", 0.3, "-o", project.folder / "out"]
    assert command("sensitivity", study, "--runs", table, *options)[0] == 0
    reduction, uncertainty = (pd.read_csv(project.folder / f"out/{n}.csv") for n in ("reduction", "uncertainty"))
    assert reduction["fixable"].sum() == 1  # b holds a tenth of the variance, which is past the default.
    assert "baseline" in set(uncertainty["design"])
