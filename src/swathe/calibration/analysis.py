"""The end of a calibration: its runs in, the posterior and its checks out."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from swathe.calibration.checks import fit_check, prior_check
from swathe.calibration.likelihood import Likelihood
from swathe.calibration.rounds import FRESH, ROUND, Evidence
from swathe.calibration.undetermined import undetermined
from swathe.design.sampled import take
from swathe.errors import SwatheError
from swathe.space.columns import OK
from swathe.space.expressions import Columns
from swathe.space.parameters import written
from swathe.space.sampling import random_quantiles
from swathe.space.stored import to_stored
from swathe.surrogates.gaps import describe
from swathe.surrogates.results import Row, result_table
from swathe.surrogates.support import find_support
from swathe.surrogates.threads import one_thread

MIN_DRAWS, PRIOR_DRAWS = 2000, 10_000  # For the tables, however few draws are asked for.
CHECKED_FRACTION, MAX_CHECKED = 0.3, 400  # Of the runs: the last ones, whose fresh runs check the fit.
SETTLED_RUNS = 200
FAN = {"q025": 0.025, "q25": 0.25, "median": 0.5, "q75": 0.75, "q975": 0.975}
COLUMNS = {
    "summary": "parameter median low high likeliest chance earlier_width",
    "checks": "check p_value passed runs about",
    "undetermined": "parameters how kept",
}
TEXTS = "parameter likeliest check about parameters how"


@one_thread()
def analyse(evidence: Evidence, draws: int, seed: int) -> dict[str, pd.DataFrame]:
    space, runs = evidence.space, evidence.runs
    if not runs[ROUND].any() and (gaps := find_support(space, evidence.columns).gaps):
        raise SwatheError(f"{describe(gaps)}. With no runs of its own, a calibration needs some all over the prior.")
    particles, likelihood, _ = evidence.particles(seed, quick=False)
    quantiles, prior = particles.draw(max(draws, MIN_DRAWS)), random_quantiles(space, PRIOR_DRAWS, seed)
    columns, checked = space.at_quantiles(quantiles), _checked_runs(evidence, likelihood)
    rows = {
        "summary": list(_summary(evidence, columns, checked)),
        "checks": [fit_check(evidence.summaries, evidence.comparison, checked), prior_check(space, quantiles, prior)],
        "undetermined": list(undetermined(space, quantiles, prior)),
    }
    failed = runs["status"] != OK
    fates = pd.DataFrame({"runs": 1, "failed": failed, "incomplete": np.isnan(evidence.values).any(axis=1) & ~failed})
    with warnings.catch_warnings(action="ignore"):  # A point at which no run has a value is blank.
        fan = dict(zip(FAN, np.nanquantile(evidence.values[checked], list(FAN.values()), axis=0), strict=True))
    return {name: result_table(rows[name], COLUMNS[name], TEXTS) for name in COLUMNS} | {
        "posterior": pd.DataFrame(space.with_remainders(to_stored(space, take(columns, slice(draws))))),
        "fitted": evidence.data.points.rename(columns={"value": "observed"}).assign(**fan),
        "rounds": fates.assign(compared=likelihood.compared).groupby(runs[ROUND].rename("round")).sum().reset_index(),
    }


def _checked_runs(evidence: Evidence, likelihood: Likelihood) -> np.ndarray:
    """The latest runs from the posterior. A table has none, so its runs at the likeliest settings stand in."""
    runs = evidence.runs
    if not runs[ROUND].any():
        logs = likelihood(evidence.inputs)
        weights = np.exp(logs - logs.max())
        return np.argsort(-logs, kind="stable")[
            : int(np.clip(weights.sum() ** 2 / (weights**2).sum(), 30, MAX_CHECKED))
        ]
    sizes = runs[ROUND][runs[ROUND] > 0].value_counts().sort_index(ascending=False)
    first = sizes.index[np.searchsorted(sizes.cumsum(), CHECKED_FRACTION * sizes.sum())]
    # The first posteriors may be far off, and their runs would then wrong the model.
    return np.flatnonzero(runs[FRESH] & (runs[ROUND] >= first) if len(runs) >= SETTLED_RUNS else runs[ROUND] > 0)[
        :MAX_CHECKED
    ]


def _summary(evidence: Evidence, columns: Columns, checked: np.ndarray) -> Iterator[Row]:
    """`earlier_width` is the spread of the posterior that the last rounds were drawn from, over today's."""
    for name, parameter in evidence.space.parameters.items():
        if evidence.space.part([name]).box_size == 1:
            continue
        if parameter.kind == "number":
            earlier, now = (
                np.ptp(np.quantile(x, [0.1, 0.9])) for x in (evidence.columns[name][checked], columns[name])
            )
            yield _interval(name, columns[name]) | (
                {"earlier_width": earlier / now} if now and evidence.runs[FRESH].to_numpy(bool)[checked].all() else {}
            )
        else:
            frequencies = pd.Series(list(map(written, columns[name]))).value_counts(normalize=True)
            yield {"parameter": name, "likeliest": frequencies.index[0], "chance": frequencies.iloc[0]}
    for name in evidence.space.remainders:
        yield _interval(name, evidence.space.with_remainders(columns)[name])


def _interval(name: str, draws: np.ndarray) -> Row:
    low, median, high = np.quantile(draws, [0.025, 0.5, 0.975], method="inverted_cdf")
    return {"parameter": name, "median": median, "low": low, "high": high}
