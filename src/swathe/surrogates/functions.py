"""Fitted functions as plain arrays, so that a saved fit needs nothing of the library that made it.

Each takes an encoder's inputs, a row for each setting, and gives a column for each target.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import helmert

from swathe.surrogates.features import Floats, Mask

Function = Callable[[Floats], Floats]
Term = tuple[tuple[int, int], ...]  # Pairs of a basis and one of its functions, counted from 0.
BLOCK_ROWS, CACHED_CELLS = 2**12, 2**15
MAX_CROSSED = 40


def in_blocks(function: Function, inputs: np.ndarray, rows: int = BLOCK_ROWS) -> Floats:
    return np.concatenate([function(inputs[start : start + rows]) for start in range(0, len(inputs), rows)])


def magnified(inputs: Floats, fine: Mask) -> Floats:
    """With further columns that stretch both ends of these ranges, where a rate near 0 or 1 acts the fastest."""
    fractions = (inputs[:, fine].clip(-1, 1) + 1) / 2
    return np.column_stack([inputs, *(np.log(near + 0.01) / 2 + 0.5 for near in (fractions, 1 - fractions))])


@dataclass(frozen=True)
class Regression:
    """A learner's fit to standardised targets, which gives them back in their units."""

    parts: Sequence[Function]  # One for all targets, or one for each.
    magnifies: Mask
    offset: Floats
    scale: float

    def __call__(self, inputs: Floats) -> Floats:
        inputs = magnified(inputs, self.magnifies)
        return np.hstack([in_blocks(part, inputs) for part in self.parts]) * self.scale + self.offset

    def standardised(self, targets: Floats) -> Floats:
        return (targets - self.offset) / self.scale


@dataclass(frozen=True)
class Quadratic:
    weights: Floats
    offset: Floats

    @staticmethod
    def terms(inputs: Floats) -> Floats:
        one, other = np.triu_indices(inputs.shape[1] if inputs.shape[1] <= MAX_CROSSED else 0)
        return np.column_stack([inputs, inputs[:, one] * inputs[:, other]])

    def __call__(self, inputs: Floats) -> Floats:
        return (self.terms(inputs) @ self.weights + self.offset).reshape(len(inputs), -1)


@dataclass(frozen=True)
class Network:
    weights: Sequence[np.ndarray]
    biases: Sequence[np.ndarray]

    def __call__(self, inputs: Floats) -> Floats:
        layer = inputs.astype(np.float32) @ self.weights[0] + self.biases[0]
        for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
            layer = np.maximum(layer, 0) @ weights + biases
        return layer.astype(float)


@dataclass(frozen=True)
class KernelSum:
    kernel: Literal["Matern 5/2", "Gaussian"]
    length_scales: Floats
    centres: Floats
    weights: Floats  # By centre and target.
    offset: float = 0.0

    def __call__(self, inputs: Floats) -> Floats:
        old, new = (points / self.length_scales for points in (self.centres, inputs))
        # With these two further columns, one matrix product gives the squared distances.
        old = np.vstack([-2 * old.T, np.ones(len(old)), (old**2).sum(axis=1)])
        new = np.column_stack([new, (new**2).sum(axis=1), np.ones(len(new))])
        rows = 1 + CACHED_CELLS // (1 + len(self.centres))
        covariance = self.matern if self.kernel == "Matern 5/2" else lambda squares: np.exp(-squares)
        return in_blocks(lambda block: covariance(np.abs(block @ old)) @ self.weights, new, rows) + self.offset

    @staticmethod
    def matern(squares: Floats) -> Floats:
        """From squared distances, which it overwrites for speed."""
        squares *= 5
        distances = np.sqrt(squares)
        squares *= 1 / 3
        squares += distances
        squares += 1
        squares *= np.exp(np.negative(distances, out=distances), out=distances)
        return squares


@dataclass(frozen=True)
class Basis:
    """Functions of one parameter that have mean 0 and are orthonormal under its distribution."""

    column: int  # Its first among the inputs.
    levels: int  # How many, if they are named.
    recurrence: Floats  # Of the polynomials of a number.
    reach: Floats  # Beyond the declared range only the straight line goes on, since the others would explode.

    @property
    def degrees(self) -> np.ndarray:
        """The contrasts among named levels all count as 1."""
        return np.ones(self.levels - 1, int) if self.levels else np.arange(1, len(self.recurrence) + 1)

    def places(self, inputs: Floats) -> Floats:
        part = inputs[:, self.column : self.column + (self.levels or 1)]
        return part.argmax(axis=1) if self.levels else part[:, 0]

    def at(self, places: Floats) -> Floats:
        """A row for each function."""
        if self.levels:
            return helmert(self.levels)[:, places] * self.levels**0.5
        rows, last, within = [np.zeros(len(places)), np.ones(len(places))], 0.0, places.clip(*self.reach)
        for centre, norm in self.recurrence:
            rows.append(((within - centre) * rows[-1] - last * rows[-2]) / norm)
            last = norm
        values = np.array(rows)[2:]
        values[:1] += (places - within) / self.recurrence[:1, 1:]
        return values


def basis_values(bases: Sequence[Basis], inputs: Floats) -> list[Floats]:
    return [basis.at(basis.places(inputs)) for basis in bases]


def term_values(terms: Sequence[Term], values: Sequence[Floats]) -> Floats:
    products = np.ones((len(terms), values[0].shape[1]))
    for row, term in zip(products, terms, strict=True):
        for basis, function in term:
            row *= values[basis][function]
    return products


@dataclass(frozen=True)
class Chaos:
    bases: Sequence[Basis]
    terms: Sequence[Term]
    weights: Floats
    offset: float

    def __call__(self, inputs: Floats) -> Floats:
        return (self.weights @ term_values(self.terms, basis_values(self.bases, inputs)) + self.offset)[:, None]


@dataclass(frozen=True)
class ProductSum:
    bases: Sequence[Basis]
    weighted: Sequence[Floats]  # For each basis, its weighted functions at the training settings.
    weights: Floats

    def __call__(self, inputs: Floats) -> Floats:
        # With a further function that is 1, one matrix product gives each factor.
        new = [np.vstack([part, np.ones(len(inputs))]).T for part in basis_values(self.bases, inputs)]
        old = [np.vstack([part, np.ones(len(self.weights))]) for part in self.weighted]

        def block(rows: np.ndarray) -> Floats:
            covariances = new[0][rows] @ old[0]
            for values, weighted in zip(new[1:], old[1:], strict=True):
                covariances *= values[rows] @ weighted
            return covariances @ self.weights

        return in_blocks(block, np.arange(len(inputs)), 1 + CACHED_CELLS // len(self.weights))
