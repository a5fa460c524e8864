"""Every stage of a campaign, declared once. The Snakemake rules and `Campaign.run` both follow from these."""

from collections.abc import Iterator, Mapping
from functools import partial
from graphlib import TopologicalSorter
from itertools import pairwise

from swathe.campaign.versions import Version
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError
from swathe.files.digests import PACKAGE_ROOT, file_digest
from swathe.models.builtin import BuiltinModel
from swathe.stages.stage import Stage
from swathe.study.schema import NO_DESIGNS

PREDICTION, SENSITIVITY, VERIFICATION, DETECTOR = "Prediction", "Sensitivity", "Verification", "The fault detector"
SCENARIOS, CALIBRATION = "Scenarios", "Calibration"
PREDICTION_TABLES = (
    *("scores", "balance", "classes", "confusion", "calibration", "importance", "combinations", "rules"),
    *("selection", "learning", "phases", "tipping", "left_out"),
)
SENSITIVITY_TABLES = (
    *("indices", "fits", "candidates", "reduction", "boundaries", "boundary_points", "uncertainty", "left_out"),
    *("effects", "interactions", "maps", "regimes", "tipping", "over_time", "series_fits"),
)
SCENARIO_TABLES = ("contrasts", "winners", "flips", "regimes", "left_out")
CALIBRATION_TABLES = ("summary", "checks", "undetermined", "fitted", "rounds")
ADAPTIVE_TABLES = ("rounds", "best", "confirmation", "estimates")
WARM_START = "adaptive/{part}/warm_start.parquet"
VERDICT_TABLES = ("verdict", "families", "suspects", "profile")
COMPARISON_TABLES = ("verdict", "families", "detectable", "profile")
FEW_PICTURES = 1000
Stages = Mapping[str, Stage]


def stages_of(workspace: Workspace) -> dict[str, Stage]:
    """By name, each after those that it needs."""
    options = workspace.study.options
    if not options.designs and not options.calibration:
        raise SwatheError(f"{workspace.study.label}: {NO_DESIGNS}")
    stages: dict[str, Stage] = {}
    for declare in (
        _samples,
        _calibration,
        _forecasts,
        _adaptive,
        _scenarios,
        _prediction,
        _sensitivity,
        _detector,
        _comparison,
        _report,
    ):
        for stage in declare(workspace, stages):
            stages[stage.name] = stage
    return stages


