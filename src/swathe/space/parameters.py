"""The values that one parameter can take, and how likely each is."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from swathe.errors import SwatheError
from swathe.schema import Number, Section
from swathe.space.expressions import Kind, Scalar, kind_of_values, portable

Values = NDArray[Any]
MAX_LEVELS = 10_000_000  # For anything that lists every level; sampling has no such limit.


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def written(value: object) -> str:
    """For a column that holds numbers and named levels alike."""
    return as_text(value.item() if isinstance(value, np.generic) else value)


@dataclass(frozen=True)
class Levels:
    """A list of numbers, booleans or names, all equally likely."""

    levels: tuple[Scalar, ...]

    def __post_init__(self) -> None:
        if not self.levels:
            raise SwatheError("the list of levels is empty.")
        seen: set[object] = set()
        for level in self.levels:
            if not isinstance(level, Scalar) or (isinstance(level, float) and math.isnan(level)):
                raise SwatheError(
                    f"a level is a number, a boolean or text, not {level}; put it in quotes if it is text."
                )
            if isinstance(level, int) and abs(level) > 2**53:
                raise SwatheError(f"the level {level} is too large to be held exactly; put it in quotes.")
            if {level, as_text(level)} & seen:
                raise SwatheError(f"the level {as_text(level)} is listed twice.")
            seen |= {level, as_text(level)}

    @property
    def count(self) -> int:
        return len(self.levels)

    @cached_property
    def kind(self) -> Kind:
        return kind_of_values(self.levels)

    @cached_property
    def values(self) -> Values:
        return np.array(self.levels, object if self.kind in ("text", "mixed") else None)

    def at(self, codes: Values) -> Values:
        return self.values[codes]

    def quantile(self, probabilities: Values) -> Values:
        return self.at(_codes(probabilities, self.count))

    def codes(self, values: Values) -> Values:
        """The position of each value among the levels, or -1."""
        if self.kind != "number":
            position = {level: code for code, level in enumerate(self.levels)}
            return np.array([position.get(value, -1) for value in values.tolist()], int)
        order = np.argsort(self.values)
        ordered = self.values[order]
        nearest = nearest_positions(ordered, values)
        return np.where(_close(values, ordered[nearest]), order[nearest], -1)

    def extremes(self) -> list[Scalar]:
        """Values that a model must accept for it to accept them all."""
        return list(self.levels)


@dataclass(frozen=True)
class Steps:
    """`count` evenly spaced numbers, held in units of 1/`scale` so that each is the double nearest its decimal."""

    first: int
    step: int
    count: int
    scale: int
    whole: bool
    kind: Kind = "number"

    @cached_property
    def values(self) -> Values:
        if self.count > MAX_LEVELS:
            raise SwatheError(
                f"a parameter has {self.count:,} levels, and the limit is {MAX_LEVELS:,}; widen its step."
            )
        return self.at(np.arange(self.count))

    def at(self, codes: Values) -> Values:
        units = self.first + self.step * codes.astype(np.int64)
        return units if self.whole else units / float(self.scale)

    def quantile(self, probabilities: Values) -> Values:
        return self.at(_codes(probabilities, self.count))

    def nearest(self, values: Values) -> Values:
        position = np.nan_to_num((values * float(self.scale) - self.first) / self.step)
        return np.rint(position).clip(0, self.count - 1).astype(np.int64)

    def codes(self, values: Values) -> Values:
        return np.where(_close(values, self.at(nearest := self.nearest(values))), nearest, -1)

    def extremes(self) -> list[Scalar]:
        return list(self.at(np.array([0, min(1, self.count - 1), self.count - 1])).tolist())


@dataclass(frozen=True)
class Continuous:
    """A distribution, cut off at `low` and `high`."""

    shape: Literal["uniform", "log", "normal", "exponential", "lognormal", "gamma", "beta", "triangular"]
    low: float
    high: float
    mean: float = 0.0
    sd: float = 1.0  # For a lognormal, both are of the logarithm.
    kind: Kind = "number"
    form: tuple[float, ...] = ()  # A gamma's shape and scale, a beta's two shapes, or a triangle's mode.

    def quantile(self, probabilities: Values) -> Values:
        probabilities = np.clip(probabilities, 2.0**-40, 1 - 2.0**-40)
        match self.shape:
            case "uniform":
                return np.clip(self.low + probabilities * (self.high - self.low), self.low, self.high)
            case "log":
                values = self.low * portable(np.exp, probabilities * portable(np.log, self.high / self.low))
            case "exponential":
                mass = portable(np.expm1, (self.low - self.high) / self.mean)
                values = self.low - self.mean * portable(np.log1p, probabilities * mass)
            case "normal":
                values = self._normal_quantile(probabilities, self.low, self.high)
            case "lognormal":
                ends = (math.log(end) if end else -math.inf for end in (self.low, self.high))
                values = portable(np.exp, self._normal_quantile(probabilities, *ends))
            case "gamma":
                values = self._gamma_quantile(probabilities)
            case "beta" | "triangular":
                values = self.low + (self.high - self.low) * self._fraction_of_range(probabilities)
        return np.clip(steadied(values), self.low, self.high)

    def _normal_quantile(self, probabilities: Values, *ends: float) -> Values:
        from scipy.special import ndtr, ndtri

        low, high = ((end - self.mean) / self.sd for end in ends)
        side = -1 if low > 0 else 1  # The lower tail keeps its precision.
        start, stop = ndtr(side * low), ndtr(side * high)
        return np.asarray(self.mean + self.sd * (side * ndtri(start + probabilities * (stop - start))))

    def _gamma_quantile(self, probabilities: Values) -> Values:
        from scipy.special import gammainc, gammaincinv

        shape, scale = self.form
        start, stop = gammainc(shape, self.low / scale), gammainc(shape, self.high / scale)
        return np.asarray(scale * gammaincinv(shape, start + probabilities * (stop - start)))

    def _fraction_of_range(self, probabilities: Values) -> Values:
        from scipy.special import betaincinv

        if self.shape == "beta":
            return np.asarray(betaincinv(*self.form, probabilities))
        mode = (self.form[0] - self.low) / (self.high - self.low)
        rising, falling = np.sqrt(probabilities * mode), 1 - np.sqrt((1 - probabilities) * (1 - mode))
        return np.where(probabilities < mode, rising, falling)

    def extremes(self) -> list[Scalar]:
        # The irrational probability stands for the fractions in between.
        low = self.low or (float(self.quantile(np.zeros(1))[0]) if self.shape in ("lognormal", "gamma") else self.low)
        return [low, self.high, float(self.quantile(np.array([0.5**0.5]))[0])]


Discrete = Levels | Steps
Parameter = Discrete | Continuous


def steadied(values: Values) -> Values:
    """Cut to 28 bits, since a last bit that depends on a library would change a run's identity."""
    if values.dtype != float:
        return values
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.rint(mantissas * 2**28) / 2**28, exponents)


