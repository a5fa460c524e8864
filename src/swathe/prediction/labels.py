"""Outcomes whose value is text. A setting's class is the commonest label of its replicates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from swathe.space.keys import text_key
from swathe.surrogates.features import Floats
from swathe.surrogates.samples import Samples

LEAST_SHARE, PULL = 0.01, 0.1


def label_code(label: str) -> float:
    """The number that stands for a label among the values of `Samples`, the same in every table."""
    return float(text_key(label) >> 11)


def label_numbers(codes: Floats, labels: Sequence[str]) -> NDArray[np.int64]:
    """Each code's position among the labels. Any other label comes one past the last."""
    distinct, place = np.unique(codes, return_inverse=True)
    position = {label_code(label): number for number, label in enumerate(labels)}
    return np.array([position.get(code, len(labels)) for code in distinct.tolist()], np.int64)[place]


def commonest(samples: Samples, value: str) -> Floats:
    """The code of each setting's class, or NaN. The earliest replicate breaks a tie, which favours no label."""
    usable = ~np.isnan(samples.values[value])
    codes, setting = samples.values[value][usable], samples.setting[usable]
    distinct, label = np.unique(codes, return_inverse=True)
    _, firsts, counts = np.unique(setting * len(distinct) + label, return_index=True, return_counts=True)
    ranked = firsts[np.lexsort([firsts, -counts, setting[firsts]])]
    settings, leading = np.unique(setting[ranked], return_index=True)
    classes = np.full(len(samples), np.nan)
    classes[settings] = codes[ranked[leading]]
    return classes


def label_shares(samples: Samples, value: str, labels: Sequence[str]) -> Floats:
    """By setting and label, the share of the replicates that have a value."""
    usable, width = ~np.isnan(samples.values[value]), len(labels) + 1
    cells = samples.setting[usable] * width + label_numbers(samples.values[value][usable], labels)
    counts = np.bincount(cells, minlength=len(samples) * width).reshape(-1, width)
    return np.asarray(counts[:, :-1] / np.maximum(counts.sum(axis=1, keepdims=True), 1))


@dataclass(frozen=True)
class LabelReading:
    """How the labels' probabilities and a class are read off a regression of their shares."""

    usual: Floats  # The mean shares, from which the regression gives the differences.
    curve: Floats  # Two slopes that all labels share, and then an intercept for each.
    weights: Floats  # Of the probabilities, in choosing the class.

    @classmethod
    def learn(cls, usual: Floats, classes: NDArray[np.int64], shares: Floats, means: Floats) -> "LabelReading":
        """`means` were predicted without sight of these shares."""
        start = np.append([0.0, 1.0], np.zeros(len(usual)))  # At which the shares are the probabilities.
        curve = minimize(_log_loss, start, (start, _terms(means + usual), shares), "L-BFGS-B", jac=True).x
        sizes = np.bincount(classes, minlength=len(usual))
        # A rare class needs weight where replicates are few; where they are many, the likeliest label is the class.
        options = [cls(usual, curve, (sizes > 0) / np.maximum(sizes, 1) ** power) for power in (0, 0.5, 1)]
        return max(options, key=lambda option: ((option.predict(means)[0] == classes) / sizes[classes]).sum())

    def predict(self, means: Floats) -> tuple[NDArray[np.int64], Floats]:
        probabilities = softmax(_terms(means + self.usual) @ self.curve[:2] + self.curve[2:], axis=1)
        return (probabilities * self.weights).argmax(axis=1), probabilities


def _terms(shares: Floats) -> Floats:
    shares = shares.clip(-1, 2)
    return np.stack([shares, np.log(shares.clip(LEAST_SHARE, 1))], axis=2)


def _log_loss(curve: Floats, start: Floats, terms: Floats, shares: Floats) -> tuple[float, Floats]:
    """With its gradient, and a weak pull towards the start that keeps cleanly parted labels from certainty."""
    logs, drift = log_softmax(terms @ curve[:2] + curve[2:], axis=1), curve - start
    excess = np.exp(logs) - shares
    gradient = np.append(np.tensordot(excess, terms), excess.sum(axis=0)) + PULL * drift
    return float(PULL * drift @ drift / 2 - np.vdot(shares, logs)) / len(shares), gradient / len(shares)
