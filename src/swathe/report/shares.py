"""Shares in words."""


def percent(share: float) -> str:
    """A share that is not quite none or all is not rounded to either."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    return "over 99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"
