"""The time and memory of `swathe sensitivity` on large tables of eight inputs."""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import timed

NAMES = list("abcdefgh")


def outputs(x, count, random):
    """Smooth, kinked and jumping responses in turn, with noise."""
    for n in range(count):
        ridge, product = x @ random.normal(size=8), x[:, n % 8] * x[:, (n + 3) % 8]
        shape = [np.sin(ridge), np.abs(ridge - ridge.mean()), ridge > ridge.mean()][n % 3]
        yield f"y{n}", shape + 2 * product + random.normal(0, 0.1, len(x))


if __name__ == "__main__":
    for runs, count in ((500, 1), (10_000, 9)):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            x = (random := np.random.default_rng(0)).random((runs, 8))
            pd.DataFrame(x, columns=NAMES).assign(**dict(outputs(x, count, random))).to_csv("runs.csv", index=False)
            Path("s.yaml").write_text(json.dumps({"parameters": {name: {"min": 0, "max": 1} for name in NAMES}}))
            seconds, memory = timed("swathe", "sensitivity", "s.yaml", "--runs", "runs.csv", "-o", "out")
            print(f"{runs:,} runs, {count} output(s): {seconds:.0f} s, {memory:.0f} MB in the largest process")
