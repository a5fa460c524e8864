"""What stands for the model when an output is averaged: a surrogate, or the means of a space that was run in full."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from swathe.design.sampled import take
from swathe.space.expressions import Columns
from swathe.space.keys import Keys, setting_keys
from swathe.space.region import Space
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.samples import Response

if TYPE_CHECKING:
    from swathe.surrogates.validation import CrossValidation

POOR_FIT = 0.5
ENOUGH_TESTED = 1500  # To tell how good a fit is.


class Metamodel(NamedTuple):
    mean: Callable[[Columns], Floats]
    tested: Columns
    blocks: Keys  # Equal for tested settings whose errors may go together.
    observed: Floats
    errors: Floats  # Where held out; or without a `validation`, the standard error of each setting's mean.
    validation: "CrossValidation | None"

    @property
    def settings(self) -> int:
        """How many independent ones it has learnt from."""
        return len(np.unique(self.validation.blocks if self.validation else self.blocks))

    @property
    def grids(self) -> Mapping[str, Floats]:
        """The values of each parameter that was run at only a few."""
        return self.validation.encoder.grids if self.validation else {}


def look_up(space: Space, response: Response) -> Metamodel:
    def mean(columns: Columns) -> Floats:
        rows = pd.Index(response.keys).get_indexer(setting_keys(columns))
        return np.vstack([response.means, response.means.mean(axis=0)])[rows]

    errors = np.sqrt(np.nan_to_num(response.variances, nan=response.noise) / response.counts[:, None])
    return Metamodel(mean, response.columns, space.block_keys(response.columns), response.means, errors, None)


def fit_metamodel(
    space: Space,
    response: Response,
    cores: int,
    *,
    blocks: Keys | None = None,
    first: Sequence[str] | None = None,
    reserve: Sequence[str] | None = None,
    enough: int = ENOUGH_TESTED,
) -> Metamodel:
    """The further arguments are those of `CrossValidation`."""
    from swathe.surrogates.validation import FIRST_FOR_EFFECTS, CrossValidation, cross_validate  # Slow to import.

    encoder, first = Encoder.of(space, response.columns), first or FIRST_FOR_EFFECTS
    race = CrossValidation(encoder, response, enough=enough, effects=True, blocks=blocks, first=first, reserve=reserve)
    cross_validate([race], cores)
    rows = race.tested(race.best)
    observed, columns = response.means[rows], take(response.columns, rows)
    errors = observed - race.predictions[race.best][rows]
    return Metamodel(partial(race.mean, race.best), columns, race.blocks[rows], observed, errors, race)
