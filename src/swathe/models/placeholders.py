"""Values as a program gets them: in place of `{name}` in an argument or a template, or as JSON."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import PurePath
from typing import Any

from swathe.errors import SwatheError
from swathe.space.nesting import named_in

PLACEHOLDER = re.compile(r"\{\{(?P<escaped>[\w%?.-]+)\}\}|(?P<dollar>\$?)\{(?P<name>[\w%?.-]+)\}")
JSON_TEXT = r'"(?:[^"\\]|\\.)*"'
NOT_FINITE = re.compile(f"{JSON_TEXT}|Infinity|NaN")
# JSON has no words for these, and R refuses Python's. A number too large to hold is read as infinity.
STANDARD_FORMS = {"Infinity": "1e999", "NaN": "null"}


def names_in(texts: Iterable[str], *, after_dollar: bool = True) -> set[str]:
    """`${name}` may be a variable of a shell script."""
    matches = (match for text in texts for match in PLACEHOLDER.finditer(text))
    return {match["name"] for match in matches if match["name"] and (after_dollar or not match["dollar"])}


def fill(text: str, values: Mapping[str, Any]) -> str:
    def value(match: re.Match[str]) -> str:
        if match["escaped"]:
            return f"{{{match['escaped']}}}"
        return match["dollar"] + written(named[0]) if (named := named_in(values, match["name"])) else match[0]

    return PLACEHOLDER.sub(value, text)


def written(value: object) -> str:
    return json.dumps(value, default=_plain) if isinstance(value, bool | list | dict) else str(value)


def as_json(value: object) -> str:
    """One line of standard JSON, with every digit of each number."""
    text = json.dumps(value, default=_plain)
    if any(word in text for word in STANDARD_FORMS):
        return NOT_FINITE.sub(lambda match: STANDARD_FORMS.get(match[0], match[0]), text)
    return text


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, PurePath | date):
        return str(value)
    raise SwatheError(
        f"a program cannot be given a {type(value).__name__} as JSON; use numbers, text, lists and dicts, or a file."
    )
