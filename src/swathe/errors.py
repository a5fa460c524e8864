"""The exceptions that users see without a traceback."""

import difflib
from collections.abc import Iterable
from typing import SupportsFloat


class SwatheError(ValueError):
    """Bad input, or a state that the user must mend. The message names the cause.

    Examples
    --------
    >>> import swathe
    >>> try:
    ...     swathe.simulate("sir", {"betta": 0.1})
    ... except swathe.SwatheError as error:
    ...     print(error)
    betta: sir has no parameter 'betta'. Did you mean 'beta'?
    """


class ImpossibleSettingError(SwatheError):
    """Values that a model takes one by one, but not together. In a campaign this fails one run, and no more."""


def suggest(word: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists the known names."""
    names = {str(name).lower(): str(name) for name in known}
    close = difflib.get_close_matches(str(word).lower(), names, n=1)
    if close:
        return f"Did you mean '{names[close[0]]}'?"
    listed = list(names.values())
    return f"Choose from: {', '.join(listed[:20])}{', ...' if len(listed) > 20 else ''}." if listed else ""


def counted(count: SupportsFloat, noun: str) -> str:
    """As in "1 run" and "2,000 runs"."""
    return f"{float(count):,.0f} {noun}{'' if count == 1 else 's'}"
