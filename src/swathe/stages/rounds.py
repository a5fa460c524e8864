"""The stage that makes one chunk of a round's runs, for a calibration or an adaptive design."""

import pandas as pd

from swathe.campaign.evaluation import Evaluator
from swathe.campaign.workers.pool import Pool
from swathe.campaign.workspace import Workspace
from swathe.models.series import with_steps
from swathe.space.stored import to_columns
from swathe.stages.stage import Stage
from swathe.stages.tables import read_result


def simulate(workspace: Workspace, stage: Stage, pool: Pool) -> dict[str, pd.DataFrame]:
    """The runs, with any observed series and the further columns of the round's rows."""
    study, rows = workspace.study, read_result(workspace, stage.inputs[0])
    if not len(rows := rows[stage.share_of(len(rows))]):
        return {stage.part: rows}
    tables = Evaluator(workspace, pool).evaluate(to_columns(study.space, rows), rows["replicate"].to_numpy())
    observed = with_steps(study.observed_series, tables["series"].column_names) if "series" in tables else []
    series = {name: tables["series"][name].to_pandas() for name in observed}
    further = rows.drop(columns=[*study.space.names, "replicate"]).reset_index(drop=True)
    return {stage.part: tables["runs"].to_pandas().assign(**series, **further)}
