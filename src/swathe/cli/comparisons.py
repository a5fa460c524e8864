"""`swathe compare`."""

from argparse import Namespace

from swathe.api import comparison


def compare(options: Namespace) -> int:
    sides = options.reference, options.candidate
    verdict = comparison.compare(*sides, options.parameters, outputs=options.outputs, level=options.level)
    print(verdict)
    if options.report:
        from swathe.report.drawing import styled
        from swathe.report.verdict import comparison_section
        from swathe.report.writing import write_page

        with styled({}):
            write_page(options.report, options.candidate.name, [comparison_section(verdict.tables())])
    return int(not verdict.passed)
