"""The values to analyse, from a table of runs: numbers, each class of a text output, and conditions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swathe.errors import SwatheError
from swathe.schema import at
from swathe.sensitivity.options import check_boundary
from swathe.space.columns import OK
from swathe.space.expressions import Columns, Kind, evaluate_with_gaps, labels_named, names_in, parse
from swathe.space.region import Space
from swathe.space.stored import to_columns
from swathe.surrogates.features import Floats
from swathe.surrogates.omissions import Omissions
from swathe.surrogates.samples import Samples, by_setting, joined

CONDITION = "condition: "  # Keeps a boundary's name apart from the outputs'.
MAX_CLASSES = 12


@dataclass(frozen=True)
class Gathered:
    samples: Samples  # A text output's values are positions in its `labels`.
    omissions: Omissions
    labels: Mapping[str, Sequence[str]]

    def analysed(self, output: str) -> dict[str, str | None]:
        """The names under which an output is analysed, each with the label that it indicates, if any."""
        if not 0 < len(labels := self.labels.get(output, ())) <= MAX_CLASSES:
            return {output: None}
        return {f"{output} = {label}": label for label in sorted(labels)}

    def values(self, output: str, label: str | None) -> Floats:
        values = self.samples.values[output]
        return (
            values if label is None else np.where(np.isnan(values), np.nan, values == self.labels[output].index(label))
        )

    def too_many_classes(self, output: str) -> str:
        if (count := len(self.labels.get(output, ()))) <= MAX_CLASSES:
            return ""
        return f"it is text with {count:,} different values, and at most {MAX_CLASSES} classes are analysed"

    def unseen_labels(self, condition: str) -> list[str]:
        """Those that a condition names and no run has, as when they are misspelt."""
        named = labels_named(parse(condition))
        return [f"{name} = {label}" for name, label in named if label not in self.labels.get(name, [label])]


def gather(
    space: Space, blocks: Iterable[pd.DataFrame], runs: int, outputs: Sequence[str], conditions: Mapping[str, str]
) -> Gathered:
    """An infinite value of an output counts as missing, since it has no variance."""
    omissions, parts = Omissions(space, runs), []
    codes: dict[str, dict[str, int]] = defaultdict(dict)
    named = [name for text in conditions.values() for name in names_in(parse(text))]
    for block in blocks:
        settings, failed = to_columns(space, block), (block["status"] != OK).to_numpy(bool)
        columns = {name: _column(block[name].where(~failed)) for name in [*outputs, *named] if name not in settings}
        values = {name: _numbers(column, codes, name) for name, column in columns.items()}
        values = {name: values[name] for name in outputs}
        for name, text in conditions.items():
            with at(f"boundaries.{name}"):
                values[CONDITION + name] = np.where(failed, np.nan, _holds(space, text, settings, columns))
        omissions.add(settings, failed, {name: np.isnan(numbers) for name, numbers in values.items()})
        parts.append(by_setting(settings, values))
    if not parts:
        raise SwatheError("there is no run to analyse.")
    return Gathered(joined(parts), omissions, {name: list(labels) for name, labels in codes.items()})


def _column(cells: pd.Series) -> NDArray[Any]:
    """Floats or texts, with NaN where a value is missing."""
    is_text = pd.api.types.infer_dtype(cells, skipna=True) in ("string", "categorical") and cells.notna().any()
    return cells.to_numpy(object if is_text else float, na_value=np.nan)


def _numbers(column: NDArray[Any], codes: dict[str, dict[str, int]], name: str) -> Floats:
    if column.dtype == float:
        return np.where(np.isfinite(column), column, np.nan)
    positions, labels = pd.factorize(column)
    return np.array([*(codes[name].setdefault(label, len(codes[name])) for label in labels), np.nan])[positions]


def _holds(space: Space, condition: str, settings: Columns, outputs: Columns) -> Floats:
    kinds: dict[str, Kind] = {
        name: "number" if column.dtype == float else "text"
        for name, column in outputs.items()
        if pd.notna(column).any()
    }
    check_boundary(condition, None, space, kinds)
    return evaluate_with_gaps(parse(condition), {**settings, **outputs})
