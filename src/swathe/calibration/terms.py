"""Sparse regression on a dictionary of functions of the parameters."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, count, islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.special import expit

from swathe.surrogates.features import Floats, Mask

MAX_PRODUCTS, MAX_DEGREE, MAX_FACTORS = 220, 7, 4
MAX_TURNED, THIN = 12, 0.3  # The least variance of a combination of standardised inputs.
MAX_KINKS, KINKS = 110, 13
MAX_CHOSEN, BRIEF_PRODUCTS = 70, 24
SIMPLER = 0.12  # Of terms that do nearly as well, the earlier and plainer is chosen.
RIDGE = 1e-3  # On a logistic regression's coefficients, which a sharp boundary would make infinite.
Rows = NDArray[np.intp]


class Terms:
    """A constant, then functions of one input (polynomials and kinks), then products of polynomials.

    Where the inputs are correlated, their principal components and the products of those come last. An effect across a
    thin cloud of settings would take many terms of the inputs themselves, and no one of them would seem to help.
    """

    def __init__(self, inputs: Floats) -> None:
        self._varied = np.ptp(inputs, axis=0) > 0
        self._centre, self._spread = inputs[:, self._varied].mean(axis=0), inputs[:, self._varied].std(axis=0)
        places, width = self._standard(inputs), int(self._varied.sum())
        self._reach = places.min(axis=1, keepdims=True), places.max(axis=1, keepdims=True)
        kinks = int(np.clip(MAX_KINKS // max(width, 1), 1, KINKS)) | 1
        self._knots = np.quantile(places, np.arange(1, kinks + 1) / (kinks + 1), axis=1)
        self.singles = 1 + width * (MAX_DEGREE + kinks)
        self.simple = np.arange(1 + 3 * width)  # Up to cubics in one input.
        self._factors = _products(width)
        sizes, directions = np.linalg.eigh(places @ places.T / len(inputs))
        turned = (sizes > 1e-8) & (1 < width <= MAX_TURNED and sizes[0] < THIN)
        self._axes = (directions[:, turned] / np.sqrt(sizes[turned])).T
        self._turned_reach = np.abs(self._axes @ places).max(axis=1, keepdims=True)
        self._plain = self.singles + len(self._factors)
        products = self.singles + np.arange(min(len(self._factors), BRIEF_PRODUCTS))
        self.brief = np.concatenate([self.simple, products, self._plain + np.arange(len(self._axes))])

    def _standard(self, inputs: Floats) -> Floats:
        return np.ascontiguousarray(((inputs[:, self._varied] - self._centre) / self._spread).T)

    def __call__(self, inputs: Floats, used: Rows | None = None) -> Floats:
        """A row for each term. Products that are not `used` are left undefined."""
        places = self._standard(inputs)
        values = np.empty((self._plain + len(self._axes) * (len(self._axes) + 3) // 2, len(inputs)))
        singles = values[1 : self.singles].reshape(MAX_DEGREE + len(self._knots), *places.shape)
        within = places.clip(*self._reach)  # Beyond the runs, only straight lines go on.
        values[0], singles[0], singles[1] = 1, within, within**2 - 1
        for degree in range(2, MAX_DEGREE):  # Hermite's recurrence.
            singles[degree] = within * singles[degree - 1] - degree * singles[degree - 2]
        singles[0], singles[MAX_DEGREE:] = places, np.abs(within - self._knots[:, :, None])
        turned, (down, across) = self._axes @ places, np.triu_indices(len(self._axes))
        near = turned.clip(-self._turned_reach, self._turned_reach)
        values[self._plain :] = np.concatenate([turned, near[down] * near[across]])
        used = np.arange(self._plain) if used is None else used
        for row in used[(used >= self.singles) & (used < self._plain)]:
            first, second, *others = self._factors[row - self.singles]
            np.multiply(values[first], values[second], out=values[row])
            for other in others:
                values[row] *= values[other]
        return values


@cache
def _products(width: int) -> list[list[int]]:
    """The rows to multiply, for the products of lowest degree. Every pair has one."""

    def by_degree() -> Iterator[list[int]]:
        for total in range(2, MAX_DEGREE + 1):
            for size in range(2, min(total, MAX_FACTORS) + 1):
                powers = [each for each in product(range(total), repeat=size) if sum(each) + size == total]
                for degrees, inputs in ((d, i) for d in powers for i in combinations(range(width), size)):
                    yield [1 + degree * width + column for degree, column in zip(degrees, inputs, strict=True)]

    return list(islice(by_degree(), max(MAX_PRODUCTS, min(width * (width - 1) // 2, 4 * MAX_PRODUCTS))))


class Line(NamedTuple):
    """A weighted sum of some rows of a dictionary."""

    rows: Rows
    coefficients: Floats
    root: Floats  # Of the coefficients' covariance.

    def __call__(self, values: Floats) -> Floats:
        return self.coefficients @ values[self.rows]

    def with_variance(self, values: Floats) -> tuple[Floats, Floats]:
        spread = self.root @ (values := values[self.rows])
        return self.coefficients @ values, np.einsum("ij,ij->j", spread, spread)


class Selection(NamedTuple):
    line: Line
    residuals: Floats  # Each is enlarged by as much as its own pull on the fit has shrunk it.
    left_out: Floats  # Each row's prediction, had it had no part in the coefficients.


def select(values: Floats, target: Floats, weights: Floats | None = None, *, known_variance: bool = False) -> Selection:
    """Forward selection from the constant in the first row, stopped by an extended information criterion."""
    size, scale = len(target), np.ones(len(target)) if weights is None else np.sqrt(weights)
    squares = np.einsum("ij,ij->i", values, values) if weights is None else values**2 @ weights
    most, residuals = int(np.clip(size // 3, 1, min(MAX_CHOSEN, len(values)))), target * scale
    directions, shadows, steps = np.empty((most, size)), np.empty((most, len(values))), np.empty(most)
    preference = 1 - SIMPLER * np.log1p(np.arange(len(values))) / np.log1p(len(values))
    left, pulls = squares.copy(), values @ (residuals * scale)
    chosen, costs, row, charge, floor = list[int](), list[float](), 0, 0.0, 1e-20 * (residuals @ residuals) + 1e-290
    for n in count():
        direction = values[row] * scale - shadows[:n, row] @ directions[:n]
        directions[n] = direction = direction / np.sqrt(direction @ direction)
        shadows[n], steps[n] = values @ (direction * scale), direction @ residuals
        residuals = residuals - steps[n] * direction
        left -= shadows[n] ** 2
        pulls -= steps[n] * shadows[n]
        chosen.append(row)
        charge += (2 * np.log(len(values) / max(n, 1)) + 2) * size / max(size - n - 3, 1)
        misfit = residuals @ residuals + floor
        costs.append((misfit if known_variance else size * np.log(misfit)) + charge)
        kept = 1 + costs.index(min(costs))
        gains = preference * pulls**2 / np.where(left > 1e-9 * squares, left, np.inf)
        if n + 1 >= min(most, kept + 2 + kept // 2) or not gains[row := int(gains.argmax())] > floor:
            break
    inverse = lapack.dtrtri(np.triu(shadows[:kept, chosen[:kept]]))[0]
    residuals = target * scale - steps[:kept] @ directions[:kept]
    deviation = 1 if known_variance else np.sqrt((residuals @ residuals + floor) / max(size - kept, 1))
    leverage = np.einsum("ij,ij->j", directions[:kept], directions[:kept])
    line = Line(np.array(chosen[:kept]), inverse @ steps[:kept], deviation * inverse.T)
    residuals, freedom = residuals / scale, (1 - leverage).clip(0.01)
    return Selection(line, residuals / np.sqrt(freedom), target - residuals / freedom)


def log_variance(values: Floats, squares: Floats) -> tuple[Line, float, float]:
    """The logarithm of the squares' expectation, by a gamma regression, and its range over them."""
    squares = squares + 1e-10 * np.median(squares) + 1e-24
    line = select(values, np.log(squares) + 1.27).line  # The mean logarithm of a squared normal is -1.27.
    for _ in range(2):
        fitted = line(values)
        fitted += np.log((squares / np.exp(fitted)).clip(max=1e3).mean())
        line = select(values, fitted + (squares / np.exp(fitted)).clip(max=12) - 1).line
    fitted = line(values)
    line.coefficients[0] += (shift := np.log((squares / np.exp(fitted)).mean()))
    return line, fitted.min() + shift, fitted.max() + shift


