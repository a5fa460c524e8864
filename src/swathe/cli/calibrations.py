"""`swathe calibrate`."""

from argparse import Namespace

from swathe.api.calibration import calibrate as calibration_tables
from swathe.cli.reports import write_report, write_tables
from swathe.report.calibration_words import answers


def calibrate(options: Namespace) -> None:
    tables = calibration_tables(options.study, options.runs, options.observed, draws=options.draws)
    write_tables(tables, options.output, options.runs, options.observed)
    print(*answers(tables), sep="\n")
    if options.report:
        from swathe.report.calibration import calibration_section

        write_report(options, lambda space: calibration_section(space, tables))
