"""Comparing the levels of a policy, from a table of runs."""

from collections.abc import Mapping, Sequence

import pandas as pd

from swathe.api.runs import run_table
from swathe.files.tables import TableSource
from swathe.scenarios.analysis import analyse
from swathe.scenarios.options import ScenarioOptions
from swathe.schema import at
from swathe.space.expressions import Scalar
from swathe.study.spaces import SpaceSource, load_inputs


def scenario_tables(
    space: SpaceSource,
    runs: TableSource,
    outputs: str | Sequence[str] = (),
    *,
    by: str | None = None,
    better: str | Mapping[str, str] | None = None,
    baseline: Scalar | None = None,
    constraints: Sequence[str] = (),
) -> dict[str, pd.DataFrame]:
    """Which level of a policy is best. An argument replaces that key of the study's `scenarios` section.

    Parameters
    ----------
    space : path or mapping
        A study, or just its `parameters`.
    runs : table
        A column for each parameter and output. Every level must have been run at the same settings of the other
        parameters. A setting's replicates are paired across the levels in the order of their rows.
    outputs : str or list of str
    by : str
        The parameter whose levels are the policies.
    better : {"lower", "higher"} or mapping
        For all outputs, or for each.
    baseline : optional
        The level that differences are taken from; by default the first.
    constraints : list of str, optional
        In addition to the study's.

    Returns
    -------
    dict of DataFrame
        The tables that the workflow writes to `scenarios/`, by name.

    Examples
    --------
    >>> import numpy as np
    >>> space = {"risk": {"min": 0, "max": 1}, "plan": ["wait", "act"]}
    >>> risks = np.linspace(0, 1, 50)
    >>> runs = pd.DataFrame({"risk": [*risks, *risks], "plan": ["wait"] * 50 + ["act"] * 50})
    >>> runs["loss"] = np.where(runs["plan"] == "wait", runs["risk"], 0.3)
    >>> tables = scenario_tables(space, runs, "loss", by="plan", better="lower")
    >>> tables["winners"]["best"][0], tables["flips"]["rule"][0]
    ('act', 'risk <= 0.3')
    """
    inputs = load_inputs(space, constraints)
    given = {"outputs": outputs or None, "by": by, "better": better, "baseline": baseline}
    with at("scenarios"):
        options = ScenarioOptions.replaced(inputs.analysis.scenarios, inputs.folder, **given)
        options.check_names(None, inputs.space)
    table, limit = run_table(runs, inputs.space, options.outputs), inputs.analysis.max_failed_share
    return analyse(inputs.space, "runs", table, options, max_failed_share=limit, exhaustive=False)
