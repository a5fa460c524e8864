"""Finding one run of a campaign, to make it again."""

from typing import Any, NamedTuple

import numpy as np

from swathe.campaign.ledger import ABSENT, OK_CODE
from swathe.campaign.progress import Progress
from swathe.campaign.schedule import describe_runs
from swathe.campaign.segments import stored_segments
from swathe.campaign.workers.dispatch import batch_of
from swathe.errors import SwatheError, suggest
from swathe.space.columns import STATUSES
from swathe.space.keys import run_seeds


class ChosenRun(NamedTuple):
    design: str
    number: int  # Its row in the table of runs.
    params: dict[str, Any]
    seed: int
    status: str | None  # None if it is not stored.


def find_run(progress: Progress, design: str | None, number: int | None, seed: int | None) -> ChosenRun:
    """The run with this row number or seed; with neither, the first that failed."""
    study = progress.workspace.study
    if design is not None and design not in study.simulated:
        raise SwatheError(f"{study.label} runs no design '{design}'. {suggest(design, study.simulated)}")
    if number is not None and design is None and len(study.simulated) > 1:
        raise SwatheError(f"say which design the run is in, with --design. {suggest('', study.simulated)}")
    if not progress.segments:  # After an edit, the failures to look into are those of the last version.
        progress.segments = stored_segments(progress.workspace.store, progress.workspace.version.others[:1])
    for name in [design] if design else study.simulated:
        keys, replicates = progress.designs.keys(name), study.replicates(name)
        if number is not None:
            if not 0 <= number < len(keys) * replicates:
                raise SwatheError(f"the runs of '{name}' are numbered 0 to {len(keys) * replicates - 1}, not {number}.")
            matches = np.array([number])
        elif seed is not None:
            seeded = study.seed_keys(progress.designs.columns(name)) if study.space.common_seeds else keys
            matches = np.flatnonzero(run_seeds(seeded[:, None], np.arange(replicates)) == seed)
            if len(matches) > 1:
                raise SwatheError(f"the runs {matches.tolist()} of '{name}' share this seed; choose one with --run.")
        else:
            matches = np.flatnonzero(~np.isin(progress.ledger(name).status, [OK_CODE, ABSENT]))
        if len(matches):
            row, replicate = np.divmod(matches[:1], replicates)
            [(*values, run_seed)] = batch_of(
                study, describe_runs(study, progress.designs.take(name, row), keys[row], replicate)
            )
            params = study.fixed_for_model | dict(zip([*study.space.names, *study.space.derived], values, strict=True))
            code = progress.ledger(name).status[matches[0]]
            return ChosenRun(name, int(matches[0]), params, run_seed, None if code == ABSENT else STATUSES[code])
    raise SwatheError(
        "no run has failed; choose one with --run or --seed." if seed is None else f"no run has seed {seed}."
    )
