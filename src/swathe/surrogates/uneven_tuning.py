"""The likeliest `UnevenKernel` for some runs, under a prior that leaves it even unless they show otherwise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, squareform
from scipy.special import expit, logit

from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.functions import Basis
from swathe.surrogates.uneven_kernel import LEVEL_VARIANCE, MAX_SWING, Bumps, UnevenKernel, UnevenSum, squared_gaps

JITTER = 1e-10  # Of a setting's prior variance, added to its noise so that the covariance can be factorised.
MAX_BUMPS, BUMP_WIDTH, SLOPE = 32, 0.45, 0.7
EVEN = 1e-3
SPREADS = np.array([EVEN, 0.2, 0.35, 0.6, 1, 1.5, 2.2])  # Prior deviations of a swing, for the evidence to choose from.
EVEN_ODDS = 1.0  # The logarithm of the prior odds on an even deviation.
MAX_CELLS, MAX_ROWS = 1_200_000, 450  # Tuned on. The first bounds the parameters times the square of the rows.
SEPARATE_SPREADS, SHARED_SPREADS = (0.7, 1.5, 1), (1.3, 3, 0)
FAINT_ROUGHNESS, FAINT_NOISE, LONG_ROUGHNESS = 0.8, 1.0, 0.25  # The logarithms that each cost half a unit.
FEW_RUNS = 50  # With more, that cost fades.
MAX_SHARE_LOGIT = 9  # With smaller shares, the smooth part would be lost in the rounding of its constant.
COST_UNIT = 15  # The search's first step is as long as the gradient.


class Observations(NamedTuple):
    """A row for each setting, in standard units."""

    inputs: Floats
    means: Floats
    counts: Floats
    squares: Floats  # The sum of the replicates' squared deviations from their mean.
    known_noise: Floats | None = None  # The variance of each mean, where it is not to be learnt.

    @classmethod
    def of(cls, inputs: Floats, means: Floats, counts: np.ndarray, variances: Floats) -> "Observations":
        """From the arrays of a `Response` with one target."""
        return cls(inputs, means[:, 0], counts.astype(float), np.nan_to_num(variances[:, 0]) * (counts - 1))

    def take(self, rows: np.ndarray | slice) -> "Observations":
        return Observations(*(part if part is None else part[rows] for part in self))  # type: ignore[arg-type]


class Tuning:
    """`logs` holds, for each parameter in turn, the smooth scales, the shares and the rough scales; then the usual
    deviations of the smooth part, the rough part and the noise; and then the swings of the last two."""

    def __init__(self, bases: Sequence[Basis], observations: Observations) -> None:
        observations = observations.take(slice(min(MAX_ROWS, int((MAX_CELLS / len(bases)) ** 0.5))))
        self.bases, self.observations, count = bases, observations, len(bases)
        self.bumps, self._mixing = _bumps(observations.inputs, BUMP_WIDTH * count**0.5)
        self._features = self.bumps(observations.inputs) @ self._mixing
        self._pairs = np.triu_indices(len(observations.inputs), 1)
        places = [basis.places(observations.inputs) for basis in bases]
        self._gaps = np.array(
            [squared_gaps(b, *(p[i] for i in self._pairs)) for b, p in zip(bases, places, strict=True)]
        )
        usual = np.repeat([np.log(0.7), logit(min(0.5, 3 / count)), np.log(0.5 * count**0.5)], count)
        self._usual = np.concatenate([usual, [0, -0.7, -1.5], np.zeros(2 * self._features.shape[1])])
        self._spreads = np.concatenate([np.repeat(SEPARATE_SPREADS, count), [2, 2, 3]])
        self._reach = np.where(np.arange(len(self._usual)) < len(self._spreads), 5, 3)  # In prior deviations.
        self.logs = self._usual

    def search(self, spreads: Sequence[float], trials: int) -> UnevenKernel:
        """`spreads` are the prior deviations of the swings of the rough part and of the noise."""
        deviations = np.concatenate([self._spreads, np.repeat(spreads, self._features.shape[1])])
        # A step of 1 is a prior deviation. The three kinds of value that each parameter has also move together.
        roots, count = np.diag(deviations), len(self.bases)
        for kind, (separate, shared) in enumerate(zip(SEPARATE_SPREADS, SHARED_SPREADS, strict=True)):
            part = slice(kind * count, (kind + 1) * count)
            roots[part, part] += (np.hypot(separate, shared * count**0.5) - separate) / count

        unit = max(COST_UNIT, len(self.observations.means) / 5)

        def objective(steps: Floats) -> tuple[float, Floats]:
            offsets = roots @ steps
            (cost, gradient), (humility, slopes) = self.cost(self._usual + offsets), self._humility(offsets)
            return float(cost + humility + steps @ steps / 2) / unit, ((gradient + slopes) @ roots + steps) / unit

        bounds = np.outer(self._reach, [-1, 1])
        start = np.linalg.solve(roots, (self.logs - self._usual) * np.minimum(deviations / 0.5, 1) ** 2)
        steps = minimize(objective, start, jac=True, bounds=bounds, options={"maxfun": trials, "ftol": 1e-4}).x
        self.logs = self._usual + roots @ steps
        return self.kernel(self.logs)

    def _humility(self, offsets: Floats) -> tuple[float, Floats]:
        """A cost, and its gradient, for a rough part or a noise that is fainter, or smoother, than usual.

        A few runs are always likeliest with neither, and a design that believed so would stop looking.
        """
        slopes, ((*_, scales), usual, _) = np.zeros(len(offsets)), self._parts(offsets)
        (*_, by_scale), by_usual, _ = self._parts(slopes)
        rates = np.exp(-2 * scales)
        scores = np.array(
            [-np.log(rates.mean()) / 2 / LONG_ROUGHNESS, -usual[1] / FAINT_ROUGHNESS, -usual[2] / FAINT_NOISE]
        ).clip(0)
        pulls = np.minimum(scores, 2)  # Huber's, so that many runs can overrule it.
        by_scale[:], by_usual[1:] = (
            pulls[0] / LONG_ROUGHNESS * rates / rates.sum(),
            -pulls[1:] / [FAINT_ROUGHNESS, FAINT_NOISE],
        )
        weight = min(1, FEW_RUNS / self.observations.counts.sum())
        return weight * float(pulls @ (scores - pulls / 2)), weight * slopes

    def kernel(self, logs: Floats) -> UnevenKernel:
        (smooth, shares, rough), usual, swings = self._parts(logs)
        smooth_part = np.exp(smooth), _shares(shares), float(np.exp(2 * usual[0]))
        return UnevenKernel(self.bases, *smooth_part, np.exp(rough), usual[1:], self.bumps, self._mixing @ swings.T)

    def _parts(self, logs: Floats) -> tuple[Floats, Floats, Floats]:
        end = 3 * len(self.bases)
        return logs[:end].reshape(3, -1), logs[end : end + 3], logs[end + 3 :].reshape(2, -1)

    def cost(self, logs: Floats) -> tuple[float, Floats]:
        """The negative log likelihood and its gradient. Covariances are held for each pair of settings once."""
        (_, means, counts, squares, known_noise), gaps, (one, other) = self.observations, self._gaps, self._pairs
        (smooth_logs, share_logs, rough_logs), usual, swings = self._parts(logs)
        rates, shares, rough_rates = np.exp(-2 * smooth_logs), _shares(share_logs), 5 * np.exp(-2 * rough_logs)
        bends = np.tanh(swings @ self._features.T / MAX_SWING)
        rough_deviations, noise = np.exp((usual[1:, None] + MAX_SWING * bends) * [[1], [2]])
        variance, constant = np.exp(2 * usual[0]), np.prod(1 - shares)

        bells = np.exp(gaps * (-rates / 2)[:, None] + np.log(shares)[:, None])
        factors, weight = bells + (1 - shares)[:, None], variance / (1 - constant)
        products, distances = weight * factors.prod(axis=0), np.sqrt(rough_rates @ gaps)
        decay = np.exp(-distances) * rough_deviations[one] * rough_deviations[other]
        rough = (1 + distances + distances**2 / 3) * decay
        covariance = squareform(products + rough + (LEVEL_VARIANCE - weight * constant))
        diagonal = (LEVEL_VARIANCE + variance + rough_deviations**2) * (1 + JITTER)
        np.fill_diagonal(covariance, diagonal + (noise / counts if known_noise is None else known_noise))
        factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failed:
            return 1e3 * counts.sum(), np.zeros(len(logs))
        weights = cho_solve((factor, True), means, check_finite=False)
        cost = means @ weights / 2 + np.log(np.diag(factor)).sum()
        inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        diagonal_pull = np.diag(inverse) - weights**2
        pull = squareform(inverse.T - np.outer(weights, weights), checks=False)

        smooth_pull, total = pull * products, pull.sum()
        by_variance = smooth_pull.sum() - weight * constant * total
        parts = np.divide(bells, factors, out=bells)
        by_share = (1 - shares) * (parts @ smooth_pull) - shares * (smooth_pull.sum() - parts @ smooth_pull)
        by_share += shares * constant * (weight * total - by_variance / (1 - constant))
        by_share *= np.abs(share_logs) < MAX_SHARE_LOGIT
        by_smooth_scale = rates * ((parts * gaps) @ smooth_pull)
        by_rough_scale = rough_rates / 3 * (gaps @ (pull * (1 + distances) * decay))
        by_local = np.array([squareform(pull * rough).sum(axis=1) + diagonal_pull * rough_deviations**2, 0 * noise])
        if known_noise is None:
            cost += ((counts - 1) @ np.log(noise) + (squares / noise).sum()) / 2
            by_local[1] = diagonal_pull * noise / counts + counts - 1 - squares / noise
        by_usual = [2 * by_variance + variance * diagonal_pull.sum(), *by_local.sum(axis=1)]
        by_swing = (by_local * (1 - bends**2)) @ self._features
        return cost, np.concatenate([by_smooth_scale, by_share, by_rough_scale, by_usual, by_swing.ravel()])

    def evident_spreads(self, searched: float) -> list[float]:
        """Those with the most evidence by Laplace's approximation, after a search with both spreads at this value."""
        (inputs, _, counts, *_), kernel = self.observations, self.kernel(self.logs)
        rough_deviations, noise_deviations = kernel.deviations(inputs)
        distances, noise = squareform(np.sqrt(5 * kernel.rough_scales**-2 @ self._gaps)), noise_deviations**2 / counts
        rough = (1 + distances + distances**2 / 3) * np.exp(-distances) * np.outer(rough_deviations, rough_deviations)
        inverse = np.linalg.inv(kernel(inputs, inputs) + np.diag(noise + JITTER * kernel.variances(inputs)))
        explained, spreads = inverse @ rough, []
        informations = (  # Fisher's, of the logarithm of each setting's deviation.
            explained * explained.T + inverse * (rough @ explained),
            2 * inverse**2 * np.outer(noise, noise) + np.diag(2 * (counts - 1)),
        )
        for information, swings in zip(informations, self._parts(self.logs)[2], strict=True):
            shared = information.sum(axis=0)  # What the usual deviation accounts for.
            information = information - np.outer(shared, shared) / (shared.sum() + 0.2)
            sizes, directions = np.linalg.eigh(self._features.T @ information @ self._features)
            sizes, variances = sizes.clip(0), SPREADS[:, None] ** 2
            scores = (sizes + searched**-2) * (swings @ directions)
            evidence = (scores**2 / (sizes + 1 / variances) - np.log1p(variances * sizes)).sum(axis=1) / 2
            spreads.append(float(SPREADS[np.argmax(evidence + EVEN_ODDS * (SPREADS == EVEN))]))
        return spreads


