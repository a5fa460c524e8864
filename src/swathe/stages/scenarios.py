"""The stage that compares the levels of a policy: files in, tables out."""

import pandas as pd

from swathe.campaign.workspace import Workspace
from swathe.design.kinds import Factorial, Point
from swathe.scenarios import analysis
from swathe.stages.stage import Stage
from swathe.stages.tables import run_table


def analyse(workspace: Workspace, stage: Stage, cores: int) -> dict[str, pd.DataFrame]:
    study = workspace.study.options
    assert study.scenarios
    design = study.designs[name := study.scenarios.chosen_design(study.designs)]
    return analysis.analyse(
        workspace.study.space,
        name,
        run_table(workspace, name, "scenarios"),
        study.scenarios,
        max_failed_share=study.max_failed_share,
        exhaustive=isinstance(design, Factorial | Point) and not (design.sample or design.exclude),
    )
