"""The sensitivity stage: files in, tables out."""

import pandas as pd

from swathe.campaign.workspace import Workspace
from swathe.design.build import plan_of
from swathe.design.kinds import Saltelli, Sampled
from swathe.sensitivity import analysis
from swathe.stages.stage import Stage
from swathe.stages.tables import run_table


def analyse(workspace: Workspace, stage: Stage, cores: int) -> dict[str, pd.DataFrame]:
    space, study = workspace.study.space, workspace.study.options
    options = study.sensitivity
    assert options
    chosen = options.chosen_design(study.designs)
    tables = {
        name: run_table(workspace, name, "sensitivity")._replace(generated=isinstance(design, Sampled | Saltelli))
        for name, design in ((name, study.designs[name]) for name in (chosen, options.baseline) if name)
    }
    design = study.designs[chosen]
    plan = plan_of(design, space, study.seed) if isinstance(design, Saltelli) else None
    return analysis.analyse(space, tables, options, max_failed_share=study.max_failed_share, plan=plan, cores=cores)
