"""The tables and the report of a command that analyses a table of runs."""

from argparse import Namespace
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd

from swathe.files.tables import write_table
from swathe.report.page import Section
from swathe.space.region import Space
from swathe.study.spaces import load_inputs


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path, *inputs: Path | None) -> None:
    for name, table in tables.items():
        write_table(table, folder / f"{name}.{'parquet' if name == 'posterior' else 'csv'}", inputs=inputs)


def write_report(options: Namespace, section: Callable[[Space], Section]) -> None:
    from swathe.report.drawing import styled  # With matplotlib, which only a report needs.
    from swathe.report.writing import write_page

    with styled((inputs := load_inputs(options.study)).labels):
        sections = [section(inputs.space)]
        write_page(options.output / "report.html", options.runs.name, sections, options.output / "figures")
