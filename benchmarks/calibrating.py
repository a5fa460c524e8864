"""A calibration's rounds in one process, without the store, so that hundreds can be tried."""

import time

import numpy as np
import pandas as pd

from swathe.calibration.analysis import analyse
from swathe.calibration.data import Data
from swathe.calibration.options import CalibrationOptions
from swathe.calibration.rounds import Evidence, next_round
from swathe.space.region import read_space


def calibrate(parameters, model, seed=0, constraints=(), **section):
    """The tables, and the CPU seconds that the method took. A run fails if it raises an ArithmeticError."""
    space, options = read_space(parameters, constraints), CalibrationOptions(**section)
    data, random = Data(options.observed, options.noise), np.random.default_rng(seed)
    rounds, evidence, start, simulating = [], None, time.process_time(), 0

    def run(params, seed):
        try:
            return model(params, seed) | {"status": "ok", "seed": seed}
        except ArithmeticError:
            return {"status": "error", "seed": seed}

    for number, size in enumerate(options.round_sizes, 1):
        rows, before = next_round(space, evidence, number, seed)[:size], time.process_time()
        runs = list(map(run, rows[space.names].to_dict("records"), random.integers(2**31, size=size).tolist()))
        simulating += time.process_time() - before
        rounds.append(pd.concat([rows, pd.DataFrame(runs)], axis=1))
        evidence = Evidence.of(space, data, pd.concat(rounds))
    return analyse(evidence, options.draws, seed), time.process_time() - start - simulating