def _shares(logits: Floats) -> Floats:
    return expit(logits.clip(-MAX_SHARE_LOGIT, MAX_SHARE_LOGIT))


def _bumps(inputs: Floats, width: float) -> tuple[Bumps, Floats]:
    """And the mixtures of them that have mean 0, whose weights are independent under a smooth prior."""
    likeness = np.exp(cdist(inputs, inputs, "sqeuclidean") / (-2 * width**2))
    factor, pivots, rank, _ = lapack.dpstrf(likeness, 0.01, lower=True)
    rank, columns = min(rank, MAX_BUMPS), inputs.shape[1]
    bumps, mixing = Bumps(inputs[pivots[:rank] - 1], width), SLOPE * np.eye(rank + columns + 1, rank + columns)
    mixing[:rank, :rank] = solve_triangular(factor[:rank, :rank], np.eye(rank), lower=True).T
    mixing[-1] = -bumps(inputs).mean(axis=0) @ mixing
    return bumps, mixing


def tune_uneven(bases: Sequence[Basis], observations: Observations) -> UnevenKernel:
    tuning = Tuning(bases, observations)
    tuning.search([1, 1], 50)
    return tuning.search(tuning.evident_spreads(1), 50)


def fit_uneven(encoder: Encoder, inputs: Floats, targets: Floats, replicates: tuple[Floats, Floats]) -> UnevenSum:
    """As a learner, from each setting's number of runs and the variance between them."""
    observations = Observations.of(inputs, targets, *replicates)
    return condition(tune_uneven(encoder.bases, observations), observations)[0]


def condition(kernel: UnevenKernel, observations: Observations) -> tuple[UnevenSum, Floats]:
    inputs, means, counts, _, noise = observations
    noise = kernel.deviations(inputs)[1] ** 2 / counts if noise is None else noise
    factor = factorised(kernel(inputs, inputs), noise)
    return UnevenSum(kernel, inputs, cho_solve((factor, True), means, check_finite=False)), factor


def factorised(prior: Floats, noise: Floats) -> Floats:
    return cholesky(prior + np.diag(noise + JITTER * np.diag(prior)), lower=True, overwrite_a=True, check_finite=False)
