"""What a grid leaves open: the response between its values, and terms that it cannot tell apart."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, product

import numpy as np
import scipy  # Its parts load on first use.

from swathe.design.sampled import take
from swathe.sensitivity.evidence import NoIndices
from swathe.space.expressions import Columns
from swathe.space.parameters import Continuous
from swathe.space.region import Space
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats, natural, stacked
from swathe.surrogates.gaps import Gap, describe, quoted
from swathe.surrogates.samples import Response

LINES = 256
HALVING = 4  # Halving the spacing cuts a squared error of interpolation by this much at a jump, and by more elsewhere.
MAX_OPEN_COARSE, MAX_OPEN_FINE = 0.02, 0.5  # The shares of the variance that a grid may leave open.
MAX_TWO_LEVEL, NOTABLE = 30, 0.02


def interpolation_errors(encoder: Encoder, mean: Callable[[Columns], Floats], typical: Columns) -> dict[str, float]:
    """For each parameter on a grid, the mean squared error to expect between its values, as a share of the variance.

    Cross-validation over settings sees none of it, since a held-out setting's values are all in the training set. One
    part is how badly each value is told from its neighbours, and the other how far the surrogate strays from a spline.
    """
    sample, errors_between = take(typical, slice(LINES)), {}
    for name, values in encoder.grids.items():
        if len(values) >= 3 and np.isin(typical[name], values).mean() < 0.75:
            nodes, places = (natural(encoder.space, name, part) for part in (values, sample[name]))
            nodes, places = ((part - nodes[0]) / np.ptp(nodes) for part in (nodes, places))
            heights = mean(stacked([{**sample, name: np.full(len(places), value)} for value in values]))
            heights = heights.reshape(len(nodes), -1)
            spline = (scipy.interpolate.CubicSpline(nodes, np.eye(len(nodes)))(places) * heights.T).sum(axis=1)
            straying = ((mean(sample) - spline) ** 2).mean()
            errors_between[name] = float((_held_out_error(nodes, heights) / HALVING + straying) / heights.var())
    return errors_between


def grid_caveat(errors_between: Mapping[str, float], gaps: Sequence[Gap]) -> str:
    """Refuses a response that its grid does not resolve, and otherwise says what is assumed of a coarse one."""
    coarse = {gap.names[0]: gap for gap in gaps if gap.kind == "coarse"}
    if rough := [gap for name, gap in coarse.items() if errors_between.get(name, 0) > MAX_OPEN_COARSE]:
        raise NoIndices(f"it changes sharply from one value to the next, and {describe(rough)}")
    if names := [name for name, error in errors_between.items() if error > MAX_OPEN_FINE]:
        raise NoIndices(
            f"it changes faster than the grid of {quoted(names)} can follow; declare those values as levels, or "
            "add runs between them"
        )
    return f"It is taken to be as smooth between the few values of {quoted(list(coarse))} as at them" if coarse else ""


def _held_out_error(nodes: Floats, heights: Floats) -> float:
    """Of each value, from a line through two neighbours or a curve through four, whichever is better."""
    count = len(nodes)
    errors = np.zeros((2, count))
    for left_out, (way, width) in product(range(count), enumerate((3, min(5, count)))):
        start = min(max(0, left_out - width // 2), count - width)
        others = [node for node in range(start, start + width) if node != left_out]
        guess = scipy.interpolate.BarycentricInterpolator(nodes[others], heights[others], rng=0)(nodes[left_out])
        errors[way, left_out] = ((guess - heights[left_out]) ** 2).mean()
    errors[:, [0, -1]] /= 3  # An end value bears on one interval only, and is extrapolated.
    return float(errors.sum(axis=1).min() / (count - 1))


def aliasing_caveat(space: Space, response: Response, typical: Columns) -> str:
    """A fractional factorial fits equally well whichever of two terms is given their common effect.

    Refuses where the response follows such terms and neither is the simpler.
    """
    firsts = {n: p.values[0] for n, p in space.parameters.items() if not isinstance(p, Continuous) and p.count == 2}
    names = list(firsts)[:MAX_TWO_LEVEL]

    def contrast(term: Sequence[str], columns: Columns) -> Floats:
        return np.prod([np.where(columns[name] == firsts[name], 1.0, -1.0) for name in term], axis=0)

    alike: dict[bytes, list[tuple[str, ...]]] = {}
    for term in [*combinations(names, 1), *combinations(names, 2)]:
        column = contrast(term, response.columns)
        if np.ptp(column) > 0 and np.corrcoef(column, response.means[:, 0])[0, 1] ** 2 > NOTABLE:
            alike.setdefault(np.packbits(column == column[0]).tobytes(), []).append(term)
    caveats = []
    for first, second, *_ in (terms for terms in alike.values() if len(terms) > 1):
        if np.ptp(contrast(first + second, typical)) > 0:  # Constraints may make them one in the whole space.
            words = f"cannot tell {_in_words(first)} from {_in_words(second)}"
            if len(first) == len(second):
                raise NoIndices(f"the runs {words}; add runs, such as a covering design of higher strength")
            caveats.append(f"The runs {words}, which is taken to be absent")
    return "".join(caveats[:1])


def _in_words(term: Sequence[str]) -> str:
    return f"the {'effect' if len(term) == 1 else 'interaction'} of {quoted(term)}"
