"""The runs of a calibration so far, what they say of the likelihood, and which runs to make next."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from swathe.calibration.data import Comparison, Data, Summary
from swathe.calibration.likelihood import Likelihood, learn_likelihood
from swathe.calibration.options import ROUND_ENDS
from swathe.calibration.sampling import Particles
from swathe.design.replicates import next_replicates
from swathe.design.sampled import take
from swathe.space.columns import RUN_COLUMNS
from swathe.space.expressions import Columns
from swathe.space.keys import Keys, setting_keys, text_key
from swathe.space.region import Space
from swathe.space.sampling import random_quantiles
from swathe.space.stored import to_columns, to_stored
from swathe.surrogates.encoder import unscaled
from swathe.surrogates.features import Floats
from swathe.surrogates.samples import lots
from swathe.surrogates.threads import one_thread

EXPLORING_POWER = 0.3  # Of the likelihood, for the runs that are to keep the posterior's surroundings known.
# One run in three comes from the posterior itself, and serves the check of the fit. One in six comes from anywhere that
# the weakened likelihood allows, lest a mode be lost. The rest come from around the posterior.
EVERY, FAR_EVERY = 3, 6
PARTICLES, ATTEMPTS, MANY_SETTINGS = 600, 3, 20
ROUND, FRESH = "(round)", "(fresh)"  # Columns, which no name of a user's can be mistaken for.


@dataclass(frozen=True)
class Evidence:
    """`runs` has the parameters, `replicate`, `status`, `ROUND` (0 for other designs) and `FRESH`."""

    space: Space
    data: Data
    runs: pd.DataFrame
    keys: Keys  # Of the runs.
    values: Floats

    @classmethod
    def of(cls, space: Space, data: Data, runs: pd.DataFrame) -> "Evidence":
        """A run that two tables share counts once."""
        data.require_in(runs, [name for name in runs if name not in (*space.names, *RUN_COLUMNS, ROUND, FRESH)])
        identities = {"setting": setting_keys(to_columns(space, runs)), "replicate": runs["replicate"].to_numpy()}
        identities["seed"] = runs["seed"].to_numpy(float, na_value=-1)
        keys, rows = np.unique(setting_keys(identities), return_index=True)
        runs = runs.iloc[rows].reset_index(drop=True)
        return cls(
            space, data, runs[[*space.names, "replicate", "status", ROUND, FRESH]], keys, data.values_of(runs, keys)
        )

    @cached_property
    def columns(self) -> Columns:
        return to_columns(self.space, self.runs)

    @cached_property
    def inputs(self) -> Floats:
        return _inputs(self.space, self.columns)

    @cached_property
    def summaries(self) -> list[Summary]:
        return self.data.summaries(self.values)

    @cached_property
    def comparison(self) -> Comparison:
        return self.data.comparison(self.summaries, (self.runs[ROUND] <= 1).to_numpy())

    def particles(self, seed: int, *, quick: bool) -> tuple[Particles, Likelihood, Floats]:
        """Of the posterior; and the quantiles that they had on the way, at the power for exploring."""
        space, settings = self.space, setting_keys(self.columns)
        # Replicates are held out together, unless that would leave out much of a small space.
        fold_keys = settings if len(np.unique(settings)) >= MANY_SETTINGS else self.keys
        likelihood = learn_likelihood(self.inputs, self.comparison, lots(fold_keys, "held"), quick=quick)
        best = np.argsort(-likelihood(self.inputs), kind="stable")[: int(np.clip(len(self.keys) / 5, 2, PARTICLES))]
        size, hints = PARTICLES * (1 if quick else 3), take(self.columns, best)
        for attempt in range(ATTEMPTS, 0, -1):
            particles = Particles(space, lambda c: likelihood(_inputs(space, c)), size, seed, hints)
            exploring = particles.heat(EXPLORING_POWER)
            likeliest = _inputs(space, space.at_quantiles(particles.heat(1)))
            if attempt == 1 or not likelihood.make_room(likeliest):
                break
        return particles, likelihood, exploring


def _inputs(space: Space, columns: Columns) -> Floats:
    """Without the constraints, whose slacks only repeat the parameters."""
    return unscaled(Space(space.parameters), columns)


@one_thread()
def next_round(space: Space, evidence: Evidence | None, number: int, seed: int) -> pd.DataFrame:
    """The parameters, `replicate`, `ROUND` and `FRESH` of its runs. Any start of them is a fair sample."""
    size = ROUND_ENDS[number - 1] - (ROUND_ENDS[number - 2] if number > 1 else 0)
    seed = text_key(f"{seed} round {number}")
    if evidence is None:
        quantiles = random_quantiles(space, size, seed)
    else:
        particles, _, exploring = evidence.particles(seed, quick=True)
        quantiles = particles.draw(size)
        quantiles[1::FAR_EVERY] = np.resize(exploring, quantiles[1::FAR_EVERY].shape)
        near, turns = particles.draw_around(EXPLORING_POWER, size), np.arange(size)
        is_near = (turns % EVERY > 0) & (turns % FAR_EVERY != 1) & space.valid(space.at_quantiles(near))
        quantiles[is_near] = near[is_near]
    columns = space.at_quantiles(quantiles)
    replicates = next_replicates(space, columns, evidence.runs if evidence else None)
    fresh = np.arange(size) % EVERY == 0
    return pd.DataFrame(to_stored(space, columns)).assign(replicate=replicates, **{ROUND: number, FRESH: fresh})
