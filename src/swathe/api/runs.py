"""A user's table of runs, as the analyses take it."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from swathe.errors import SwatheError
from swathe.files.tables import TableSource, describe_source
from swathe.models.series import SeriesOptions
from swathe.run_tables import read_runs
from swathe.schema import at
from swathe.space.region import Space
from swathe.surrogates.runs import RunTable

log = logging.getLogger(__name__)


def run_table(runs: TableSource, space: Space, names: Iterable[str], series: Sequence[str] = ()) -> RunTable:
    """With those of the names that are outputs, or without any, with every output."""
    outputs = [name for name in dict.fromkeys(names) if name not in (*space.names, *space.derived)]
    with at(source := describe_source(runs)):
        try:
            table, histories = read_runs(runs, space, outputs, SeriesOptions(keep=list(series)))
        except SwatheError as error:
            if not series:
                raise
            table, histories = read_runs(runs, space, outputs)
            log.warning("%s gives no indices over time: %s", source, error)
    courses = table[space.names].assign(**{name: pd.Series(values, dtype=object) for name, values in histories.items()})
    blocks: dict[str, Any] = {name: partial(list, [courses]) for name in series if name in histories}
    return RunTable.of(source, table, space)._replace(series=blocks)
