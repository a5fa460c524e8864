"""Finding one run of a campaign, to make it again."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from swathe.campaign.designs import take_rows
from swathe.campaign.ledger import ABSENT, OK_CODE
from swathe.campaign.progress import Progress
from swathe.campaign.rounds import ledger_of
from swathe.campaign.schedule import describe_runs
from swathe.campaign.segments import stored_segments
from swathe.campaign.workers.dispatch import batch_of
from swathe.errors import SwatheError, counted, suggest
from swathe.space.columns import STATUSES
from swathe.space.keys import run_seeds
from swathe.space.stored import to_columns


class ChosenRun(NamedTuple):
    design: str
    number: int  # Its row in the table of runs.
    params: dict[str, Any]
    seed: int
    status: str | None  # None if it is not stored.


def find_run(progress: Progress, design: str | None, number: int | None, seed: int | None) -> ChosenRun:
    """The run with this row number or seed; with neither, the first that failed."""
    study = progress.workspace.study
    if design is not None and design not in progress.names:
        raise SwatheError(f"{study.label} runs no design '{design}'. {suggest(design, progress.names)}")
    if number is not None and design is None and len(progress.names) > 1:
        raise SwatheError(f"say which design the run is in, with --design. {suggest('', progress.names)}")
    if not progress.segments:  # After an edit, the failures to look into are those of the last version.
        progress.segments = stored_segments(progress.workspace.store, progress.workspace.version.others[:1])
    for name in [design] if design else progress.names:
        if name not in study.simulated:
            chosen = progress.chosen(name)[0]
            batches, ledger = chosen.to_batches, ledger_of(progress.workspace, chosen, progress.segments)
        elif design or progress.designs.can_generate(name):
            batches, ledger = partial(progress.designs.batches, name), progress.ledger(name)
        else:
            continue
        if number is not None:
            if not 0 <= number < len(ledger.status):
                raise SwatheError(
                    f"'{name}' has {counted(len(ledger.status), 'run')}, numbered from 0, so no {number}."
                )
            matches = np.array([number])
        elif seed is not None:
            seeded = ledger.keys
            if study.space.common_seeds and len(seeded):
                seeded = np.concatenate([study.seed_keys(to_columns(study.space, batch)) for batch in batches()])
            rows, replicates = ledger.locate(np.arange(len(ledger.status)))
            if len(matches := np.flatnonzero(run_seeds(seeded[rows], replicates) == seed)) > 1:
                raise SwatheError(f"the runs {matches.tolist()} of '{name}' share this seed; choose one with --run.")
        else:
            matches = np.flatnonzero(~np.isin(ledger.status, [OK_CODE, ABSENT]))
        if len(matches):
            row, replicate = ledger.locate(matches[:1])
            run = describe_runs(study, take_rows(batches(), row).select(study.space.names), ledger.keys[row], replicate)
            [(*values, run_seed)] = batch_of(study, run)
            params = study.fixed_for_model | dict(zip([*study.space.names, *study.space.derived], values, strict=True))
            code = ledger.status[matches[0]]
            return ChosenRun(name, int(matches[0]), params, run_seed, None if code == ABSENT else STATUSES[code])
    raise SwatheError(
        "no run has failed; choose one with --run or --seed." if seed is None else f"no run has seed {seed}."
    )
