"""Settings as points for the metamodels: a column for each parameter, and polynomials to suit its distribution."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.linalg import helmert

from swathe.errors import SwatheError
from swathe.expressions import Columns
from swathe.learning.features import Floats, is_named, spread_out
from swathe.space.parameters import Continuous, Parameter, Values, as_text
from swathe.space.region import Space

NODES = 2048
DEGREES = {"normal": 7, "exponential": 5}  # Higher ones would explode in the tails.
MAX_DEGREE = 16
MAX_NAMED_LEVELS = 100
MAX_CHECKED, MAX_LEVERAGE = 20_000, 1000  # An even design has a leverage of about 6.


@dataclass(frozen=True)
class Axis:
    """Numbers are centred and scaled to a uniform distribution's spread on -1..1. Named levels are numbered."""

    name: str
    parameter: Parameter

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

    @property
    def scale(self) -> float:
        return 1.0 if self.named else float(3**0.5 * self._nodes.std()) or 1.0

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

    def require_spanned(self, values: Values) -> None:
        """Indices are taken over the whole distribution, of which a metamodel knows only the part that was run."""
        if (self.named or self.parameter.kind == "flag") and not isinstance(self.parameter, Continuous):
            if self.parameter.count > MAX_NAMED_LEVELS:
                raise SwatheError(f"'{self.name}' has more than {MAX_NAMED_LEVELS} named levels, which is the limit.")
            if absent := set(self.parameter.values.tolist()) - set(values.tolist()):
                listed = ", ".join(sorted(map(as_text, absent))[:5])
                raise SwatheError(f"no run has {self.name} = {listed}; add runs, or drop the level.")


@dataclass(frozen=True)
class Coordinates:
    space: Space

    @cached_property
    def axes(self) -> list[Axis]:
        return [Axis(name, parameter) for name, parameter in self.space.parameters.items()]

    def points(self, columns: Columns) -> Floats:
        return np.column_stack([axis.place(columns[axis.name]) for axis in self.axes])

    def features(self, points: Floats) -> Floats:
        """With a flag for each named level, for learners that take only numbers."""
        parts = [
            places[:, None] == np.arange(len(axis.degrees) + 1) if axis.named else places
            for axis, places in zip(self.axes, points.T, strict=True)
        ]
        return np.column_stack(parts)

    def require_spanned(self, columns: Columns, typical: Columns) -> None:
        """`typical` is a sample of the valid region."""
        for axis in self.axes:
            values = columns[axis.name]
            axis.require_spanned(values)
            if not axis.named:
                beyond = ((typical[axis.name] < values.min()) | (typical[axis.name] > values.max())).mean()
                if beyond > max(0.2, 14 / len(values)) or (beyond and values.min() == values.max()):
                    raise SwatheError(
                        f"the runs have '{axis.name}' only from {values.min():g} to {values.max():g}, which leaves out "
                        f"{beyond:.0%} of the range that the study gives it; narrow that range, or add runs."
                    )
        self._require_crossed(self.points(columns)[:: len(values) // MAX_CHECKED + 1], self.points(typical))

    def _require_crossed(self, run: Floats, typical: Floats) -> None:
        """Refuse runs from which not even a quadratic in two parameters could be told across the space.

        Cross-validation cannot see this, since the held-out settings share the flaw.
        """
        bases = [
            [axis.basis(places)[:, :2] for axis, places in zip(self.axes, points.T, strict=True)]
            for points in (run, typical)
        ]
        numbers = [n for n, axis in enumerate(self.axes) if len(axis.degrees)]
        for chosen in [*combinations(numbers, 1), *combinations(numbers, 2)]:
            seen, wanted = (
                np.column_stack(
                    [np.ones(len(own[0])), *(own[n] for n in chosen), np.prod([own[n][:, 0] for n in chosen], axis=0)]
                )
                for own in bases
            )
            gram = seen.T @ seen / len(seen) + 1e-8 * np.eye(seen.shape[1])
            if np.trace(np.linalg.solve(gram, wanted.T @ wanted / len(wanted))) > MAX_LEVERAGE:
                names = " and ".join(f"'{self.axes[n].name}'" for n in chosen)
                if len(chosen) == 1:
                    raise SwatheError(
                        f"the runs have too few values of {names} to know it between them; list those as its levels."
                    )
                raise SwatheError(
                    f"the runs do not vary {names} independently and together, as when parameters move one at "
                    "a time or in "
                    "step, so their effects cannot be told apart. Add runs from a design such as sobol."
                )
