"""The prediction stages: files in, tables out."""

import pandas as pd

from swathe.campaign.workspace import Workspace
from swathe.design.kinds import Table
from swathe.files.atomic import replacing
from swathe.prediction import archive
from swathe.prediction.analysis import PredictionAnalysis
from swathe.prediction.options import PredictionOptions
from swathe.stages.names import WARM_START
from swathe.stages.stage import Stage
from swathe.stages.tables import read_result, run_table


def _options(workspace: Workspace) -> PredictionOptions:
    assert workspace.study.options.prediction
    return workspace.study.options.prediction


def _analysis(workspace: Workspace) -> PredictionAnalysis:
    study, options = workspace.study.options, _options(workspace)
    design = options.training_design(study.designs)
    table = run_table(workspace, design, "prediction")._replace(generated=not isinstance(study.designs[design], Table))
    if design in workspace.study.adaptive:  # Its runs went where those of the warm start were not.
        warm = read_result(workspace, workspace.folder / WARM_START.format(part=design))
        runs = pd.concat([read_result(workspace, workspace.table("runs", design)), *[warm] * bool(len(warm))])
        table = table._replace(blocks=lambda _: [runs], runs=len(runs))
    return PredictionAnalysis(
        workspace.study.space,
        design,
        table,
        options,
        hold_out=not options.test_designs(study.designs),
        seed=study.seed,
        max_failed_share=study.max_failed_share,
    )


def search(workspace: Workspace, stage: Stage, cores: int) -> dict[str, pd.DataFrame]:
    outcome, _, part = stage.part.rpartition("-")
    return {stage.part: _analysis(workspace).search(outcome, int(part), _options(workspace).search_jobs, cores)}


def fit(workspace: Workspace, stage: Stage, cores: int) -> None:
    searches = [read_result(workspace, earlier.outputs[0]) for earlier in stage.after if earlier.kind == "search"]
    predictor = _analysis(workspace).fit(cores, pd.concat(searches) if searches else None)
    with replacing(stage.outputs[0]) as draft:
        draft.write_bytes(archive.to_bytes(predictor, workspace.provenance()))


def score(workspace: Workspace, stage: Stage, cores: int) -> dict[str, pd.DataFrame]:
    designs = _options(workspace).test_designs(workspace.study.options.designs)
    tests = {design: run_table(workspace, design, "prediction") for design in designs}
    return _analysis(workspace).score(archive.from_bytes(stage.inputs[0].read_bytes(), stage.inputs[0]), tests, cores)
