"""The report of a command that analyses a table of runs."""

from argparse import Namespace
from collections.abc import Callable

from swathe.report.page import Section
from swathe.space.region import Space
from swathe.study.spaces import load_inputs


def write_report(options: Namespace, section: Callable[[Space], Section]) -> None:
    from swathe.report.drawing import styled  # With matplotlib, which only a report needs.
    from swathe.report.writing import write_page

    with styled((inputs := load_inputs(options.study)).labels):
        sections = [section(inputs.space)]
        write_page(options.output / "report.html", options.runs.name, sections, options.output / "figures")
