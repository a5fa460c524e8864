"""`swathe verify`."""

from argparse import Namespace

from swathe.api import verification
from swathe.files.tables import write_table
from swathe.graphs.partitions import partition_of
from swathe.graphs.reading import read_graph


def verify(options: Namespace) -> int:
    graph, sides = read_graph(options.graph), (options.reference, options.candidate)
    ranks = partition_of(graph, options.partition) if options.partition else None
    verdict = verification.verify(graph, *sides, ranks, level=options.level, paired=not options.independent)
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
