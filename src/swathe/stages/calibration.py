"""The stages of a calibration: each round is chosen and simulated, and then the posterior is inferred."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from swathe.calibration.analysis import analyse
from swathe.calibration.data import Data
from swathe.calibration.rounds import FRESH, ROUND, Evidence, next_round
from swathe.campaign import parquet
from swathe.campaign.evaluation import Evaluator
from swathe.campaign.failures import all_failed
from swathe.campaign.rounds import by_replicate, chosen_rows, keep_rows
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workspace import Workspace
from swathe.schema import at
from swathe.space.columns import OK
from swathe.space.stored import to_columns, to_stored
from swathe.stages.stage import Stage
from swathe.stages.tables import read_result

Tables = dict[str, pd.DataFrame]


def choose(workspace: Workspace, stage: Stage, cores: int) -> Tables:
    study, number = workspace.study, int(stage.part)
    if (rows := chosen_rows(workspace, number)) is None:
        evidence = _evidence(workspace, pd.concat(_runs_before(stage))) if stage.after else None
        table = next_round(study.calibrated_space, evidence, number, study.options.seed)
        keep_rows(workspace, number, rows := pa.Table.from_pandas(_as_stored(workspace, table), preserve_index=False))
    return {stage.part: rows[: study.round_sizes[number - 1]].to_pandas()}


def _as_stored(workspace: Workspace, table: pd.DataFrame) -> pd.DataFrame:
    """A policy that is held at its baseline takes the type of all its levels."""
    study = workspace.study
    return table.assign(**to_stored(study.space, to_columns(study.calibrated_space, table)))


def simulate(workspace: Workspace, stage: Stage, pool: Pool) -> Tables:
    study, evaluator = workspace.study, Evaluator(workspace, pool)
    rows = pa.Table.from_pandas(read_result(workspace, stage.inputs[0]))
    chunk, count = int(stage.part.partition("-")[2]), min(len(rows), study.chunks_for(len(rows)))
    own, parts = slice(len(rows) * chunk // count, len(rows) * (chunk + 1) // count), []
    for columns, replicate, group in by_replicate(workspace, rows, own):
        tables = evaluator.evaluate(columns, replicate)
        series = {name: tables["series"][name].to_pandas() for name in study.observed_series}
        parts.append(tables["runs"].to_pandas().assign(**series, **group.select([ROUND, FRESH]).to_pandas()))
    return {stage.part: pd.concat(parts)}


def infer(workspace: Workspace, stage: Stage, cores: int) -> Tables:
    study, runs = workspace.study, pd.concat(_runs_before(stage))
    assert study.options.calibration
    evidence = _evidence(workspace, runs)
    with at(f"{study.label}: calibration"):
        tables = analyse(evidence, study.options.calibration.draws, study.options.seed)
    own = runs[runs[ROUND] > 0].drop(columns=[FRESH, *study.observed_series])
    return tables | {
        "posterior": _as_stored(workspace, tables["posterior"]),
        "runs": own.rename(columns={ROUND: "round"}),
    }


def _runs_before(stage: Stage) -> Iterator[pd.DataFrame]:
    """Of earlier rounds, and of other designs where they are under the policy that the data were observed under."""
    workspace, study = stage.workspace, stage.workspace.study
    for earlier in stage.after:
        runs = read_result(workspace, earlier.outputs[0])
        if earlier.kind == "runs":
            runs = runs.assign(**{ROUND: 0, FRESH: False})
            for name in study.observed_series:
                with parquet.reading(earlier.outputs[1]) as file:
                    runs[name] = file.read([name])[name].to_pandas()
        if scenarios := study.options.scenarios:
            levels = to_columns(study.space, runs)[scenarios.by]
            runs = runs[study.calibrated_space.policy(scenarios.by).codes(levels) == 0]
        yield runs


def _evidence(workspace: Workspace, runs: pd.DataFrame) -> Evidence:
    study, calibration = workspace.study, workspace.study.options.calibration
    assert calibration
    with at(f"{study.label}: calibration"):
        if not (runs["status"] == OK).any():
            raise all_failed(study, len(runs), runs["error"].iloc[0])
        runs = runs.assign(**to_stored(study.calibrated_space, to_columns(study.space, runs)))
        return Evidence.of(study.calibrated_space, Data(calibration.observed, calibration.noise), runs)
