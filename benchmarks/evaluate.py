"""What a call of `Campaign.evaluate` costs, and whether that grows with the store."""

import tempfile
import time
from pathlib import Path

import numpy as np

import swathe

CALLS, BLOCK = 10_000, 1000
STUDY = {"model": lambda params, seed: {"y": 2 * params["x"]}, "parameters": {"x": {"min": 0, "max": 1}}}


def seconds(campaign, rows):
    began = time.perf_counter()
    campaign.evaluate(rows)
    return time.perf_counter() - began


if __name__ == "__main__":
    values = np.random.default_rng(0).random(CALLS + 1_000_000)
    with tempfile.TemporaryDirectory() as folder, swathe.Campaign(STUDY, folder) as campaign:
        print(f"The first call: {seconds(campaign, [{'x': 0}]):.2f} s")
        for kind in ("new", "stored"):
            times = 1e3 * np.array([seconds(campaign, [{"x": x}]) for x in values[:CALLS]])
            first, last = times[:BLOCK].mean(), times[-BLOCK:].mean()
            print(
                f"One {kind} row: {first:.1f} ms in the first {BLOCK:,} of {CALLS:,} calls, {last:.1f} ms in the last"
            )
        print(f"Files of runs: {len(list(Path(folder).rglob('*.parquet')))}")
        print(f"A million rows in one call: {seconds(campaign, {'x': values[CALLS:]}):.1f} s")
        times = [seconds(campaign, [{"x": x / 2}]) for x in values[:BLOCK]]
        print(f"One new row after those: {1e3 * np.mean(times):.1f} ms")
