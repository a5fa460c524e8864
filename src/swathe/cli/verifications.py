"""`swathe verify`."""

from argparse import Namespace

from swathe.api import verification
from swathe.files.tables import write_table


def verify(options: Namespace) -> int:
    sides, keys = (options.reference, options.candidate), {"level": options.level, "paired": not options.independent}
    graph, ranks, verdict = verification.verify_on_graph(
        options.graph, *sides, options.partition, **keys, seed=options.seed
    )
    print(verdict)
    tables = verdict.tables()
    if options.output:
        write_table(tables["suspects"], options.output, inputs=[options.graph, *sides, options.partition])
    if options.report:
        from swathe.report.drawing import styled
        from swathe.report.verdict import verdict_section
        from swathe.report.writing import write_page

        with styled({}):
            write_page(options.report, options.candidate.name, [verdict_section(tables, graph, ranks)])
    return int(not verdict.passed)