def _samples(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    yield from _designs(workspace, stages, workspace.study.samples, [])
    yield from _runs(workspace, stages, workspace.study.samples)


def _forecasts(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    yield from _designs(workspace, stages, workspace.study.forecasts, ["calibration"])
    yield from _runs(workspace, stages, workspace.study.forecasts)


def _designs(workspace: Workspace, stages: Stages, names: list[str], after: list[str]) -> Iterator[Stage]:
    designs = workspace.study.options.designs
    for name in TopologicalSorter({name: designs[name].builds_on for name in names}).static_order():
        yield Stage(
            workspace,
            "generate_design",
            "design",
            "swathe.campaign.designs:write_design",
            ["designs/{part}.parquet"],
            after=[stages[other] for other in [*after, *(f"design-{other}" for other in designs[name].builds_on)]],
            part=name,
            given_digest=workspace.design_digest(name),
        )


def _runs(workspace: Workspace, stages: Stages, names: list[str]) -> Iterator[Stage]:
    for name in names:
        simulated = name in workspace.study.simulated
        function = "swathe.campaign.collect:collect" if simulated else "swathe.campaign.imports:import_runs"
        yield _collection(workspace, function, stages[f"design-{name}"], workspace.runs_digest(name))


def _collection(workspace: Workspace, function: str, design: Stage, given_digest: str = "") -> Stage:
    tables = ["runs", "series"] if workspace.study.options.series.keep else ["runs"]
    rule, patterns = "collect_" + "_and_".join(tables), [f"{table}/{{part}}.parquet" for table in tables]
    return Stage(workspace, rule, "runs", function, patterns, None, [design], design.part, given_digest=given_digest)


def _chunks(chosen: Stage, runs: int, chunks: int | None = None) -> list[Stage]:
    """The jobs that make a round's runs."""
    workspace = chosen.workspace
    count = min(runs, chunks or workspace.study.chunks_for(runs))
    stage = partial(
        Stage,
        workspace,
        "simulate_round",
        "chunk",
        "swathe.stages.rounds:simulate",
        needs="pool",
        evaluates=True,
        analysis=chosen.analysis,
    )
    parts = (f"{chosen.part}-{chunk}of{count}" for chunk in range(1, count + 1))
    return [stage(["work/round-runs/{part}.parquet"], workspace.run_digest, [chosen], part) for part in parts]


def _adaptive(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    """They come after all other runs, so that the warm start does not depend on which job finishes first."""
    study, stage = workspace.study, partial(Stage, workspace)
    for name, design in study.adaptive.items():
        last = [each for each in stages.values() if each.kind in ("runs", "chunk")]
        ends = design.round_ends(study.space)
        sizes = [end - start for start, end in pairwise([0, *ends])] + [design.confirming_runs] * bool(
            design.goal.objectives
        )
        for number, size in enumerate(sizes, 1):
            basis = [workspace.goal_digest(name), workspace.run_digest, design.until, size, number > len(ends)]
            patterns = ["work/choices/{part}/rows.parquet", "work/choices/{part}/answers.parquet"]
            chosen = stage(
                "choose_runs", "choice", "swathe.stages.adaptive:choose", patterns, basis, last, f"{name}-{number}"
            )
            yield from (last := [chosen, *_chunks(chosen, size, design.chunks)])
        function = "swathe.stages.adaptive:write_design"
        yield (
            rows := stage(
                "generate_design",
                "design",
                function,
                ["designs/{part}.parquet"],
                workspace.search_digest(name),
                last,
                name,
            )
        )
        yield (runs := _collection(workspace, "swathe.stages.adaptive:collect", rows))
        patterns = [f"adaptive/{{part}}/{stem}.csv" for stem in ADAPTIVE_TABLES]
        patterns.append(WARM_START)
        yield stage("answer_goal", "answer", "swathe.stages.adaptive:conclude", patterns, after=[runs], part=name)


def _calibration(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    if not (study := workspace.study).options.calibration:
        return
    stage = partial(Stage, workspace, analysis=CALIBRATION)
    evidence = [each for each in stages.values() if each.kind == "runs"]
    for number, size in enumerate(study.round_sizes, 1):
        chosen = stage(
            "choose_round",
            "round",
            "swathe.stages.calibration:choose",
            ["work/rounds/{part}.parquet"],
            [workspace.data_digest, workspace.lineage, size],
            list(evidence),
            str(number),
        )
        yield from (chosen, *(chunks := _chunks(chosen, size)))
        evidence += chunks
    yield stage(
        "infer_posterior",
        "calibration",
        "swathe.stages.calibration:infer",
        [
            "calibration/posterior.parquet",
            "calibration/runs.parquet",
            *(f"calibration/{n}.csv" for n in CALIBRATION_TABLES),
        ],
        after=evidence,
        given_digest=workspace.calibration_digest,
    )


def _prediction(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    options = workspace.study.options
    if not (prediction := options.prediction):
        return
    stage = partial(Stage, workspace, needs="cores", analysis=PREDICTION)
    design = prediction.training_design(options.designs)
    training = stages[f"{'answer' if design in workspace.study.adaptive else 'runs'}-{design}"]
    tests = [stages[f"runs-{name}"] for name in prediction.test_designs(options.designs)]
    basis = [options.max_failed_share, bool(tests)]
    searches = [
        stage(
            "search_forests",
            "search",
            "swathe.stages.prediction:search",
            ["work/search/{part}.parquet"],
            [basis, outcome, prediction.search_jobs],
            [training],
            f"{outcome.name}-{job}",
        )
        for outcome in prediction.expanded
        for job in range(prediction.search_jobs)
        if prediction.forest_search == "paper" and "forest" in prediction.learners
    ]
    fit = stage(
        "fit_predictor",
        "fit",
        "swathe.stages.prediction:fit",
        ["prediction/predictor.zip"],
        [basis, prediction.expanded, prediction.learners, prediction.forest_search],
        [training, *searches],
    )
    tables = [f"prediction/{name}.csv" for name in PREDICTION_TABLES]
    yield from (*searches, fit)
    yield stage("score_predictor", "score", "swathe.stages.prediction:score", tables, after=[fit, training, *tests])


def _sensitivity(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    options = workspace.study.options
    if sensitivity := options.sensitivity:
        yield Stage(
            workspace,
            "analyse_sensitivity",
            "sensitivity",
            "swathe.stages.sensitivity:analyse",
            [f"sensitivity/{name}.csv" for name in SENSITIVITY_TABLES],
            [sensitivity, options.max_failed_share],
            [
                stages[f"runs-{name}"]
                for name in (sensitivity.chosen_design(options.designs), sensitivity.baseline)
                if name
            ],
            needs="cores",
            analysis=SENSITIVITY,
        )


def _scenarios(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    options = workspace.study.options
    if scenarios := options.scenarios:
        yield Stage(
            workspace,
            "compare_scenarios",
            "scenarios",
            "swathe.stages.scenarios:analyse",
            [f"scenarios/{name}.csv" for name in SCENARIO_TABLES],
            [scenarios, options.max_failed_share],
            [stages[f"runs-{scenarios.chosen_design(options.designs)}"]],
            analysis=SCENARIOS,
        )


def _comparison(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    study = workspace.study
    if not (compare := study.options.verification.compare):
        return
    stage = partial(Stage, workspace, analysis=VERIFICATION)
    design = stages[f"design-{compare.chosen_design(study.options.designs)}"]
    versions = {
        "reference": workspace.version,
        "candidate": Version(workspace.store, study.spelt(compare.candidate), "candidate"),
    }
    if not study.compares_traces:
        yield from _output_comparison(workspace, stages, design, versions)
        return
    sides = [
        stage(
            "trace_side",
            "side",
            "swathe.stages.sides:trace_side",
            ["verification/sides/{part}.parquet"],
            [workspace.identity_digest, study.compared_replicates, version.lineage],
            [design],
            side,
            needs="cores",  # A user's simulator may be parallel itself.
            small=isinstance(version.model, BuiltinModel),
            evaluates=True,
        )
        for side, version in versions.items()
    ]
    yield from sides
    yield stage(
        "compare_sides",
        "compare",
        "swathe.stages.sides:compare",
        [f"verification/{name}.csv" for name in VERDICT_TABLES],
        [compare.level, compare.partition and file_digest(compare.partition)],
        [*sides, design],
    )


def _output_comparison(
    workspace: Workspace, stages: Stages, design: Stage, versions: Mapping[str, Version]
) -> Iterator[Stage]:
    study, stage = workspace.study, partial(Stage, workspace, analysis=VERIFICATION)
    assert study.options.verification.compare
    rows, replicates = study.estimated_rows(design.part), study.compared_replicates
    count = study.chunks_for(rows * replicates)
    # The reference's runs are the study's own, which no two jobs may make at once, and no warm start may come to see.
    after = {"reference": [each for each in stages.values() if each.kind in ("runs", "chunk")], "candidate": []}
    simulate = partial(
        stage,
        "simulate_side",
        "outputs",
        "swathe.stages.comparison:simulate",
        ["work/sides/{part}.parquet"],
        needs="pool",
        evaluates=True,
    )
    sides = [
        simulate(
            [workspace.run_digest, replicates, version.lineage], [design, *after[side]], f"{side}-{chunk}of{count}"
        )
        for side, version in versions.items()
        for chunk in range(1, count + 1)
    ]
    tables = [
        *(f"verification/{name}.csv" for name in COMPARISON_TABLES),
        *(f"verification/sides/{side}.parquet" for side in versions),
    ]
    yield from sides
    yield stage(
        "compare_outputs",
        "compare",
        "swathe.stages.comparison:compare",
        tables,
        study.options.verification.compare.level,
        sides,
    )


def _detector(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    options = workspace.study.options
    if not (detector := options.verification.detector):
        return
    stage = partial(Stage, workspace, analysis=DETECTOR)
    design, jobs = stages[f"design-{detector.chosen_design(options.designs)}"], list(map(str, range(detector.jobs)))
    basis = [workspace.identity_digest, workspace.lineage, detector.faults, detector.search_runs, detector.jobs]
    search = partial(stage, "search_faults", "faults", "swathe.stages.faults:search", ["work/faults/{part}.parquet"])
    searches = [search(basis, [design], job, needs="pool", evaluates=True) for job in jobs]
    hardest = stage(
        "choose_hardest",
        "hardest",
        "swathe.stages.faults:choose",
        ["verification/hardest.csv", "verification/curves.csv"],
        [detector.hardest, detector.withheld],
        searches,
    )
    trace = partial(stage, "trace_slots", "traces", "swathe.stages.faults:trace", ["verification/traces/{part}"])
    traces = [trace(detector.runs, [hardest], job, needs="pool", evaluates=True) for job in jobs]
    fits = [
        stage(
            "learn_detector",
            "learn",
            "swathe.stages.detector:learn",
            ["work/detector/{part}/folds.parquet", "work/detector/{part}/picture.parquet"],
            [detector.frames, detector.image_size, detector.candidates, detector.black_lost_edges],
            [hardest, *traces],
            order,
            needs="cores",
            small=len(detector.orders) > 1 and detector.hardest * detector.runs * detector.frames < FEW_PICTURES,
        )
        for order in detector.orders
    ]
    patterns = ["work/temporal/folds.parquet", "verification/pooled.csv", "verification/slots.csv"]
    function = "swathe.stages.detector:learn_temporal"
    fits.append(
        stage("learn_temporal", "temporal", function, patterns, after=[hardest, *traces], needs="pool", evaluates=True)
    )
    yield from (*searches, hardest, *traces, *fits)
    tables = ["verification/scores.csv", "verification/pictures.csv"]
    yield stage("summarise_detector", "detector", "swathe.stages.detector:summarise", tables, after=fits)


def _report(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    pages = list(map(file_digest, sorted((PACKAGE_ROOT / "swathe" / "report" / "templates").iterdir())))
    function = "swathe.stages.report:write_report"
    basis = [pages, workspace.study.inputs.labels]
    yield Stage(workspace, "write_report", "report", function, ["report.html", "figures"], basis, list(stages.values()))
