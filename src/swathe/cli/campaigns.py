"""`swathe plan`, `status`, `replay`, `retry` and `accept`."""

import math
import os
import sys
import traceback
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from swathe.campaign import acceptance
from swathe.campaign.cost import Cost, estimate
from swathe.campaign.failures import absence, failure_of
from swathe.campaign.integrity import deletions, describe_losses
from swathe.campaign.notices import describe_change
from swathe.campaign.progress import DesignProgress, Progress
from swathe.campaign.replay import find_run
from swathe.campaign.segments import names_given
from swathe.campaign.unfinished import describe_longest
from swathe.campaign.units import duration, figure, size
from swathe.campaign.workers.dispatch import task_of
from swathe.campaign.workers.messages import SERIES, Result
from swathe.errors import counted
from swathe.models.outputs import RunFailedError
from swathe.models.restarts import fresh_restarts
from swathe.schema import at
from swathe.space.columns import OK
from swathe.stages.loop import choose_first_round
from swathe.study.loading import check_analyses
from swathe.study.study import Study
from swathe.workflow.config import Jobs, only_workspace, workspaces_for


def _each(options: Namespace) -> Iterator[tuple[Progress, list[DesignProgress]]]:
    for workspace in workspaces_for(options.study, options.results):
        study, progress = workspace.study, Progress(workspace)
        if study.makes_runs or (study.options.model and not study.options.designs):
            print(f"{study.label}: model {study.model.label}, version {workspace.fingerprint}, in {workspace.folder}")
            yield progress, progress.of_all()
        else:
            print(f"{study.label}: nothing to simulate; its runs were made elsewhere.")


def _print_table(rows: Sequence[dict[str, object]]) -> None:
    cells = [{key: f"{value:,}" if isinstance(value, int) else value for key, value in row.items()} for row in rows]
    print(f"\n{pd.DataFrame(cells).fillna('').to_string(index=False)}\n" if cells else "The study has no designs.")


def _print_invalidated(progress: Progress, designs: Sequence[DesignProgress]) -> None:
    if count := sum(design.invalidated for design in designs):
        print(describe_change(progress.workspace, count))
    if count := sum(design.needing_series for design in designs):
        print(f"{count:,} stored runs lack a series or an output that the study now wants, and will be made again.")


def status(options: Namespace) -> None:
    for progress, designs in _each(options):
        _print_table([design.counts for design in designs])
        for design in designs:
            if design.failed:
                kinds = ", ".join(f"{count:,} {kind}" for kind, count in design.failed.items())
                print(f"Failed in {design.name}: {kinds}. The first: {design.example_error}")
            if design.remaining > design.unchosen and (unfinished := progress.unfinished(design.name)):
                print(describe_longest(unfinished))
        for line in describe_losses(deletions(progress.workspace)):
            print(line)
        _print_invalidated(progress, designs)
        print(_time_left(progress, designs))


def _time_left(progress: Progress, designs: Sequence[DesignProgress]) -> str:
    if not any(design.remaining for design in designs):
        return "All runs are made."
    means = pd.Series([design.mean_seconds for design in designs])
    seconds = means.fillna(means.mean()) @ [design.to_make for design in designs]
    ranks = progress.running_ranks()
    running = f"{ranks} rank(s) are running." if ranks else "No job is making runs."
    if math.isnan(seconds):
        return f"{running} Time left: unknown until a run has finished; `swathe plan` estimates it."
    return f"{running} Time left: about {duration(seconds / max(1, ranks))}{'' if ranks else ' on one core'}."


def plan(options: Namespace) -> int:
    hopeless = False
    for progress, designs in _each(options):
        study, waiting = progress.workspace.study, [design for design in designs if design.to_make]
        usual = study.model.footprint.runs_in_job(Jobs().ranks, study.options.execution.ranks)
        ranks = options.ranks or usual
        _print_invalidated(progress, designs)
        costs = _pilots(progress, waiting, options.pilot_seconds)
        _print_table(
            [
                {"design": d.name, "rows": d.rows, "runs": d.runs, "to run": d.to_make}
                | (_cost_cells(costs[d.name], ranks) if d.name in costs else {})
                | ({"chunks now": progress.workspace.chunks(d.name)} if d.name in study.simulated else {})
                for d in designs
            ]
        )
        if costs:
            if _pilot_works(study, [result for cost in costs.values() for result in cost.results]):
                _print_totals(list(costs.values()), ranks)
            else:
                hopeless = True
        elif not any(design.remaining for design in designs):
            print("All runs are made.")
        if untimed := sum(design.unchosen for design in designs if design.name not in costs):
            print(_untimed(untimed, designs, costs))
    return int(hopeless)


def _untimed(runs: int, designs: Sequence[DesignProgress], costs: Mapping[str, Cost]) -> str:
    words = f"No pilot times the {counted(runs, 'run')} that earlier runs have still to decide."
    seconds = pd.Series([cost.run_seconds for cost in costs.values()] or [design.mean_seconds for design in designs])
    if math.isnan(mean := seconds.mean()):
        return words
    return f"{words} If they are like the others, they take {duration(runs * mean)} more, one at a time."


