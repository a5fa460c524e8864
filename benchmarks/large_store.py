"""Resuming, gathering and scoring a store of 1.6 and of 16 million runs. The runs are written, not simulated."""

import tempfile

import numpy as np
from measuring import Bench

from swathe.campaign import parquet
from swathe.campaign.segments import SegmentWriter
from swathe.campaign.workers.messages import OUTPUT, PARAMETER

OUTPUTS = "vwxyz"


def study(rows, chunks):
    return {
        "model": {"python": "model.py:run"},
        "parameters": {name: {"min": 0, "max": 100, "step": 1} for name in "abcdefg"},
        "replicates": 4,
        "designs": {
            "train": {"kind": "random", "size": 250},
            "main": {"kind": "random", "size": rows, "chunks": chunks},
        },
        "prediction": {
            "outcomes": {"low": {"value": "y", "below": 80, "share": 0.5}, "tenths": {"value": "y", "quantiles": 10}}
        },
    }


def pretend_to_run(bench, design):
    folder, random = bench.workspace.store.runs_folder(bench.workspace.fingerprint) / design, np.random.default_rng(0)
    with parquet.reading(bench.workspace.schedule_folder(design) / "schedule.parquet") as schedule:
        writer = SegmentWriter(bench.workspace, folder, 0)
        writer.save(schedule.read_row_group(0)[:1], [("ok", "", 0.0, dict.fromkeys(OUTPUTS, 0.0), {})])
        [example] = folder.iterdir()
        with parquet.reading(example) as file:
            about, row = parquet.provenance_of(file, example), file.read()
        example.unlink()
        for chunk in range(schedule.num_row_groups):
            runs = schedule.read_row_group(chunk)
            signal = runs[PARAMETER + "a"].to_numpy() + runs[PARAMETER + "b"].to_numpy()
            for name in row.column_names[runs.num_columns :]:
                varies = name.startswith(OUTPUT) or name == "seconds"
                runs = runs.append_column(
                    name,
                    [signal + random.normal(size=len(runs))] if varies else row[name].take(np.zeros(len(runs), int)),
                )
            parquet.write(folder / f"{chunk}-0.parquet", runs, about)


if __name__ == "__main__":
    for rows, chunks in ((400_000, 100), (4_000_000, 1000)):
        with tempfile.TemporaryDirectory() as folder:
            bench, costs = Bench(folder, study(rows, chunks), "def run(params, seed): ..."), {}
            for design in ("train", "main"):
                costs = {"design": bench.stage(f"design-{design}"), "schedule": bench.schedule(design)}
                pretend_to_run(bench, design)
                costs |= {"resume": bench.schedule(design), "gather": bench.stage(f"runs-{design}")}
            bench.stage("fit")
            costs["score"] = bench.stage("score", cores=2)
            print(
                f"{4 * rows:,} runs:",
                ", ".join(f"{n} {s:.0f} s, {m:.0f} MB" for n, (s, m) in costs.items()),
                flush=True,
            )
