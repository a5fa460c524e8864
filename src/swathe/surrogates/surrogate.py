"""A fitted model of an output: its mean, the uncertainty of that mean, and the noise between seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from swathe.space.expressions import Columns
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.functions import BLOCK_ROWS, Regression, in_blocks
from swathe.surrogates.threads import in_threads
from swathe.surrogates.trees import Trees


class Estimate(NamedTuple):
    """Each has a row for each setting and a column for each target."""

    mean: Floats
    uncertainty: Floats  # The deviation of that mean from the true one. Without replicates it includes the noise.
    noise: Floats  # The deviation of one run from the true mean. NaN without replicates.


@dataclass(frozen=True)
class Surrogate:
    """Made by a `CrossValidation`, whose held-out errors give the uncertainty. It holds only plain arrays."""

    encoder: Encoder
    members: Sequence[Regression]
    uncertainty: Trees  # Both take the inputs followed by the standardised mean.
    noise_variance: Trees | None

    def mean(self, columns: Columns) -> Floats:
        return in_blocks(self._mean, self.encoder(columns))

    def predict(self, columns: Columns, cores: int = 1) -> Estimate:
        inputs = self.encoder(columns)
        blocks = np.split(inputs, range(BLOCK_ROWS, len(inputs), BLOCK_ROWS))
        return Estimate(*np.concatenate(in_threads(self._estimate, blocks, min(cores, len(blocks))), axis=1))

    def _mean(self, inputs: Floats) -> Floats:
        return np.mean([member(inputs) for member in self.members], axis=0)

    def _estimate(self, inputs: Floats) -> Estimate:
        mean = self._mean(inputs)
        inputs = np.column_stack([inputs, self.members[0].standardised(mean)])
        noise = np.sqrt(self.noise_variance(inputs)) if self.noise_variance else np.full(mean.shape, np.nan)
        return Estimate(mean, self.uncertainty(inputs), noise)
