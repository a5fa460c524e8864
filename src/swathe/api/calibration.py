"""Calibrating from a table of runs."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from swathe.calibration.analysis import analyse
from swathe.calibration.data import Data
from swathe.calibration.options import CalibrationOptions
from swathe.calibration.rounds import FRESH, ROUND, Evidence
from swathe.errors import SwatheError
from swathe.files.tables import TableSource, describe_source
from swathe.models.series import SeriesOptions
from swathe.run_tables import read_runs
from swathe.scenarios.options import ScenarioOptions
from swathe.schema import at
from swathe.space.stored import to_columns, to_stored
from swathe.study.spaces import SpaceSource, load_inputs


def calibrate(
    space: SpaceSource,
    runs: TableSource,
    observed: TableSource | None = None,
    *,
    noise: Mapping[str, Mapping[str, float]] | None = None,
    draws: int | None = None,
    constraints: Sequence[str] = (),
) -> dict[str, pd.DataFrame]:
    """Which values of the parameters fit the data. An argument replaces that key of the study's `calibration` section.

    This uses only the given runs. With a model, `swathe.run` chooses the runs itself, and needs far fewer.

    Parameters
    ----------
    space : path or mapping
        A study, or just its `parameters`. Their distributions are the prior.
    runs : table
        A column for each parameter and observed output, at settings all over the prior. For observed series it has a
        row for each step.
    observed : mapping, DataFrame or path
        By name, a number, a label, or a series as a list or by step. A table has one row, or a column `step`.
    noise : mapping, optional
        By name, the `sd` or `relative` error of measurement that the runs lack.
    draws : int, default 10,000
    constraints : list of str, optional
        In addition to the study's.

    Returns
    -------
    dict of DataFrame
        The tables that the workflow writes to `calibration/`, by name.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> runs = pd.DataFrame({"rate": random.uniform(0, 10, 500)})
    >>> runs["y"] = 2 * runs["rate"] + random.normal(0, 0.5, 500)
    >>> calibrate({"rate": {"min": 0, "max": 10}}, runs, {"y": 8})["summary"][["median", "low", "high"]].round(1)
       median  low  high
    0     4.0  3.5   4.5
    """
    inputs = load_inputs(space, constraints)
    given: Any = Path(observed).absolute() if isinstance(observed, str | os.PathLike) else observed
    with at("calibration"):
        section = inputs.analysis.calibration
        options = CalibrationOptions.replaced(section, inputs.folder, observed=given, noise=noise, draws=draws)
        options.check({}, None, inputs.space)
    with at("scenarios"):
        if scenarios := ScenarioOptions.replaced(section) if (section := inputs.analysis.scenarios) else None:
            scenarios.check_names(None, inputs.space)
    outputs = [name for name in options.observed if name not in options.series]
    reduce = {name: how for name, how in inputs.analysis.series.reduce.items() if name in outputs}
    with at(describe_source(runs)):
        series_options = SeriesOptions(keep=options.series).model_copy(update={"reduce": reduce})
        table, series = read_runs(runs, inputs.space, outputs, series_options)
        table = table.assign(
            **{ROUND: 0, FRESH: False}, **{n: pd.Series(cells, dtype=object) for n, cells in series.items()}
        )
        studied = inputs.space
        if scenarios:  # The data were observed under the baseline.
            table, studied = table[scenarios.is_baseline(studied, table)], scenarios.at_baseline(studied)
            if not len(table):
                raise SwatheError(f"no run is at the baseline of '{scenarios.by}', under which the data were observed.")
            table = table.assign(**to_stored(studied, to_columns(inputs.space, table)))
        return analyse(Evidence.of(studied, Data(options.observed, options.noise), table), options.draws, inputs.seed)
