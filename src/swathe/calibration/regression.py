"""The density of the summaries given the parameters, as a chain of regressions.

Each summary is transformed, and has a mean and a variance that follow the parameters. What is left of it may follow
what is left of the summaries before it. The innovations of a run share a scale, whose law gives heavy tails.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from swathe.calibration.mixtures import log_sum
from swathe.calibration.terms import Line, Rows, Terms, log_variance, select
from swathe.calibration.transforms import Transform, candidates
from swathe.surrogates.features import Floats

PASSES, OUTLYING = 3, 0.02
TAILS = np.array([[1e-3, 1e-5], [30, 1e4]])  # The weights and variances of scales too rare to have been seen.


class Normal(NamedTuple):
    mean: Line
    log_variance: Line
    least: float
    most: float

    @classmethod
    def fit(cls, terms: Floats, singles: Floats, target: Floats, weights: Floats) -> tuple["Normal", Floats]:
        """Also gives the standardised residuals. The variance is a function of the `singles`."""
        variances = np.ones(len(target))
        for _ in range(3):
            mean, residuals, _ = select(terms, target, weights / variances)
            line, least, most = log_variance(singles, residuals**2 * weights)
            before, variances = variances, np.exp(line(singles))
            if np.log(variances / before).std() < 0.3:
                break
        return cls(mean, line, least, most), residuals / np.sqrt(variances)

    def standardise(self, terms: Floats, singles: Floats, target: Floats) -> tuple[Floats, Floats]:
        """Also gives the deviations, which include the error of the mean."""
        mean, error = self.mean.with_variance(terms)
        deviations = np.sqrt(np.exp(self.log_variance(singles).clip(self.least, self.most)) + error)
        return (target - mean) / deviations, deviations


class Link(NamedTuple):
    """One summary."""

    transform: Transform
    marginal: Normal
    partners: list[int]  # The earlier summaries whose bearing on it may change with the parameters.
    corrections: Rows  # The terms that may mend its mean, once the earlier summaries are known.
    given_earlier: Normal | None


class Scales(NamedTuple):
    """A mixture of normals that differ only in their variance."""

    weights: Floats
    variances: Floats

    @classmethod
    def fit(cls, squares: Floats, width: int) -> "Scales":
        """To each run's sum of so many squared innovations."""
        best = cls(np.ones(1), np.array([squares.mean() / width + 1e-12]))
        for count in (2, 3):
            scales = cls(np.full(count, 1 / count), np.quantile(squares, np.linspace(0.15, 0.9, count)) / width + 1e-9)
            for _ in range(30):
                memberships = scales.memberships(squares, width)
                sizes = memberships.sum(axis=1) + 1e-9
                scales = cls(
                    sizes / len(squares), (memberships @ squares / width + 0.01 * scales.variances) / (sizes + 0.01)
                )
            if (scales.log_density(squares, width) - best.log_density(squares, width)).sum() < np.log(len(squares)):
                break
            best = scales
        return best

    def _parts(self, squares: Floats, width: int) -> Floats:
        heights = np.log(self.weights) - width / 2 * np.log(2 * np.pi * self.variances)
        return heights[:, None] - squares / (2 * self.variances[:, None])

    def memberships(self, squares: Floats, width: int) -> Floats:
        return np.exp((parts := self._parts(squares, width)) - log_sum(parts))

    def log_density(self, squares: Floats, width: int) -> Floats:
        return log_sum(self._parts(squares, width))


