"""Small pieces of sentences."""

from collections.abc import Sequence


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
