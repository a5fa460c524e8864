"""`swathe predict`."""

import logging
from argparse import Namespace

from swathe.api import prediction
from swathe.cli.arguments import assignments
from swathe.errors import SwatheError
from swathe.files.tables import write_table

log = logging.getLogger(__name__)


def predict(options: Namespace) -> None:
    values = assignments(options.set, "--set")
    if not values and not options.settings:
        raise SwatheError("give a table of settings, or each parameter with --set NAME=VALUE.")
    answers = prediction.predict(
        options.study, options.settings, values=values, learner=options.learner, results=options.results
    )
    write_table(answers, options.output, inputs=[options.study, options.settings])
    if (outside := answers["outside"] != "").any():
        log.warning(
            "%s setting(s) lie outside what the runs support, where no measured score applies. The first: %s.",
            f"{outside.sum():,}",
            answers["outside"][outside].iloc[0],
        )
