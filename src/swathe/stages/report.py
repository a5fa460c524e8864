"""The report stage: every table of a campaign in, one page out."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from swathe.campaign import parquet
from swathe.campaign.designs import Designs
from swathe.campaign.workspace import Workspace
from swathe.design.kinds import Covering
from swathe.models.builtin import BuiltinModel
from swathe.models.series import courses_in, with_steps
from swathe.report.adaptive import adaptive_section
from swathe.report.calibration import calibration_section
from swathe.report.campaign import DesignFacts, design_section, only_of_its_runs, provenance_section, runs_section
from swathe.report.detector import detector_section
from swathe.report.drawing import styled
from swathe.report.methods import methods_section
from swathe.report.page import Section
from swathe.report.prediction import prediction_section
from swathe.report.scenarios import scenarios_section
from swathe.report.sensitivity import sensitivity_section
from swathe.report.series import series_section
from swathe.report.verdict import comparison_section, verdict_section
from swathe.report.writing import write_page
from swathe.space.columns import OK
from swathe.space.expressions import Columns
from swathe.space.stored import to_columns
from swathe.stages.names import CALIBRATION, DETECTOR, PREDICTION, SCENARIOS, SENSITIVITY, VERIFICATION
from swathe.stages.performing import refusals
from swathe.stages.stage import Stage
from swathe.stages.tables import BLOCK_SERIES, output_names, read_result, row_count, run_blocks, run_table
from swathe.surrogates.features import Floats
from swathe.surrogates.omissions import Omissions

if TYPE_CHECKING:
    from swathe.design.coverage import Coverage

SAMPLE, SERIES_SAMPLE = 100_000, 1000
MAX_ERRORS = 1000  # Distinct messages counted in a block.
Tables = dict[str, pd.DataFrame]
Facts = dict[str, DesignFacts]


def write_report(workspace: Workspace, stage: Stage, cores: int) -> None:
    with styled(workspace.study.inputs.labels):
        write_page(stage.outputs[0], workspace.study.name, sections_of(stage), stage.outputs[1])


def sections_of(report: Stage) -> list[Section]:
    """The findings first, and the methods last."""
    workspace, study, refused = report.workspace, report.workspace.study, refusals(report.workspace)
    facts = {name: _facts(workspace, name) for name in study.options.designs}
    designs, answered = list(facts.values()), dict[str, Tables]()
    sections = [
        Section(analysis, [f"{analysis} gave no answer. {reason}"], [f"This analysis was refused. {reason}"])
        for analysis, reason in refused.items()
    ]
    for stage in (stage for stage in report.after if stage.kind == "answer"):
        answers = {path.stem: read_result(workspace, path) for path in stage.outputs}
        runs = read_result(workspace, stage.inputs[0])
        sections.append(adaptive_section(study.space, stage.part, study.adaptive[stage.part], runs, answers))
    for analysis, section in SECTIONS.items():
        paths = [path for stage in report.after if stage.analysis == analysis for path in stage.outputs]
        if paths and analysis not in refused:
            tables = {
                path.stem: read_result(workspace, path)
                for path in paths
                if path.suffix == ".csv" or path.stem == "posterior"
            }
            answered[analysis.lower()] = tables
            sections.append(section(workspace, tables, facts))
            sections += filter(None, (_explorer(path) for path in paths if path.name == "predictor.zip"))
    if designs:
        sections += [
            runs_section(designs, study.options.series),
            *_series(workspace, [d.name for d in designs if d.adaptive]),
        ]
        sections.append(design_section(study.space, designs))
    return [*sections, provenance_section(workspace.provenance()), methods_section(study, designs, answered)]


def _explorer(path: Path) -> Section | None:
    from swathe.prediction import archive  # With numba, which other reports need not wait for.
    from swathe.report.explorer import explorer_section

    return explorer_section(archive.from_bytes(path.read_bytes(), path))


def _prediction(workspace: Workspace, tables: Tables, facts: Facts) -> Section:
    prediction = workspace.study.options.prediction
    assert prediction
    return prediction_section(
        workspace.study.space,
        tables,
        {name: outcome.expand(name) for name, outcome in prediction.outcomes.items()},
        adaptive=run_table(workspace, prediction.training_design(workspace.study.options.designs), "").adaptive,
    )


def _sensitivity(workspace: Workspace, tables: Tables, facts: Facts) -> Section:
    options = workspace.study.options
    assert options.sensitivity
    designs = options.sensitivity.chosen_design(options.designs), options.sensitivity.baseline
    return sensitivity_section(workspace.study.space, tables, {name: facts[name].outputs for name in designs if name})


def _verdict(workspace: Workspace, tables: Tables, facts: Facts) -> Section:
    if not workspace.study.compares_traces:
        return comparison_section(tables)
    from swathe.stages.sides import graph_and_ranks  # This compiles kernels, which other reports need not wait for.

    return verdict_section(tables, *graph_and_ranks(workspace))


SECTIONS: dict[str, Callable[[Workspace, Tables, Facts], Section]] = {
    CALIBRATION: lambda workspace, tables, facts: calibration_section(workspace.study.calibrated_space, tables),
    SCENARIOS: lambda workspace, tables, facts: scenarios_section(tables, over_prior=_over_prior(workspace)),
    SENSITIVITY: _sensitivity,
    PREDICTION: _prediction,
    VERIFICATION: _verdict,
    DETECTOR: lambda workspace, tables, facts: detector_section(tables),
}


def _series(workspace: Workspace, adaptive: list[str]) -> Iterator[Section]:
    options, samples = workspace.study.options, {}
    for design in options.designs if options.series.keep else ():
        with parquet.reading(workspace.table("series", design)) as file:
            for name in options.series.keep:
                random, kept = np.random.default_rng(0), list[tuple[Floats, Floats]]()
                for batch in file.iter_batches(BLOCK_SERIES, columns=with_steps([name], file.schema_arrow.names)):
                    chosen = batch.filter(random.random(len(batch)) < SERIES_SAMPLE / file.metadata.num_rows)
                    kept += [course for course in courses_in(chosen.to_pandas(), name) if len(course[0])]
                if kept:
                    samples[design, name] = kept
    if samples:
        maps = options.model.definition.maps if isinstance(options.model, BuiltinModel) else {}
        section = series_section(samples, maps)
        section.blocks += map(only_of_its_runs, adaptive)
        yield section


def _facts(workspace: Workspace, name: str) -> DesignFacts:
    space, path, random = workspace.study.space, workspace.table("runs", name), np.random.default_rng(0)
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
    columns, rows = Designs(workspace).columns(name), row_count(workspace.table("designs", name))
    kept = random.random(rows) < SAMPLE / rows
    return DesignFacts(
        name,
        workspace.study.options.designs[name].kind,
        rows,
        {parameter: values[kept] for parameter, values in columns.items()},
        *_coverage(workspace, name, columns),
        statuses,
        errors,
        seconds,
        omissions.table(),
        pd.concat(samples),
        run_table(workspace, name, "").adaptive,
    )


def _coverage(workspace: Workspace, name: str, columns: Columns) -> tuple[str, "Coverage | None"]:
    """A covering design is measured at its column strength, and any other at that of the study's first."""
    space, designs = workspace.study.space, workspace.study.options.designs
    covering = next((design for design in [designs[name], *designs.values()] if isinstance(design, Covering)), None)
    if covering is None:
        return "", None
    from swathe.design.coverage import measure_coverage  # With numba, which other reports need not wait for.

    groups = covering.to_cover(space)
    codes = {
        column: parameter.codes(columns[column]).astype(np.int16)
        for column, parameter in space.discrete("coverage").items()
    }
    return ", ".join(map(str, sorted({t for _, t in groups}))), measure_coverage(space, groups, codes, examples=0)


def _over_prior(workspace: Workspace) -> bool:
    """Whether a calibrated study compares its policies at settings that are not from the posterior."""
    study, options = workspace.study, workspace.study.options
    return bool(
        options.calibration
        and options.scenarios
        and options.scenarios.chosen_design(options.designs) not in study.forecasts
    )
