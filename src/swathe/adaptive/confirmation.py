"""The chosen settings as fresh seeds measure them, free of the luck that had them chosen."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import betaincinv, stdtrit

from swathe.adaptive.beliefs import SIDE, complete
from swathe.adaptive.optimum import Optimum, evenly_along
from swathe.adaptive.settings import distinct
from swathe.design.sampled import take
from swathe.space.expressions import Columns
from swathe.space.keys import setting_keys
from swathe.space.stored import to_stored
from swathe.surrogates.features import Floats, stacked
from swathe.surrogates.intervals import Z_95, skewed_quantiles
from swathe.surrogates.magnitudes import mean_and_deviation
from swathe.surrogates.process import Process
from swathe.surrogates.results import Row, result_table
from swathe.surrogates.samples import Samples

FRONT_REPLICATES, MAX_FRONT = 3, 25
BORROWED_RUNS = 3  # The fit's estimate of the noise counts for so many.
MAX_TIES, APART = 9, 0.2  # A tie differs from the others by a level, or by this share of some parameter's range.
TIED = 2.5  # The deviations by which a setting may trail. The leader was chosen for being ahead, hence the margin.
PROBIT_ERROR = 0.25  # Near a chance of 0 or 1 the probit's error is large, and says nothing of what ties.
COLUMNS = "row quantity runs failed mean low high expected surprising kept"
BETTER = "seems better than the first row, but has no fresh runs"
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
    if len(texts) == 1:
        table = to_stored(space, fresh.columns) | dict(zip(("mean", "low", "high"), ends[0].T, strict=True)) | about
        best = pd.concat([pd.DataFrame(table), *_rivals(optimum, fresh.columns, ends[0][0])], ignore_index=True)
        if (best["note"] == BETTER).any():
            best.loc[0, "note"] = "; ".join(filter(None, [notes[0], BEATEN]))
        return {"confirmation": measured, "best": best}
    values = {
        (f"{text}:mean" if text in space.names else text) if end == "mean" else f"{text}:{end}": column
        for text, part in zip(texts, ends, strict=True)
        for end, column in zip(("mean", "low", "high"), part.T, strict=True)
    }
    # Setting by setting: another is better in both objectives, beyond both intervals.
    worst, best = (
        np.array([f(sign * part[:, 1:], axis=1) for sign, part in zip(optimum.signs, ends, strict=True)])
        for f in (np.max, np.min)
    )
    beaten = (worst[:, :, None] < best[:, None]).all(axis=0).any(axis=0)
    about["note"] = [
        note or "on fresh seeds another row is better in both" * lost
        for note, lost in zip(notes, np.ravel(beaten).tolist(), strict=True)
    ]
    return {"confirmation": measured, "best": pd.DataFrame(to_stored(space, fresh.columns) | values | about)}


def _measurements(optimum: Optimum, fresh: Samples) -> Iterator[Row]:
    beliefs = optimum.beliefs
    limits = {each.text: each for each in beliefs.thresholds}
    for row in range(len(fresh)):
        setting = take(fresh.columns, slice(row, row + 1))
        for text, process in zip(
            [*beliefs.goal.values, *limits], [*beliefs.processes, *beliefs.conditions], strict=True
        ):
            limit = limits.get(text)
            values = fresh.values[SIDE + text if limit and not limit.is_share else text][fresh.setting == row]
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
                    abs(expected - mean) > 1.5 * reach
                    or (len(usable) > 1 and np.ptp(usable) > 12 * noise + 1e-6 * abs(mean))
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


def _rivals(optimum: Optimum, chosen: Columns, measured: Floats) -> Iterator[pd.DataFrame]:
    """Other settings that the fit cannot tell from the chosen one. Each value is that one's, plus their fitted gap."""
    beliefs, [sign], [process] = optimum.beliefs, optimum.signs, optimum.beliefs.processes
    others = stacked([optimum.contest.candidates, take(beliefs.fair, slice(256))])
    columns = distinct(chosen, take(others, optimum.shortfalls(others) == 0))
    joint, (mean, low, high) = process.joint(columns), measured
    spreads = np.sqrt((np.diag(joint.covariance) + joint.covariance[0, 0] - 2 * joint.covariance[0]).clip(0))
    behind = sign * (joint.mean - joint.mean[0])
    # Where little is known, a setting is no tie merely for that, so the gap must be small beside the best's own error.
    own = np.sqrt(joint.covariance[0, 0]) if process.units else min(np.sqrt(joint.covariance[0, 0]), PROBIT_ERROR)
    close = behind <= TIED * np.minimum(spreads, 2 * own) + 1e-4
    leader = int(np.isin(setting_keys(columns), setting_keys(take(optimum.leaders, slice(1)))).argmax())
    is_beaten = behind[leader] < -TIED * spreads[leader] - 0.01
    places, rows = beliefs.sampler.quantiles(columns), [0]
    reach = np.array(
        [
            min(APART, 0.5 / getattr(p, "count", 1)) if p.kind != "number" else APART - 1e-9
            for p in beliefs.space.parameters.values()
        ]
    )
    distances = np.where(close, (np.abs(places - places[0]) / reach).max(axis=1), 0)
    while distances.max() >= 1 and len(rows) <= MAX_TIES and np.isfinite(mean):
        far = np.flatnonzero(distances >= max(1, 0.7 * distances.max()))
        rows.append(int(far[behind[far].argmin()]))
        distances = np.minimum(distances, (np.abs(places - places[rows[-1]]) / reach).max(axis=1))
    if rows := [leader] if is_beaten else sorted(rows[1:], key=behind.__getitem__):
        centres = joint.mean[0] + sign * (behind[rows] if is_beaten else behind[rows].clip(0))
        gaps = process.restored(centres) - process.restored(joint.mean[:1])
        doubts = (
            process.restored(centres + Z_95 * spreads[rows]) - process.restored(centres - Z_95 * spreads[rows])
        ) / 2
        ends = np.array(
            [mean + gaps, mean + gaps - np.hypot(mean - low, doubts), mean + gaps + np.hypot(high - mean, doubts)]
        )
        table = to_stored(beliefs.space, take(columns, np.array(rows)))
        table |= dict(zip(("mean", "low", "high"), ends if process.units else ends.clip(0, 1), strict=True))
        yield pd.DataFrame(table).assign(fresh_runs=0, note=BETTER if is_beaten else "ties with the first row")
