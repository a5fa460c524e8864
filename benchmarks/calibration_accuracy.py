"""The tasks of Lueckmann et al. (2021), through `swathe.run`: `calibration_accuracy.py FOLDER RUNS [TASK ...]`.

FOLDER has their observations and reference posteriors, and `tasks.py` with the models and the score. With `--peer`,
pyABC or sbi is run in place of swathe, on the same budget.
"""

import argparse
import importlib
import sys
import tempfile
import time

import numpy as np
from calibration_peers import PEERS


def with_swathe(prior, model, observed, runs, draws):
    """The CPU time is this process's, which has the report but not the model's runs."""
    import swathe

    study = {"model": model, "parameters": prior, "calibration": {"observed": observed, "runs": runs, "draws": draws}}
    with tempfile.TemporaryDirectory() as results, swathe.run(study, results, cores=1) as campaign:
        return campaign.table("calibration/posterior")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("runs", type=int)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--peer", choices=PEERS)
    parser.add_argument("--observations", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--draws", type=int, default=10_000)
    options = parser.parse_args()
    sys.path.insert(0, options.folder)
    tasks, method = importlib.import_module("tasks"), PEERS.get(options.peer, with_swathe)
    for task in options.tasks or tasks.PRIORS:
        scores, seconds = [], []
        for number in options.observations:
            start, observed = time.process_time(), tasks.observation(task, number)
            draws = method(tasks.PRIORS[task], getattr(tasks, task), observed, options.runs, options.draws)
            seconds.append(time.process_time() - start)
            scores.append(tasks.c2st(tasks.reference(task, number)[: options.draws], draws[list(tasks.PRIORS[task])]))
        print(
            f"{task}: C2ST {np.mean(scores):.3f} {np.round(scores, 3)}, CPU seconds {np.round(seconds, 1)}", flush=True
        )
