"""Quantities in words."""


def duration(seconds: float) -> str:
    for unit, size, least in (("days", 86400, 3), ("h", 3600, 1.5), ("min", 60, 1.5), ("s", 1, 1), ("ms", 1e-3, 1)):
        if seconds >= least * size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds * 1e6)} \u00b5s"


def size(count: float) -> str:
    for unit, step in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if count >= step:
            return f"{figure(count / step)} {unit}"
    return f"{figure(count / 1e3)} kB"


def figure(number: float) -> str:
    """Three significant digits, or a whole number."""
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
