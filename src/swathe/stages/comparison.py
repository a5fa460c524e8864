"""The stages of a comparison by outputs: running each of two models over a design, and judging their tables."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from swathe.campaign import parquet
from swathe.campaign.designs import Designs
from swathe.campaign.evaluation import Evaluator
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workspace import Workspace
from swathe.design.sampled import take
from swathe.files.tables import read_sheet
from swathe.models.packed_series import unpacked
from swathe.schema import at
from swathe.stages.stage import Stage
from swathe.stages.tables import read_result
from swathe.study.probe import Probe
from swathe.study.study import refuse_too_many_runs
from swathe.surrogates.features import row_count
from swathe.verification.outputs.reading import SIDES, read_both
from swathe.verification.outputs.verdict import judge_outputs

SERIES = " (series)"  # Ends the name of a chunk's column of whole series.
Tables = dict[str, pd.DataFrame]


def simulate(workspace: Workspace, stage: Stage, pool: Pool) -> Tables:
    """A chunk of one side's runs, with their series."""
    study, options, side = workspace.study, workspace.study.options.verification.compare, stage.part.partition("-")[0]
    assert options
    columns, replicates = Designs(workspace).columns(stage.after[0].part), study.compared_replicates
    refuse_too_many_runs(row_count(columns), replicates)
    total = row_count(columns) * replicates
    rows, numbers = np.divmod(np.arange(*stage.share_of(total).indices(total)), replicates)
    if not len(rows):
        return {stage.part: pd.DataFrame()}
    if side == "candidate":
        study = replace(study.probed(Probe(side, study.spelt(options.candidate), role=side)), needs_packed_series=True)
    elif _candidates_series(stage) - set(study.options.series.keep):  # Runs from before the comparison lack these.
        study = replace(study, needs_packed_series=True)
    workspace = Workspace(study, workspace.results)
    with at(f"the {side}"):
        tables = Evaluator(workspace, pool).evaluate(take(columns, rows), numbers)
    series = pd.DataFrame({name: tables["series"][name].to_pandas() for name in study.wanted_series.keep})
    if study.packed_series in series:
        others = pd.DataFrame(list(map(unpacked, series.pop(study.packed_series))))
        series = series.join(others.drop(columns=[*study.space.inputs, *series], errors="ignore"))
    return {
        stage.part: tables["runs"].to_pandas().drop(columns=list(study.space.derived)).join(series.add_suffix(SERIES))
    }


def _candidates_series(stage: Stage) -> set[str]:
    names = set[str]()
    for chunk in (each for each in stage.after if each.kind == stage.kind):
        with parquet.reading(chunk.outputs[0]) as file:
            names |= {name.removesuffix(SERIES) for name in file.schema_arrow.names if name.endswith(SERIES)}
    return names


def compare(workspace: Workspace, stage: Stage, cores: int) -> Tables:
    study, tables = workspace.study, {}
    assert study.options.verification.compare
    for side in SIDES:
        chunks = (read_result(workspace, each.outputs[0]) for each in stage.after if each.part.startswith(side))
        runs = pd.concat([chunk for chunk in chunks if len(chunk)], ignore_index=True)
        tables[side] = _series_in_place(runs, study.options.series.reduce)
    with at(f"{study.label}: verification.compare"):
        sheets = {f"the {side}": read_sheet(tables[side], ()) for side in SIDES}
        level = study.options.verification.compare.level
        verdict = judge_outputs(*read_both(sheets, study.space.names, ()), level=level, seed=0)
    return verdict.tables() | tables


def _series_in_place(runs: pd.DataFrame, reductions: Collection[str]) -> pd.DataFrame:
    """Of their last values, unless a reduction has the name. A run that gave one number has a series of one step."""
    for name in [name.removesuffix(SERIES) for name in runs if name.endswith(SERIES)]:
        lasts = runs.get(name, pd.Series(np.nan, runs.index))
        if name not in reductions and pd.api.types.is_numeric_dtype(lasts):
            runs[name] = runs.pop(name + SERIES).combine_first(lasts.dropna().map(np.atleast_1d).astype(object))
    return runs
