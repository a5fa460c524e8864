"""Numbering the runs that a round adds."""

import numpy as np
import pandas as pd

from swathe.space.expressions import Columns
from swathe.space.region import Space
from swathe.space.stored import to_columns


def next_replicates(space: Space, columns: Columns, made: pd.DataFrame | None) -> np.ndarray:
    """A setting that comes again, or shares its seeds with another, needs a replicate of its own."""
    blocks = pd.Series(space.block_keys(columns))
    replicates = blocks.groupby(blocks).cumcount().to_numpy()
    if made is None:
        return replicates
    following = made["replicate"].groupby(space.block_keys(to_columns(space, made))).max() + 1
    return replicates + following.reindex(blocks, fill_value=0).to_numpy()
