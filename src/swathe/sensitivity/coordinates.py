"""Settings as points for the metamodels: a column for each parameter, and polynomials to suit its distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import helmert

from swathe.sensitivity.magnitudes import deviation
from swathe.space.expressions import Columns
from swathe.space.parameters import Continuous, Parameter, Values
from swathe.space.region import Space
from swathe.surrogates.features import Floats, is_named, spread_out

NODES = 2048
DEGREES = {"normal": 7, "exponential": 5}  # Higher ones would explode in the tails.
MAX_DEGREE = 16


@dataclass(frozen=True)
class Axis:
    """Numbers are centred and scaled to a uniform distribution's spread on -1..1. Named levels are numbered."""

    name: str
    parameter: Parameter
    grid_size: int = 0  # The number of its values that were run, if they are a grid.

    @property
    def named(self) -> bool:
        return is_named(self.parameter)

    @cached_property
    def _nodes(self) -> Floats:
        """Equally likely values."""
        count = NODES if isinstance(self.parameter, Continuous) else min(NODES, self.parameter.count)
        return self.natural(self.parameter.quantile((np.arange(count) + 0.5) / count))

    def natural(self, values: Values) -> Floats:
        """Logarithms where the parameter is on a log scale."""
        if self.named and not isinstance(self.parameter, Continuous):
            return self.parameter.codes(values).astype(float)
        return spread_out(Space({self.name: self.parameter}), {self.name: values})[:, 0]

    @cached_property
    def scale(self) -> float:
        return 1.0 if self.named else 3**0.5 * deviation(self._nodes) or 1.0

    def place(self, values: Values) -> Floats:
        return self._centred(self.natural(values))

    def _centred(self, natural: Floats) -> Floats:
        return natural if self.named else (natural - self._nodes.mean()) / self.scale

    @cached_property
    def degrees(self) -> np.ndarray:
        """Of each function of `basis`. The contrasts among named levels all count as 1."""
        if self.named:
            return np.ones(len(self._nodes) - 1, int)
        most = DEGREES.get(getattr(self.parameter, "shape", ""), MAX_DEGREE)
        if self.grid_size:  # A higher degree could swing unseen between the values.
            most = min(most, self.grid_size - 1, int(3 * self.grid_size**0.5))
        return np.arange(1, min(most, len(self._nodes) - 1) + 1)

    @cached_property
    def _recurrence(self) -> list[tuple[float, float]]:
        """Stieltjes's procedure."""
        nodes, steps, norm = self._centred(self._nodes), [], 0.0
        before, current = np.zeros(len(nodes)), np.ones(len(nodes))
        for _ in self.degrees:
            centre = float((nodes * current**2).mean())
            following = (nodes - centre) * current - norm * before
            norm = float(np.sqrt((following**2).mean()))
            before, current = current, following / norm
            steps.append((centre, norm))
        return steps

    def basis(self, places: Floats) -> Floats:
        """Functions with mean 0 that are orthonormal under the parameter's distribution, a column each."""
        if self.named:
            return (helmert(len(self._nodes)).T * len(self._nodes) ** 0.5)[places.astype(int)]
        columns, last = [np.zeros(len(places)), np.ones(len(places))], 0.0
        for centre, norm in self._recurrence:
            columns.append(((places - centre) * columns[-1] - last * columns[-2]) / norm)
            last = norm
        return np.array(columns).T[:, 2:]


@dataclass(frozen=True)
class Coordinates:
    space: Space
    grids: Mapping[str, Floats] = field(default_factory=dict)  # The values of the parameters that were run on a grid.

    @cached_property
    def axes(self) -> list[Axis]:
        return [
            Axis(name, parameter, len(self.grids.get(name, ()))) for name, parameter in self.space.parameters.items()
        ]

    def points(self, columns: Columns) -> Floats:
        return np.column_stack([axis.place(columns[axis.name]) for axis in self.axes])

    def features(self, points: Floats) -> Floats:
        """With a flag for each named level, for learners that take only numbers."""
        parts = [
            places[:, None] == np.arange(len(axis.degrees) + 1) if axis.named else places
            for axis, places in zip(self.axes, points.T, strict=True)
        ]
        return np.column_stack(parts)
