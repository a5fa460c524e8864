"""Parameters that move in step, so that the runs keep to a narrow band of the declared space."""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy.linalg import eigh

from swathe.space.expressions import Columns
from swathe.space.region import Space
from swathe.surrogates.chances import FALSE_ALARM, STRAYS, at_most, chance_of_correlation
from swathe.surrogates.features import Floats, natural, row_count
from swathe.surrogates.gaps import Band

MIN_BEYOND_BAND = 0.1  # The least share of the space that counts.
MAX_TERMS, MAX_CROSSED = 8, 30


def find_bands(
    space: Space,
    usable: Columns,
    reference: Columns,
    curved: Mapping[str, bool],
    independent_rows: Callable[[list[str]], int],
) -> Iterator[tuple[Band, float]]:
    """Each parameter is regressed on the others, and the reference may lie beyond the runs' residuals.

    `curved` says of each numeric parameter whether it has enough values to follow a curve. Each band comes with the
    share of the reference that it leaves out.
    """
    scales, standard = {}, {}
    for name in curved:
        run, declared = (natural(space, name, part[name]) for part in (usable, reference))
        if np.ptp(run) > 0 and (span := np.ptp(declared)) > 0:
            centre = np.median(declared)
            scales[name] = [float(centre), float(span * ((declared - centre) / span).std())]
            standard[name] = ((np.concatenate([run, declared]) - centre) / scales[name][1]).clip(-1e6, 1e6)
    if len(names := list(standard)) < 2:
        return
    terms: list[tuple[str, ...]] = [(name,) for name in names]
    terms += combinations_with_replacement(names, 2) if len(names) <= MAX_CROSSED else [(n, n) for n in names]
    rows, matrix = row_count(usable), np.array([np.prod([standard[n] for n in t], axis=0) for t in terms])
    centred = matrix[:, :rows] - matrix[:, :rows].mean(axis=1, keepdims=True)
    gram = centred @ centred.T
    candidates = []
    for target, name in enumerate(names):
        # Orthogonal arrays make one parameter of few levels a product of others, and are sound.
        allowed = np.array([name not in term and (curved[name] or len(term) == 1) for term in terms])
        for chosen in _forward_selection(gram, target, allowed, min(MAX_TERMS, rows // 4)):
            weights = _thinnest_direction(gram[np.ix_(chosen, chosen)], matrix[chosen, rows:])
            residuals, strays = weights @ matrix[chosen], min(STRAYS, rows // 150)
            low, high = np.sort(residuals[:rows])[[strays, -1 - strays]] + [-1e-6, 1e-6]
            fraction = ((residuals[rows:] < low) | (residuals[rows:] > high)).mean()
            used = list(dict.fromkeys(n for term in chosen for n in terms[term]))
            draws = max(independent_rows(used) - 2 * len(chosen), 2 * strays + 2)
            chance = at_most(2 * strays + 1, draws, fraction)
            if len(chosen) == 2 and max(chosen) < len(names) and fraction >= 0.3:
                chance = min(chance, chance_of_correlation(matrix[chosen], rows, draws))
            chance += (len(chosen) - 1) * np.log(allowed.sum())
            strong = np.abs(weights) >= 0.15 * np.abs(weights).max()
            needed = {name for term in np.array(chosen)[strong] for name in terms[term]}
            if len(needed) == len(used) and chance + np.log(len(names)) < FALSE_ALARM:
                band = Band({n: scales[n] for n in used}, [terms[t] for t in chosen], weights.tolist(), low, high)
                # A further term must earn its place.
                candidates.append((chance / 1.1 ** len(chosen) / 1.3 ** len(used), band))
    covered = np.zeros(row_count(reference), bool)
    for _, band in sorted(candidates, key=lambda candidate: candidate[0]):
        beyond = band.excludes(space, reference)
        if (beyond & ~covered).mean() >= MIN_BEYOND_BAND:
            covered |= beyond
            yield band, float(beyond.mean())


def _forward_selection(gram: Floats, target: int, allowed: Any, steps: int) -> Iterator[list[int]]:
    """The target, followed by ever more of the terms that explain it best."""
    chosen: list[int] = []
    covariances, variances = gram[target].copy(), gram.diagonal().copy()
    directions = np.zeros((0, len(gram)))
    for _ in range(steps):
        gains = np.where(allowed & (variances > 1e-8 * gram.diagonal()), covariances**2, 0) / variances.clip(1e-300)
        if gains.max() <= 1e-9 * gram[target, target]:
            return
        chosen.append(term := int(gains.argmax()))
        direction = (gram[term] - directions[:, term] @ directions) / np.sqrt(variances[term])
        covariances -= direction * direction[target]
        variances -= direction**2
        directions = np.vstack([directions, direction])
        yield [target, *chosen]


def _thinnest_direction(gram: Floats, reference: Floats) -> Floats:
    """The weights of the terms whose sum varies least among the runs, for its variance in the reference."""
    return np.asarray(eigh(gram, np.cov(reference) + 1e-9 * np.eye(len(gram)))[1][:, 0])
