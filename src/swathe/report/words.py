"""Small pieces of sentences."""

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
