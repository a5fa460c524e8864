"""A campaign without Snakemake: a plain loop over its stages."""

import logging
import math
from collections.abc import Iterable, Sequence

from swathe.campaign.workers.pool import Pool
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError
from swathe.stages.declarations import stages_of
from swathe.stages.performing import call, discard, perform, prepare, settle
from swathe.stages.stage import Stage

log = logging.getLogger(__name__)

CHUNK_RUNS = 2**21  # Chunks here only bound the memory.


def run_campaign(workspace: Workspace, pool: Pool) -> list[str]:
    """Make whatever is out of date. Returns the names of those stages."""
    stages = stages_of(workspace)
    with workspace.claim():
        for notice in prepare(workspace, stages):
            log.warning(notice)
        if not (due := _outdated(stages.values())):
            return []
        for stage in due:
            discard(stage)
        try:
            with pool.bar.shown(workspace.study.name, quiet_seconds=0):
                # The designs that are drawn from a posterior come after the calibration.
                middle = next((n + 1 for n, stage in enumerate(due) if stage.kind == "calibration"), 0)
                for part in (due[:middle], due[middle:]):
                    _make(workspace, part, pool)
        finally:
            reasons = settle(workspace, stages)
    if reasons:
        raise SwatheError("\n".join(reasons))
    return [stage.name for stage in due]


def _make(workspace: Workspace, stages: Sequence[Stage], pool: Pool) -> None:
    if designs := list(filter(None, (stage.simulated_design for stage in stages))):
        pool.warm_up(workspace.study.options.execution.ranks)
    first = [stage for stage in stages if stage.kind == "design" and stage.part not in workspace.study.adaptive]
    _perform_all(first, pool)
    _simulate(workspace, designs, pool)
    _perform_all([stage for stage in stages if stage not in first], pool)


def update_without_runs(stage: Stage, cores: int) -> None:
    """Bring one stage up to date from the store, or refuse."""
    workspace, names = stage.workspace, {stage.name}
    for each in reversed((stages := stages_of(workspace)).values()):
        names |= {earlier.name for earlier in each.after if each.name in names}
    needed = [each for name, each in stages.items() if name in names]
    if not _outdated(needed):
        return
    from swathe.campaign.progress import Progress

    with workspace.claim(), Pool(cores) as pool:
        prepare(workspace, stages)
        due, progress = _outdated(needed), Progress(workspace)
        for each in due:
            if each.evaluates or (each.simulated_design and progress.of(each.part).remaining):
                raise SwatheError("this table is out of date, and making it again takes new runs; call run().")
        for each in due:
            discard(each)
            call(each, pool)
            _stamp(each)


def choose_first_round(workspace: Workspace) -> None:
    """Where it rests on no other runs, so that a pilot can make some of its own."""
    with Pool(1) as pool:
        for stage in stages_of(workspace).values():
            if stage.fits and not stage.after:
                call(stage, pool)


def _outdated(stages: Iterable[Stage]) -> list[Stage]:
    due: dict[Stage, None] = {}
    for stage in stages:
        if not stage.is_current or any(earlier in due for earlier in stage.after):
            due[stage] = None
    return list(due)


def _perform_all(stages: Iterable[Stage], pool: Pool) -> None:
    for stage in stages:
        pool.bar.advance(stage=stage.name)
        perform(stage, pool)
        _stamp(stage)


def _stamp(stage: Stage) -> None:
    stage.stamp.parent.mkdir(parents=True, exist_ok=True)
    stage.stamp.write_text("made without Snakemake\n", encoding="utf-8")  # Snakemake's stamps are empty.


def _simulate(workspace: Workspace, designs: Sequence[str], pool: Pool) -> None:
    if not designs:
        return
    from swathe.campaign.chunk import run_chunk
    from swathe.campaign.schedule import write_schedule

    study, chunks = workspace.study, []
    for design in designs:
        # Apart from Snakemake's schedule, whose chunks are others.
        schedule = workspace.schedule_folder(design).with_name("direct") / "schedule.parquet"
        rows = study.estimated_rows(design)
        count = math.ceil(max(1, rows) * study.replicates(design) / CHUNK_RUNS)
        pool.bar.expect(write_schedule(workspace, design, schedule, count))
        chunks += [(design, schedule, chunk) for chunk in range(count)]
    for design, schedule, chunk in chunks:
        pool.bar.advance(stage=f"simulate-{design}")
        run_chunk(workspace, schedule, chunk, pool)
