"""`swathe scenarios`."""

from argparse import Namespace

from swathe.api.scenarios import scenario_tables
from swathe.cli.arguments import assignments, names
from swathe.cli.reports import write_report, write_tables
from swathe.report.scenarios_words import answers


def scenarios(options: Namespace) -> None:
    better = assignments(options.better, "--better") if "=" in "".join(options.better) else "".join(options.better)
    chosen = {"by": options.by, "better": better or None, "baseline": options.baseline}
    tables = scenario_tables(options.study, options.runs, names(options.outputs), **chosen)
    write_tables(tables, options.output, options.runs)
    print(*answers(tables), sep="\n")
    if options.report:
        from swathe.report.scenarios import scenarios_section

        write_report(options, lambda space: scenarios_section(tables))
