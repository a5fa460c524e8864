"""`swathe compare`."""

from argparse import Namespace

from swathe.api import comparison
from swathe.cli.arguments import names


def compare(options: Namespace) -> int:
    sides, parameters = (options.reference, options.candidate), options.parameters and names(options.parameters)
    verdict = comparison.compare(
        *sides, parameters, outputs=names(options.outputs), level=options.level, seed=options.seed
    )
    print(verdict)
    if options.report:
        from swathe.report.drawing import styled
        from swathe.report.verdict import comparison_section
        from swathe.report.writing import write_page

        with styled({}):
            write_page(options.report, options.candidate.name, [comparison_section(verdict.tables())])
    return int(not verdict.passed)