class Regression:
    def __init__(self, inputs: Floats, summaries: Floats, like: "Regression | None" = None) -> None:
        """It takes the transforms, and the allowance for overfitting, of a fit that it is `like`."""
        self._terms, width = Terms(inputs), summaries.shape[1]
        terms, weights = self._terms(inputs), np.ones(len(inputs))
        brief = terms[self._terms.brief]
        self.transforms: list[Transform] = like.transforms if like else [_best_transform(brief, x) for x in summaries.T]
        self.inflation: float = like.inflation if like else 1.0
        for _ in range(PASSES):
            squares = self._fit_links(terms, summaries, weights)
            self._scales = Scales.fit(squares, width)
            before, weights = weights, (1 / self._scales.variances) @ self._scales.memberships(squares, width)
            if np.log(weights / before).std() < 0.4:
                break
        lines = [link.marginal.mean.rows for link in self._links] + [link.corrections for link in self._links]
        self._used_terms = np.unique(np.concatenate(lines))

    def _fit_links(self, terms: Floats, summaries: Floats, weights: Floats) -> Floats:
        singles, self._links = terms[: self._terms.singles], list[Link]()
        residuals, squares = np.empty(summaries.T.shape), np.zeros(len(summaries))
        for n, transform in enumerate(self.transforms):
            marginal, residuals[n] = Normal.fit(terms, singles, transform(summaries[:, n]), weights)
            link, innovations = (
                Link(transform, marginal, _partners(residuals[: n + 1]), np.zeros(1, np.intp), None),
                residuals[n],
            )
            if n and len(select(self._earlier(link, terms, residuals[:n]), innovations, weights).line.rows) > 1:
                near = np.concatenate(
                    [self._terms.simple, *(other.marginal.mean.rows for other in [*self._links[-2:], link])]
                )
                link = link._replace(corrections=np.unique(near))
                given, innovations = Normal.fit(
                    self._earlier(link, terms, residuals[:n]), singles, innovations, weights
                )
                link = link._replace(given_earlier=given)
            self._links.append(link)
            squares += innovations**2
        return squares

    def _earlier(self, link: Link, terms: Floats, residuals: Floats) -> Floats:
        varying = [terms[self._terms.simple[1:]] * residuals[partner] for partner in link.partners]
        return np.concatenate([terms[link.corrections], residuals, *varying])

    def _innovations(self, inputs: Floats, summaries: Floats) -> tuple[Floats, Floats]:
        """Each row's sum of their squares, and the logarithm of the Jacobian that leads to them."""
        terms, residuals = self._terms(inputs, self._used_terms), np.empty((len(self._links), len(inputs)))
        squares, stretch = np.zeros((2, len(inputs)))
        for n, link in enumerate(self._links):
            innovations, deviations = link.marginal.standardise(terms, terms, link.transform(summaries[:, n]))
            residuals[n] = innovations
            if link.given_earlier:
                earlier = self._earlier(link, terms, residuals[:n])
                innovations, narrowing = link.given_earlier.standardise(earlier, terms, innovations)
                deviations = deviations * narrowing
            squares += innovations**2
            stretch += link.transform.log_slope(summaries[:, n]) - np.log(deviations)
        return squares, stretch

    def _log_density(self, squares: Floats, inflation: float) -> Floats:
        weights, variances = self._scales
        widest = variances.max() * TAILS[1]
        scales = Scales(np.append(weights, TAILS[0]), inflation * np.append(variances, widest))
        return scales.log_density(squares, len(self._links))

    def widen_to(self, inputs: Floats, summaries: Floats) -> None:
        """By as much as these runs, which it has not seen, show it to be too sure."""
        squares, factors = self._innovations(inputs, summaries)[0], 1.05 ** np.arange(0, 9) ** 2
        self.inflation = max(factors, key=lambda factor: self._log_density(squares, factor).sum())

    def make_room(self, inputs: Floats, observed: Floats) -> bool:
        """Widens until the data are no outlier at the best of these settings. Returns whether that took any."""
        usual = self.inflation * self._scales.variances.max() * chdtri(len(self._links), OUTLYING)
        excess = self._innovations(inputs, observed)[0].min() / usual
        self.inflation *= max(1, excess)
        return bool(excess > 1.2)

    def __call__(self, inputs: Floats, summaries: Floats) -> Floats:
        """The log density. `summaries` may have one row for all."""
        squares, stretch = self._innovations(inputs, summaries)
        return self._log_density(squares, self.inflation) + stretch


def _best_transform(terms: Floats, values: Floats) -> Transform:
    """The one under which a mean with even noise explains the values best."""

    def log_likelihood(transform: Transform) -> float:
        residuals = select(terms, transform(values)).residuals
        # Laplace's errors, so that a few wild runs do not decide.
        return float(transform.log_slope(values).mean() - np.log(np.abs(residuals).mean() + 1e-12))

    plain, *others = candidates(values)
    scores = [log_likelihood(plain) + 2 / len(values), *map(log_likelihood, others)] if others else [0]
    return [plain, *others][int(np.argmax(scores))]


def _partners(residuals: Floats) -> list[int]:
    """The summary before the last, and the one whose size goes most with the last's."""
    if len(residuals) < 2:
        return []
    sizes = np.abs(residuals) - np.abs(residuals).mean(axis=1, keepdims=True)
    return sorted({len(residuals) - 2, int((sizes[:-1] @ sizes[-1]).argmax())})
