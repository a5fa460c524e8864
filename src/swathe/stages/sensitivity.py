"""The sensitivity stage: files in, files out."""

import pandas as pd

from swathe.campaign.workspace import Workspace
from swathe.design.build import plan_of
from swathe.design.kinds import Saltelli, Sampled
from swathe.errors import SwatheError
from swathe.schema import at
from swathe.sensitivity.analysis import Analysis
from swathe.sensitivity.gathering import gather
from swathe.sensitivity.grounds import Grounds
from swathe.sensitivity.spread import output_spread
from swathe.space.expressions import names_in, parse
from swathe.stages.stage import Stage
from swathe.stages.tables import output_names, row_count, run_blocks
from swathe.surrogates.omissions import left_out


def analyse(workspace: Workspace, stage: Stage, cores: int) -> dict[str, pd.DataFrame]:
    study, space = workspace.study, workspace.study.space
    settings, limit = study.options.sensitivity, study.options.max_failed_share
    assert settings
    name = settings.chosen_design(study.options.designs)
    outputs = list(dict.fromkeys(settings.outputs)) or output_names(workspace.table("runs", name), space)
    wanted = [*outputs, *(column for text in settings.boundaries.values() for column in names_in(parse(text)))]
    grounds = {}
    for design in dict.fromkeys(filter(None, [name, settings.baseline])):
        with at(f"{study.label}: sensitivity: design '{design}'"):
            if not outputs:
                raise SwatheError("its runs have no output.")
            blocks, runs = run_blocks(path := workspace.table("runs", design), space, wanted), row_count(path)
            gathered = gather(space, blocks, runs, outputs, settings.boundaries)
            gathered.omissions.refuse_beyond(limit)
        grounds[design] = Grounds(space, gathered, isinstance(study.options.designs[design], Sampled | Saltelli))
    chosen = study.options.designs[name]
    plan = plan_of(chosen, space, study.options.seed) if isinstance(chosen, Saltelli) else None
    with at(f"{study.label}: sensitivity"):
        tables = Analysis(grounds[name], settings, limit, plan).tables(outputs, cores)
    tables["uncertainty"] = output_spread(grounds, outputs)
    tables["left_out"] = left_out({design: part.gathered.omissions for design, part in grounds.items()})
    return tables
