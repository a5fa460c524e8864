"""Numbers and settings as a comparison writes them."""

import math

import pandas as pd

from swathe.space.parameters import written


def digits_of(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.15g}" if 1e-4 <= abs(rounded) < 1e9 else f"{rounded + 0:.{digits}g}"


def apart(old: float, new: float) -> str:
    """With enough digits to tell them apart."""
    ratio = max(abs(old), abs(new)) / abs(new - old) if old != new else 1
    digits = min(15, max(3, int(2.3 + math.log10(ratio)))) if 0 < ratio < math.inf else 3
    return f"{digits_of(new, digits)} in the candidate, against {digits_of(old, digits)} in the reference"


def shown(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else written(value)


def setting_of(settings: pd.DataFrame, row: int) -> list[str]:
    return [f"{name} = {shown(column.iloc[row])}" for name, column in settings.items()][:8]
