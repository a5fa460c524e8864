"""The pair of parameters that best separates a condition, and the curve between its two sides."""

import warnings
from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from swathe.space.expressions import as_name
from swathe.space.region import Space
from swathe.surrogates.features import Floats, Mask, is_named, with_last_shares
from swathe.surrogates.magnitudes import mean_and_deviation
from swathe.surrogates.results import Row
from swathe.surrogates.samples import Samples, fold_keys, held_out

FORMS: dict[str, Callable[[Floats], Floats]] = {
    "* {}": lambda values: values,
    "* log({})": np.log,
    "/ {}": lambda values: 1 / values,
    "/ {} ** 2": lambda values: 1 / values**2,
}
CURVE_CHARGE = 3.0  # In log likelihood: a curve must be clearly better than a line.
MAX_PARAMETERS, MAX_PAIRS, MAX_RUNS, MAX_POINTS, MIN_SIDE = 10, 5, 10_000, 3000, 6


class Shape(NamedTuple):
    """The boundary `up = a + b * form(across)`."""

    up: str
    across: str
    form: str


class Cut(NamedTuple):
    loss: float
    shape: Shape
    slope: float
    intercept: float
    holds_above: bool

    def curve(self, runs: pd.DataFrame) -> str:
        """With as many digits as it takes to put the runs on the same sides."""
        for digits in range(4, 18):
            slope, intercept = (f"{number:.{digits}g}" for number in (abs(self.slope), self.intercept))
            rounded = self._replace(slope=np.copysign(float(slope), self.slope), intercept=float(intercept))
            if (rounded.holds(runs) == self.holds(runs)).mean() >= 0.998:
                break
        return (
            f"{intercept} {'-' if self.slope < 0 else '+'} {slope} {self.shape.form.format(as_name(self.shape.across))}"
        )

    def holds(self, runs: pd.DataFrame) -> Mask:
        with np.errstate(all="ignore"):
            curve = self.intercept + self.slope * FORMS[self.shape.form](runs[self.shape.across].to_numpy())
        return (runs[self.shape.up].to_numpy() > curve) == self.holds_above


def find_boundary(space: Space, samples: Samples, name: str) -> tuple[Row, list[Row]]:
    """A row that describes it, and runs to plot. It is fitted on two thirds of the settings and scored on the rest."""
    values = samples.values[name]
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(values)))[:MAX_RUNS]
    columns = space.with_remainders(samples.columns)
    mirrors = [members[1] for members in space.shares.values() if len(members) == 2]  # They only repeat the first.
    numeric = [n for n, p in with_last_shares(space).parameters.items() if not is_named(p) and n not in mirrors]
    runs = pd.DataFrame({n: columns[n][samples.setting[rows]].astype(float) for n in numeric})
    runs, holds = runs.loc[:, runs.nunique() > 1], values[rows] > 0
    is_test = held_out(fold_keys(space, samples.columns), 3)[samples.setting[rows]]
    row: Row = {"share": holds.mean() if len(holds) else np.nan}
    if not len(rows):
        return row | {"note": "no run has a value"}, []
    if runs.shape[1] < 2:
        return row | {"note": "it takes two numeric parameters that vary"}, []
    if min(np.count_nonzero((holds == side) & (is_test == part)) for side in (0, 1) for part in (0, 1)) < MIN_SIDE / 2:
        return row | {"note": f"it holds in {holds.sum():,} of {len(holds):,} runs, too few on one side"}, []

    training = runs[~is_test], holds[~is_test]
    pull = runs.apply(lambda column: abs(np.corrcoef(column.rank(), holds)[0, 1]))
    # Each pair is first given a line, and the best few are then given every curve.
    lines = sorted(
        _fit(Shape(up, across, "* {}"), *training)
        for up, across in combinations(pull.nlargest(MAX_PARAMETERS).index, 2)
    )
    cut = min(
        [lines[0], *(_fit(shape, *training) for line in lines[:MAX_PAIRS] for shape in _curves(line.shape, runs))]
    )
    if np.isinf(cut.loss):
        return row | {"note": "no formula in two parameters separates it"}, []
    right = cut.holds(runs[is_test]) == holds[is_test]
    recalls = pd.Series(right).groupby(holds[is_test]).agg(["mean", "size"])
    # Replicates of a setting are not independent cases.
    cases = recalls["size"] * len(np.unique(samples.setting[rows])) / len(rows)
    cautious = (recalls["mean"] * cases + 1) / (cases + 2)
    score, margin = recalls["mean"].mean(), 0.98 * np.sqrt((cautious * (1 - cautious) / cases).sum())
    up, across, curve = cut.shape.up, cut.shape.across, cut.curve(runs)
    formula = f"{as_name(up)} {'>' if cut.holds_above else '<'} {curve}"
    row |= {"x": across, "y": up, "curve": curve, "formula": formula}
    row |= {"balanced_accuracy": score, "low": max(0, score - margin), "high": min(1, score + margin)}
    return row, pd.DataFrame({"across": runs[across], "up": runs[up], "holds": holds})[:MAX_POINTS].to_dict("records")


def _curves(line: Shape, runs: pd.DataFrame) -> Iterator[Shape]:
    for (up, across), form in product([line[:2], line[1::-1]], list(FORMS)[1:]):
        with np.errstate(all="ignore"):
            term = FORMS[form](runs[across].to_numpy())
        if runs[across].min() > 0 and np.isfinite(term).all() and np.ptp(term) > 0:
            yield Shape(str(up), str(across), form)


def _fit(shape: Shape, runs: pd.DataFrame, holds: Mask) -> Cut:
    from sklearn.linear_model import LogisticRegression  # A second to import, which the indices alone can save.

    features = np.column_stack([runs[shape.up], FORMS[shape.form](runs[shape.across].to_numpy())])
    centre, scale = np.transpose(list(map(mean_and_deviation, features.T)))
    scale[scale == 0] = 1
    standard = (features - centre) / scale
    with warnings.catch_warnings(action="ignore"):
        model = LogisticRegression(C=1e3, class_weight="balanced", solver="newton-cholesky").fit(standard, holds)
    weights = np.where(holds, 0.5 / holds.mean(), 0.5 / (1 - holds.mean()))
    loss = weights @ np.logaddexp(0, np.where(holds, -1, 1) * model.decision_function(standard))
    slopes = model.coef_[0] / scale
    offset = model.intercept_[0] - slopes @ centre
    if shape.form == "* {}" and abs(model.coef_[0, 1]) > abs(model.coef_[0, 0]):  # Solve for the stronger one.
        shape, slopes = Shape(shape.across, shape.up, shape.form), slopes[::-1]
    loss += CURVE_CHARGE * (shape.form != "* {}")
    with np.errstate(all="ignore"):
        slope, intercept = -slopes[1] / slopes[0], -offset / slopes[0]
    writable = np.isfinite([slope, intercept]).all() and (slope != 0 or slopes[1] == 0)
    return Cut(float(loss) if writable else np.inf, shape, slope, intercept, bool(slopes[0] > 0))
