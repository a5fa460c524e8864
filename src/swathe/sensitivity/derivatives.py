"""The derivative-based indices of Fonoberova, Fonoberov and Mezic (2013), equations 5 and 6."""

from collections.abc import Callable

import numpy as np

from swathe.space.expressions import Columns
from swathe.space.parameters import Continuous, Parameter, Steps, Values
from swathe.space.region import Space
from swathe.surrogates.features import Floats

STEP = 0.008  # Of a parameter's width. A smaller one would magnify a float32 network's rounding.


def derivative_indices(space: Space, mean: Callable[[Columns], Floats], sample: Columns) -> dict[str, dict[str, float]]:
    """In the L2 and the L1 norm, where they have a meaning: for parameters that are independent and evenly spaced."""
    deviation, indices = mean(sample).std(), {}
    constrained = {name for constraint in space.constraints for name in constraint.names}
    for name, parameter in space.parameters.items():
        if name not in constrained and deviation > 0 and (stencil := _stencil(parameter, sample[name])):
            low, high, widths = stencil
            slopes = (mean({**sample, name: high}) - mean({**sample, name: low})) / widths / deviation
            indices[name] = {"dgsm_l2": float((slopes**2).mean()), "dgsm_l1": float(np.abs(slopes).mean())}
    return indices


def _stencil(parameter: Parameter, values: Values) -> tuple[Values, Values, float] | None:
    """Where to take differences, and how many widths apart that is. The width squared is the paper's alpha sigma^2."""
    match parameter:
        case Continuous(shape="log", low=low, high=high):
            factor = np.exp(STEP * (np.log(high) - np.log(low)) / np.pi)
            return values / factor, values * factor, 2 * STEP
        case Continuous(shape="lognormal", sd=deviation):
            return values / np.exp(STEP * deviation), values * np.exp(STEP * deviation), 2 * STEP
        case Continuous(
            shape="uniform" | "normal" | "exponential" as shape, low=low, high=high, mean=mean, sd=deviation
        ):
            width = {"uniform": (high - low) / np.pi, "normal": deviation, "exponential": 2 * mean}[shape]
            return values - STEP * width, values + STEP * width, 2 * STEP
        case Steps(count=count) as steps if count > 2:
            # Between neighbouring levels, with the width for which the index still bounds the total one.
            codes = np.random.default_rng(0).permutation(len(values)) * (count - 1) // len(values)
            return steps.at(codes), steps.at(codes + 1), 2 * np.sin(np.pi / 2 / count) / np.sqrt(1 - 1 / count)
    return None
