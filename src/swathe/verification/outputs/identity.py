"""Whether runs with the same seeds are identical, and if not where they first diverge."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from swathe.errors import counted
from swathe.surrogates.features import Floats, Mask
from swathe.verification.outputs.courses import PRINTED
from swathe.verification.outputs.matching import Numbers
from swathe.verification.outputs.reading import Runs
from swathe.verification.outputs.words import setting_of

NEGLIGIBLE = 1e-3  # Of an output's spread. A large offset must not make a true difference pass for rounding.
# What cancellation can leave of a 0: a fraction of the spread, up to a size that one exploding run cannot raise.
RESIDUE, LARGEST_RESIDUE = 1e-12, 1e-9


class Agreement(NamedTuple):
    runs: Runs  # In which values that differ from their partner's only by rounding are that partner's.
    differs: Mask  # By pair.
    rounded: bool


def _snapped(values: Floats, pairs: Numbers) -> tuple[Floats, Mask, bool]:
    old, new = values[pairs]
    finite = old[np.isfinite(old)][:100_000]
    spread = np.ptp(finite / 2) if len(finite) else 0
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.abs(old - new)
        exact = (old == new) | (np.isnan(old) & np.isnan(new))
        residue = min(RESIDUE * spread, LARGEST_RESIDUE)
        allowed = np.minimum(PRINTED * np.abs(old) + residue, NEGLIGIBLE * spread or np.inf)
        rounded = ~exact & np.isfinite(gaps) & (gaps <= allowed) & ((old % 1 != 0) | (new % 1 != 0))
    if rounded.any():
        values = values.copy()
        values[pairs[1]] = np.where(rounded, old, new)
    return values, ~exact & ~rounded, bool(rounded.any())


def agreement(runs: Runs, pairs: Numbers) -> Agreement:
    outputs, series, rounded = {}, {}, False
    differs = np.not_equal(*runs.failed[pairs])
    for name, column in runs.outputs.items():
        if pd.api.types.is_float_dtype(column):
            outputs[name], unequal, nearly = _snapped(column.to_numpy(), pairs)
        else:
            outputs[name], unequal, nearly = column, np.not_equal(*pd.factorize(column)[0][pairs]), False
        differs, rounded = differs | unequal, rounded or nearly
    for name, course in runs.series.items():
        values, unequal, nearly = _snapped(course.values, pairs)
        series[name], differs, rounded = (
            course._replace(values=values),
            differs | unequal.any(axis=1),
            rounded or nearly,
        )
    return Agreement(replace(runs, outputs=pd.DataFrame(outputs), series=series), differs, rounded)


def divergence(runs: Runs, pairs: Numbers, differs: Mask) -> str:
    """The earliest step of any series, or else the first output of the first pair."""
    pairs, starts = pairs[:, differs], []
    for name, (steps, values, _) in runs.series.items():
        unequal = _snapped(values, pairs)[1]
        if len(places := np.argwhere(unequal.T)[:1]):
            starts.append((steps[places[0, 0]], name, places[0, 1], values[pairs[:, places[0, 1]], places[0, 0]]))
    if starts:
        step, name, pair, sides = min(starts, key=lambda start: start[0])
        where = f"at step {step:g} of {name}"
    elif np.not_equal(*runs.failed[pairs[:, pair := 0]]):
        where, sides = (
            "in whether they fail",
            ["a failure" if failed else "a result" for failed in runs.failed[pairs[:, 0]]],
        )
    else:
        both = runs.outputs.iloc[pairs[:, 0]]
        name = next(name for name in both if both[name].nunique(dropna=False) > 1)
        where, sides = f"in {name}", both[name].tolist()
    run = pairs[0, pair]
    about = setting_of(runs.settings, run)
    about += [
        f"{'seed' if runs.has_seeds else 'run'} {runs.labels[run]}" if runs.labels is not None else f"run {run + 1}"
    ]
    old, new = (value if isinstance(value, str) else "nothing" if pd.isna(value) else f"{value:.9g}" for value in sides)
    return (
        f"The runs are not identical: {differs.sum():,} of {counted(len(differs), 'pair')} differ. They first diverge "
        f"{where} ({', '.join(about)}), where the reference has {old} and the candidate {new}."
    )
