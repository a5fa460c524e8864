"""The derivative-based indices of the paper's equations 5 and 6."""

import numpy as np

from swathe.sensitivity.coordinates import Axis, Coordinates
from swathe.sensitivity.metamodels import Function
from swathe.space.expressions import Columns
from swathe.space.parameters import Continuous, Steps
from swathe.surrogates.features import Floats

STEP = 0.005  # In a metamodel's coordinates. A smaller one would magnify a float32 network's rounding.


def derivative_indices(
    coordinates: Coordinates, function: Function, columns: Columns
) -> dict[str, tuple[float, float]]:
    """In the L2 and the L1 norm, where they have a meaning: for parameters that are independent and evenly spaced."""
    points, found = coordinates.points(columns), {}
    variance = function(points).var()
    constrained = {name for constraint in coordinates.space.constraints for name in constraint.names}
    for number, axis in enumerate(coordinates.axes):
        if axis.name not in constrained and variance > 0 and (stencil := _stencil(axis, points[:, number])):
            low, high, constant = stencil
            sides = [
                function(np.where(np.arange(points.shape[1]) == number, at[:, None], points)) for at in (low, high)
            ]
            slopes = (sides[1] - sides[0]) / (high - low) * np.sqrt(constant / variance)
            found[axis.name] = float((slopes**2).mean()), float(np.abs(slopes).mean())
    return found


def _stencil(axis: Axis, places: Floats) -> tuple[Floats, Floats, float] | None:
    """Where to take differences, and the paper's alpha x sigma^2, all in the metamodel's coordinates."""
    match axis.parameter:
        case Continuous(shape="normal", sd=deviation):
            constant = (deviation / axis.scale) ** 2
        case Continuous(shape="exponential", mean=mean):
            constant = 4 * (mean / axis.scale) ** 2
        case Continuous():
            constant = 12 / np.pi**2 / 3
        case Steps(count=count) as steps if count > 2:
            # Between neighbouring levels, with the constant for which the index still bounds the total one.
            codes = np.random.default_rng(0).permutation(len(places)) * (count - 1) // len(places)
            low, high = axis.place(steps.at(codes)), axis.place(steps.at(codes + 1))
            return low, high, (high[0] - low[0]) ** 2 * (count - 1) / count / (2 * np.sin(np.pi / 2 / count)) ** 2
        case _:
            return None
    return places - STEP, places + STEP, constant
