"""A user's table of runs, as the analyses take it."""

from collections.abc import Iterable

from swathe.files.tables import TableSource, describe_source
from swathe.run_tables import read_runs
from swathe.schema import at
from swathe.space.region import Space
from swathe.surrogates.runs import RunTable


def run_table(runs: TableSource, space: Space, names: Iterable[str]) -> RunTable:
    """With those of the names that are outputs, or without any, with every output."""
    outputs = [name for name in dict.fromkeys(names) if name not in (*space.names, *space.derived)]
    with at(source := describe_source(runs)):
        return RunTable.of(source, read_runs(runs, space, outputs).runs, space)