def log_odds(values: Floats, happens: Mask) -> Line:
    """A logistic regression."""
    odds = np.full(len(happens), np.log((happens.sum() + 0.5) / ((~happens).sum() + 0.5)))
    rows, best = np.zeros(1, np.intp), (np.inf, Line(np.zeros(1, np.intp), odds[:1], np.zeros((1, 1))))
    for _ in range(4 * (0 < happens.sum() < len(happens))):
        weights = (expit(odds) * expit(-odds)).clip(1e-4)
        rows = select(values, odds + (happens - expit(odds)) / weights, weights, known_variance=True).line.rows
        sizes = np.sqrt((values[rows] ** 2).mean(axis=1))
        coefficients, deviance = _logistic(values[rows] / sizes[:, None], happens)
        line = Line(rows, coefficients / sizes, np.zeros((1, len(rows))))
        best = min(best, (deviance + 2 * np.log(len(values)) * len(rows), line), key=lambda pair: pair[0])
        odds = line(values)
    return best[1]


def _logistic(values: Floats, happens: Mask) -> tuple[Floats, float]:
    def deviance(coefficients: Floats) -> float:
        odds = coefficients @ values
        return float(2 * np.logaddexp(0, np.where(happens, -odds, odds)).sum() + RIDGE * coefficients @ coefficients)

    coefficients = np.zeros(len(values))
    least = deviance(coefficients)
    for _ in range(25):
        chances = expit(coefficients @ values)
        curvature = (values * (chances * (1 - chances))) @ values.T + RIDGE * np.eye(len(values))
        step = np.linalg.solve(curvature, values @ (happens - chances) - RIDGE * coefficients)
        size = next((size for size in (1, 0.3, 0.1) if deviance(coefficients + size * step) < least - 1e-3), 0)
        if not size:
            break
        least = deviance(coefficients := coefficients + size * step)
    return coefficients, least
