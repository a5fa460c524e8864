"""The stages of a calibration: each round is chosen and simulated, and then the posterior is inferred."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from swathe.calibration.analysis import analyse
from swathe.calibration.data import Data
from swathe.calibration.rounds import FRESH, ROUND, Evidence, next_round
from swathe.campaign import parquet
from swathe.campaign.failures import all_failed
from swathe.campaign.rounds import calibration_round, chosen_rows, keep_rows
from swathe.campaign.workspace import Workspace
from swathe.models.series import with_steps
from swathe.schema import at
from swathe.space import columns
from swathe.space.stored import to_columns, to_stored
from swathe.stages.stage import Stage
from swathe.stages.tables import read_result

Tables = dict[str, pd.DataFrame]


def choose(workspace: Workspace, stage: Stage, cores: int) -> Tables:
    study, number = workspace.study, int(stage.part)
    if (rows := chosen_rows(workspace, name := calibration_round(workspace, number))) is None:
        evidence = _evidence(workspace, pd.concat(_runs_before(stage))) if stage.after else None
        table = next_round(study.calibrated_space, evidence, number, study.options.seed)
        keep_rows(workspace, name, rows := pa.Table.from_pandas(_as_stored(workspace, table), preserve_index=False))
    return {stage.part: rows[: study.round_sizes[number - 1]].to_pandas()}


def _as_stored(workspace: Workspace, table: pd.DataFrame) -> pd.DataFrame:
    """A policy that is held at its baseline takes the type of all its levels."""
    study = workspace.study
    return table.assign(**to_stored(study.space, to_columns(study.calibrated_space, table)))


def infer(workspace: Workspace, stage: Stage, cores: int) -> Tables:
    study, runs = workspace.study, pd.concat(_runs_before(stage))
    assert study.options.calibration
    evidence = _evidence(workspace, runs)
    with at(f"{study.label}: calibration"):
        tables = analyse(evidence, study.options.calibration.draws, study.options.seed)
    round_runs = runs[runs[ROUND] > 0].drop(columns=[FRESH, *with_steps(study.observed_series, runs.columns)])
    numbers, name_clashes = round_runs.pop(ROUND), columns.ROUND in round_runs
    round_runs.insert(round_runs.columns.get_loc("replicate"), ROUND if name_clashes else columns.ROUND, numbers)
    return tables | {"posterior": _as_stored(workspace, tables["posterior"]), "runs": round_runs}


def _runs_before(stage: Stage) -> Iterator[pd.DataFrame]:
    """Of earlier rounds, and of other designs where they are under the policy that the data were observed under."""
    workspace, study = stage.workspace, stage.workspace.study
    for earlier in stage.after:
        runs = read_result(workspace, earlier.outputs[0])
        if earlier.kind == "runs":
            runs = runs.assign(**{ROUND: 0, FRESH: False})
            if study.observed_series:
                with parquet.reading(earlier.outputs[1]) as file:
                    observed = with_steps(study.observed_series, file.schema_arrow.names)
                    runs[observed] = file.read(observed).to_pandas()
        scenarios = study.options.scenarios
        yield runs[scenarios.is_baseline(study.space, runs)] if scenarios else runs


def _evidence(workspace: Workspace, runs: pd.DataFrame) -> Evidence:
    study, calibration = workspace.study, workspace.study.options.calibration
    assert calibration
    with at(f"{study.label}: calibration"):
        if not (runs["status"] == columns.OK).any():
            raise all_failed(study, len(runs), runs["error"].iloc[0])
        runs = runs.assign(**to_stored(study.calibrated_space, to_columns(study.space, runs)))
        return Evidence.of(study.calibrated_space, Data(calibration.observed, calibration.noise), runs)