def nearest_positions(ordered: Values, values: Values) -> Values:
    finite = np.nan_to_num(ordered)  # An infinite level must lie beyond the midpoint before it.
    return np.searchsorted(finite[:-1] / 2 + finite[1:] / 2, values)


def _codes(probabilities: Values, count: int) -> Values:
    return np.minimum((probabilities * count).astype(np.int64), count - 1)


def _close(values: Values, levels: Values) -> Values:
    """Equal but for what arithmetic or a spreadsheet's 15 digits leave."""
    return np.isclose(values, levels, rtol=0 if levels.dtype.kind == "i" else 1e-13, atol=0) | (
        (levels == 0) & (np.abs(values) < 1e-15)
    )


Positive = Annotated[Number, Field(gt=0)]
DISTRIBUTIONS = ("normal", "exponential", "lognormal", "gamma", "beta", "triangular")


class _Normal(Section):
    mean: Number
    sd: Positive


class _Lognormal(Section):
    meanlog: Annotated[Number, Field(gt=-300, lt=300)]
    sdlog: Annotated[Positive, Field(lt=40)]


class _Gamma(Section):
    shape: Positive
    scale: Positive | None = None
    rate: Positive | None = None


class _Beta(Section):
    a: Positive
    b: Positive


class _Triangular(Section):
    mode: Number


class _Exponential(Section):
    mean: Positive


