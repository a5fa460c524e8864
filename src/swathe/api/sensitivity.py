"""Sensitivity analysis of a table of runs."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from swathe.api.runs import run_table
from swathe.campaign.workers.pool import usable_cores
from swathe.design.build import plan_of
from swathe.design.kinds import Saltelli
from swathe.design.saltelli import Plan
from swathe.files.tables import TableSource
from swathe.schema import at
from swathe.sensitivity.analysis import analyse
from swathe.sensitivity.options import SensitivityOptions
from swathe.space.expressions import names_in, parse
from swathe.space.keys import setting_keys
from swathe.space.stored import to_columns
from swathe.study.spaces import Inputs, SpaceSource, load_inputs
from swathe.surrogates.runs import RunTable

log = logging.getLogger(__name__)


def sensitivity_tables(
    space: SpaceSource,
    runs: TableSource,
    outputs: str | Sequence[str] = (),
    *,
    constraints: Sequence[str] = (),
    groups: Mapping[str, Sequence[str]] | None = None,
    boundaries: Mapping[str, str] | None = None,
    baseline: TableSource | None = None,
    tolerance: float | None = None,
    cores: int | None = None,
) -> dict[str, pd.DataFrame]:
    """Every table of a sensitivity analysis. An argument replaces that key of the study's `sensitivity` section.

    Parameters
    ----------
    space : path or mapping
        A study, or just its `parameters`.
    runs : table
        A column for each parameter and output. Rows with equal settings are replicates. If it has a row for each step,
        the series that the study keeps get indices over time.
    outputs : str or list of str, optional
        By default all. A text output is analysed class by class, under names like `phase = endemic`.
    constraints : list of str, optional
        In addition to the study's.
    groups : mapping, optional
        Named lists of parameters that also get indices together.
    boundaries : mapping, optional
        Named conditions on a run, each to be separated by a formula in two parameters.
    baseline : table, optional
        Runs at fixed parameters, to set the outputs' distributions against.
    tolerance : float, optional
        The share of the variance that fixing parameters may cost.
    cores : int, optional
        By default all. The results do not depend on it.

    Returns
    -------
    dict of DataFrame
        The tables that the workflow writes to `sensitivity/`, by name.

    References
    ----------
    Fonoberova, Fonoberov and Mezic (2013), Reliability Engineering & System Safety 118.

    Examples
    --------
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=["a", "b"]).eval("y = 9 * a + b")
    >>> tables = sensitivity_tables({"a": {"min": 0, "max": 1}, "b": {"min": 0, "max": 1}}, runs)
    >>> tables["reduction"][["parameter", "value", "fixable"]]
      parameter value  fixable
    0         b   0.5     True
    """
    given = {"outputs": outputs or None, "groups": groups or None, "boundaries": boundaries, "tolerance": tolerance}
    return _analysed(load_inputs(space, constraints), runs, given, baseline, cores, effects=True)


def _analysed(
    inputs: Inputs,
    runs: TableSource,
    given: Mapping[str, Any],
    baseline: TableSource | None,
    cores: int | None,
    *,
    effects: bool,
) -> dict[str, pd.DataFrame]:
    with at("sensitivity"):
        options = SensitivityOptions.replaced(inputs.analysis.sensitivity, **given)
        options.check_names(None, inputs.space)
    named = [name for text in options.boundaries.values() for name in names_in(parse(text))]
    series = inputs.analysis.series.keep if effects else []
    table = run_table(runs, inputs.space, [*options.outputs, *named] if options.outputs else (), series)
    with at(table.source):
        options.check_names(table.outputs, inputs.space)
    plan = None if options.groups else _matching_plan(inputs, table)
    designs = {"runs": table._replace(generated=bool(plan))}
    if baseline is not None:
        designs["baseline"] = run_table(baseline, inputs.space, table.outputs)
    limit, cores = inputs.analysis.max_failed_share, cores or usable_cores()
    tables = analyse(inputs.space, designs, options, max_failed_share=limit, plan=plan, cores=cores, effects=effects)
    for row in tables["left_out"].query("failed + no_value > 0").itertuples():
        log.warning(
            "%s: left out %s failed run(s) and %s without a value, %s.", row.output, row.failed, row.no_value, row.where
        )
    return tables


def sensitivity_indices(
    space: SpaceSource,
    runs: TableSource,
    outputs: str | Sequence[str] = (),
    *,
    constraints: Sequence[str] = (),
    groups: Mapping[str, Sequence[str]] | None = None,
    cores: int | None = None,
) -> pd.DataFrame:
    """Sobol and derivative-based indices of the mean response.

    Parameters
    ----------
    space, runs, outputs, constraints, groups, cores
        As for `sensitivity_tables`.

    Returns
    -------
    DataFrame
        A row for each output and parameter. Where the runs do not support an output's indices they are NaN, and a
        warning says why. `attrs["fits"]` has each output's metamodel, cross-validated fit and share of noise.

    Examples
    --------
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=["a", "b"]).eval("y = 2 * a + b")
    >>> indices = sensitivity_indices({"a": {"min": 0, "max": 1}, "b": {"min": 0, "max": 1}}, runs)
    >>> indices["total"].round(2).tolist()
    [0.8, 0.2]
    """
    given = {"outputs": outputs or None, "groups": groups or None, "boundaries": {}}
    tables = _analysed(load_inputs(space, constraints), runs, given, None, cores, effects=False)
    for row in tables["fits"].query("note != ''").itertuples():
        log.warning("%s has no indices: %s.", row.output, row.note)
    for row in tables["fits"].query("caveat != ''").itertuples():
        log.warning("%s: %s.", row.output, row.caveat)
    tables["indices"].attrs["fits"] = tables["fits"].set_index("output").to_dict("index")
    return tables["indices"]


def _matching_plan(inputs: Inputs, table: RunTable) -> Plan | None:
    """The plan of one of the study's Saltelli designs, if the table is its runs, with replicates."""
    for given in inputs.analysis.designs.values():
        if given.get("kind") == "saltelli":
            with at("designs"):
                (design := Saltelli.model_validate(given)).check(inputs.space)
            plan, [runs] = plan_of(design, inputs.space, inputs.seed), table.blocks(())
            keys = np.unique(setting_keys(to_columns(inputs.space, runs)))
            if len(runs) >= 2 * len(keys) and np.isin(setting_keys(plan.columns(inputs.space)), keys).all():
                return plan
    return None
