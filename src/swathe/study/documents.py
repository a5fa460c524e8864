"""YAML files as plain data."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError

from swathe.errors import SwatheError
from swathe.files import read_text

MAX_VALUES = 2_000_000
# As in [0,5, 1,5] and [500, 1,000].
COMMA_IN_NUMBER = re.compile(r"^[^#\n'\"]*?\[((\d+,\d+[,;] +)+\d+,\d+\]|[\d, ]*\d,0\d\d\b)", re.MULTILINE)


def read_yaml(path: Path) -> dict[str, Any]:
    """YAML 1.2, in which `no` is text and `1e-3` is a number. A key with no value counts as absent."""
    if found := COMMA_IN_NUMBER.search(text := read_text(path)):
        line = text.count("\n", 0, found.end()) + 1
        raise SwatheError(f"line {line}: a comma always divides levels; write numbers as 1000 and 0.5.")
    try:
        document = YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise SwatheError(_explain(error)) from None
    except ValueError as error:
        raise SwatheError(f"a value looks like a date or a number and is none ({error}); put it in quotes.") from None
    if not isinstance(document, dict):
        raise SwatheError("expected keys and values, such as 'model: heatbugs'.")
    _refuse_endless(document)
    if "sensitivity" in document:  # It needs no keys, so its name alone asks for it.
        document["sensitivity"] = {} if document["sensitivity"] is None else document["sensitivity"]
    return {key: value for key, value in document.items() if value is not None}


def _explain(error: YAMLError) -> str:
    mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", None) or error)
    if isinstance(error, DuplicateKeyError):
        advice = f"{problem.partition(' with value')[0]}; keep one."
    elif "'\\t'" in problem:
        advice = "YAML does not allow tabs; use spaces."
    else:
        advice = f"not valid YAML: {problem}. Check the indentation, brackets and quotes here and just above."
    return f"line {mark.line + 1}: {advice}" if mark else advice


def _refuse_endless(document: object) -> None:
    """Aliases can make a short file stand for a huge or circular one."""
    waiting = [document]
    for _ in range(MAX_VALUES):
        if not waiting:
            return
        item = waiting.pop()
        waiting += item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
    raise SwatheError(f"the file holds more than {MAX_VALUES:,} values.")
