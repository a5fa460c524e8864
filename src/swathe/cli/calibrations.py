"""`swathe calibrate`."""

from argparse import Namespace

from swathe.api.calibration import calibrate as calibration_tables
from swathe.cli.reports import write_report
from swathe.files.tables import write_table
from swathe.report.calibration_words import answers


def calibrate(options: Namespace) -> None:
    tables = calibration_tables(options.study, options.runs, options.observed, draws=options.draws)
    for name, table in tables.items():
        path = options.output / f"{name}.{'parquet' if name == 'posterior' else 'csv'}"
        write_table(table, path, inputs=list(filter(None, [options.runs, options.observed])))
    print(*answers(tables), sep="\n")
    if options.report:
        from swathe.report.calibration import calibration_section

        write_report(options, lambda space: calibration_section(space, tables))
