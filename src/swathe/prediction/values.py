"""The value of each outcome's expression in each run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from swathe.errors import SwatheError, suggest
from swathe.prediction.labels import label_code
from swathe.prediction.options import MAX_CLASSES, PredictionOptions, input_kinds, output_kinds
from swathe.schema import at
from swathe.space.columns import OK
from swathe.space.expressions import Columns, Kind, Name, evaluate_with_gaps, kind_of, labels_named, names_in
from swathe.space.region import Space
from swathe.space.stored import to_columns
from swathe.surrogates.features import Floats
from swathe.surrogates.omissions import Omissions
from swathe.surrogates.samples import Samples, by_setting


class RunValues:
    """Reads tables of runs, and remembers which outputs are text and what labels they have had."""

    def __init__(self, space: Space, settings: PredictionOptions) -> None:
        self._space, self._settings, self._expressions = space, settings, settings.values
        self._inputs = input_kinds(space)
        self._kinds: dict[str, Kind] = {}  # Of the outputs that have had a value.
        self._labels: dict[str, set[str]] = defaultdict(set)

    def samples(self, runs: pd.DataFrame, omissions: Omissions | None = None) -> Samples:
        succeeded = (runs["status"] == OK).to_numpy(bool)
        settings = to_columns(self._space, runs)
        columns = dict(settings)
        for name in self._settings.columns:
            if name in self._space.derived:
                columns[name] = runs[name].to_numpy()
            elif name not in columns:
                columns[name] = self._output(name, runs[name].where(succeeded))
        values = {
            text: np.where(succeeded, self._values(text, columns, len(runs)), np.nan) for text in self._expressions
        }
        if omissions:
            omissions.add(settings, ~succeeded, {text: np.isnan(numbers) for text, numbers in values.items()})
        return by_setting(settings, values)

    @property
    def labels(self) -> dict[str, list[str]]:
        """For each expression that is a text output, its labels so far."""
        return {
            text: sorted(self._labels[expression.name])
            for text, expression in self._expressions.items()
            if isinstance(expression, Name) and expression.name in self._labels
        }

    def unmatched(self) -> Iterator[tuple[str, str]]:
        """The expressions that name a label which no run has had, and may misspell it, each with a remark."""
        for text, expression in self._expressions.items():
            for name, label in labels_named(expression):
                if name in self._labels and label not in self._labels[name]:
                    hint = suggest(label, sorted(self._labels[name])).removesuffix(".")
                    yield text, f"no run has the {name} '{label}'. {hint}"

    def _output(self, name: str, column: pd.Series) -> np.ndarray:
        if column.isna().all():
            return np.full(len(column), np.nan)
        kind: Kind = "number" if pd.api.types.is_numeric_dtype(column.dropna().infer_objects()) else "text"
        if self._kinds.setdefault(name, kind) != kind:
            raise SwatheError(f"the output '{name}' is text in some runs and a number in others; make it one of them.")
        if kind == "number":
            return column.to_numpy(float, na_value=np.nan)
        self._labels[name].update(column.dropna().unique())
        return column.to_numpy(object, na_value=np.nan)

    def _values(self, text: str, columns: Columns, count: int) -> Floats:
        expression = self._expressions[text]
        outcomes = {name: outcome for name, outcome in self._settings.outcomes.items() if outcome.value == text}
        with at(f"outcomes.{next(iter(outcomes))}.value"):
            kinds: Mapping[str, Kind] = output_kinds(expression, names_in(expression), self._inputs) | self._kinds
            if kind_of(expression, {**kinds, **self._inputs}) != "text":
                return np.broadcast_to(evaluate_with_gaps(expression, columns), count)
        assert isinstance(expression, Name)
        for name, outcome in outcomes.items():
            if outcome.expand(name)[0].kind != "number":
                raise SwatheError(
                    f"outcomes.{name}: '{expression.name}' is text, which cannot be cut. Give 'value' alone to predict "
                    f'its labels, or compare it with one, as in {text} == "{min(self._labels[expression.name])}".'
                )
        if len(self._labels[expression.name]) > MAX_CLASSES:
            raise SwatheError(
                f"outcomes.{next(iter(outcomes))}: '{expression.name}' has more than {MAX_CLASSES} labels, which is "
                "the limit on classes. Return fewer, or compare it with one."
            )
        positions, labels = pd.factorize(columns[expression.name])
        return np.array([*map(label_code, labels), np.nan])[positions]
