"""The report stage: every table of a campaign in, one page out."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from swathe.campaign import parquet
from swathe.campaign.campaign import Campaign
from swathe.campaign.designs import Designs
from swathe.design.coverage import Coverage, measure_coverage
from swathe.design.kinds import Covering
from swathe.models.builtin import BuiltinModel
from swathe.report.campaign import DesignFacts, design_section, provenance_section, runs_section
from swathe.report.detector import detector_section
from swathe.report.drawing import styled
from swathe.report.page import Section, write_page
from swathe.report.prediction import prediction_section
from swathe.report.sensitivity import sensitivity_section
from swathe.report.series import series_section
from swathe.report.verdict import verdict_section
from swathe.space.columns import OK
from swathe.space.expressions import Columns
from swathe.space.stored import to_columns
from swathe.stages.refusals import analysis_of, refusals
from swathe.stages.sides import graph_and_ranks
from swathe.stages.stage import Stage
from swathe.stages.tables import output_names, read_results, row_count, run_blocks
from swathe.surrogates.omissions import Omissions

SAMPLE, SERIES_SAMPLE = 100_000, 500
MAX_ERRORS = 1000  # Distinct messages counted in a block.


def write_report(campaign: Campaign, stage: Stage) -> None:
    study = campaign.study
    facts = {name: _facts(campaign, name) for name in study.settings.designs}
    designs = list(facts.values())
    with styled():
        sections = [*_analyses(campaign, facts), runs_section(designs), *_series(campaign)]
        sections += [design_section(study.space, designs), provenance_section(campaign.provenance())]
    write_page(stage.outputs[0], study.name, sections)


def _analyses(campaign: Campaign, facts: dict[str, DesignFacts]) -> Iterator[Section]:
    settings, refused = campaign.study.settings, refusals(campaign)
    for analysis, reason in refused.items():
        yield Section(analysis, [f"{analysis} gave no answer. {reason}"], [f"This analysis was refused. {reason}"])
    if settings.prediction and analysis_of("fit") not in refused:
        families = {name: own.expand(name) for name, own in settings.prediction.outcomes.items()}
        yield prediction_section(read_results(campaign.folder / "prediction"), families)
    if (own := settings.sensitivity) and analysis_of("sensitivity") not in refused:
        runs = {name: facts[name].outputs for name in (own.chosen_design(settings.designs), own.baseline) if name}
        yield sensitivity_section(read_results(campaign.folder / "sensitivity"), runs)
    if settings.verification.compare and analysis_of("compare") not in refused:
        yield verdict_section(read_results(campaign.folder / "verification"), *graph_and_ranks(campaign))
    if settings.verification.detector and analysis_of("detector") not in refused:
        yield detector_section(read_results(campaign.folder / "verification"))


def _series(campaign: Campaign) -> Iterator[Section]:
    settings, samples = campaign.study.settings, {}
    for design in settings.designs if settings.series.keep else ():
        with parquet.reading(campaign.table("series", design)) as file:
            for name in settings.series.keep:
                first = next(file.iter_batches(SERIES_SAMPLE, columns=[name]))[name]
                if kept := [values.values.to_numpy() for values in first if values.is_valid]:
                    samples[design, name] = kept
    if samples:
        yield series_section(
            samples, settings.model.definition.maps if isinstance(settings.model, BuiltinModel) else {}
        )


def _facts(campaign: Campaign, name: str) -> DesignFacts:
    space, path, random = campaign.study.space, campaign.table("runs", name), np.random.default_rng(0)
    outputs, total = output_names(path, space), row_count(path)
    omissions, statuses, errors = Omissions(space, total), Counter[str](), Counter[tuple[str, str]]()
    seconds, samples = 0.0, []
    for runs in run_blocks(path, space, [*outputs, "error", "seconds"]):
        failed = (runs["status"] != OK).to_numpy(bool)
        omissions.add(to_columns(space, runs), failed, {output: runs[output].isna().to_numpy() for output in outputs})
        statuses.update(runs["status"].value_counts().to_dict())
        errors.update(runs[failed].value_counts(["status", "error"]).head(MAX_ERRORS).to_dict())
        seconds += runs["seconds"].sum()
        samples.append(runs.loc[random.random(len(runs)) < SAMPLE / total, outputs])
    columns, rows = Designs(campaign).columns(name), row_count(campaign.table("designs", name))
    kept = random.random(rows) < SAMPLE / rows
    return DesignFacts(
        name,
        campaign.study.settings.designs[name].kind,
        rows,
        {parameter: values[kept] for parameter, values in columns.items()},
        *_coverage(campaign, name, columns),
        statuses,
        errors,
        seconds,
        omissions.table(),
        pd.concat(samples),
    )


def _coverage(campaign: Campaign, name: str, columns: Columns) -> tuple[str, Coverage | None]:
    """A covering design is measured at its own strength, and any other at that of the study's first."""
    space, designs = campaign.study.space, campaign.study.settings.designs
    covering = next((design for design in [designs[name], *designs.values()] if isinstance(design, Covering)), None)
    if covering is None:
        return "", None
    groups = covering.to_cover(space)
    codes = {
        own: parameter.codes(columns[own]).astype(np.int16) for own, parameter in space.discrete("coverage").items()
    }
    return ", ".join(map(str, sorted({t for _, t in groups}))), measure_coverage(space, groups, codes, examples=0)
