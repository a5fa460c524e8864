"""The words for runs that failed."""

import shlex
from collections.abc import Collection, Sequence

from swathe.campaign.segments import names_given
from swathe.campaign.workers.messages import OUTPUT, SERIES, Result
from swathe.errors import SwatheError
from swathe.models.series import SeriesSettings
from swathe.space.columns import OK
from swathe.study.study import Study


def absence(given: Collection[str], outputs: Sequence[str], series: SeriesSettings) -> str:
    """What a run that gave these stored columns failed to give; empty if nothing."""
    absent = [f"output '{name}'" for name in outputs if OUTPUT + name not in given]
    absent += [f"series '{name}'" for name in series.needed if SERIES + name not in given]
    return f"the model gave no {', '.join(absent)}" if absent else ""


def failure_of(study: Study, result: Result) -> str:
    """Empty for a run that gave all that the study asks for."""
    (status, error, _, outputs, extras), settings = result, study.settings
    return error if status != OK else absence(names_given(outputs, extras), settings.outputs, settings.series)


def all_failed(study: Study, count: int, error: str) -> SwatheError:
    path = shlex.quote(str(study.path))
    return SwatheError(
        f"the campaign stopped, because all {count} run(s) so far failed. One error:\n    {error}\n"
        f"`swathe replay {path}` runs a failed run in the foreground. If the cause lies outside the model's files and "
        f"the study, mend it and then call `swathe retry {path}`."
    )
