"""`swathe plan`, `status`, `replay`, `retry` and `accept`."""

import getpass
import math
import os
import shlex
import sys
import traceback
from argparse import Namespace
from collections.abc import Iterator, Sequence

import pandas as pd

from swathe.campaign.cost import Cost, estimate
from swathe.campaign.dispatch import task_of
from swathe.campaign.failures import failure_of
from swathe.campaign.messages import Result
from swathe.campaign.progress import DesignProgress, Progress
from swathe.campaign.replay import find_run
from swathe.columns import OK
from swathe.config import Slurm, campaigns_for
from swathe.errors import SwatheError, suggest
from swathe.models.base import RunFailedError
from swathe.schema import at
from swathe.study.study import Study, check_analyses
from swathe.units import duration, figure, size


def _each(options: Namespace) -> Iterator[tuple[Progress, list[DesignProgress]]]:
    for campaign in campaigns_for(options.study, options.results):
        study, progress = campaign.study, Progress(campaign)
        if study.simulated:
            print(f"{study.path}: model {study.model.label}, version {campaign.fingerprint}, in {campaign.folder}")
            yield progress, list(map(progress.of, study.simulated))
        else:
            print(f"{study.path}: nothing to simulate; its runs were made elsewhere.")


def _only(options: Namespace) -> Progress:
    campaigns = campaigns_for(options.study, options.results)
    if len(campaigns) > 1:
        raise SwatheError(f"name the study. {suggest('', (campaign.study.path for campaign in campaigns))}")
    return Progress(campaigns[0])


def _print_table(rows: Sequence[dict[str, object]]) -> None:
    cells = [{key: f"{value:,}" if isinstance(value, int) else value for key, value in row.items()} for row in rows]
    print(f"\n{pd.DataFrame(cells).fillna('').to_string(index=False)}\n")


def _print_invalidated(progress: Progress, designs: Sequence[DesignProgress]) -> None:
    if count := sum(design.invalidated for design in designs):
        changed = ", ".join(progress.changed_files(progress.other_versions[0])) or "its entry in the study"
        print(
            f"An edit to the model ({changed}) invalidates {count:,} stored runs. They are kept. If it changes no "
            f"result, `swathe accept {shlex.quote(str(progress.campaign.study.path))}` makes them count again."
        )
    if count := sum(design.needing_series for design in designs):
        print(f"{count:,} stored runs lack a series that the study now wants, and will be made again.")


def status(options: Namespace) -> None:
    for progress, designs in _each(options):
        _print_table(
            [
                {"design": d.name, "runs": d.runs, "done": d.done, "failed": d.failed.total(), "remaining": d.remaining}
                for d in designs
            ]
        )
        for design in designs:
            if design.failed:
                kinds = ", ".join(f"{count:,} {kind}" for kind, count in design.failed.items())
                print(f"Failed in {design.name}: {kinds}. The first: {design.example_error}")
        _print_invalidated(progress, designs)
        print(_time_left(progress, designs))


def _time_left(progress: Progress, designs: Sequence[DesignProgress]) -> str:
    if not any(design.remaining for design in designs):
        return "All runs are made."
    means = pd.Series([design.mean_seconds for design in designs])
    seconds, ranks = means.fillna(means.mean()) @ [len(design.to_run) for design in designs], progress.running_ranks()
    running = f"{ranks} rank(s) are running." if ranks else "No job is making runs."
    if math.isnan(seconds):
        return f"{running} Time left: unknown until a run has finished; `swathe plan` estimates it."
    return f"{running} Time left: about {duration(seconds / max(1, ranks))}{'' if ranks else ' on one core'}."


def plan(options: Namespace) -> int:
    hopeless = False
    for progress, designs in _each(options):
        study, waiting = progress.campaign.study, [design for design in designs if len(design.to_run)]
        ranks = max(1, options.ranks or study.settings.execution.ranks or Slurm().ranks)
        piloted = waiting if options.pilot_seconds > 0 else []
        costs = {design.name: estimate(progress, design, options.pilot_seconds / len(waiting)) for design in piloted}
        _print_table(
            [
                {"design": d.name, "rows": d.rows, "runs": d.runs, "to run": len(d.to_run)}
                | (_cost_cells(costs[d.name], ranks) if d.name in costs else {})
                | {"chunks now": study.chunks(d.name)}
                for d in designs
            ]
        )
        _print_invalidated(progress, designs)
        if costs:
            if _pilot_works(study, [result for cost in costs.values() for result in cost.results]):
                _print_totals(list(costs.values()), ranks)
            else:
                hopeless = True
        elif not waiting:
            print("All runs are made.")
    return int(hopeless)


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
    memory = max(cost.memory_mb for cost in costs)
    print(
        f"Runs to make: {sum(cost.runs for cost in costs):,}\n"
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
    if len(errors) < len(results) and len(study.simulated) == len(study.settings.designs):
        given = dict.fromkeys(name for result in results for name in result[3])
        with at(study.path):
            check_analyses(study, study.known_outputs or [*given, *study.settings.series.reduce])
    return len(errors) < len(results)


def replay(options: Namespace) -> int:
    progress = _only(options)
    study = progress.campaign.study
    found = find_run(progress, options.design, options.run, options.seed)
    print(f"Run {found.number} of {found.design}, seed {found.seed}: {found.params}", flush=True)
    if found.status not in (OK, None):
        print(
            f"Its stored status is '{found.status}'. A crash or a hang will end or hold this command too.", flush=True
        )
    os.chdir(study.model.folder)
    try:
        run = task_of(study).simulator()(found.params, found.seed)
    except RunFailedError as error:
        print(f"The run failed: {error}", file=sys.stderr)
        return 1
    except Exception:
        traceback.print_exc()
        return 1
    reduced = {
        n: r.apply(run.series[r.series]) for n, r in study.settings.series.reduce.items() if r.series in run.series
    }
    for name, value in (run.outputs | reduced).items():
        print(f"{name} = {value!r}")
    for name, values in run.series.items():
        print(f"{name}: a series of {len(values):,} values")
    return 0


def retry(options: Namespace) -> None:
    for progress, designs in _each(options):
        if failed := sum(design.failed.total() for design in designs):
            progress.campaign.store.request_retry()
            print(f"{failed:,} failed runs will be tried again when snakemake next runs.")
        else:
            print("No failed run is waiting for a retry.")


def accept(options: Namespace) -> None:
    progress = _only(options)
    campaign, versions = progress.campaign, progress.other_versions
    if not versions:
        raise SwatheError(f"{campaign.folder} has no runs of another version of the model, so nothing to accept.")
    old = options.version or versions[0]
    if old not in versions:
        raise SwatheError(f"the store has no unaccepted runs of version '{old}'. {suggest(old, versions)}")
    changed = progress.changed_files(old)
    details = {"reason": options.reason, "changed_files": changed, "user": getpass.getuser()}
    campaign.store.accept(old, campaign.fingerprint, details)
    print(
        f"The runs of version {old} now count for version {campaign.fingerprint}, which differs in "
        f"{', '.join(changed) or 'its entry in the study'}. This is recorded in the provenance."
    )
