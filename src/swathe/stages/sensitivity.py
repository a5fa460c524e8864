"""The sensitivity stage: files in, files out."""

from swathe.campaign.campaign import Campaign
from swathe.design.build import plan_of
from swathe.design.settings import Saltelli
from swathe.errors import SwatheError
from swathe.expressions import names_in, parse
from swathe.learning.omissions import left_out
from swathe.schema import at
from swathe.sensitivity.analysis import Analysis, gather, output_spread
from swathe.stages.stage import Stage
from swathe.stages.tables import output_names, row_count, run_blocks
from swathe.tables import write_table


def analyse(campaign: Campaign, stage: Stage, cores: int) -> None:
    study, space = campaign.study, campaign.study.space
    settings, limit = study.settings.sensitivity, study.settings.max_failed_share
    assert settings
    name = settings.chosen_design(study.settings.designs)
    outputs = list(dict.fromkeys(settings.outputs)) or output_names(campaign.table("runs", name), space)
    wanted = [*outputs, *(column for text in settings.boundaries.values() for column in names_in(parse(text)))]
    samples, omissions = {}, {}
    for own in dict.fromkeys(filter(None, [name, settings.baseline])):
        with at(f"{study.path}: sensitivity: design '{own}'"):
            if not outputs:
                raise SwatheError("its runs have no output.")
            blocks, runs = run_blocks(path := campaign.table("runs", own), space, wanted), row_count(path)
            samples[own], omissions[own] = gather(space, blocks, runs, outputs, settings.boundaries)
            omissions[own].refuse_beyond(limit)
    design = study.settings.designs[name]
    plan = plan_of(design, space, study.settings.seed) if isinstance(design, Saltelli) else None
    with at(f"{study.path}: sensitivity"):
        tables = Analysis(space, samples[name], settings, limit, plan).tables(outputs, cores)
    tables |= {"uncertainty": output_spread(samples, outputs), "left_out": left_out(omissions)}
    for path in stage.outputs:
        write_table(tables[path.stem], path)
