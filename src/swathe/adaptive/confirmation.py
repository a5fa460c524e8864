"""The chosen settings as fresh seeds measure them, free of the luck that had them chosen."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import betaincinv, stdtrit

from swathe.adaptive.beliefs import SIDE, complete
from swathe.adaptive.optimum import Optimum, evenly_along
from swathe.adaptive.settings import settings_table
from swathe.adaptive.ties import BETTER, rivals_of
from swathe.design.sampled import take
from swathe.space.expressions import Columns
from swathe.surrogates.features import Floats
from swathe.surrogates.intervals import Z_95, skewed_quantiles
from swathe.surrogates.magnitudes import mean_and_deviation
from swathe.surrogates.process import Process
from swathe.surrogates.results import Row, result_table
from swathe.surrogates.samples import Samples

FRONT_REPLICATES, MAX_FRONT = 3, 25
BORROWED_RUNS = 3  # The fit's estimate of the noise counts for so many.
SURPRISE, WILD_SCATTER = 1.5, 12  # In 95% intervals of the mean, and in the fit's deviations of the noise.
COLUMNS = "row quantity runs failed mean low high expected surprising kept"
DOMINATED = "on fresh seeds another row is better in both"
BEATEN = "the runs as they now stand favour another setting; raise 'runs' to go on from there"
UNSEEN_LIMITS = "the search found no setting that surely keeps the limits, and this one comes nearest"


def finalists(optimum: Optimum, runs: int) -> Columns:
    """The best setting, or some that span the front."""
    if len(optimum.signs) == 1:
        return take(optimum.leaders, slice(1))
    return take(
        optimum.leaders, evenly_along(optimum.losses(optimum.leaders), min(runs // FRONT_REPLICATES, MAX_FRONT))
    )


def confirmed(optimum: Optimum, fresh: Samples) -> dict[str, pd.DataFrame]:
    """`optimum` must not have seen the fresh runs."""
    measured = result_table(_measurements(optimum, fresh), COLUMNS, "quantity kept")
    shortfalls = optimum.shortfalls(fresh.columns)
    notes = [_note(rows, shortfall) for (_, rows), shortfall in zip(measured.groupby("row"), shortfalls, strict=True)]
    texts, space = optimum.beliefs.goal.values, optimum.beliefs.space
    ends = [measured.loc[measured["quantity"] == text, ["mean", "low", "high"]].to_numpy() for text in texts]
    about = {"fresh_runs": np.bincount(fresh.setting, complete(fresh)).astype(int), "note": notes}
    table = settings_table(space, fresh.columns)
    if len(texts) == 1:
        table[["mean", "low", "high"]] = ends[0]
        best = pd.concat([table.assign(**about), *rivals_of(optimum, fresh.columns, ends[0][0])], ignore_index=True)
        if BETTER in list(best["note"]):
            best.loc[0, "note"] = "; ".join(filter(None, [notes[0], BEATEN]))
        return {"confirmation": measured, "best": best}
    for text, part in zip(texts, ends, strict=True):
        table[[f"{text}:mean" if text in table else text, f"{text}:low", f"{text}:high"]] = part
    about["note"] = [note or DOMINATED * lost for note, lost in zip(notes, _dominated(optimum, ends), strict=True)]
    return {"confirmation": measured, "best": table.assign(**about)}


def _dominated(optimum: Optimum, ends: list[Floats]) -> list[bool]:
    """For each setting, whether another is better in both objectives, beyond their intervals."""
    losses = optimum.signs[:, None, None] * np.array(ends)[..., 1:]
    return np.ravel((losses.max(axis=2)[:, :, None] < losses.min(axis=2)[:, None]).all(axis=0).any(axis=0)).tolist()


def _measurements(optimum: Optimum, fresh: Samples) -> Iterator[Row]:
    beliefs = optimum.beliefs
    limits = {each.text: each for each in beliefs.thresholds}
    for row in range(len(fresh)):
        setting = take(fresh.columns, slice(row, row + 1))
        for text, process in zip(
            [*beliefs.goal.values, *limits], [*beliefs.processes, *beliefs.conditions], strict=True
        ):
            limit = limits.get(text)
            values = fresh.values[SIDE + text if limit and not limit.is_frequency else text][fresh.setting == row]
            usable, (expected, uncertainty, noise) = (
                values[~np.isnan(values)].clip(-1e300, 1e300),
                np.ravel(process.predict(setting)),
            )
            mean, low, high = _mean_with_interval(usable, process, noise)
            reach = np.hypot(high - mean if expected > mean else mean - low, Z_95 * uncertainty)
            least, most = np.sort(limit.sign * (np.array([low, high]) - limit.level)) if limit else (np.nan, np.nan)
            yield {
                "row": row,
                "quantity": text,
                "runs": len(values),
                "failed": len(values) - len(usable),
                "mean": mean,
                "low": low,
                "high": high,
                "expected": expected,
                "surprising": bool(
                    abs(expected - mean) > SURPRISE * reach
                    or (len(usable) > 1 and np.ptp(usable) > WILD_SCATTER * noise + 1e-6 * abs(mean))
                ),
                "kept": "yes" if least >= 0 else "no" if most < 0 else "within noise" if limit and len(usable) else "",
            }


def _mean_with_interval(values: Floats, process: Process, noise: float) -> tuple[float, float, float]:
    """A few runs can miss rare values, so their variance is raised towards the fit's where that is larger."""
    if not (count := len(values)):
        return np.nan, np.nan, np.nan
    if process.units is None and np.isin(values, (0, 1)).all():  # Clopper and Pearson's.
        hits = values.sum()
        low, high = betaincinv([hits, hits + 1], [count - hits + 1, count - hits], [0.025, 0.975])
        return hits / count, low if hits else 0, high if hits < count else 1
    mean, deviation = np.nan_to_num(mean_and_deviation(values, ddof=1))
    freedom = count - 1 + BORROWED_RUNS
    spread = max(deviation, np.hypot(deviation * (count - 1) ** 0.5, noise * BORROWED_RUNS**0.5) / freedom**0.5)
    skewed = skewed_quantiles((values - mean) / deviation) * deviation if deviation else np.zeros(2)
    below, above = np.maximum(stdtrit(freedom, 0.975) * spread, skewed) / count**0.5
    return mean, mean - below, mean + above


def _note(rows: pd.DataFrame, shortfall: float) -> str:
    failed, runs = rows["failed"].max(), rows["runs"].max()
    notes = [f"on fresh seeds it breaks the limit {text}" for text in rows.loc[rows["kept"] == "no", "quantity"]]
    notes = [UNSEEN_LIMITS] * bool(0 < shortfall < 1e9 and set(rows["kept"]) != {"", "yes"}) + notes
    notes += [f"{failed} of its {runs} fresh runs failed or gave no value"] * bool(failed)
    return "; ".join(notes)