def _pilots(progress: Progress, designs: Sequence[DesignProgress], seconds: float) -> dict[str, Cost]:
    if not designs or seconds <= 0:
        return {}
    if progress.workspace.claimant() is not None:
        print("A workflow is making these runs now, so there is no pilot; `swathe status` gives the time left.")
        return {}
    with progress.workspace.claim():
        choose_first_round(progress.workspace)
        costs = {design.name: estimate(progress, design, seconds / len(designs)) for design in designs}
    return {name: cost for name, cost in costs.items() if cost}


def _cost_cells(cost: Cost, ranks: int) -> dict[str, object]:
    chunks, minutes = cost.advice(ranks)
    return {
        "a run": duration(cost.run_seconds),
        "core-hours": figure(cost.core_hours),
        "disk": size(cost.disk_bytes),
        "advised minutes": minutes,
        "advised chunks": chunks,
    }


def _print_totals(costs: Sequence[Cost], ranks: int) -> None:
    hours = sum(cost.core_hours for cost in costs)
    spread = math.hypot(*(cost.core_hours * cost.uncertainty for cost in costs)) / hours
    chunks, minutes = map(max, zip(*(cost.advice(ranks) for cost in costs), strict=True))
    stored = sum(result[0] == OK for cost in costs for result in cost.results)
    memory = max(cost.memory_mb for cost in costs)
    print(
        f"Runs to make: {sum(cost.runs for cost in costs):,}, of which the pilot has made and stored {stored:,}\n"
        f"Core-hours:   {figure(hours)}, or {duration(3600 * hours)} on one core like this machine's "
        f"(+/- {spread:.0%}, from a pilot of {sum(len(cost.results) for cost in costs):,} runs)\n"
        f"Start-up:     {duration(costs[-1].start_seconds)} a job, on top of that\n"
        f"Memory:       {memory:,} MB a rank\n"
        f"Disk:         {size(sum(cost.disk_bytes for cost in costs))}\n"
        f"Advised chunks, time limit and memory, for the study file:\n"
        f"    execution: {{chunks: {chunks}, ranks: {ranks}, minutes: {minutes}, "
        f"memory_mb: {100 * math.ceil(1.5 * memory / 100)}}}"
    )


def _pilot_works(study: Study, results: Sequence[Result]) -> bool:
    """Whether any run succeeded. The outputs that they gave also show misspelt names in the analyses."""
    errors = [error for result in results if (error := failure_of(study, result))]
    if errors:
        print(f"{len(errors):,} of the {len(results):,} pilot runs failed. The first: {errors[0]}")
    if len(errors) < len(results) and len(study.simulated) + len(study.adaptive) == len(study.options.designs):
        given = dict.fromkeys(name for result in results for name in result[3])
        with at(study.label):
            check_analyses(study, study.known_outputs or [*given, *study.options.series.reduce])
    return len(errors) < len(results)


def replay(options: Namespace) -> int:
    progress = Progress(only_workspace(options.study, options.results))
    study = progress.workspace.study
    chosen = find_run(progress, options.design, options.run, options.seed)
    print(f"Run {chosen.number} of {chosen.design}, seed {chosen.seed}: {chosen.params}", flush=True)
    if chosen.status not in (OK, None):
        print(
            f"Its stored status is '{chosen.status}'. A crash or a hang will end or hold this command too.", flush=True
        )
    task = task_of(progress.workspace)
    os.chdir(study.model.folder)
    try:
        with fresh_restarts():
            run = task.simulator()(chosen.params, chosen.seed)
    except RunFailedError as error:
        print(f"The run failed: {error}", file=sys.stderr)
        return 1
    except Exception:
        traceback.print_exc()
        return 1
    reduced = {
        name: reduction.apply(run.series[reduction.series], run.steps.get(reduction.series))
        for name, reduction in study.options.series.reduce.items()
        if reduction.series in run.series
    }
    for name, value in (run.outputs | reduced).items():
        print(f"{name} = {value!r}")
    for name, values in run.series.items():
        print(f"{name}: a series of {len(values):,} values")
    given = names_given(run.outputs, [SERIES + name for name in run.series])
    if lack := absence(given, study.options.outputs, study.options.series):
        print(f"The run failed: {lack}", file=sys.stderr)
    return int(bool(lack))


def retry(options: Namespace) -> None:
    for progress, designs in _each(options):
        if failed := sum(design.failed.total() for design in designs):
            progress.workspace.store.request_retry()
            print(f"{failed:,} failed runs will be tried again when the campaign next runs.")
        elif progress.has_failures:
            progress.workspace.store.request_retry()
            print("The failed runs will be tried again when they are next asked for.")
        else:
            print("No failed run is waiting for a retry.")


def accept(options: Namespace) -> None:
    workspace = only_workspace(options.study, options.results)
    print(acceptance.accept(workspace, options.version, options.reason, options.runs))
