"""`swathe sensitivity`."""

from argparse import Namespace

from swathe.api.sensitivity import sensitivity_tables
from swathe.cli.arguments import assignments, names
from swathe.cli.reports import write_report
from swathe.files.tables import write_table
from swathe.report.sensitivity_words import answers


def sensitivity(options: Namespace) -> None:
    outputs = names(options.outputs)
    groups = {
        name: [part.strip() for part in text.split(",")] for name, text in assignments(options.group, "--group").items()
    }
    boundaries = assignments(options.boundary, "--boundary") or None
    options.output.mkdir(parents=True, exist_ok=True)
    tables = sensitivity_tables(
        options.study, options.runs, outputs, groups=groups, boundaries=boundaries, cores=options.cores
    )
    for name, table in tables.items():
        write_table(table, options.output / f"{name}.csv", inputs=[options.runs])
    print(*answers(tables), sep="\n")
    if options.report:
        from swathe.report.sensitivity import sensitivity_section

        write_report(options, lambda space: sensitivity_section(space, tables, {}))
