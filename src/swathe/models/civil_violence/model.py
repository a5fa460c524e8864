"""One run of the civil violence model: setting up the town, and the outputs that its days give."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swathe.errors import ImpossibleSettingError
from swathe.models.civil_violence.kernel import Town, live, traits
from swathe.models.civil_violence.lattice import lattice_of, nearest_first
from swathe.models.civil_violence.risk import RISKS, ratio_at
from swathe.models.civil_violence.sight import sight_of

Floats = NDArray[np.float64]
MAP_SIDE = 25


def run(params: Mapping[str, Any], seed: int) -> dict[str, Any]:
    always, never = params["always_active_ratio"], params["never_active_ratio"]
    if 2 * always > (1 - never) ** 2 or always <= 0:
        raise ImpossibleSettingError(
            f"always_active_ratio ({always:g}) must be above 0 and at most (1 - never_active_ratio)^2 / 2 "
            f"({(1 - never) ** 2 / 2:g}), or legitimacy would not lie between 0 and 1."
        )
    hardship, aversion = traits(params["citizens"], np.uint64(seed)).T
    illegitimacy = 2 * always / ((1 - never) * (1 - never))
    bearable = (hardship - never) * illegitimacy / aversion  # The citizen is active while P is below this.
    town = _town(params, ratio_at(bearable))

    daily, unarrested = np.zeros((params["days"], 3), np.int64), np.zeros(len(hardship))
    unarrested /= live(town, np.uint64(seed), RISKS, daily, unarrested)
    actives, arrests, jailed = daily.T * 1000 / len(hardship)
    kinds = {"always": bearable > 1, "conditional": (bearable > 0) & (bearable <= 1), "never": bearable <= 0}
    pixels = (aversion * MAP_SIDE).astype(int) * MAP_SIDE + (hardship * MAP_SIDE).astype(int)
    return {
        "actives_per_1000": actives.mean(),
        **outbursts(actives, params["outburst_threshold"]),
        "violence_rate": (actives + arrests).mean(),
        **{f"arrests_{kind}": _mean(town.arrests[kinds[kind]]) for kind in ("always", "conditional")},
        **{f"unarrested_{kind}": _mean(unarrested[members]) for kind, members in kinds.items()},
        "actives": actives,
        "arrests": arrests,
        "jailed": jailed,
        "hardship": hardship,
        "risk_aversion": aversion,
        "citizen_arrests": town.arrests,
        "citizen_unarrested": unarrested,
        "arrests_map": _map(pixels, town.arrests),
        "unarrested_map": _map(pixels, unarrested),
    }


def _town(params: Mapping[str, Any], daring: Floats) -> Town:
    side, citizens = params["lattice_size"], params["citizens"]
    officers = round(params["leo_density"] * side * side)
    if citizens + officers > side * side:
        raise ImpossibleSettingError(
            f"{citizens:,} citizens and {officers:,} officers are more agents than the {side * side:,} cells of the "
            "lattice; raise lattice_size, or lower citizens."
        )
    lattice = lattice_of(side)
    return Town(
        lattice,
        sight_of(params["citizen_vision"], params["leo_vision"], side),
        agents=np.zeros(citizens + params["leo_speed"] * officers, np.uint32),
        daring=daring,
        officers=np.zeros(officers, np.uint32),
        max_jail_term=params["max_jail_term"],
        search_order=nearest_first(params["leo_vision"], side),
        active_at=np.full(len(lattice.cells), -1, np.int32),
        due_out=np.full(params["days"], -1, np.int32),
        also_due=np.zeros(citizens, np.int32),
        arrests=np.zeros(citizens, np.int64),
        events=np.zeros(1, np.uint64),
        today=np.zeros(3, np.int64),
    )


def outbursts(actives: Floats, threshold: float) -> dict[str, float]:
    starts, ends = np.flatnonzero(np.diff(actives > threshold, prepend=False, append=False)).reshape(-1, 2).T
    peaks = np.array([start + actives[start:end].argmax() for start, end in zip(starts, ends, strict=True)], int)
    return {
        "outbursts_per_year": len(peaks) * 365 / len(actives),
        "peak_actives_per_1000": _mean(actives[peaks]) if len(peaks) else 0.0,
        "waiting_time": _mean(np.diff(peaks)),
    }


def _mean(values: NDArray[Any]) -> float:
    return float(values.mean()) if len(values) else np.nan


def _map(pixels: NDArray[np.int64], values: NDArray[Any]) -> Floats:
    """Means in a square of bins, in rows of rising risk aversion, with hardship rising along each row."""
    with np.errstate(invalid="ignore"):
        return np.bincount(pixels, values, MAP_SIDE**2) / np.bincount(pixels, minlength=MAP_SIDE**2)
