"""The stages of a comparison and of the fault detector."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from swathe.campaign.versions import Version
from swathe.campaign.workspace import Workspace
from swathe.files.digests import file_digest
from swathe.models.builtin import BuiltinModel
from swathe.stages.names import DETECTOR, VERIFICATION
from swathe.stages.stage import Stage, Stages

VERDICT_TABLES = ("verdict", "families", "suspects", "profile")
COMPARISON_TABLES = ("verdict", "families", "detectable", "profile")
FEW_PICTURES = 1000


def comparison_stages(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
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
            model=version.model,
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
        slow=True,
    )


def _output_comparison(
    workspace: Workspace, stages: Stages, design: Stage, versions: Mapping[str, Version]
) -> Iterator[Stage]:
    study, stage = workspace.study, partial(Stage, workspace, analysis=VERIFICATION)
    assert study.options.verification.compare
    rows, replicates = study.estimated_rows(design.part), study.compared_replicates
    count = study.chunks_for(rows * replicates)

    def chunks(side: str, after: Sequence[Stage]) -> list[Stage]:
        simulate = partial(
            stage, "simulate_side", "outputs", "swathe.stages.comparison:simulate", ["work/sides/{part}.parquet"]
        )
        basis, model = [workspace.run_digest, replicates, versions[side].lineage], versions[side].model
        return [
            simulate(basis, [design, *after], f"{side}-{chunk}of{count}", needs="pool", evaluates=True, model=model)
            for chunk in range(1, count + 1)
        ]

    candidate = chunks("candidate", [])
    # The reference's runs may be the study's own, which no two jobs may make at once, and no warm start may come to
    # see. The candidate's runs tell whether they must have series too.
    study_runs = [each for each in stages.values() if each.kind in ("runs", "chunk")]
    sides = [*candidate, *chunks("reference", [*study_runs, *candidate])]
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


def detector_stages(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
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
            slow=True,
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
