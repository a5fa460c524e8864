"""The stages that choose settings and run them: designs, and the rounds of calibration and adaptive designs."""

from collections.abc import Iterator
from functools import partial
from graphlib import TopologicalSorter
from itertools import pairwise

from swathe.campaign.workspace import Workspace
from swathe.design.kinds import Covering
from swathe.stages.names import CALIBRATION, WARM_START
from swathe.stages.stage import Stage, Stages

CALIBRATION_TABLES = ("summary", "checks", "undetermined", "fitted", "rounds")
CHOICE_FILES = ("work/choices/{part}/rows.parquet", "work/choices/{part}/answers.parquet")
ANSWER_FILES = (*(f"adaptive/{{part}}/{n}.csv" for n in ("rounds", "best", "confirmation", "estimates")), WARM_START)


def sample_stages(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    yield from _designs(workspace, stages, workspace.study.samples, [])
    yield from _runs(workspace, stages, workspace.study.samples)


def forecast_stages(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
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
            slow=isinstance(design := designs[name], Covering) and (design.strength or 2) > 3,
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
    workspace, function = chosen.workspace, "swathe.stages.rounds:simulate"
    count = min(runs, chunks or workspace.study.chunks_for(runs))
    stage = partial(Stage, workspace, "simulate_round", "chunk", needs="pool", evaluates=True, analysis=chosen.analysis)
    parts = (f"{chosen.part}-{chunk}of{count}" for chunk in range(1, count + 1))
    return [stage(function, ["work/round-runs/{part}.parquet"], workspace.run_digest, [chosen], part) for part in parts]


def adaptive_stages(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    """They come after all other runs, so that the warm start does not depend on which job finishes first."""
    study, module = workspace.study, "swathe.stages.adaptive"
    choice = partial(Stage, workspace, "choose_runs", "choice", f"{module}:choose", CHOICE_FILES, fits=True)
    rows = partial(Stage, workspace, "generate_design", "design", f"{module}:write_design", ["designs/{part}.parquet"])
    answer = partial(Stage, workspace, "answer_goal", "answer", f"{module}:conclude", ANSWER_FILES, fits=True)
    for name, design in study.adaptive.items():
        last = [each for each in stages.values() if each.kind in ("runs", "chunk")]
        ends = design.round_ends(study.space)
        sizes = [end - start for start, end in pairwise([0, *ends])]
        if design.goal.objectives:
            sizes.append(design.confirming_runs)
        for number, size in enumerate(sizes, 1):
            basis = [workspace.goal_digest(name), workspace.run_digest, design.until, size, number > len(ends)]
            chosen = choice(basis, last, f"{name}-{number}")
            yield from (last := [chosen, *_chunks(chosen, size, design.chunks)])
        written = rows(workspace.search_digest(name), last, name)
        runs = _collection(workspace, f"{module}:collect", written)
        yield from (written, runs, answer(after=[runs], part=name))


def calibration_stages(workspace: Workspace, stages: Stages) -> Iterator[Stage]:
    if not (study := workspace.study).options.calibration:
        return
    stage = partial(Stage, workspace, analysis=CALIBRATION, fits=True)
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
