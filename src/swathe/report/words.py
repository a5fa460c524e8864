"""Small pieces of sentences."""

import math
from collections.abc import Sequence


def listed(items: Sequence[str], word: str = "and", most: int | None = None) -> str:
    if most and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more"]
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def percent(share: float) -> str:
    """A share that is not quite none or all is not rounded to either."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    return "over 99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def number(value: float, span: float) -> str:
    """With the digits that it takes to tell apart values that differ by a twentieth of the span."""
    if not (span > 0 and math.isfinite(span) and math.isfinite(value)):
        return f"{value + 0:.3g}"
    value = round(value, places := 1 - math.floor(math.log10(span))) + 0
    digits = min(15, max(1, places + 1 + math.floor(math.log10(abs(value) or span))))
    return f"{value:,.{max(0, places)}f}" if abs(value) < 1e9 and places < 7 else f"{value:.{digits}g}"


def unlinked(names: Sequence[str]) -> list[str]:
    """Without the rows for several parameters that constraints link."""
    return [name for name in names if not (" + " in name and {*name.split(" + ")} <= {*names})]
