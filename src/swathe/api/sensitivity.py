"""Sensitivity indices from a table of runs."""

import logging
from collections.abc import Mapping, Sequence

import pandas as pd
from joblib import cpu_count

from swathe.design.build import plan_of
from swathe.design.kinds import Saltelli
from swathe.design.saltelli import Plan
from swathe.files.tables import TableSource, describe_source
from swathe.run_tables import read_runs
from swathe.schema import at
from swathe.sensitivity.analysis import Analysis
from swathe.sensitivity.gathering import gather
from swathe.sensitivity.grounds import Grounds
from swathe.sensitivity.spread import output_spread
from swathe.space.expressions import names_in, parse
from swathe.space.keys import setting_keys
from swathe.study.spaces import Inputs, SpaceSource, load_inputs
from swathe.surrogates.omissions import left_out
from swathe.surrogates.samples import Samples

log = logging.getLogger(__name__)


def sensitivity_indices(
    space: SpaceSource,
    runs: TableSource,
    outputs: str | Sequence[str] = (),
    *,
    constraints: Sequence[str] = (),
    groups: Mapping[str, Sequence[str]] | None = None,
    cores: int | None = None,
) -> pd.DataFrame:
    """Sobol and derivative-based indices of the mean response, with a row for each output and parameter.

    `space` is a study file or a mapping with its keys, or just its `parameters`. `runs` is a table with a column for
    each parameter and output, in any order; rows with equal settings are replicates. By default every other column of
    numbers is an output. A text output gets rows for each class, named like `phase = endemic`. Where the runs do not
    support an output's indices they are NaN, and a warning says why. The result's
    `attrs["fits"]` has each output's metamodel, cross-validated fit and share of noise.

    The method is that of Fonoberova, Fonoberov and Mezic (2013), Reliability Engineering & System Safety 118.
    """
    tables = sensitivity_tables(
        space, runs, outputs, constraints=constraints, groups=groups, boundaries={}, cores=cores
    )
    for row in tables["fits"].query("note != ''").itertuples():
        log.warning("%s has no indices: %s.", row.output, row.note)
    for row in tables["fits"].query("caveat != ''").itertuples():
        log.warning("%s: %s.", row.output, row.caveat)
    tables["indices"].attrs["fits"] = tables["fits"].set_index("output").to_dict("index")
    return tables["indices"]


def sensitivity_tables(
    space: SpaceSource,
    runs: TableSource,
    outputs: str | Sequence[str] = (),
    *,
    constraints: Sequence[str] = (),
    groups: Mapping[str, Sequence[str]] | None = None,
    boundaries: Mapping[str, str] | None = None,
    cores: int | None = None,
) -> dict[str, pd.DataFrame]:
    """Every table of the analysis, by name. Arguments replace what the study's own `sensitivity` section says."""
    inputs = load_inputs(space, constraints)
    given = {"outputs": outputs or None, "groups": groups or None, "boundaries": boundaries}
    with at("sensitivity"):
        settings = inputs.analysis.sensitivity_with({key: value for key, value in given.items() if value is not None})
        settings.check_names(None, inputs.space)
    named = [name for text in settings.boundaries.values() for name in names_in(parse(text))]
    needed = [
        name
        for name in dict.fromkeys([*settings.outputs, *named])
        if name not in (*inputs.space.names, *inputs.space.derived)
    ]
    with at(describe_source(runs)):
        table = read_runs(runs, inputs.space, needed if settings.outputs else ()).runs
        found = list(table.columns[table.columns.get_loc("seconds") + 1 :])
        settings.check_names(found, inputs.space)
        chosen = list(dict.fromkeys(settings.outputs)) or found
        gathered = gather(inputs.space, [table], len(table), chosen, settings.boundaries)
        gathered.omissions.refuse_beyond(limit := inputs.analysis.max_failed_share)
        plan = None if settings.groups else _matching_plan(inputs, gathered.samples)
        grounds = Grounds(inputs.space, gathered, generated=plan is not None)
        tables = Analysis(grounds, settings, limit, plan).tables(chosen, cores or cpu_count())
    tables |= {
        "uncertainty": output_spread({"runs": grounds}, chosen),
        "left_out": left_out({"runs": gathered.omissions}),
    }
    for row in tables["left_out"].query("failed + no_value > 0").itertuples():
        log.warning(
            "%s: left out %s failed run(s) and %s without a value, %s.", row.output, row.failed, row.no_value, row.where
        )
    return tables


def _matching_plan(inputs: Inputs, samples: Samples) -> Plan | None:
    """The plan of one of the study's Saltelli designs, if the table is its runs, with replicates."""
    for design in inputs.analysis.designs.values():
        if design.get("kind") == "saltelli" and len(samples.setting) >= 2 * len(samples):
            with at("designs"):
                (own := Saltelli.model_validate(design)).check(inputs.space)
            plan = plan_of(own, inputs.space, inputs.seed)
            if pd.Index(setting_keys(plan.columns(inputs.space))).isin(samples.keys).all():
                return plan
    return None
