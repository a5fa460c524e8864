"""Settings out of a stored table, without the wait for pandas."""

from typing import Any

import numpy as np

from swathe.space.parameters import Levels, Values, as_text
from swathe.space.region import Space


def to_columns(space: Space, frame: Any) -> dict[str, Values]:
    """The reverse of `frames.to_frame`, for a data frame or an Arrow table."""
    columns = {name: np.asarray(frame[name]) for name in space.parameters}
    for name, parameter in space.parameters.items():
        if isinstance(parameter, Levels) and parameter.kind == "mixed":
            level = {as_text(value): value for value in parameter.levels}
            columns[name] = np.array([level[text] for text in columns[name]], object)
    return columns
