"""Whether Heatbugs labels at 2,000 ticks match those at 25,000: `run_length.py [RESULTS]`, after the reduced study."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import CHECKOUT

import swathe
from swathe.prediction.targets import fix_target
from swathe.space.expressions import parse
from swathe.study.loading import load_study
from swathe.surrogates.runs import RunReader, RunTable, Value

ROWS = 200

if __name__ == "__main__":
    study = load_study(CHECKOUT / "config/heatbugs-reduced.yaml")
    path = Path(sys.argv[1] if sys.argv[1:] else "results", study.name, "runs/train.parquet")
    if not path.exists():
        sys.exit(f"There is no {path}. Make it with `swathe run config/heatbugs-reduced.yaml`.")
    prediction, runs = study.options.prediction, pd.read_parquet(path)
    values = {outcome.value: Value(parse(outcome.value), outcome.name) for outcome in prediction.expanded}

    def samples_of(runs):
        return RunReader(study.space, values, 0).read("runs", RunTable.of("runs", runs, study.space))

    training = samples_of(runs)
    targets = [fix_target(outcome, training) for outcome in prediction.expanded]
    settings = runs[study.space.names].drop_duplicates().sample(ROWS, random_state=0).to_dict("records")

    def labels(ticks, first_seed):
        rows = [
            setting
            | swathe.simulate("heatbugs", study.inputs.fixed | setting | {"ticks": ticks}, first_seed + n).outputs
            for n, setting in enumerate(np.repeat(settings, 4))
        ]
        samples = samples_of(pd.DataFrame(rows).assign(status="ok"))
        return pd.DataFrame({target.name: target.truth(samples)[1] for target in targets})

    short, again, long = labels(2000, 0), labels(2000, 10**6), labels(25_000, 2 * 10**6)
    agreement = pd.DataFrame({"other seeds": (short == again).mean(), "25,000 ticks": (short == long).mean()})
    print(agreement.groupby(agreement.index.str.split("_").str[0]).mean().round(3))