class Range(Section):
    """A parameter written with keys."""

    min: Number | None = None
    max: Number | None = None
    step: Positive | None = None
    log: bool = False
    normal: _Normal | None = None
    exponential: _Exponential | None = None
    lognormal: _Lognormal | None = None
    gamma: _Gamma | None = None
    beta: _Beta | None = None
    triangular: _Triangular | None = None

    def parameter(self) -> Parameter:
        shapes = [key for key in ("step", "log", *DISTRIBUTIONS) if getattr(self, key)]
        if len(shapes) > 1:
            raise SwatheError(f"'{shapes[0]}' and '{shapes[1]}' do not go together; drop one, or list the levels.")
        positive = self.exponential or self.lognormal or self.gamma
        low = self.min if self.min is not None else 0.0 if positive or self.beta else -math.inf
        high = self.max if self.max is not None else 1.0 if self.beta else math.inf
        if low > high or (low == high and not self.step):
            raise SwatheError(f"min ({low:g}) must be below max ({high:g}); a constant goes under 'fixed'.")
        if self.normal:
            if max(low - self.normal.mean, self.normal.mean - high) > 30 * self.normal.sd:
                raise SwatheError("min and max leave nothing of this normal distribution; check its mean and sd.")
            return Continuous("normal", low, high, self.normal.mean, self.normal.sd)
        if positive:
            if low < 0:
                raise SwatheError(
                    f"{'an' if self.exponential else 'a'} {shapes[0]} parameter cannot be negative; raise min to 0."
                )
            return self._positive(low, high)
        if math.isinf(high - low):
            raise SwatheError("needs both 'min' and 'max'.")
        if self.beta:
            return Continuous("beta", low, high, form=(self.beta.a, self.beta.b))
        if self.triangular:
            if not low <= self.triangular.mode <= high:
                raise SwatheError("the mode must lie between min and max.")
            return Continuous("triangular", low, high, form=(self.triangular.mode,))
        if self.log and low <= 0:
            raise SwatheError("a log scale needs min above 0.")
        return _steps(low, high, self.step) if self.step else Continuous("log" if self.log else "uniform", low, high)

    def _positive(self, low: float, high: float) -> Continuous:
        if self.exponential:
            return Continuous("exponential", low, high, self.exponential.mean)
        if self.lognormal:
            parameter = Continuous("lognormal", low, high, self.lognormal.meanlog, self.lognormal.sdlog)
        else:
            assert self.gamma
            if (self.gamma.scale is None) == (self.gamma.rate is None):
                raise SwatheError("a gamma distribution needs either 'scale' or 'rate'.")
            scale = self.gamma.scale or 1 / (self.gamma.rate or 1)
            parameter = Continuous("gamma", low, high, form=(self.gamma.shape, scale))
        first, third = parameter.quantile(np.array([0.25, 0.75]))
        if not first < third < math.inf:
            raise SwatheError(f"min and max leave nothing of this {parameter.shape} distribution; check its values.")
        return parameter


def _steps(low: float, high: float, step: float) -> Steps:
    first, last, gap = (Decimal(repr(number)).normalize() for number in (low, high, step))
    scale = 10 ** max(0, *(-int(number.as_tuple().exponent) for number in (first, gap)))
    if max(abs(first), abs(last), gap) * scale > 2**53:
        raise SwatheError("min, max and step together need more than 15 digits; shorten them, or list the levels.")
    return Steps(int(first * scale), int(gap * scale), int((last - first) // gap) + 1, scale, whole=scale == 1)


def read_parameter(given: object) -> Parameter:
    """A parameter from its entry in a study file."""
    if isinstance(given, Mapping):
        return Range.model_validate(given).parameter()
    if isinstance(given, np.ndarray):
        return Levels(tuple(given.tolist()))
    if isinstance(given, Sequence) and not isinstance(given, str):
        if len(given) == 1 and re.fullmatch(r"-?\d[\d.]{0,20}([ ;]+|\.\.)-?\d[\d.; -]*", str(given[0])):
            raise SwatheError(f"'{given[0]}' is one level; put commas between levels, or use min, max and step.")
        return Levels(tuple(level.item() if isinstance(level, np.generic) else level for level in given))
    raise SwatheError(
        f"expected a list of levels or {{min: ..., max: ...}}, not {given!r}; a constant goes under 'fixed'."
    )
