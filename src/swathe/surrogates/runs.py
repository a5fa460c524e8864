"""From a table of runs to the values of some expressions, by setting."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from swathe.errors import SwatheError
from swathe.schema import at
from swathe.space.columns import OK, chosen_in_rounds, outputs_among
from swathe.space.expressions import Columns, Expression, Kind, Name, evaluate_with_gaps, labels_named, names_in
from swathe.space.region import Space
from swathe.space.stored import to_columns
from swathe.surrogates.features import Floats, row_count
from swathe.surrogates.omissions import Omissions
from swathe.surrogates.options import kind_over_runs, unfair_for
from swathe.surrogates.samples import Samples, joined, label_code


class RunTable(NamedTuple):
    """A table of runs that may be too large to hold at once."""

    source: str  # What a message calls it.
    # Given the names of outputs, blocks with those, the parameters and `status`, that keep a setting's runs together.
    blocks: Callable[[Sequence[str]], Iterable[pd.DataFrame]]
    runs: int
    outputs: Sequence[str]
    generated: bool = False  # Whether swathe drew its settings from the declared space.
    # By series, blocks with the parameters and that series, whose cells are arrays, or None for a run that failed.
    series: Mapping[str, Callable[[], Iterable[pd.DataFrame]]] = {}
    adaptive: bool = False  # Whether its settings were chosen in the light of earlier runs.

    @classmethod
    def of(cls, source: str, runs: pd.DataFrame, space: Space) -> "RunTable":
        outputs, adaptive = outputs_among(list(runs), space.inputs), chosen_in_rounds(list(runs), space.inputs)
        return cls(source, lambda _: [runs], len(runs), outputs, adaptive=adaptive)

    def require_fair(self, results: str) -> None:
        if self.adaptive:
            raise SwatheError(f"{self.source}: {unfair_for(results)}")


class Value(NamedTuple):
    expression: Expression
    key: str  # The place in the study that asks for it.
    finite: bool = False  # Whether an infinite value counts as missing.


class RunReader:
    """Remembers over all tables which outputs are text, what labels they have had, and which runs were left out."""

    def __init__(self, space: Space, values: Mapping[str, Value], max_failed_share: float) -> None:
        self._space, self._values, self._max_failed_share = space, values, max_failed_share
        self._kinds: dict[str, Kind] = {}  # Of the outputs that have had a value.
        self._labels: dict[str, set[str]] = {}
        self.omissions: dict[str, Omissions] = {}  # By design.

    def read(self, design: str, table: RunTable) -> Samples:
        return joined(list(self.blocks(design, table)))

    def blocks(self, design: str, table: RunTable) -> Iterator[Samples]:
        """Refuses at the end if too many runs failed."""
        named = {name: None for value in self._values.values() for name in names_in(value.expression)}
        needed = [name for name in named if name not in self._space.parameters]
        omissions = self.omissions[design] = Omissions(self._space, table.runs)
        with at(table.source):
            if not table.runs:
                raise SwatheError("there is no run to analyse.")
            for runs in table.blocks(needed):
                failed, settings = (runs["status"] != OK).to_numpy(bool), to_columns(self._space, runs)
                columns = settings | {name: self._column(name, runs[name], failed) for name in needed}
                values = {name: np.where(failed, np.nan, self._numbers(v, columns)) for name, v in self._values.items()}
                omissions.add(settings, failed, {name: np.isnan(numbers) for name, numbers in values.items()})
                yield Samples.of_runs(settings, values, self._texts())
            omissions.refuse_beyond(self._max_failed_share)

    def unseen_labels(self, value: str) -> list[tuple[str, str, list[str]]]:
        """Each output and label that this value names and no run has had, with the labels that runs did have."""
        named = [(name, label) for name, label in labels_named(self._values[value].expression) if name in self._labels]
        return [(name, label, sorted(self._labels[name])) for name, label in named if label not in self._labels[name]]

    def left_out(self) -> pd.DataFrame:
        tables = [omissions.table().assign(design=design) for design, omissions in self.omissions.items()]
        return pd.concat(tables, ignore_index=True).set_index("design").reset_index()

    def _texts(self) -> dict[str, set[str]]:
        outputs = {name: v.expression.name for name, v in self._values.items() if isinstance(v.expression, Name)}
        return {name: self._labels[output] for name, output in outputs.items() if output in self._labels}

    def _column(self, name: str, cells: pd.Series, failed: np.ndarray) -> np.ndarray:
        """Floats or texts, with NaN where a value is missing."""
        if name in self._space.derived:
            return cells.to_numpy()
        if (cells := cells.where(~failed)).isna().all():
            return np.full(len(cells), np.nan)
        kind: Kind = "number" if pd.api.types.is_numeric_dtype(cells.dropna().infer_objects()) else "text"
        if self._kinds.setdefault(name, kind) != kind:
            raise SwatheError(f"the output '{name}' is text in some runs and a number in others; make it one of them.")
        if kind == "text":
            self._labels.setdefault(name, set()).update(cells.dropna().unique())
        return cells.to_numpy(object if kind == "text" else float, na_value=np.nan)

    def _numbers(self, value: Value, columns: Columns) -> Floats:
        with at(value.key):
            kind = kind_over_runs(value.expression, self._space, None, self._kinds)
        if kind == "text" and isinstance(value.expression, Name):
            positions, labels = pd.factorize(columns[value.expression.name])
            return np.array([*map(label_code, labels), np.nan])[positions]
        numbers = np.broadcast_to(evaluate_with_gaps(value.expression, columns), row_count(columns))
        return np.where(np.isinf(numbers), np.nan, numbers) if value.finite else numbers
