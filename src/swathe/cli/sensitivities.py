"""`swathe sensitivity`."""

from argparse import Namespace
from typing import Any

from swathe.api.sensitivity import sensitivity_tables
from swathe.cli.arguments import assignments, names
from swathe.cli.reports import write_report, write_tables
from swathe.report.sensitivity_words import answers


def sensitivity(options: Namespace) -> None:
    groups = {name: names([text]) for name, text in assignments(options.group, "--group").items()}
    chosen: dict[str, Any] = {"groups": groups, "boundaries": assignments(options.boundary, "--boundary") or None}
    chosen |= {key: vars(options)[key] for key in ("baseline", "tolerance", "cores")}
    options.output.mkdir(parents=True, exist_ok=True)
    tables = sensitivity_tables(options.study, options.runs, names(options.outputs), **chosen)
    write_tables(tables, options.output, options.runs, options.baseline)
    print(*answers(tables), sep="\n")
    if options.report:
        from swathe.report.sensitivity import sensitivity_section

        write_report(options, lambda space: sensitivity_section(space, tables, {}))
