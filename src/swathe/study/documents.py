"""YAML files as plain data."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from swathe.errors import SwatheError
from swathe.files.contents import read_text

MAX_DEPTH, MAX_ADDED = 50, 1_000_000  # The second counts the characters that aliases add.
TOO_DEEP = f"lists and keys are nested more than {MAX_DEPTH} deep, or an alias stands inside its own anchor."
# As in [0,5, 1,5] and [500, 1,000].
COMMA_IN_NUMBER = re.compile(r"^[^#\n'\"]*?\[((\d+,\d+[,;] +)+\d+,\d+\]|[\d, ]*\d,0\d\d\b)", re.MULTILINE)


def read_yaml(path: Path) -> dict[str, Any]:
    """YAML 1.2, in which `no` is text and `1e-3` is a number. A key with no value counts as absent."""
    if comma := COMMA_IN_NUMBER.search(text := read_text(path)):
        line = text.count("\n", 0, comma.end()) + 1
        raise SwatheError(f"line {line}: a comma always divides levels; write numbers as 1000 and 0.5.")
    try:
        document = _load(text)
    except SwatheError:
        raise
    except RecursionError:
        raise SwatheError(TOO_DEEP) from None
    except YAMLError as error:
        raise SwatheError(_explain(error)) from None
    except ValueError as error:
        raise SwatheError(f"a value looks like a date or a number and is none ({error}); put it in quotes.") from None
    except (TypeError, LookupError, AssertionError):  # The constructor does not check these itself.
        raise SwatheError("a key is not plain text, or a value does not suit its !! tag.") from None
    if not isinstance(document, dict):
        raise SwatheError("expected keys and values, such as 'model: heatbugs'.")
    return without_blanks(document)


def without_blanks(document: Mapping[str, Any]) -> dict[str, Any]:
    """`sensitivity` needs no keys, so its name alone asks for it."""
    kept = {key: value for key, value in document.items() if value is not None or key == "sensitivity"}
    return {key: {} if value is None else value for key, value in kept.items()}


def _explain(error: YAMLError) -> str:
    mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", None) or error)
    if isinstance(error, DuplicateKeyError):
        advice = f"{problem.partition(' with value')[0]}; keep one."
    elif "'\\t'" in problem:
        advice = "YAML does not allow tabs; use spaces."
    else:
        advice = f"not valid YAML: {problem}. Check the indentation, brackets and quotes here and just above."
    return f"line {mark.line + 1}: {advice}" if mark else advice


def _load(text: str) -> Any:
    """Aliases and merge keys can make a short file stand for a huge one, so it is measured before it is built."""
    yaml = YAML(typ="safe", pure=True)
    if (root := yaml.compose(text)) is None:
        return None
    if _extent(root, {})[0] > 2 * len(text) + MAX_ADDED:
        raise SwatheError(f"its aliases add more than {MAX_ADDED:,} characters when written out; repeat less.")
    return yaml.constructor.construct_document(root)


def _extent(node: Node, measured: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """The characters and the depth of a node when written out. Each node is visited once."""
    if isinstance(node, ScalarNode):
        return 1 + len(node.value), 0
    if id(node) not in measured:
        measured[id(node)] = 0, MAX_DEPTH  # What a node that holds itself meets.
        children = [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
        sizes, depths = zip((0, 0), *(_extent(child, measured) for child in children), strict=True)
        if max(depths) >= MAX_DEPTH:
            raise SwatheError(f"line {node.start_mark.line + 1}: {TOO_DEEP}")
        measured[id(node)] = 1 + sum(sizes), 1 + max(depths)
    return measured[id(node)]
