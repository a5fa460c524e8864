"""Small jobs beside another release of swathe: `small_jobs.py CHECKOUT`, where that checkout has its own `.venv`.

Each job is made turn about by both, and the quickest of several turns counts. Kernels are compiled beforehand.
"""

import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from features import BOX, runs_table, workflow
from measuring import CHECKOUT, usage

SNAKEMAKE = ["snakemake", "--cores", "all"]
OTHER = Path(sys.argv[1]).resolve()


def measured(checkout, command, folder=".", fresh=False):
    if fresh:
        for name in ("results", ".snakemake"):
            shutil.rmtree(Path(folder, name), ignore_errors=True)
    path = f"{checkout / '.venv/bin'}{os.pathsep}{os.environ['PATH']}"
    return usage(*command, cwd=folder, env=os.environ | {"PATH": path})


def compare(label, theirs, *ours, turns=1):
    sides = [(OTHER, *theirs), *((CHECKOUT, *job) for job in ours)]
    (wall, _, cpu), *others = np.min([[measured(*side) for side in sides] for _ in range(turns)], axis=0)
    for (command, *_), (our_wall, _, our_cpu) in zip(ours, others, strict=True):
        print(
            f"{label}, {' '.join(command[:2])}: {our_wall:.2f} s against {wall:.2f} ({wall / our_wall:.1f}x); "
            f"CPU {our_cpu:.1f} s against {cpu:.1f} ({cpu / our_cpu:.1f}x)",
            flush=True,
        )


def starter():
    for checkout, folder in ((OTHER, "theirs"), (CHECKOUT, "ours")):
        measured(checkout, ["swathe", "init", folder])
    measured(CHECKOUT, ["swathe", "run"], "ours")
    compare("The starter", (SNAKEMAKE, "theirs", True), (["swathe", "run"], "ours", True), (SNAKEMAKE, "ours", True))
    compare("Nothing to do", (SNAKEMAKE, "theirs"), (SNAKEMAKE, "ours"), (["swathe", "run"], "ours"), turns=5)


def demo():
    theirs, ours = ([*SNAKEMAKE, "--config", f"results={Path(name).resolve()}"] for name in ("theirs", "ours"))
    compare("The demo", (theirs, OTHER), (ours, CHECKOUT))


def sensitivity():
    command = ["swathe", "sensitivity", "study.yaml", "--runs", "runs.csv", "-o", "out"]
    workflow(parameters=BOX)
    for runs, turns in ((300, 3), (3000, 1)):
        runs_table(runs)
        compare(f"{runs:,} runs", [command], [command], turns=turns)


def predictions():
    workflow(parameters=BOX, designs=runs_table(5000), prediction={"outcomes": {"y": "y"}})
    pd.DataFrame(np.random.default_rng(0).random((500_000, 6)), columns=list(BOX)).to_csv("new.csv", index=False)
    measured(OTHER, [*SNAKEMAKE, "-s", OTHER / "Snakefile", "--until", "fit_predictor", "--config", "results=theirs"])
    measured(CHECKOUT, ["swathe", "run"])
    command = ["swathe", "predict", "study.yaml", "new.csv", "-o", "answers.csv"]
    compare("500,000 answers", [[*command, "--results", "theirs"]], [command])


if __name__ == "__main__":
    for job in (starter, demo, sensitivity, predictions):
        if job.__name__ in (sys.argv[2:] or [job.__name__]):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                job()
