"""Forms of argument that several commands take."""

from collections.abc import Iterable

from swathe.errors import SwatheError


def assignments(texts: Iterable[str], option: str) -> dict[str, str]:
    values = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise SwatheError(f"{option}: expected NAME=VALUE, not '{text}'.")
        values[name.strip()] = value.strip()
    return values


def names(texts: list[str]) -> list[str]:
    """Given apart or with commas."""
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]
